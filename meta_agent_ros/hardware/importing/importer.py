"""Drafts a profile from a robot's own files. The tighter limit wins, and none is invented."""

import math
import os
from collections.abc import Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

from meta_agent_ros.documents import Document, load_document, lower_keys
from meta_agent_ros.errors import InputError
from meta_agent_ros.hardware.importing import urdf
from meta_agent_ros.hardware.importing.controller_files import read_controllers
from meta_agent_ros.hardware.profile import HardwareProfile
from meta_agent_ros.hardware.profile.joint import Joint, Mimic
from meta_agent_ros.units import parse_quantity

_FLAGGED = {
    "min_position": "has_position_limits",
    "max_position": "has_position_limits",
    "soft_lower_limit": "has_soft_limits",
    "soft_upper_limit": "has_soft_limits",
    "max_velocity": "has_velocity_limits",
    "max_acceleration": "has_acceleration_limits",
    "max_deceleration": "has_deceleration_limits",
    "max_jerk": "has_jerk_limits",
    "max_effort": "has_effort_limits",
}
_OTHER_KEYS = "angle_wraparound", "k_position", "k_velocity"
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


@dataclass
class Draft:
    profile: HardwareProfile
    warnings: list[str] = field(default_factory=list)


def import_profile(
    urdf_path: Path,
    output: Path,
    limits: Sequence[Path] = (),
    controllers: Path | None = None,
    xacro_arguments: dict[str, str] | None = None,
) -> Draft:
    robot = urdf.read_urdf(urdf_path, xacro_arguments)
    warnings: list[str] = []
    joints: dict[str, Joint] = {}
    for element in urdf.moving_joints(robot):
        name = element.get("name", "")
        if name in joints or not name:
            raise InputError(f"{urdf_path}: joint {name!r} is {'repeated' if name else 'unnamed'}")
        joints[name] = _from_urdf(element, urdf_path)
    for element in robot.findall("ros2_control/joint"):
        if (name := element.get("name", "")) in joints:
            joints[name] = _narrowed_by_interfaces(joints[name], element, urdf_path)
    for path in limits:
        warnings += _apply_limits(load_document(path), joints)
    for name, (leader, multiplier, offset) in urdf.mimics(robot, urdf_path).items():
        mimic = Mimic(joint=leader, multiplier=multiplier, offset=offset)
        joints[name] = joints[name].model_copy(update={"mimic": mimic})

    sources = ", ".join(path.name for path in (urdf_path, *limits, controllers) if path)
    data: dict[str, Any] = {
        "name": robot.get("name") or urdf_path.stem,
        "notes": f"Imported from {sources}.",
        "joints": {name: joint.model_dump() for name, joint in joints.items()},
    }
    if _suits_dynamics(robot, urdf_path) and not xacro_arguments:
        data["urdf"] = os.path.relpath(urdf_path.resolve(), output.resolve().parent)
    else:
        warnings.append("the profile names no urdf, so torque and workspace are not checked")
    if controllers:
        data |= read_controllers(load_document(controllers), joints, warnings)
    return Draft(Document(sources, data).validate(HardwareProfile), warnings)


def _suits_dynamics(robot: Element, path: Path) -> bool:
    try:
        model = urdf.rigid_body_spec(robot, path).compile()
    except InputError:
        return False
    return bool(model.nq == len(urdf.moving_joints(robot)))


def _narrowed(
    joint: Joint, low: float | None = None, high: float | None = None, **rates: float | None
) -> Joint:
    """Exporters write 0 or -1 for a limit that they do not know, and an empty range likewise."""
    if low is not None and high is not None and low >= high:
        low = high = None
    stated = {name: rate for name, rate in rates.items() if rate is not None and rate > 0}
    limits = {"min_position": low, "max_position": high, **stated}
    return joint.narrowed(**{k: v for k, v in limits.items() if v is not None and math.isfinite(v)})


