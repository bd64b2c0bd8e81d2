"""How a MuJoCo model's coordinates follow the profile's joints, and how far they move a point."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

import mujoco
import numpy as np

from meta_agent_ros.errors import InputError
from meta_agent_ros.hardware.importing import urdf
from meta_agent_ros.hardware.motion.trajectory import Array
from meta_agent_ros.hardware.profile import HardwareProfile
from meta_agent_ros.hardware.profile.joint import Joint

_UNSTATED_STROKE = 1.0  # metres each way, of a sliding joint with no limits
_OVERTRAVEL = 0.01  # by which one may be found outside its range


class Linkage:
    """The model's coordinates are `positions @ coupling + offsets`, with mimic joints in them."""

    def __init__(self, model: Any, robot: Element, profile: HardwareProfile, path: Path) -> None:
        followers, limits = urdf.mimics(robot, path), profile.limits
        every = [model.joint(index).name for index in range(model.njnt)]
        self.joints = [name for name in every if name not in followers]
        for name in self.joints + [leader for leader, _, _ in followers.values()]:
            if name not in profile.joints or name not in every:
                raise InputError(f"{path}: joint {name} must be in both the URDF and the profile")
        if model.nq != len(every):
            raise InputError(f"{path}: floating and planar joints are not supported")
        self.coupling, self.offsets = np.zeros((len(self.joints), len(every))), np.zeros(len(every))
        for column, name in enumerate(every):
            leader, scale, self.offsets[column] = followers.get(name, (name, 1.0, 0.0))
            self.coupling[self.joints.index(leader), column] = scale
        self.ranges = np.array([_range(limits[name]) for name in self.joints]).reshape(-1, 2).T
        self.slides = np.asarray(model.jnt_type == mujoco.mjtJoint.mjJNT_SLIDE)
        self.columns: Mapping[str, int] = {name: at for at, name in enumerate(self.joints)}
        self._model = model

    def coordinates(self, positions: Array) -> Array:
        return positions @ self.coupling + self.offsets

    def body_of(self, link: str) -> int:
        """No link stands for the room."""
        return int(self._model.body(link).id) if link else 0

    def carriers(self, body: int) -> np.ndarray:
        """Which of the model's coordinates move the body."""
        carries = np.zeros(self._model.njnt, bool)
        while body:
            if (joint := self._model.body_jntadr[body]) >= 0:
                carries[joint] = True
            body = self._model.body_parentid[body]
        return carries

    def moving_links(self) -> set[str]:
        model = self._model
        return {model.body(body).name for body in np.flatnonzero(model.body_weldid).tolist()}

    def levers(self, body: int, points: Array) -> Array:
        """The most that a point of the body can move, per unit of each coordinate, in any pose.

        Going towards the root, the points become balls that hold all the places they can reach.
        """
        model, centres, radii = self._model, points, np.zeros(len(points))
        levers, ends, turn = np.zeros(model.njnt), self.coordinates(self.ranges), np.empty(9)
        while body:
            if (joint := model.body_jntadr[body]) >= 0:
                axis = model.jnt_axis[joint]  # a URDF's passes through the link's origin
                if self.slides[joint]:
                    levers[joint], centres = 1.0, centres + axis * ends[:, joint].mean()
                    radii = radii + np.ptp(ends[:, joint]) / 2 + _OVERTRAVEL
                else:
                    on_axis = np.outer(centres @ axis, axis)
                    centres, radii = on_axis, radii + np.linalg.norm(centres - on_axis, axis=1)
                    levers[joint] = radii.max()
            mujoco.mju_quat2Mat(turn, model.body_quat[body])
            centres = centres @ turn.reshape(3, 3).T + model.body_pos[body]
            body = model.body_parentid[body]
        return levers


def _range(joint: Joint) -> tuple[float, float]:
    most = _UNSTATED_STROKE if joint.type == "prismatic" else np.pi
    low, high = joint.min_position, joint.max_position
    return -most if low is None else low, most if high is None else high
