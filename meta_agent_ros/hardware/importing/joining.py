"""Joins robots that were drafted one by one, and may have the same joint names, into one."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element, SubElement, tostring

from meta_agent_ros.documents import Document, write_keeping_old
from meta_agent_ros.errors import InputError
from meta_agent_ros.hardware.geometry.meshes import find_mesh
from meta_agent_ros.hardware.importing.importer import Draft, beside
from meta_agent_ros.hardware.importing.srdf import disabled_pairs
from meta_agent_ros.hardware.importing.urdf import read_urdf, root_link
from meta_agent_ros.hardware.profile import HardwareProfile

_ROOT = "world"


class Member(NamedTuple):
    draft: Draft  # of a profile that would lie beside the joined one
    prefix: str  # for its joints' names
    namespace: str  # of its topics
    place: tuple[float, ...]  # of its root link: x, y, z, roll, pitch, yaw


def joined(members: Sequence[Member], output: Path) -> Draft:
    """It writes one URDF, and an SRDF if each member has one, beside `output`."""
    for field in "prefix", "namespace", "place":
        if len({getattr(member, field) for member in members}) < len(members):
            raise InputError(f"--{field}: each robot needs its own")
    profiles = [member.draft.profile for member in members]
    data: dict[str, Any] = {
        "name": "_and_".join(dict.fromkeys(profile.name for profile in profiles)),
        "notes": " ".join(dict.fromkeys(str(profile.notes) for profile in profiles)),
        "safety": {"joint_states": [], "joint_prefixes": {}},
    }
    warnings, start = list[str](), dict[str, float]()
    for member in members:
        _add_sections(data, member)
        start |= {member.prefix + name: at for name, at in member.draft.start.items()}
        warnings += (f"{member.namespace}: {warning}" for warning in member.draft.warnings)
    data |= _write_descriptions(members, output, warnings)
    return Draft(Document(str(output), data).validate(HardwareProfile), warnings, start=start)


def _add_sections(data: dict[str, Any], member: Member) -> None:
    profile, prefix = member.draft.profile, member.prefix
    if profile.base or member.draft.unfinished:
        raise InputError(f"{member.namespace}: a base cannot be joined, since it has no one place")

    def within(name: str) -> str:
        return name if name.startswith("/") else f"{member.namespace}/{name}"

    def add(section: str, name: str, entry: Any) -> None:
        if data.setdefault(section, {}).setdefault(name, entry) is not entry:
            raise InputError(f"{section}: two robots would have {name}; choose other prefixes")

    for name, joint in profile.joints.items():
        entry = joint.model_dump()
        if joint.mimic:
            entry["mimic"]["joint"] = prefix + joint.mimic.joint
        add("joints", prefix + name, entry)
    for name, controller in profile.controllers.items():
        entry = controller.model_dump() | {"joint_prefix": prefix}
        entry |= {key: within(entry[key]) for key in ("topic", "node", "manager") if entry[key]}
        entry["joints"] = [prefix + joint for joint in controller.joints]
        add("controllers", within(name).lstrip("/"), entry)
    for name, pose in profile.poses.items():
        add("poses", prefix + name, {prefix + joint: at for joint, at in pose.items()})
    safety = data["safety"]
    for topic in map(within, profile.safety.joint_states):
        if safety["joint_prefixes"].setdefault(topic, prefix) != prefix:
            raise InputError(f"two robots publish their joint states on {topic}")
        safety["joint_states"].append(topic)
    for key in "state_timeout", "latency":
        safety[key] = max(safety.get(key, 0), getattr(profile.safety, key))


def _write_descriptions(
    members: Sequence[Member], output: Path, warnings: list[str]
) -> dict[str, Any]:
    """Returns the profile's `urdf` and `collision`. A link keeps its name unless another has it."""
    profiles, folder = [member.draft.profile for member in members], output.resolve().parent
    if len(paths := [folder / each.urdf for each in profiles if each.urdf]) < len(members):
        raise InputError(f"a robot with no usable URDF cannot be placed: {'; '.join(warnings)}")
    robots = list(map(read_urdf, paths))
    links = [[link.get("name", "") for link in robot.findall("link")] for robot in robots]
    uses = Counter([_ROOT, *(name for own in links for name in own)])
    whole, semantics = Element("robot", name="joined"), Element("robot", name="joined")
    SubElement(whole, "link", name=_ROOT)
    collisions = [each.collision for each in profiles if each.collision]
    srdfs = [folder / each.srdf for each in collisions if each.srdf]
    for index, (member, robot, path) in enumerate(zip(members, robots, paths, strict=True)):
        names = {name: member.prefix * (uses[name] > 1) + name for name in links[index]}
        xyz, rpy = (" ".join(map(repr, part)) for part in (member.place[:3], member.place[3:]))
        mount = SubElement(whole, "joint", name=f"{member.namespace}_place", type="fixed")
        SubElement(mount, "parent", link=_ROOT)
        SubElement(mount, "child", link=names[root_link(robot)])
        SubElement(mount, "origin", xyz=xyz, rpy=rpy)
        collision = profiles[index].collision
        _rename(robot, member.prefix, names)
        for mesh in robot.iter("mesh"):
            with suppress(InputError):  # the guard will say which package it lacks
                packages = (
                    {n: folder / at for n, at in collision.packages.items()} if collision else {}
                )
                found = find_mesh(mesh.get("filename", ""), path, packages)
                mesh.set("filename", beside(found, output))
        whole.extend([*robot.findall("link"), *robot.findall("joint")])
        for pair in disabled_pairs(srdfs[index], names) if len(srdfs) == len(members) else ():
            if len(known := sorted(names[name] for name in pair if name in names)) == 2:
                SubElement(semantics, "disable_collisions", link1=known[0], link2=known[1])
    if any(each.planning_scene for each in collisions):
        warnings.append("each move_group has a scene of its own, so none of them is followed")
    if 0 < len(srdfs) < len(members):
        warnings.append("not every robot has an SRDF, so none is used")

    def write(element: Element, suffix: str) -> str:
        write_keeping_old(path := output.with_suffix(suffix), tostring(element, encoding="unicode"))
        return path.name

    srdf = write(semantics, ".joined.srdf") if len(semantics) else None
    return {
        "urdf": write(whole, ".joined.urdf"),
        "collision": {"srdf": srdf} if collisions else None,
    }


def _rename(robot: Element, prefix: str, links: Mapping[str, str]) -> None:
    for path, key in ("link", "name"), ("joint/parent", "link"), ("joint/child", "link"):
        for element in robot.findall(path):
            element.set(key, links[element.get(key, "")])
    for path, key in ("joint", "name"), ("joint/mimic", "joint"):
        for element in robot.findall(path):
            element.set(key, prefix + element.get(key, ""))