def _from_urdf(element: Element, path: Path) -> Joint:
    joint = Joint.model_validate({"type": element.get("type")})
    for tag, ends in (
        ("limit", ("lower", "upper")),
        ("safety_controller", ("soft_lower_limit", "soft_upper_limit")),
    ):
        # The URDF format takes a missing end as 0.
        low, high = (urdf.number(element, tag, end, path) or 0.0 for end in ends)
        joint = _narrowed(joint, low, high)
    return _narrowed(
        joint,
        max_velocity=urdf.number(element, "limit", "velocity", path),
        max_effort=urdf.number(element, "limit", "effort", path),
    )


def _narrowed_by_interfaces(joint: Joint, element: Element, path: Path) -> Joint:
    for interface in element.findall("command_interface"):
        kind, ends = interface.get("name", ""), {}
        for parameter in interface.findall("param"):
            if (end := parameter.get("name")) in ("min", "max"):
                try:
                    ends[end] = float(parameter.text or "")
                except ValueError as error:
                    where = f"{path}: <ros2_control> joint {element.get('name')}: {kind} {end}"
                    raise InputError(f"{where}: {parameter.text!r} is not a number") from error
        if kind == "position":
            joint = _narrowed(joint, ends.get("min"), ends.get("max"))
        elif kind in ("velocity", "acceleration", "jerk", "effort"):
            size = min(filter(None, map(abs, ends.values())), default=None)
            joint = _narrowed(joint, **{f"max_{kind}": size})
    return joint


def _apply_limits(document: Document, joints: dict[str, Joint]) -> Iterator[str]:
    sections = list(_find_sections(document.data, ()))
    if not sections:
        raise document.error((), "there is no joint_limits section")
    for location, entries in sections:
        for name, entry in entries.items():
            if name not in joints:
                yield str(
                    document.error((*location, name), "not a moving joint of the URDF; skipped")
                )
            elif not isinstance(entry, dict):
                raise document.error((*location, name), "expected keys and values")
            else:
                joints[name] = yield from _apply_entry(
                    document, (*location, name), entry, joints[name]
                )


def _find_sections(
    data: Any, at: tuple[str, ...]
) -> Iterator[tuple[tuple[str, ...], Mapping[str, Any]]]:
    """ros2_control keeps the section under a node's name and `ros__parameters`."""
    for key, value in data.items() if isinstance(data, dict) else ():
        if key.lower() == "joint_limits" and isinstance(value, dict):
            yield (*at, key), value
        else:
            yield from _find_sections(value, (*at, key))


def _apply_entry(
    document: Document, at: tuple[str, ...], entry: Mapping[str, Any], joint: Joint
) -> Generator[str, None, Joint]:
    given = lower_keys(entry)
    values: dict[str, float] = {}
    for written in entry:
        key = written.lower()
        if key not in _FLAGGED:
            if key not in (*_FLAGGED.values(), *_OTHER_KEYS):
                yield str(document.error((*at, written), "unknown key; skipped"))
            continue
        flag = _BOOLEANS.get(str(given.get(_FLAGGED[key], True)).lower())
        if flag is None:
            raise document.error((*at, _FLAGGED[key]), "expected true or false")
        if flag and given[key] not in (math.inf, -math.inf):
            quantity = "position" if "soft" in key else key[4:].replace("decel", "accel")
            try:
                values[key] = parse_quantity(given[key], joint.unit(quantity))
            except InputError as error:
                raise document.error((*at, written), str(error)) from error
    joint = _narrowed(joint, values.pop("min_position", None), values.pop("max_position", None))
    joint = _narrowed(
        joint, values.pop("soft_lower_limit", None), values.pop("soft_upper_limit", None)
    )
    # Pilz writes a deceleration as negative, and ros2_control as positive.
    joint = _narrowed(joint, max_acceleration=abs(values.pop("max_deceleration", 0.0)))
    return _narrowed(joint, **values)
