"""Keeps each mesh's convex pieces between runs, by the mesh's content."""

import hashlib
import logging
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from tempfile import NamedTemporaryFile

import numpy as np

from meta_agent_ros.documents import read_bytes
from meta_agent_ros.errors import InputError
from meta_agent_ros.hardware.geometry.hulls import Hull, decomposed
from meta_agent_ros.hardware.geometry.meshes import MAX_MESH_BYTES, read_triangles
from meta_agent_ros.hardware.motion.trajectory import Array
from meta_agent_ros.share import cache_dir

MAX_REACH = 50.0  # metres from a link's origin; beyond this a mesh is in other units
_DIGEST_BYTES = 32
_QUICKLY_CUT = 1000  # triangles


def mesh_hull(path: Path, scale: tuple[float, ...]) -> Hull:
    """An entry that is damaged, or is another mesh's, is made anew."""
    content = read_bytes(path, MAX_MESH_BYTES)
    key = hashlib.sha256(_method() + f"{path.suffix}{scale}".encode() + content).digest()
    entry = cache_dir() / "hulls" / key.hex()
    with suppress(InputError):
        stored = read_bytes(entry, MAX_MESH_BYTES)
        if stored == _signed(key, numbers := stored[_DIGEST_BYTES:]):
            return _unpacked(np.frombuffer(numbers))[0]
    triangles = read_triangles(path, content) * scale
    if (reach := np.abs(triangles).max()) > MAX_REACH:
        raise InputError(f"{path} reaches {reach:.3g} m; is it in millimetres? Give it a scale")
    log = logging.getLogger(__name__)
    if len(triangles) > _QUICKLY_CUT:
        log.warning("Cutting %s into convex pieces. This is needed once.", path.name)
    hull = decomposed(triangles)
    try:
        entry.parent.mkdir(parents=True, exist_ok=True)
        with NamedTemporaryFile(dir=entry.parent, delete=False) as draft:
            draft.write(_signed(key, np.concatenate([*_packed(hull)]).tobytes()))
        Path(draft.name).replace(entry)
    except OSError as error:
        log.warning("the pieces of %s cannot be kept: %s", path.name, error)
    return hull


@cache
def _method() -> bytes:
    """Pieces that other code has cut are not used."""
    sources = ("cache.py", "hulls.py", "meshes.py")
    return b"".join(Path(__file__).with_name(name).read_bytes() for name in sources)


def _signed(key: bytes, numbers: bytes) -> bytes:
    return hashlib.sha256(key + numbers).digest() + numbers


def _packed(hull: Hull) -> Iterator[Array]:
    yield np.array([hull.vertices.size, len(hull.pieces), *hull.vertices.ravel()], dtype=float)
    for piece in hull.pieces:
        yield from _packed(piece)


def _unpacked(numbers: Array) -> tuple[Hull, Array]:
    """The first hull, and the numbers after it."""
    end = 2 + int(numbers[0])
    hull, rest = Hull(numbers[2:end].reshape(-1, 3)), numbers[end:]
    for _ in range(int(numbers[1])):
        piece, rest = _unpacked(rest)
        hull.pieces += (piece,)
    return hull, rest
