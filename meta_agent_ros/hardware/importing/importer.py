"""Drafts a profile from a robot's own files. The tighter limit wins."""

import math
import os
from collections import ChainMap
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, tostring

from meta_agent_ros.documents import Document, load_document, lower_keys, write_keeping_old
from meta_agent_ros.errors import InputError
from meta_agent_ros.hardware.geometry.meshes import find_mesh
from meta_agent_ros.hardware.importing import urdf
from meta_agent_ros.hardware.importing.controller_files import ControllerDraft, draft_controllers
from meta_agent_ros.hardware.importing.parameter_files import find_controllers, load_parameters
from meta_agent_ros.hardware.importing.running import RunningRobot, follow_running
from meta_agent_ros.hardware.importing.srdf import named_poses
from meta_agent_ros.hardware.profile import HardwareProfile, Safety, load_profile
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
_CONTROL_PERIODS = {"state_timeout": 3.5, "latency": 1.5}  # that each must cover
_OTHER_KEYS = "angle_wraparound", "k_position", "k_velocity"
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


@dataclass
class Draft:
    profile: HardwareProfile
    warnings: list[str] = field(default_factory=list)
    unfinished: dict[str, Any] = field(default_factory=dict)  # sections with blanks to fill in
    start: dict[str, float] = field(default_factory=dict)  # the pose that the files begin with
    controller_parameters: dict[str, Mapping[str, Any]] = field(default_factory=dict)


def import_profile(
    urdf_path: Path,
    output: Path,
    limits: Sequence[Path | Document] = (),
    controllers: Path | Sequence[Path | Document] | None = None,
    xacro_arguments: dict[str, str] | None = None,
    *,
    variables: Mapping[str, str] | None = None,
    packages: Mapping[str, Path] | None = None,
    srdf: Path | None = None,
    running: RunningRobot | None = None,
) -> Draft:
    """A xacro file that needs arguments or packages is written out beside `output`."""
    robot = urdf.read_urdf(urdf_path, xacro_arguments, packages)
    warnings: list[str] = []
    joints = _read_joints(robot, urdf_path, limits, warnings)
    files = [controllers] if isinstance(controllers, Path) else list(controllers or ())
    names = (f.name if isinstance(f, Path) else f.source for f in (urdf_path, *limits, *files))
    sources = ", ".join(names)
    data: dict[str, Any] = {
        "name": robot.get("name") or urdf_path.stem,
        "notes": f"Imported from {sources}.",
        "joints": {name: joint.model_dump() for name, joint in joints.items()},
    }
    drafted = _read_controllers(files, variables or {}, joints) if files else ControllerDraft()
    safety = follow_running(drafted, running, joints) if running else {}
    warnings += drafted.warnings
    for name, own in drafted.joint_limits.items():
        data["joints"][name] = joints[name].narrowed(**own).model_dump()
    data["safety"] = safety | _timeouts_for(drafted.sections["controllers"].values(), running)
    Document(sources, data := data | drafted.sections).validate(HardwareProfile)

    warnings += (
        f"{link}: its mass or inertia is impossible, so a sphere's of its size stands in"
        for link in urdf.impossible_inertias(robot)
    )
    if cause := _why_no_dynamics(robot, urdf_path):
        warnings.append(
            f"{cause}; the profile names no urdf, so collisions, torque and zones are NOT checked"
        )
    elif xacro_arguments or (packages and urdf_path.suffix == ".xacro"):
        data["urdf"] = beside(
            _written_out(robot, urdf_path, output.with_suffix(".expanded.urdf"), packages or ()),
            output,
        )
    else:
        data["urdf"] = beside(urdf_path, output)
    if srdf and srdf.suffix == ".xacro":
        semantics = urdf.read_urdf(srdf, xacro_arguments, packages)
        srdf = _written_out(semantics, srdf, output.with_suffix(".expanded.srdf"), ())
    if "urdf" in data and robot.find("link/collision") is not None:
        folders = {name: beside(folder, output) for name, folder in (packages or {}).items()}
        data["collision"] = {"srdf": srdf and beside(srdf, output), "packages": folders}
        if running and running.planning_scene:
            data["collision"]["planning_scene"] = running.planning_scene
    elif "urdf" in data:
        warnings.append("the URDF has no <collision> shapes, so collisions are not checked")
    leaders = {name for name, joint in joints.items() if not joint.mimic}
    poses = {
        name: own
        for name, pose in (named_poses(srdf) if srdf else {}).items()
        if (own := {joint: at for joint, at in pose.items() if joint in leaders})
    }
    data["poses"], start = poses, dict(ChainMap(_initial_positions(robot), *poses.values()))
    profile = Document(sources, data).validate(HardwareProfile)
    return Draft(profile, warnings, drafted.unfinished, start, drafted.parameters)


