"""Reads a URDF or xacro file."""

import math
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ParseError, SubElement, tostring

import numpy as np
from defusedxml import DefusedXmlException, ElementTree

from meta_agent_ros.documents import MAX_BYTES, read_bytes
from meta_agent_ros.errors import InputError
from meta_agent_ros.hardware.importing.xacro_process import expand

MOVING_TYPES = ("revolute", "prismatic", "continuous")
MAX_LINKS = 1000
_VERSIONS = "1.0", "1.1", "1.2"
_LEAST_MOMENT = 1e-14  # kg m²; MuJoCo refuses less
_XACRO_MARK = b"xmlns:xacro"


def read_urdf(
    path: Path,
    xacro_arguments: dict[str, str] | None = None,
    packages: Mapping[str, Path] | None = None,
) -> Element:
    content = read_bytes(path)
    robot = _parse(content, path)
    has_macros = any("xacro" in element.tag for element in robot.iter())
    if has_macros or (_XACRO_MARK in content and path.suffix == ".xacro"):
        robot = _parse(expand(path, xacro_arguments or {}, MAX_BYTES, packages), path)
    return _checked(robot, path)


def parse_urdf(text: str, topic: str) -> Element:
    """As `read_urdf`, for a robot_description."""
    return _checked(_parse(text.encode(), Path(topic)), Path(topic))


def _checked(robot: Element, path: Path) -> Element:
    if robot.tag != "robot":
        raise InputError(f"{path}: expected <robot> at the top, found <{robot.tag}>")
    for tag in "link", "joint":
        if len(robot.findall(tag)) > MAX_LINKS:
            raise InputError(f"{path}: more than {MAX_LINKS} {tag}s")
    _read_as_version_1_0(robot, path)
    return robot


def _read_as_version_1_0(robot: Element, path: Path) -> None:
    """Quaternions become rpy, since MuJoCo would take them for no turn at all."""
    version = robot.get("version", "1.0")
    if version not in _VERSIONS and robot.find("link") is not None:
        raise InputError(
            f"{path}: URDF version {version[:20]} is not one of {', '.join(_VERSIONS)}"
        )
    for owner in (*robot.findall("link"), *robot.findall("joint")):
        for origin in owner.iter("origin"):
            if (text := origin.attrib.pop("quat_xyzw", None)) is None:
                continue
            where = f"{path}: {owner.tag} {owner.get('name')}: <origin quat_xyzw>"
            if version == "1.0":
                raise InputError(f'{where}: ROS ignores it unless <robot> has version="1.1"')
            if "rpy" in origin.attrib:
                raise InputError(f"{where}: it has an rpy too; keep one")
            origin.set("rpy", _rpy_of(text, where))


def _rpy_of(quaternion: str, where: str) -> str:
    from scipy.spatial.transform import Rotation

    try:
        values = np.array(quaternion.split(), dtype=float)
        if values.shape != (4,) or not 1e-9 < np.abs(values).max() < 1e9:
            raise ValueError(quaternion)
    except ValueError:
        raise InputError(
            f"{where}: {quaternion[:60]!r} is not four numbers, or all are 0"
        ) from None
    with warnings.catch_warnings(action="ignore"):  # at a pitch of 90°, any of the answers is right
        return " ".join(map(repr, Rotation.from_quat(values).as_euler("xyz").tolist()))


def root_link(robot: Element) -> str:
    children = {child.get("link") for child in robot.findall("joint/child")}
    links = (link.get("name", "") for link in robot.findall("link"))
    return next((name for name in links if name not in children), "")


def moving_joints(robot: Element) -> list[Element]:
    return [joint for joint in robot.findall("joint") if joint.get("type") in MOVING_TYPES]


def number(joint: Element, tag: str, attribute: str, path: Path) -> float | None:
    """An attribute of one of a joint's children, or None if either is absent."""
    child = joint.find(tag)
    text = None if child is None else child.get(attribute)
    if text is None:
        return None
    try:
        if math.isnan(value := float(text)):
            raise ValueError(text)
    except ValueError:
        where = f"{path}: joint {joint.get('name')}: <{tag} {attribute}>"
        raise InputError(f"{where}: {text[:40]!r} is not a number") from None
    return value


