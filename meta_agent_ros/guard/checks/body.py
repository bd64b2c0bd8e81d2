"""Checks that need the URDF: the torque that a motion takes, and where the tool goes."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache
from pathlib import Path

import mujoco
import numpy as np

from meta_agent_ros.errors import InputError
from meta_agent_ros.guard.checks.extrema import control_points
from meta_agent_ros.guard.checks.joint_limits import Excess
from meta_agent_ros.guard.checks.joint_tree import JointTree
from meta_agent_ros.guard.checks.zones import Zones
from meta_agent_ros.hardware.importing import urdf
from meta_agent_ros.hardware.motion.curve import Curve
from meta_agent_ros.hardware.motion.trajectory import Array
from meta_agent_ros.hardware.profile import HardwareProfile
from meta_agent_ros.validation.verdict import Finding, RejectionError

SAMPLE_PERIOD = 0.01
MAX_SAMPLES = 60_000
_SHORT_SEGMENT_SAMPLES = np.arange(4) / 4


class Body:
    """The robot's rigid bodies, with the workspace's payload at the tool."""

    def __init__(self, profile: HardwareProfile, path: Path) -> None:
        robot = urdf.read_urdf(path)
        spec, workspace = urdf.rigid_body_spec(robot, path), profile.workspace
        if workspace:
            urdf.add_payload(spec, workspace.tool, workspace.tool_offset, workspace.payload, path)
        self._model = spec.compile()
        self._data = mujoco.MjData(self._model)
        self._limits = profile.limits
        self._workspace = workspace
        self._tool = self._model.body(f"payload_{workspace.tool}").id if workspace else 0
        self._zones = Zones(workspace) if workspace else None
        self.has_inertia = robot.find("link/inertial") is not None

        followers = urdf.mimics(robot, path)
        every = [self._model.joint(index).name for index in range(self._model.njnt)]
        self.joints = [name for name in every if name not in followers]
        for name in self.joints + [leader for leader, _, _ in followers.values()]:
            if name not in profile.joints or name not in every:
                raise InputError(f"{path}: joint {name} must be in both the URDF and the profile")
        if self._model.nq != len(every):
            raise InputError(f"{path}: floating and planar joints are not supported")
        # The model's coordinates are `joints @ _coupling + _offsets`.
        self._coupling, self._offsets = (
            np.zeros((len(self.joints), len(every))),
            np.zeros(len(every)),
        )
        for column, name in enumerate(every):
            leader, scale, self._offsets[column] = followers.get(name, (name, 1.0, 0.0))
            self._coupling[self.joints.index(leader), column] = scale
        self._reach = np.abs(self._coupling) @ self._levers()
        self._tree = JointTree(self._model, self.joints, self._coupling, self._limits)
        self._commanded = profile.commanded_joints & set(self.joints)
        self.needs = lru_cache(maxsize=64)(self._needs)

    def _needs(self, moved: tuple[str, ...]) -> set[str]:
        """The joints whose states a check of this motion cannot do without."""
        if not (self.has_inertia or self._workspace):
            return self._commanded
        return self._commanded | self._tree.placing(moved, self._tool)

    def check(
        self, curve: Curve, pose: Mapping[str, float], out_of_time: Callable[[], bool]
    ) -> list[Excess]:
        """Joints that the curve does not move stay at `pose`."""
        if curve.duration / SAMPLE_PERIOD + 4 * len(curve.knots) > MAX_SAMPLES:
            raise RejectionError(Finding("too long to check against the URDF", quantity="points"))
        spans = np.diff(curve.knots)
        within = curve.knots[:-1, None] + spans[:, None] * _SHORT_SEGMENT_SAMPLES
        grid = np.append(np.arange(0, curve.duration, SAMPLE_PERIOD), curve.knots)
        times = np.union1d(grid, within[spans > SAMPLE_PERIOD / 4])
        placing = self._placing(curve.joints)
        still = self._positions(pose) * ~placing.any(axis=0)

        def simulate(at: Array) -> tuple[Array, Array, Array]:
            motion = [curve.sample(at, order) @ placing for order in range(3)]
            return self._evaluate(motion[0] + still, motion[1], motion[2], out_of_time)

        efforts, points, speeds = simulate(times)
        if len(pose) < len(self.joints):
            known = np.isin(self.joints, list(pose))
            efforts = (np.abs(efforts) + self._tree.load_doubt(pose)) * known
        found = list(self._effort_excesses(times, efforts)) + self._speed_excess(times, speeds)
        if self._zones:
            peak_speeds = np.abs(control_points(curve, 1)).max(axis=0).T @ placing @ self._reach
            found += map(
                Excess,
                self._zones.check_path(
                    times,
                    points,
                    lambda at: simulate(at)[1],
                    lambda at: peak_speeds[np.searchsorted(curve.knots[1:-1], at, side="right")],
                ),
            )
        return found

    def enters_zone(self, curve: Curve, pose: Mapping[str, float]) -> bool:
        if not (self._workspace and (self._workspace.box or self._workspace.keep_out)):
            return False
        return any(e.finding.quantity == "tool_clearance" for e in self.check(curve, pose, bool))

    def check_instant(
        self, pose: Mapping[str, float], names: Sequence[str], velocity: Array, at_rest: Array
    ) -> list[Finding]:
        """For a stream: the tool's speed now, and its way to where the joints would stop."""
        if not self._zones:
            return []
        placing, here = self._placing(names), self._positions(pose)
        travel = (at_rest - np.array([pose[name] for name in names])) @ placing

        def simulate(shares: Array) -> tuple[Array, Array, Array]:
            rates = np.tile(velocity @ placing, (len(shares), 1))
            return self._evaluate(here + shares[:, None] * travel, rates, 0 * rates)

        ends = np.array([0.0, 1.0])
        _, points, speeds = simulate(ends)
        bound = float(np.abs(travel) @ self._reach)
        return [excess.finding for excess in self._speed_excess(ends[:1], speeds[:1])] + list(
            self._zones.check_path(
                ends, points, lambda at: simulate(at)[1], lambda at: 0 * at + bound, timed=False
            )
        )

    def gravity(self, pose: Mapping[str, float]) -> dict[str, float]:
        """The efforts that hold the robot still."""
        here = self._positions(pose)[None]
        efforts = self._evaluate(here, 0 * here, 0 * here)[0][0]
        return dict(zip(self.joints, efforts.tolist(), strict=True))

    def _positions(self, pose: Mapping[str, float]) -> Array:
        return np.array([pose.get(name, self._limits[name].home()) for name in self.joints])

    def _placing(self, names: Sequence[str]) -> Array:
        return np.array([[name == own for own in self.joints] for name in names], dtype=float)

    def _evaluate(
        self,
        position: Array,
        velocity: Array,
        acceleration: Array,
        out_of_time: Callable[[], bool] = bool,
    ) -> tuple[Array, Array, Array]:
        """Inverse dynamics, tool position and tool speed for each row."""
        model, data, tool = self._model, self._data, self._tool
        rows = position @ self._coupling + self._offsets
        rates, accelerations = velocity @ self._coupling, acceleration @ self._coupling
        efforts, points = np.empty_like(rows), np.empty((len(rows), 3))
        twists = np.empty((len(rows), 6))
        qpos, qvel, qacc, tool_point = data.qpos, data.qvel, data.qacc, data.xpos[tool]
        for row in range(len(rows)):
            if row % 64 == 63 and out_of_time():
                cause = "too long to check while the robot moves; send it at rest, or in parts"
                raise RejectionError(Finding(cause, quantity="points"))
            qpos[:], qvel[:], qacc[:] = rows[row], rates[row], accelerations[row]
            mujoco.mj_kinematics(model, data)
            mujoco.mj_comPos(model, data)
            mujoco.mj_comVel(model, data)
            mujoco.mj_rne(model, data, 1, efforts[row])
            mujoco.mj_objectVelocity(model, data, mujoco.mjtObj.mjOBJ_XBODY, tool, twists[row], 0)
            points[row] = tool_point
        return efforts @ self._coupling.T, points, np.linalg.norm(twists[:, 3:], axis=1)

    def _effort_excesses(self, times: Array, efforts: Array) -> Iterator[Excess]:
        for name, needed in zip(self.joints, np.abs(efforts).T, strict=True):
            joint, worst = self._limits[name], needed.argmax()
            if joint.max_effort and needed[worst] > joint.max_effort:
                finding = Finding(
                    "by inverse dynamics",
                    joint=name,
                    quantity="effort",
                    time=float(times[worst]),
                    value=float(needed[worst]),
                    limit=joint.max_effort,
                    unit=joint.unit("effort"),
                )
                # Gravity's share does not shrink, so this is a first guess that may be raised.
                yield Excess(finding, max(1.2, math.sqrt(needed[worst] / joint.max_effort)))

    def _speed_excess(self, times: Array, speeds: Array) -> list[Excess]:
        limit, peak = self._workspace and self._workspace.max_tool_speed, float(speeds.max())
        if not limit or peak <= limit:
            return []
        time = float(times[speeds.argmax()])
        finding = Finding(quantity="tool_speed", time=time, value=peak, limit=limit, unit="m/s")
        return [Excess(finding, peak / limit)]

    def _levers(self) -> Array:
        """The most that the tool can move per unit of each of the model's coordinates."""
        model, body, length = self._model, self._tool, 0.0
        levers = np.zeros(model.njnt)
        while body:
            if (joint := model.body_jntadr[body]) >= 0:
                slides = model.jnt_type[joint] == mujoco.mjtJoint.mjJNT_SLIDE
                levers[joint] = 1.0 if slides else length
                if slides:
                    leader = np.abs(self._coupling[:, joint]).argmax()
                    limits = self._limits[self.joints[leader]]
                    stroke = max(abs(limits.min_position or 0), abs(limits.max_position or 0))
                    length += abs(self._coupling[leader, joint]) * stroke + abs(
                        self._offsets[joint]
                    )
            length += float(np.linalg.norm(model.body_pos[body]))
            body = model.body_parentid[body]
        return levers
