"""Reads what the guard needs of MoveIt's SRDF."""

import math
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import product
from pathlib import Path

from meta_agent_ros.errors import InputError
from meta_agent_ros.hardware.importing.urdf import read_urdf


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


def named_pose(path: Path) -> dict[str, float]:
    """For each joint, its position in the first of the named states that gives one."""
    pose: dict[str, float] = {}
    for joint in read_urdf(path).findall("group_state/joint"):
        with suppress(ValueError):  # a planar joint has three values
            if math.isfinite(value := float(joint.get("value", ""))):
                pose.setdefault(joint.get("name", ""), value)
    return pose