def beside(path: Path, output: Path) -> str:
    """As a file in the folder of `output` names it."""
    return os.path.relpath(path.resolve(), output.resolve().parent)


def load_with_urdf(name_or_path: Path | str, urdf_path: Path | None) -> HardwareProfile:
    """The profile with the user's own URDF, if one is given.

    Joints that only the URDF has, such as a hand's, get their limits from it.
    """
    profile = load_profile(name_or_path)
    if urdf_path is None:
        return profile
    robot = urdf.read_urdf(urdf_path := urdf_path.expanduser().absolute())
    joints = _read_joints(robot, urdf_path, (), [])
    if absent := [name for name in profile.joints if name not in joints]:
        raise InputError(f"{urdf_path}: it has no joint {absent[0]}, which {profile.name} names")
    more = {
        name: joint.model_dump() for name, joint in joints.items() if name not in profile.joints
    }
    data: dict[str, Any] = profile.model_dump() | {"urdf": urdf_path}
    data["joints"] |= more
    if data["collision"] is None and robot.find("link/collision") is not None:
        data["collision"] = {}
    return Document(str(urdf_path), data).validate(HardwareProfile)


def _timeouts_for(
    controllers: Iterable[Mapping[str, Any]], running: RunningRobot | None
) -> dict[str, float]:
    """Those of the defaults that are too short for the slowest control loop or joint states."""
    rates = [rate for each in controllers if isinstance(rate := each.get("rate"), int | float)]
    period, usual = 1 / min((rate for rate in rates if rate > 0), default=math.inf), Safety()
    needed = {key: round(periods * period, 3) for key, periods in _CONTROL_PERIODS.items()}
    for states in running.states.values() if running else ():
        slowest = round(_CONTROL_PERIODS["state_timeout"] * states.period, 2)
        needed["state_timeout"] = max(needed["state_timeout"], slowest)
    return {key: seconds for key, seconds in needed.items() if seconds > getattr(usual, key)}


def _read_joints(
    robot: Element, path: Path, limits: Sequence[Path | Document], warnings: list[str]
) -> dict[str, Joint]:
    joints: dict[str, Joint] = {}
    for element in urdf.moving_joints(robot):
        name = element.get("name", "")
        if name in joints or not name:
            raise InputError(f"{path}: joint {name!r} is {'repeated' if name else 'unnamed'}")
        joints[name] = _from_urdf(element, path)
    for element in robot.findall("ros2_control/joint"):
        if (name := element.get("name", "")) in joints:
            joints[name] = _narrowed_by_interfaces(joints[name], element, path, warnings)
    for file in limits:
        warnings += _apply_limits(load_document(file) if isinstance(file, Path) else file, joints)
    leaders = dict(joints)
    for name, (leader, multiplier, offset) in urdf.mimics(robot, path).items():
        mimic = Mimic(joint=leader, multiplier=multiplier, offset=offset)
        joints[name] = joints[name].model_copy(update={"mimic": mimic})
        if leader not in leaders:
            continue  # the profile's own check names it
        both = leaders[leader].narrowed_by_follower(joints[name])
        low, high = both.min_position, both.max_position
        if low is None or high is None or low < high:
            leaders[leader] = both
        else:
            warnings.append(f"{name}: its range contradicts that of {leader}, which alone holds")
            joints[name] = joints[name].model_copy(
                update={"min_position": None, "max_position": None}
            )
    return joints


