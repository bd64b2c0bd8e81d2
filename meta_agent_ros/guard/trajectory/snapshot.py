"""All that judging a trajectory needs to know of the robot, so that it can be done elsewhere."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from meta_agent_ros.guard.adapt.targets import Targets
from meta_agent_ros.guard.checks.interface import Check
from meta_agent_ros.guard.checks.limits import Limits
from meta_agent_ros.guard.checks.space.movements import Movement
from meta_agent_ros.guard.checks.sweeps import sweep_along
from meta_agent_ros.guard.checks.trajectory import TrajectoryCheck
from meta_agent_ros.guard.run import Run
from meta_agent_ros.guard.trajectory import planning
from meta_agent_ros.guard.trajectory.start import StartState
from meta_agent_ros.hardware.motion.trajectory import Array, Trajectory
from meta_agent_ros.validation.verdict import Finding, RejectionError

if TYPE_CHECKING:
    from meta_agent_ros.guard.checks.body import Body


@dataclass(frozen=True, eq=False)
class StateSnapshot:
    controller: str
    time: float
    limits: Limits
    start_state: StartState
    measured: Array
    pose: Mapping[str, float]  # of the URDF's joints
    rate: float
    allows_partial_goals: bool
    command_interfaces: Sequence[str]
    adapts: bool = False
    targets: Targets = field(default_factory=Targets)
    others: Sequence[Movement] = ()  # what other controllers do meanwhile
    detour: float = 0.0

    def start_of(self, trajectory: Trajectory) -> Array:
        """With no state to start from, the joints rest at the first point."""
        if self.start_state.state is not None:
            return self.start_state.state
        first = trajectory.values[0, :, 0]
        return np.array([first, 0 * first, 0 * first])

    def with_all_joints(self, trajectory: Trajectory) -> Trajectory:
        start, held = self.start_of(trajectory), self.start_state.held
        return planning.with_all_joints(trajectory, self.limits.names, start, held)

    def examine(
        self,
        trajectory: Trajectory,
        checks: Sequence[Check],
        body: "Body | None",
    ) -> Run:
        """Fill in the controller's other joints and judge the whole. Nothing is sent."""
        interfaces, start_state, names = (
            self.command_interfaces,
            self.start_state,
            self.limits.names,
        )
        if trajectory.efforts is not None and interfaces and "effort" not in interfaces:
            cause = f"it gives efforts, but the controller commands {' and '.join(interfaces)}"
            raise RejectionError(Finding(cause, quantity="effort"))
        whole = self.with_all_joints(trajectory)
        sweep = partial(sweep_along, body, pose=self.pose, others=self.others) if body else None
        check = TrajectoryCheck(
            self.limits, start_state.state, self.rate, checks=checks, sweep=sweep
        )
        goal = dict(zip(trajectory.joints, trajectory.values[0, :, -1].tolist(), strict=True))
        runs = []
        for way in start_state.ways_into(whole, np.isin(names, trajectory.joints)):
            verdict, curve = check.examine(way)
            runs.append(
                Run(verdict, self.controller, way, curve, start_state=start_state, goal=goal)
            )
            runs[-1].pose, runs[-1].others = self.pose, self.others
            if verdict.accepted:
                return runs[-1]
        return runs[0]

    def plan(self, targets: Mapping[str, float], speed: float) -> Trajectory:
        start, goal, limits = self.start_state.state, self.start_state.held.copy(), self.limits
        assert start is not None
        # A continuous joint's encoder may count its turns otherwise than its controller does.
        turns = np.round((start[0] - self.measured) / (2 * np.pi)) * limits.wraps
        for name, position in targets.items():
            index = limits.names.index(name)
            goal[index] = position + 2 * np.pi * turns[index]
            nearest = np.clip(position, limits.low[index], limits.high[index])
            if nearest != position:
                raise RejectionError(limits.exceeded(index, "position", position, nearest))
        return planning.plan_move(limits, start, goal, speed)
