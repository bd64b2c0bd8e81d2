"""Plans a move of the tool, with mink's inverse kinematics. Its result is checked too."""

import math
from dataclasses import replace

import mink
import numpy as np
from scipy.interpolate import CubicSpline

from meta_agent_ros.guard.adapt.retiming import Retiming
from meta_agent_ros.guard.checks.body import Body
from meta_agent_ros.guard.checks.limits import BRAKING_SHARE, Limits
from meta_agent_ros.guard.tool_paths import STEP, offsets_along
from meta_agent_ros.guard.trajectory.snapshot import StateSnapshot
from meta_agent_ros.hardware.motion.tool_goal import ToolGoal
from meta_agent_ros.hardware.motion.trajectory import Array, Trajectory, malformed
from meta_agent_ros.hardware.profile import HardwareProfile
from meta_agent_ros.validation.verdict import Finding, RejectionError

_ARM = 0.25  # metres that count as much as a radian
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
        raise malformed("a move of the tool starts at rest; the joints move", "plan")
    pose = {**snapshot.pose, **dict(zip(limits.names, start[0].tolist(), strict=True))}
    solver = _Solver(body, tool, limits, joints, body.positions(pose), goal)
    rows = solver.along_the_way(start[0])
    travel = np.abs(np.diff(rows, axis=0)).sum(axis=0)
    duration = max((travel / limits.velocity).max() / speed, _SHORTEST_MOVE)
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
        self._turn = _turn_to(goal, self._first)
        self._turn_length = _ARM * float(np.linalg.norm(self._turn))
        least_steps = math.ceil(self._turn_length / STEP)
        self._offsets = offsets_along(goal, self._first.translation(), least_steps)

    def along_the_way(self, start: Array) -> Array:
        """(points, the controller's joints)"""
        limits, steps, rows = self._limits, len(self._offsets) - 1, [start]
        distance = float(np.linalg.norm(np.diff(self._offsets, axis=0), axis=1).sum())
        length = math.hypot(distance, self._turn_length)
        columns, gearing = [limits.names.index(name) for name in self._joints], 0.0
        for step in range(1, steps + 1):
            where = (
                f"{(step - 1) / steps * distance * 100:.1f} cm along its {distance * 100:.1f} cm"
            )
            is_reached, row = self._solve(step), start.copy()
            row[columns] = self._configuration.q[self._coordinates]
            change = np.abs(row - rows[-1]) / limits.per_radian
            gearing = max(gearing, change.max() * steps / max(length, STEP))
            if not is_reached or gearing > _MOST_GEARING:
                raise _refusal(self._why_not(step, steps, where, limits.names[change.argmax()]))
            outside = (row < np.minimum(limits.low, start)) | (row > np.maximum(limits.high, start))
            if outside.any():
                name = limits.names[outside.argmax()]
                raise _refusal(f"unreachable that way: {name}'s range ends {where}")
            rows.append(row)
        return np.array(rows)

    def _why_not(self, step: int, steps: int, where: str, fastest: str) -> str:
        """If the rest of the way can be solved, the trouble is a singularity on the way."""
        if not all(self._solve(later) for later in range(min(step + 1, steps), steps + 1)):
            few = f" with {len(self._joints)} joints" if len(self._joints) < _FREE_JOINTS else ""
            return f"unreachable{few}: the arm's reach ends, at a singularity, about {where}"
        return f"near a singularity: {fastest} would have to spin, {where}"

    def _solve(self, step: int) -> bool:
        configuration, task, first = self._configuration, self._task, self._first
        rotation = mink.SO3.exp(self._turn * step / (len(self._offsets) - 1)) @ first.rotation()
        position = first.translation() + self._offsets[step]
        task.set_target(mink.SE3.from_rotation_and_translation(rotation, position))
        for _ in range(_ITERATIONS):
            here = configuration.get_transform_frame_to_world(task.frame_name, "body")
            if not self._turn_weight:  # or the error in orientation would leak into the position's
                task.set_target(mink.SE3.from_rotation_and_translation(here.rotation(), position))
            if np.linalg.norm(task.cost * task.compute_error(configuration)) < _REACHED:
                return True
            options = {"damping": 1e-8, "limits": [], "constraints": self._constraints}
            change = mink.solve_ik(configuration, [task], 1.0, "daqp", **options)
            configuration.integrate_inplace(change, 1.0)
        return False


def _turn_to(goal: ToolGoal, first: mink.SE3) -> Array:
    """As a rotation vector."""
    if not len(quaternion := np.array(goal.orientation, float)):
        return np.zeros(3)
    if len(quaternion) != 4 or not abs((size := np.linalg.norm(quaternion)) - 1) < 0.01:
        raise malformed("give a unit quaternion x, y, z, w, or none")
    rotation = mink.SO3(np.roll(quaternion / size, 1))
    return np.asarray((rotation if goal.relative else rotation @ first.rotation().inverse()).log())


def _refusal(cause: str) -> RejectionError:
    return RejectionError(Finding(f"the tool's goal is {cause}", quantity="plan"))
