"""The solid things of a profile: links, what they hold, and what stands round the robot."""

from collections.abc import Container
from dataclasses import dataclass
from xml.etree.ElementTree import Element

import numpy as np

from meta_agent_ros.errors import InputError
from meta_agent_ros.hardware.geometry.hulls import Hull
from meta_agent_ros.hardware.geometry.shapes import link_hulls, shape_hull
from meta_agent_ros.hardware.motion.trajectory import Array
from meta_agent_ros.hardware.profile import HardwareProfile
from meta_agent_ros.hardware.profile.collision import Shape


@dataclass(frozen=True, eq=False)
class Part:
    name: str  # as `collision.ignore` has it
    title: str
    link: str = ""  # which carries it; empty for the room
    hull: Hull | None = None
    wall: tuple[Array, float] | None = None  # the robot stays where normal @ point >= this height

    @property
    def is_link(self) -> bool:
        return self.name == self.link


def parts_of(profile: HardwareProfile, robot: Element, moving: Container[str]) -> list[Part]:
    """Those that the robot carries come first. `moving` are the links that a joint moves."""
    assert profile.collision and profile.urdf
    collision, workspace = profile.collision, profile.workspace
    try:
        hulls = link_hulls(robot, profile.urdf, collision.packages)
    except InputError as error:
        raise InputError(f"{error}; or leave all shapes unchecked, by `collision: false`") from None
    if not hulls:
        raise InputError(f"{profile.urdf}: no link has a <collision> shape to check")
    # One link may hold both the robot's mount, which it touches, and the cell, which it must not.
    parts = [
        Part(name, name, name, hull)
        for name, own in hulls.items()
        for hull in ([Hull.of_all(own)] if name in moving else own)
    ]
    for name, held in collision.held.items():
        if held.link not in {link.get("name") for link in robot.findall("link")}:
            raise InputError(f"collision.held.{name}.link: the URDF has no link {held.link}")
        parts.append(Part(name, f"the held {name}", held.link, shape_hull(held)))
    zones = list(collision.keep_out.items())
    for name, box in workspace.keep_out.items() if workspace else ():
        size, centre = np.subtract(box.max, box.min), np.add(box.max, box.min) / 2
        zones.append((name, Shape(size=size.tolist(), at=centre.tolist())))
    parts += [Part(name, f"keep-out zone {name}", hull=shape_hull(shape)) for name, shape in zones]
    if collision.floor is not None:
        parts.append(Part("floor", "the floor", wall=(np.eye(3)[2], collision.floor)))
    if workspace and workspace.box:
        for normal, low, high in zip(np.eye(3), workspace.box.min, workspace.box.max, strict=True):
            walls = (normal, low), (-normal, -high)
            parts += [Part("box", "the workspace box", wall=wall) for wall in walls]
    return parts
