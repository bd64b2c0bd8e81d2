"""What the URDF says of the robot: the efforts that a motion takes, and where its parts go."""

from collections.abc import Mapping, Sequence
from functools import cached_property, lru_cache
from itertools import compress
from math import hypot
from pathlib import Path
from typing import TYPE_CHECKING

import mujoco
import numpy as np

from meta_agent_ros.guard.checks.joint_tree import JointTree
from meta_agent_ros.guard.checks.limits import BRAKING_SHARE
from meta_agent_ros.guard.checks.linkage import Linkage
from meta_agent_ros.guard.checks.loads import Slopes
from meta_agent_ros.guard.checks.space.movements import Disturbance, Line, Movement, Remainder
from meta_agent_ros.hardware.importing import urdf
from meta_agent_ros.hardware.motion.curve import Curve
from meta_agent_ros.hardware.motion.trajectory import Array
from meta_agent_ros.hardware.profile import HardwareProfile

if TYPE_CHECKING:
    from meta_agent_ros.guard.checks.space.pairs import Watched

_UNSTATED_BRAKING = 1e3  # of a joint that has no limits, and so is never commanded
_XBODY = mujoco.mjtObj.mjOBJ_XBODY.value

_NUDGE = 1e-5


class Body:
    """The robot's rigid bodies, with the workspace's payload at the tool."""

    def __init__(self, profile: HardwareProfile, path: Path) -> None:
        self.robot = robot = urdf.read_urdf(path)
        spec, workspace = urdf.rigid_body_spec(robot, path), profile.workspace
        if workspace:
            urdf.add_payload(spec, workspace.tool, workspace.tool_offset, workspace.payload, path)
        self.model = spec.compile()
        self.tool: int = self.model.body(f"payload_{workspace.tool}").id if workspace else 0
        self.has_inertia = robot.find("link/inertial") is not None
        self.linkage = linkage = Linkage(self.model, robot, profile, path)
        self.joints, limits = linkage.joints, profile.limits
        self.tree = JointTree(self.model, self.joints, linkage.coupling, limits)
        # The most that the tool can move per unit of each joint.
        self.tool_levers = np.abs(linkage.coupling) @ linkage.levers(self.tool, np.zeros((1, 3)))
        efforts = [self.has_inertia and limits[name].max_effort for name in self.joints]
        speed = workspace and workspace.max_tool_speed
        self.load_limits = np.array([limit or np.inf for limit in (*efforts, speed)])
        self.needs = lru_cache(maxsize=64)(self._needs)
        self.is_overloaded = bool(profile.derived.overloaded)
        self.are_coupled = lru_cache(maxsize=64)(self._coupling)
        pushes = [limits[name].max_acceleration or np.inf for name in self.joints]
        shared = [profile.derived.shared_acceleration.get(name, np.inf) for name in self.joints]
        self.braking: Array = np.minimum(pushes, shared).clip(max=_UNSTATED_BRAKING) * BRAKING_SHARE
        self.room: Watched | None = None  # the planning scene's pairs
        self._profile, self._data, self._twist = profile, mujoco.MjData(self.model), np.empty(6)
        self._homes = {name: limits[name].home() for name in self.joints}
        self._commanded = profile.commanded_joints & set(self.joints)
        self._wheels = profile.wheels & self.tree.leaves(self.tool)

    @cached_property
    def watched(self) -> "Watched":
        """The shapes, of a profile that has `collision`. Reading them takes up to a few seconds."""
        from meta_agent_ros.guard.checks.space.pairs import watched_pairs

        return watched_pairs(self._profile, self.robot, self.linkage)

    @property
    def all_watched(self) -> "list[Watched]":
        return [self.watched, self.room] if self.room else [self.watched]

    @cached_property
    def slopes(self) -> Slopes:
        return Slopes(self.model, self.linkage, self.tool)

    def movements(
        self, own: Movement, pose: Mapping[str, float], others: Sequence[Movement]
    ) -> list[Movement]:
        """With `own` first. A joint that is not heard may be anywhere in its range."""
        movements = [own, *self.own_parts(others, pose)]
        for column, name in enumerate(self.joints):
            if name not in pose and not any(name in each.joints for each in movements):
                movements.append(Line((name,), *self.linkage.ranges[:, column : column + 1]))
        return movements

    def disturbances(
        self, own: Sequence[str], pose: Mapping[str, float], others: Sequence[Movement]
    ) -> list[Disturbance]:
        """For each other movement that bears on the loads of the joints `own`."""
        found, columns = [], self.linkage.columns
        for each in self.own_parts(others, pose):
            theirs = [columns[name] for name in each.joints]
            if self.are_coupled(tuple(own), each.joints):
                found.append(Disturbance(theirs, each.states(self.braking[theirs])))
        return found

    def load_bounds(self, motion: Array, disturbances: Sequence[Disturbance]) -> Array:
        """The sizes of `loads` for (3, rows, joints), in whichever of their states the others are.

        So it holds whatever the timing, as it must: either side may be slowed or stopped.
        """
        alone = self.loads(*motion)
        if not disturbances:
            return np.abs(alone)
        low, high, all_fastest = alone.copy(), alone.copy(), motion.copy()
        for columns, states in disturbances:
            varied = np.repeat(motion[:, None], len(states), axis=1)
            varied[..., columns] = states.swapaxes(0, 1)[:, :, None]
            all_fastest[..., columns] = states[0][:, None]
            loads = self.loads(*varied.reshape(3, -1, len(self.joints)))
            changes = loads.reshape(len(states), *alone.shape) - alone
            low += changes.min(axis=0, initial=0)
            high += changes.max(axis=0, initial=0)
        bounds = np.maximum(-low, high)
        if len(disturbances) > 1:  # the tool's speed is no sum
            bounds = np.maximum(bounds, np.abs(self.loads(*all_fastest)))
        return np.asarray(bounds)

    def positions(self, pose: Mapping[str, float]) -> Array:
        return np.array([pose.get(name, home) for name, home in self._homes.items()])

    def tool_points(self, positions: Array) -> Array:
        model, data, points = self.model, self._data, np.empty((len(positions), 3))
        qpos, point = data.qpos, data.xpos[self.tool]
        for index, row in enumerate(self.linkage.coordinates(positions)):
            qpos[:] = row
            mujoco.mj_kinematics(model, data)
            points[index] = point
        return points

    def points_of(self, body: int, point: Array, positions: Array) -> Array:
        """Where a point of one of the model's bodies is, in each of these poses."""
        data, points = self._data, []
        for row in self.linkage.coordinates(positions):
            data.qpos[:] = row
            mujoco.mj_kinematics(self.model, data)
            points.append(data.xpos[body] + data.xmat[body].reshape(3, 3) @ point)
        return np.array(points)

    def loads(self, position: Array, velocity: Array, acceleration: Array) -> Array:
        """For each row: the joints' efforts by inverse dynamics, and then the tool's speed."""
        model, data, coupling = self.model, self._data, self.linkage.coupling
        rows = self.linkage.coordinates(position)
        rates, accelerations = velocity @ coupling, acceleration @ coupling
        efforts, speeds = np.empty_like(rows), np.empty((len(rows), 1))
        qpos, qvel, qacc = data.qpos, data.qvel, data.qacc
        for row in range(len(rows)):
            qpos[:], qvel[:], qacc[:] = rows[row], rates[row], accelerations[row]
            speeds[row] = self._tool_speed_as_posed()
            mujoco.mj_rne(model, data, 1, efforts[row])
        return np.concatenate([efforts @ coupling.T, speeds], axis=1)

    def efforts(
        self, pose: Mapping[str, float], names: Sequence[str], velocity: Array, acceleration: Array
    ) -> Array:
        """What the named joints need for that motion, while the others stand still."""
        placing = np.array([[name == own for own in self.joints] for name in names], dtype=float)
        motion = self.positions(pose), velocity @ placing, acceleration @ placing
        efforts: Array = placing @ self.loads(*(row[None] for row in motion))[0, :-1]
        return efforts

    def inertia(self, pose: Mapping[str, float], names: Sequence[str]) -> Array:
        """The named joints' mass matrix, while the others stand still."""
        columns = [self.linkage.columns[name] for name in names]
        pushes = np.vstack([np.eye(len(self.joints))[columns], np.zeros(len(self.joints))])
        poses = np.tile(self.positions(pose), (len(pushes), 1))
        efforts = self.loads(poses, 0 * pushes, pushes)[:, columns]
        return np.asarray(efforts[:-1] - efforts[-1])

    def weights(self, pose: Mapping[str, float], names: Sequence[str]) -> tuple[Array, Array]:
        """The efforts that hold the named joints still, and their slopes by the positions."""
        columns = [self.linkage.columns[name] for name in names]
        nudges = _NUDGE * np.vstack([np.eye(len(self.joints))[columns], np.zeros(len(self.joints))])
        efforts = self.loads(self.positions(pose) + nudges, 0 * nudges, 0 * nudges)[:, columns]
        return efforts[-1], (efforts[:-1] - efforts[-1]).T / _NUDGE

    def gravity(self, pose: Mapping[str, float]) -> dict[str, float]:
        """The efforts that hold the robot still."""
        rest = np.zeros(len(self.joints))
        efforts = self.efforts(pose, self.joints, rest, rest).tolist()
        return dict(zip(self.joints, efforts, strict=True))

    def _needs(self, moved: tuple[str, ...]) -> set[str]:
        """The joints whose states a check of this motion cannot do without."""
        if not (self.has_inertia or self._profile.workspace):
            return self._commanded - self._profile.wheels
        return (self._commanded | self.tree.placing(moved, self.tool)) - self._wheels

    def _coupling(self, some: tuple[str, ...], others: tuple[str, ...]) -> bool:
        columns = self.linkage.columns
        return self.tree.are_coupled([columns[n] for n in some], [columns[n] for n in others])

    def own_parts(self, others: Sequence[Movement], pose: Mapping[str, float]) -> list[Movement]:
        parts: list[Movement] = []
        for each in others:
            if isinstance(each, Remainder):
                parts.append(Remainder(self.own_part(each.curve), each.begin))
            elif isinstance(each, Line):
                kept = [name in self._homes and name in pose for name in each.joints]
                joints = tuple(compress(each.joints, kept))
                rates = None if each.rates is None else each.rates[:, kept]
                parts.append(Line(joints, each.first[kept], each.last[kept], rates))
        return parts

    def own_part(self, curve: Curve) -> Curve:
        """Without the joints that the URDF does not have."""
        if all(own := [name in self._homes for name in curve.joints]):
            return curve
        joints = tuple(name for name in curve.joints if name in self._homes)
        return Curve(joints, curve.knots, curve.coefficients[:, own])

    def _tool_speed_as_posed(self) -> float:
        model, data = self.model, self._data
        mujoco.mj_kinematics(model, data)
        mujoco.mj_comPos(model, data)
        mujoco.mj_comVel(model, data)
        if not self.tool:
            return 0.0
        mujoco.mj_objectVelocity(model, data, _XBODY, self.tool, self._twist, 0)
        return hypot(*self._twist.tolist()[3:])
