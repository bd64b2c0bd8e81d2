"""What the URDF says of a motion: the torque that it takes, and where the tool goes."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache
from pathlib import Path

import mujoco
import numpy as np

from meta_agent_ros.errors import InputError
from meta_agent_ros.guard.checks.extrema import control_points
from meta_agent_ros.guard.checks.interface import Excess, Instant, Sweep
from meta_agent_ros.guard.checks.interface import Path as CheckedPath
from meta_agent_ros.guard.checks.joint_tree import JointTree
from meta_agent_ros.guard.checks.limits import Limits
from meta_agent_ros.guard.checks.registry import checks_for
from meta_agent_ros.hardware.importing import urdf
from meta_agent_ros.hardware.motion.curve import Curve
from meta_agent_ros.hardware.motion.trajectory import Array
from meta_agent_ros.hardware.profile import HardwareProfile
from meta_agent_ros.validation.verdict import Finding, RejectionError

SAMPLE_PERIOD = 0.01
MAX_SAMPLES = 4096  # at a time, so that memory does not grow with joints times duration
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
        self._profile = profile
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
        self._wheels = profile.wheels & self._tree.leaves(self._tool)
        self.needs = lru_cache(maxsize=64)(self._needs)

    def _needs(self, moved: tuple[str, ...]) -> set[str]:
        """The joints whose states a check of this motion cannot do without."""
        if not (self.has_inertia or self._workspace):
            return self._commanded - self._profile.wheels
        return (self._commanded | self._tree.placing(moved, self._tool)) - self._wheels

    def sweep(
        self, curve: Curve, pose: Mapping[str, float], out_of_time: Callable[[], bool] = bool
    ) -> Sweep:
        """Joints that the curve does not move stay at `pose`."""
        spans = np.diff(curve.knots)
        within = curve.knots[:-1, None] + spans[:, None] * _SHORT_SEGMENT_SAMPLES
        grid = np.append(np.arange(0, curve.duration, SAMPLE_PERIOD), curve.knots)
        times = np.union1d(grid, within[spans > SAMPLE_PERIOD / 4])
        placing = self._placing(curve.joints)
        still = self._positions(pose) * ~placing.any(axis=0)

        def simulate(at: Array) -> Iterator[tuple[Array, Array, Array, Array]]:
            for block in np.split(at, range(MAX_SAMPLES, len(at), MAX_SAMPLES)):
                motion = [curve.sample(block, order) @ placing for order in range(3)]
                yield block, *self._evaluate(motion[0] + still, motion[1], motion[2], out_of_time)

        peaks, peak_times = np.zeros((2, len(self.joints)))
        points, speeds = [], []
        for block, efforts, block_points, block_speeds in simulate(times):
            most, when = np.abs(efforts).max(axis=0), block[np.abs(efforts).argmax(axis=0)]
            peaks, peak_times = np.maximum(peaks, most), np.where(most > peaks, when, peak_times)
            points.append(block_points)
            speeds.append(block_speeds)
        if len(pose) < len(self.joints):
            peaks = (peaks + self._tree.load_doubt(pose)) * np.isin(self.joints, list(pose))
        bounds = np.abs(control_points(curve, 1)).max(axis=0).T @ placing @ self._reach
        return Sweep(
            times,
            np.vstack(points),
            np.concatenate(speeds),
            {name: (float(peaks[i]), float(peak_times[i])) for i, name in enumerate(self.joints)},
            lambda at: np.vstack([block_points for _, _, block_points, _ in simulate(at)]),
            lambda at: bounds[np.searchsorted(curve.knots[1:-1], at, side="right")],
        )

    def sweep_to_rest(
        self, pose: Mapping[str, float], names: Sequence[str], velocity: Array, at_rest: Array
    ) -> Sweep:
        """For a stream: the straight way from `pose` to where the named joints would stop."""
        placing, here = self._placing(names), self._positions(pose)
        # Where a wheel with no position comes to rest is unknown, and moves nothing else.
        travel = np.nan_to_num(at_rest - placing @ here) @ placing

        def simulate(shares: Array) -> tuple[Array, Array, Array]:
            rates = np.tile(velocity @ placing, (len(shares), 1))
            return self._evaluate(here + shares[:, None] * travel, rates, 0 * rates)

        ends, bound = np.array([0.0, 1.0]), float(np.abs(travel) @ self._reach)
        _, points, speeds = simulate(ends)
        return Sweep(
            ends, points, speeds, {}, lambda at: simulate(at)[1], lambda at: 0 * at + bound
        )

    def efforts(
        self, pose: Mapping[str, float], names: Sequence[str], velocity: Array, acceleration: Array
    ) -> Array:
        """What the named joints need for that motion, while the others stand still."""
        placing, here = self._placing(names), self._positions(pose)[None]
        rates, changes = (velocity @ placing)[None], (acceleration @ placing)[None]
        efforts: Array = placing @ self._evaluate(here, rates, changes)[0][0]
        return efforts

    def gravity(self, pose: Mapping[str, float]) -> dict[str, float]:
        """The efforts that hold the robot still."""
        rest = np.zeros(len(self.joints))
        efforts = self.efforts(pose, self.joints, rest, rest).tolist()
        return dict(zip(self.joints, efforts, strict=True))

    def check(
        self, curve: Curve, pose: Mapping[str, float], out_of_time: Callable[[], bool]
    ) -> list[Excess]:
        """Apply the checks that need the URDF, and no others, to a curve."""
        limits, sweep = Limits.of(self._profile, ()), self.sweep(curve, pose, out_of_time)
        path = CheckedPath(curve, curve.state(0), limits, 0.0, False, sweep)
        checks = [check for check in checks_for(self._profile) if check.needs_sweep]
        return [excess for check in checks for excess in check.of_path(path)]

    def check_instant(
        self, pose: Mapping[str, float], names: Sequence[str], velocity: Array, at_rest: Array
    ) -> list[Finding]:
        """The same for one moment of a stream."""
        limits, sweep = (
            Limits.of(self._profile, ()),
            self.sweep_to_rest(pose, names, velocity, at_rest),
        )
        instant = Instant(0.0, limits, (), (), 0.0, sweep=sweep)
        checks = [check for check in checks_for(self._profile) if check.needs_sweep]
        return [finding for check in checks for finding in check.of_instant(instant)]

    def enters_zone(self, curve: Curve, pose: Mapping[str, float]) -> bool:
        return any(e.finding.quantity == "tool_clearance" for e in self.check(curve, pose, bool))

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
