"""Plans a straight move of the tool, with mink's inverse kinematics. Its result is checked too."""

import math
from dataclasses import replace

import mink
import numpy as np
from scipy.interpolate import CubicSpline

from meta_agent_ros.guard.adapt.retiming import Retiming
from meta_agent_ros.guard.checks.body import Body
from meta_agent_ros.guard.checks.limits import BRAKING_SHARE, Limits
from meta_agent_ros.guard.trajectory.snapshot import StateSnapshot
from meta_agent_ros.hardware.motion.tool_goal import ToolGoal
from meta_agent_ros.hardware.motion.trajectory import Array, Trajectory, malformed
from meta_agent_ros.hardware.profile import HardwareProfile
from meta_agent_ros.validation.verdict import Finding, RejectionError

_ARM = 0.25  # metres that count as much as a radian
_STEP, _LEAST_STEPS, _LONGEST = 0.005, 4, 10.0  # metres along the line
_REACHED = 2e-6
_ITERATIONS = 30
_MOST_GEARING = 30.0  # radians of a joint for a metre of the tool; more is near a singularity
_PATH_TOLERANCE = 3e-4  # radians
_SHORTEST_MOVE = 0.4  # seconds
_FREE_JOINTS = 6  # an arm with fewer cannot keep the tool's orientation as well as its line
_TOOL_NAMES = ("tcp", "tool0", "tool", "end_effector_link", "ee_link")


def tool_and_joints(profile: HardwareProfile, body: Body, link: str) -> tuple[int, tuple[str, ...]]:
    """The tool's body in the model, and the joints of the trajectory controller that moves it."""
    model, linkage = body.model, body.linkage
    arms = [c.joints for c in profile.controllers.values() if c.kind == "trajectory"]
    names = [model.body(index).name for index in range(model.nbody)]
    moves = np.array([linkage.carriers(index) for index in range(model.nbody)]) @ linkage.coupling.T
    carried = [{body.joints[at] for at in np.flatnonzero(row)} for row in moves]
    if link and link not in names:
        raise malformed(f"the URDF has no link {link[:100]}", "plan")
    tool = names.index(link) if link else body.tool or _end_of_the_arm(names, carried, arms)
    if not (fitting := [joints for joints in arms if carried[tool].intersection(joints)]):
        raise malformed(f"no trajectory controller moves {names[tool]}", "plan")
    joints = max(fitting, key=lambda joints: len(carried[tool].intersection(joints)))
    return tool, tuple(name for name in joints if name in carried[tool])


def _end_of_the_arm(names: list[str], carried: list[set[str]], arms: list[tuple[str, ...]]) -> int:
    on_an_arm = [at for at, own in enumerate(carried) if any(own and own <= {*arm} for arm in arms)]
    for ending in _TOOL_NAMES:
        if len(named := [at for at in on_an_arm if names[at].endswith(ending)]) == 1:
            return named[0]
    ends = [at for at in on_an_arm if not any(carried[at] < carried[o] for o in on_an_arm)]
    if len(ends) != 1:
        choices = ", ".join(names[at] for at in ends)
        raise malformed(
            f"name the link to move, or set workspace.tool; it could be {choices}", "plan"
        )
    return ends[0]


def plan_tool_move(
    body: Body,
    snapshot: StateSnapshot,
    tool: int,
    joints: tuple[str, ...],
    goal: ToolGoal,
    speed: float,
) -> Trajectory:
    limits, start = snapshot.limits, snapshot.start_state.state
    if start is None or start[1].any():
        raise malformed("a straight move of the tool starts at rest; the joints move", "plan")
    pose = {**snapshot.pose, **dict(zip(limits.names, start[0].tolist(), strict=True))}
    solver = _Solver(body, tool, limits, joints, body.positions(pose), goal)
    rows = solver.along_the_line(start[0])
    duration = max((np.ptp(rows, axis=0) / limits.velocity).max() / speed, _SHORTEST_MOVE)
    times = np.linspace(0, duration, len(rows))
    asked = Trajectory.from_arrays(limits.names, times, rows, CubicSpline(times, rows)(times, 1))
    gentle = replace(limits, velocity=limits.velocity * speed, jerk=limits.jerk * speed)
    acceleration = limits.acceleration * min(speed, BRAKING_SHARE)
    retimed = Retiming(gentle, acceleration, limits.per_radian * _PATH_TOLERANCE).of(asked, start)
    points = retimed.times[1:], retimed.values[:, :, 1:], retimed.given[1:]
    return Trajectory(retimed.joints, *points)


