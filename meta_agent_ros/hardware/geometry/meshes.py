"""Finds and reads a URDF's mesh files."""

import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from meta_agent_ros.errors import InputError
from meta_agent_ros.hardware.importing.packages import find_package
from meta_agent_ros.hardware.motion.trajectory import Array

MAX_MESH_BYTES = 64 * 2**20
MAX_TRIANGLES = 1_000_000
_SHOWN = 200  # characters of a library's error


def find_mesh(name: str, urdf: Path, packages: Mapping[str, Path]) -> Path:
    if not name.startswith("package://"):
        return urdf.parent / name.removeprefix("file://")
    package, _, rest = name.removeprefix("package://").partition("/")
    try:
        return find_package(package, urdf, packages) / rest
    except (InputError, OSError) as error:
        raise InputError(f"{name}: {error}") from None


def read_triangles(path: Path, stored: bytes) -> Array:
    """(triangles, 3 corners, 3), in metres where the format says what its unit is."""
    kind = path.suffix.lower().lstrip(".")
    if kind not in ("stl", "obj", "dae"):
        raise InputError(f"{path}: expected an STL, OBJ or DAE mesh")
    content = io.BytesIO(stored)
    try:
        parts = _collada(content) if kind == "dae" else _plain(content, kind)
        triangles = np.concatenate([np.empty((0, 3, 3)), *parts])
    except Exception as error:  # the parsers raise whatever they happen to meet
        cause = f"{type(error).__name__}: {str(error)[:_SHOWN]}"
        raise InputError(f"{path}: not a valid {kind.upper()} mesh ({cause})") from None
    if not 0 < len(triangles) <= MAX_TRIANGLES:
        cause = f"more than {MAX_TRIANGLES:,} triangles" if len(triangles) else "no triangles"
        raise InputError(f"{path}: it has {cause}")
    if not np.isfinite(triangles).all():
        raise InputError(f"{path}: a vertex is not a finite number")
    return triangles


def _plain(content: io.BytesIO, kind: str) -> list[Array]:
    import trimesh

    scene: Any = trimesh.load_scene(content, kind, process=False, skip_materials=True)
    return [mesh.triangles for mesh in scene.dump() if isinstance(mesh, trimesh.Trimesh)]


def _collada(content: io.BytesIO) -> list[Array]:
    """As ROS reads it: the file's unit counts, and its up axis does not."""
    import collada

    document = collada.Collada(content)
    parts = []
    for geometry in document.scene.objects("geometry"):
        for primitive in geometry.primitives():
            faces = primitive.triangleset() if hasattr(primitive, "triangleset") else primitive
            if isinstance(faces, collada.triangleset.BoundTriangleSet) and len(faces):
                parts.append(faces.vertex[faces.vertex_index] * (document.assetInfo.unitmeter or 1))
    return parts