def _read_controllers(
    files: Sequence[Path | Document], variables: Mapping[str, str], joints: Mapping[str, Joint]
) -> ControllerDraft:
    documents: list[Document] = []
    unset: dict[str, None] = {}
    for file in files:
        own, names = load_parameters(file, variables) if isinstance(file, Path) else ([file], [])
        documents, unset = documents + own, unset | dict.fromkeys(names)
    found = find_controllers(documents, list(unset))
    draft = draft_controllers(found, joints)
    draft.warnings += (
        f"{name} was taken to be empty; --var {name}=VALUE sets it" for name in unset
    )
    if not found:
        draft.warnings.append(
            "no controller has a type in these files; add the one that gives them"
        )
    return draft


def _written_out(robot: Element, source: Path, path: Path, packages: Iterable[str]) -> Path:
    for mesh in robot.iter("mesh"):
        # A relative name, or a package of the same checkout, would not be found from there.
        with suppress(InputError):
            if not (name := mesh.get("filename", "")).startswith(
                tuple(f"package://{p}/" for p in packages)
            ):
                mesh.set("filename", beside(find_mesh(name, source, {}), path))
    text = tostring(robot, encoding="unicode")
    if not path.exists() or path.read_bytes() != text.encode():
        write_keeping_old(path, text)
    return path


def _initial_positions(robot: Element) -> dict[str, float]:
    positions = {}
    for joint in robot.findall("ros2_control/joint"):
        stated = joint.findtext("state_interface[@name='position']/param[@name='initial_value']")
        with suppress(ValueError):
            if math.isfinite(position := float(stated or "")):
                positions[joint.get("name", "")] = position
    return positions


def _why_no_dynamics(robot: Element, path: Path) -> str:
    try:
        model = urdf.rigid_body_spec(robot, path).compile()
    except InputError as error:
        return str(error).replace("\n", " ")
    return "" if model.nq == len(urdf.moving_joints(robot)) else "a joint is floating or planar"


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
    joint = _narrowed(joint, max_acceleration=urdf.number(element, "limit", "deceleration", path))
    rates = "velocity", "acceleration", "jerk", "effort"
    return _narrowed(
        joint, **{f"max_{key}": urdf.number(element, "limit", key, path) for key in rates}
    )


def _narrowed_by_interfaces(
    joint: Joint, element: Element, path: Path, warnings: list[str]
) -> Joint:
    for interface in element.findall("command_interface"):
        kind, ends = interface.get("name", ""), {}
        for parameter in interface.findall("param"):
            if (end := parameter.get("name")) in ("min", "max"):
                try:
                    ends[end] = float((parameter.text or "").strip().strip("\"'"))
                except ValueError:  # ros2_control goes on too
                    where = f"{path}: <ros2_control> joint {element.get('name')}: {kind} {end}"
                    shown = (parameter.text or "")[:40]
                    warnings.append(f"{where}: {shown!r} is not a number; the <limit> alone holds")
        if kind == "position":
            low, high = ends.get("min", -math.inf), ends.get("max", math.inf)
            if low > high:
                cause = f"its position min {low:g} is above its max; the <limit> alone holds"
                warnings.append(f"{path}: <ros2_control> joint {element.get('name')}: {cause}")
            if joint.type == "continuous" and 0 < high - low < math.inf:
                joint = joint.model_copy(update={"type": "revolute"})
            joint = _narrowed(joint, low, high)
        elif kind in ("velocity", "acceleration", "jerk", "effort"):
            size = min(filter(None, map(abs, ends.values())), default=None)
            joint = _narrowed(joint, **{f"max_{kind}": size})
    return joint


def _apply_limits(document: Document, joints: dict[str, Joint]) -> Iterator[str]:
    sections = list(_find_sections(document.data, ()))
    if not sections:
        raise document.error(
            (), "there is no joint_limits section, as MoveIt's file of that name has"
        )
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
