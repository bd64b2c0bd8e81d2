"""What a robot's URDF says: its links and joints, and where its links are."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any
from xml.etree.ElementTree import Element, tostring

import numpy as np
from scipy.spatial.transform import Rotation

from meta_agent_ros.diagnosis.finding import listed
from meta_agent_ros.diagnosis.frames import Transform
from meta_agent_ros.errors import InputError

_SHOWN = "origin", "axis", "limit", "mimic", "dynamics"


class Description:
    def __init__(self, robot: Element, source: str) -> None:
        self.robot, self.source = robot, source
        self.joints = {joint.get("name", ""): joint for joint in robot.findall("joint")}

    def outline(self) -> dict[str, Any]:
        joints = {
            name: {
                "type": joint.get("type"),
                "links": f"{_link(joint, 'parent')} -> {_link(joint, 'child')}",
                **{tag: each.attrib for tag in _SHOWN if (each := joint.find(tag)) is not None},
            }
            for name, joint in self.joints.items()
        }
        masses = {
            link.get("name"): None if (mass := link.find("*/mass")) is None else mass.get("value")
            for link in self.robot.findall("link")
        }
        hardware = {
            each.get("name"): each.findtext("*/plugin")
            for each in self.robot.findall("ros2_control")
        }
        about = {"robot": self.robot.get("name"), "source": self.source, "units": "SI"}
        return about | {"joints": joints, "link_masses": masses, "ros2_control": hardware}

    def element(self, name: str) -> str:
        """The XML of whatever has this name, such as a link or a joint."""
        if not (found := [each for each in self.robot if each.get("name") == name]):
            names = listed((each.get("name", "") for each in self.robot), 80)
            raise InputError(f"the URDF has nothing named {name}; it has {names}")
        return "".join(tostring(each, encoding="unicode") for each in found)

    def joint_above_links(self) -> dict[str, str]:
        return {_link(joint, "child"): name for name, joint in self.joints.items()}

    def max_effort(self, name: str) -> float | None:
        limit = self.joints[name].find("limit") if name in self.joints else None
        with suppress(ValueError):
            if limit is not None and (effort := float(limit.get("effort", 0))) > 0:
                return effort
        return None

    def transforms(self, positions: Mapping[str, float]) -> Iterator[Transform]:
        """As robot_state_publisher sends them: none for a joint whose position is not known."""
        for name, joint in self.joints.items():
            kind = joint.get("type")
            position = 0.0 if kind == "fixed" else self._position(name, positions)
            if position is None or kind not in ("fixed", "revolute", "continuous", "prismatic"):
                continue
            place = self._numbers(joint, "origin", "xyz", "0 0 0")
            turn = Rotation.from_euler("xyz", self._numbers(joint, "origin", "rpy", "0 0 0"))
            axis = self._numbers(joint, "axis", "xyz", "1 0 0")
            along = axis * position / (np.linalg.norm(axis) or 1.0)
            if kind == "prismatic":
                place = place + turn.apply(along)
            else:
                turn = turn * Rotation.from_rotvec(along)
            ends = _link(joint, "parent"), _link(joint, "child")
            moved_by = "" if kind == "fixed" else name
            yield Transform(*ends, tuple(place), tuple(turn.as_quat()), joint=moved_by)

    def _position(self, name: str, positions: Mapping[str, float]) -> float | None:
        joint = self.joints[name]
        if name in positions or (mimic := joint.find("mimic")) is None:
            return positions.get(name)
        if (leader := positions.get(mimic.get("joint", ""))) is None:
            return None
        (factor,) = self._numbers(joint, "mimic", "multiplier", "1")
        (offset,) = self._numbers(joint, "mimic", "offset", "0")
        return float(factor * leader + offset)

    def _numbers(self, joint: Element, tag: str, attribute: str, default: str) -> Any:
        element = joint.find(tag)
        text = default if element is None else element.get(attribute, default)
        with suppress(ValueError):
            numbers = np.array(text.split(), dtype=float)
            if len(numbers) == len(default.split()) and np.isfinite(numbers).all():
                return numbers
        place = f"{self.source}: joint {joint.get('name')}: {tag} {attribute}"
        raise InputError(f"{place} is {text[:40]!r}; expected numbers such as {default!r}")


def _link(joint: Element, end: str) -> str:
    return "" if (element := joint.find(end)) is None else element.get("link", "")