def mimics(robot: Element, path: Path) -> dict[str, tuple[str, float, float]]:
    """For each mimic joint: the joint at the head of its chain, the multiplier and the offset."""
    direct = {}
    for joint in moving_joints(robot):
        if (mimic := joint.find("mimic")) is not None:
            scale, offset = (number(joint, "mimic", key, path) for key in ("multiplier", "offset"))
            leader = mimic.get("joint", "")
            direct[joint.get("name", "")] = leader, 1.0 if scale is None else scale, offset or 0.0
    resolved = {}
    for name, (leader, scale, offset) in direct.items():
        for _ in direct:
            if leader in direct:
                leader, its_scale, its_offset = direct[leader]
                scale, offset = scale * its_scale, offset + scale * its_offset
        if leader in direct:
            raise InputError(f"{path}: joint {name}: its <mimic> chain is a loop")
        if not math.isfinite(scale + offset):
            raise InputError(f"{path}: joint {name}: its <mimic> needs finite numbers")
        resolved[name] = leader, scale, offset
    return resolved


def rigid_body_spec(robot: Element, path: Path) -> Any:
    """A MuJoCo spec of the links, inertias and joints alone: no geometry and no end stops."""
    import mujoco

    bare = Element("robot", name="robot")
    # The bounds give a link that states no inertia next to none, which MuJoCo needs.
    options = {"fusestatic": "false", "balanceinertia": "true"}
    bounds = {"boundmass": "1e-9", "boundinertia": "1e-12"}
    SubElement(SubElement(bare, "mujoco"), "compiler", options | bounds)
    kept = {"link": ("inertial",), "joint": ("parent", "child", "origin", "axis", "dynamics")}
    for element in robot:
        if element.tag in kept:
            copy = SubElement(bare, element.tag, element.attrib)
            copy.extend(_usable(child) for child in element if child.tag in kept[element.tag])
    try:
        spec = mujoco.MjSpec.from_string(tostring(bare, encoding="unicode"))
        spec.compile()
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: {error}") from error
    return spec


def impossible_inertias(robot: Element) -> list[str]:
    """The links whose mass or inertia no real body has."""
    links = ((link.get("name", ""), link.find("inertial")) for link in robot.findall("link"))
    return [name for name, own in links if own is not None and _usable(own) is not own]


def _usable(element: Element) -> Element:
    """An impossible inertia becomes a sphere's, as large as its largest moment."""
    if element.tag != "inertial":
        return element
    mass = _finite(element.find("mass"), "value")
    entries = ("ixx", "ixy", "ixz"), ("ixy", "iyy", "iyz"), ("ixz", "iyz", "izz")
    tensor = np.array([[_finite(element.find("inertia"), key) for key in row] for row in entries])
    moments = np.linalg.eigvalsh(np.nan_to_num(tensor))
    if mass >= 0 and np.isfinite(tensor).all() and (moments[0] > _LEAST_MOMENT or not tensor.any()):
        return element
    sphere, largest = Element("inertial"), max(np.abs(moments).max(), 2 * _LEAST_MOMENT)
    sphere.extend(element.findall("origin"))
    SubElement(sphere, "mass", value=str(np.nan_to_num(abs(mass))))
    own = {key: str(largest * (key[1] == key[2])) for row in entries for key in row}
    SubElement(sphere, "inertia", own)
    return sphere


def _finite(element: Element | None, attribute: str) -> float:
    """NaN unless it is there, and a finite number."""
    try:
        value = float("" if element is None else element.get(attribute, ""))
    except ValueError:
        return math.nan
    return value if math.isfinite(value) else math.nan


def add_payload(spec: Any, link: str, offset: Any, mass: float, path: Path) -> None:
    """Attach a point mass, in a body named `payload_<link>`, to a link of the spec."""
    if (body := spec.body(link)) is None:
        raise InputError(f"{path}: there is no link named {link}")
    body.add_body(name=f"payload_{link}", pos=list(offset), mass=mass, ipos=[0, 0, 0])


def _parse(content: bytes, path: Path) -> Element:
    try:
        return ElementTree.fromstring(content)
    except (ParseError, DefusedXmlException, LookupError, ValueError) as error:
        raise InputError(f"{path}: not valid XML: {error}; it must hold the XML alone") from error
