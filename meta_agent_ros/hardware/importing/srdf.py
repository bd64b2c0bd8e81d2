"""Reads what the guard needs of MoveIt's SRDF."""

import math
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import product
from pathlib import Path
from typing import NamedTuple

from meta_agent_ros.errors import InputError
from meta_agent_ros.hardware.importing.urdf import read_urdf


class VirtualJoint(NamedTuple):
    """It places the URDF's root link in the planning frame."""

    name: str
    frame: str
    is_fixed: bool


def virtual_joint(path: Path) -> VirtualJoint | None:
    if (joint := read_urdf(path).find("virtual_joint")) is None:
        return None
    frame, kind = joint.get("parent_frame", "").lstrip("/"), joint.get("type", "").strip().lower()
    return VirtualJoint(joint.get("name", ""), frame, kind not in ("planar", "floating"))


def disabled_pairs(path: Path, links: Collection[str]) -> set[frozenset[str]]:
    """Of the URDF's `links`. A pair that names another link says nothing, as in MoveIt."""
    robot = read_urdf(path)
    if robot.find("link") is not None:
        raise InputError(f"{path}: it has <link>s at the top, so it is a URDF and not an SRDF")

    def pairs(tag: str) -> Iterator[frozenset[str]]:
        for element in robot.findall(tag):
            if None in (names := [element.get("link1"), element.get("link2")]):
                raise InputError(f"{path}: <{tag}> needs link1 and link2")
            yield frozenset(map(str, names))

    lone = {each.get("link", "") for each in robot.findall("disable_default_collisions")}
    by_default = set(map(frozenset, product(lone.intersection(links), links)))
    return by_default - set(pairs("enable_collisions")) | set(pairs("disable_collisions"))


def named_poses(path: Path) -> dict[str, dict[str, float]]:
    """A name that several groups use gets its group's name before it."""
    states, poses = read_urdf(path).findall("group_state"), dict[str, dict[str, float]]()
    uses = Counter(state.get("name") for state in states)
    for state in states:
        name = state.get("name", "")
        name = name if uses[name] == 1 else f"{state.get('group')}_{name}"
        for joint in state.findall("joint"):
            with suppress(ValueError):  # a planar joint has three values
                if math.isfinite(value := float(joint.get("value", ""))):
                    poses.setdefault(name, {})[joint.get("name", "")] = value
    return poses
