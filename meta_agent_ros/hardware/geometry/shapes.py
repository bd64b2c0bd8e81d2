"""Each link's collision shapes, and the profile's own shapes, as hulls."""

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import product
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

from meta_agent_ros.errors import InputError
from meta_agent_ros.hardware.geometry.cache import MAX_REACH, mesh_hull
from meta_agent_ros.hardware.geometry.hulls import Hull
from meta_agent_ros.hardware.geometry.meshes import find_mesh
from meta_agent_ros.hardware.motion.trajectory import Array
from meta_agent_ros.hardware.profile.collision import Shape

MAX_ELEMENTS = 4096  # collision elements in a URDF
_GROWTH = 5e-4  # metres, by which a round shape's corners stand off, about
_MOST_CORNERS = 2000
_FLAT = 1e-3  # metres


def link_hulls(robot: Element, path: Path, packages: Mapping[str, Path]) -> dict[str, list[Hull]]:
    """Each link's collision shapes, in its own frame. Raises for any that it cannot read."""
    if len(robot.findall("link/collision")) > MAX_ELEMENTS:
        raise InputError(f"{path}: more than {MAX_ELEMENTS} collision shapes")
    hulls = {}
    for link in robot.findall("link"):
        try:
            own = [_element(each, path, packages) for each in link.findall("collision")]
        except InputError as error:
            raise InputError(f"{path}: link {link.get('name')}: {error}") from None
        if own:
            hulls[link.get("name", "")] = own
    return hulls


def shape_hull(shape: Shape) -> Hull:
    if shape.size:
        hull = _box(shape.size)
    else:
        radius = shape.radius or 0.0
        hull = _cylinder(radius, shape.length) if shape.length else _sphere(radius)
    return _placed(hull, shape.at, shape.rpy)


@lru_cache(maxsize=1024)
def primitive_hull(kind: str, sizes: tuple[float, ...]) -> Hull:
    """With a shape_msgs/SolidPrimitive's dimensions: a height comes before a radius."""
    if kind == "box":
        return _box(sizes)
    if kind == "sphere":
        return _sphere(*sizes)
    hull = _cylinder(sizes[1], sizes[0])
    if kind == "cone":
        return Hull.around(np.where(hull.vertices[:, 2:] > 0, [0, 0, 1], 1) * hull.vertices)
    return hull


def _element(collision: Element, path: Path, packages: Mapping[str, Path]) -> Hull:
    if len(shapes := collision.findall("geometry/*")) != 1:
        raise InputError(f"a <collision> needs one shape in its <geometry>, and has {len(shapes)}")
    (shape,), origin = shapes, collision.find("origin")
    if shape.tag == "mesh":
        file = find_mesh(shape.get("filename", ""), path, packages)
        changed = file.stat().st_mtime_ns if file.exists() else 0
        hull = _mesh(file, changed, _numbers(shape, "scale", 3, "1 1 1", math.inf))
    elif shape.tag == "box":
        hull = _box(_numbers(shape, "size", 3))
    elif shape.tag == "sphere":
        hull = _sphere(*_numbers(shape, "radius", 1))
    elif shape.tag == "cylinder":
        hull = _cylinder(*_numbers(shape, "radius", 1), *_numbers(shape, "length", 1))
    elif shape.tag == "capsule":
        hull = _capsule(*_numbers(shape, "radius", 1), *_numbers(shape, "length", 1))
    else:
        raise InputError(f"<{shape.tag}> is not a box, a cylinder, a capsule, a sphere or a mesh")
    if origin is None:
        return hull
    return _placed(hull, _numbers(origin, "xyz", 3, "0 0 0"), _numbers(origin, "rpy", 3, "0 0 0"))


def _numbers(
    element: Element, name: str, count: int, default: str = "", most: float = MAX_REACH
) -> tuple[float, ...]:
    text = element.get(name, default)
    try:
        numbers = tuple(map(float, text.split()))
    except ValueError:
        numbers = ()
    if len(numbers) != count or not all(abs(number) < most for number in numbers):
        wanted = f"{count} numbers" if count > 1 else "a number"
        raise InputError(f"<{element.tag} {name}>: expected {wanted} below {most:g}: {text[:40]!r}")
    return numbers


@lru_cache(maxsize=256)
def _mesh(path: Path, changed: int, scale: tuple[float, ...]) -> Hull:
    return mesh_hull(path, scale)


def _placed(hull: Hull, at: Sequence[float], rpy: Sequence[float]) -> Hull:
    return hull.placed(Rotation.from_euler("xyz", rpy).as_matrix(), np.array(at))


def _box(size: Sequence[float]) -> Hull:
    return _of_corners(np.array(list(product((-0.5, 0.5), repeat=3))) * size)


def _of_corners(corners: Array) -> Hull:
    """Only a flat shape needs work."""
    return Hull(corners) if np.ptp(corners, axis=0).min() > _FLAT else Hull.around(corners)


def _sides(radius: float) -> int:
    """Of a polygon round such a circle."""
    return max(math.ceil(math.pi * math.sqrt(abs(radius) / (2 * _GROWTH))), 12)


def _cylinder(radius: float, length: float) -> Hull:
    sides = _sides(radius)
    ring = radius / math.cos(math.pi / sides) * np.exp(2j * np.pi * np.arange(sides) / sides)
    return _of_corners(np.array([(p.real, p.imag, z * length) for p in ring for z in (-0.5, 0.5)]))


def _capsule(radius: float, length: float) -> Hull:
    ball, end = _ball(radius), np.array([0, 0, length / 2])
    return Hull.around(np.vstack([ball - end, ball + end]))


def _sphere(radius: float) -> Hull:
    return Hull.around(_ball(radius))


def _ball(radius: float) -> Array:
    """Points whose hull holds a sphere."""
    count = min(_sides(radius) ** 2 // 2, _MOST_CORNERS)
    heights = 1 - (2 * np.arange(count) + 1) / count
    ring = np.sqrt(1 - heights**2) * np.exp(1j * np.pi * (3 - math.sqrt(5)) * np.arange(count))
    points: Array = np.column_stack([ring.real, ring.imag, heights])
    nearest_face = np.abs(ConvexHull(points).equations[:, 3]).min()
    return np.asarray(points * radius / nearest_face)