class _Solver:
    def __init__(
        self,
        body: Body,
        tool: int,
        limits: Limits,
        joints: tuple[str, ...],
        positions: Array,
        goal: ToolGoal,
    ) -> None:
        model, self._limits, self._joints = body.model, limits, joints
        self._configuration = mink.Configuration(model, body.linkage.coordinates(positions))
        self._coordinates = [int(model.joint(name).qposadr[0]) for name in joints]
        own = [body.linkage.columns[name] for name in joints]
        if np.count_nonzero(body.linkage.coupling[own][:, body.linkage.carriers(tool)]) > len(own):
            raise malformed("a mimic joint carries the tool, which cannot be solved for", "plan")
        frozen = [index for index in range(model.nv) if index not in self._coordinates]
        self._constraints = [mink.DofFreezingTask(model, frozen)] if frozen else []
        self._turn_weight = _ARM if len(goal.orientation) or len(joints) >= _FREE_JOINTS else 0.0
        name = model.body(tool).name
        self._task = mink.FrameTask(name, "body", 1.0, self._turn_weight, lm_damping=1.0)
        self._first = self._configuration.get_transform_frame_to_world(name, "body")
        self._offset, self._turn = _way_to(goal, self._first)

    def along_the_line(self, start: Array) -> Array:
        """(points, the controller's joints)"""
        limits, distance = self._limits, float(np.linalg.norm(self._offset))
        length = math.hypot(distance, _ARM * float(np.linalg.norm(self._turn)))
        if length > _LONGEST:
            raise _refusal(f"unreachable: it is {distance:.3g} m away; is it given in metres?")
        steps, rows = max(math.ceil(length / _STEP), _LEAST_STEPS), [start]
        columns, gearing = [limits.names.index(name) for name in self._joints], 0.0
        for step in range(1, steps + 1):
            where = (
                f"{(step - 1) / steps * distance * 100:.1f} cm along its {distance * 100:.1f} cm"
            )
            is_reached, row = self._solve(step / steps), start.copy()
            row[columns] = self._configuration.q[self._coordinates]
            change = np.abs(row - rows[-1]) / limits.per_radian
            gearing = max(gearing, change.max() * steps / max(length, _STEP))
            if not is_reached or gearing > _MOST_GEARING:
                raise _refusal(self._why_not(step, steps, where, limits.names[change.argmax()]))
            outside = (row < np.minimum(limits.low, start)) | (row > np.maximum(limits.high, start))
            if outside.any():
                name = limits.names[outside.argmax()]
                raise _refusal(f"unreachable in a straight line: {name}'s range ends {where}")
            rows.append(row)
        return np.array(rows)

    def _why_not(self, step: int, steps: int, where: str, fastest: str) -> str:
        """If the rest of the line can be solved, the trouble is a singularity on the way."""
        if not all(self._solve(later / steps) for later in range(min(step + 1, steps), steps + 1)):
            few = f" with {len(self._joints)} joints" if len(self._joints) < _FREE_JOINTS else ""
            return f"unreachable{few}: the arm's reach ends, at a singularity, about {where}"
        return f"near a singularity: {fastest} would have to spin, {where}"

    def _solve(self, share: float) -> bool:
        configuration, task, first = self._configuration, self._task, self._first
        rotation = mink.SO3.exp(self._turn * share) @ first.rotation()
        position = first.translation() + self._offset * share
        task.set_target(mink.SE3.from_rotation_and_translation(rotation, position))
        for _ in range(_ITERATIONS):
            here = configuration.get_transform_frame_to_world(task.frame_name, "body")
            if not self._turn_weight:  # or the error in orientation would leak into the position's
                task.set_target(mink.SE3.from_rotation_and_translation(here.rotation(), position))
            if np.linalg.norm(task.cost * task.compute_error(configuration)) < _REACHED:
                return True
            options = {"damping": 1e-8, "limits": [], "constraints": self._constraints}
            step = mink.solve_ik(configuration, [task], 1.0, "daqp", **options)
            configuration.integrate_inplace(step, 1.0)
        return False


def _way_to(goal: ToolGoal, first: mink.SE3) -> tuple[Array, Array]:
    """An offset, and a turn as a rotation vector."""
    position, quaternion = np.array(goal.position, float), np.array(goal.orientation, float)
    size = np.linalg.norm(quaternion) if len(quaternion) else 1.0
    if position.shape != (3,) or len(quaternion) not in (0, 4) or not abs(size - 1) < 0.01:
        raise malformed("give a position x, y, z, and a unit quaternion x, y, z, w or none")
    if not np.isfinite(position).all():
        raise malformed(f"the position {position.tolist()} is not made of usable numbers")
    offset = position if goal.relative else position - first.translation()
    if not len(quaternion):
        return offset, np.zeros(3)
    rotation = mink.SO3(np.roll(quaternion / size, 1))
    return offset, (rotation if goal.relative else rotation @ first.rotation().inverse()).log()


def _refusal(cause: str) -> RejectionError:
    return RejectionError(Finding(f"the tool's goal is {cause}", quantity="plan"))
