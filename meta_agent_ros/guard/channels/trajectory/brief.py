"""All that judging a trajectory needs to know of the robot, so that it can be done elsewhere."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from meta_agent_ros.callbacks import never
from meta_agent_ros.guard.adapt.targets import Targets
from meta_agent_ros.guard.channels.trajectory import planning
from meta_agent_ros.guard.channels.trajectory.run import Run
from meta_agent_ros.guard.channels.trajectory.steering import Departure
from meta_agent_ros.guard.checks.interface import Check
from meta_agent_ros.guard.checks.limits import Limits
from meta_agent_ros.guard.checks.space.movements import Movement
from meta_agent_ros.guard.checks.trajectory import TrajectoryCheck
from meta_agent_ros.hardware.motion.trajectory import Array, Trajectory
from meta_agent_ros.validation.verdict import Finding, RejectionError

if TYPE_CHECKING:
    from meta_agent_ros.guard.checks.body import Body


@dataclass(frozen=True, eq=False)
class Brief:
    controller: str
    time: float
    limits: Limits
    departure: Departure
    measured: Array
    pose: Mapping[str, float]  # of the URDF's joints
    max_step: Array  # to a first point that is due at once
    rate: float
    allows_partial_goals: bool
    command_interfaces: Sequence[str]
    stop_time: float
    lateness: float | None  # by which the start may slip; None if it is spliced
    adapts: bool = False
    targets: Targets = field(default_factory=Targets)
    others: Sequence[Movement] = ()  # what other controllers do meanwhile

    def start_of(self, trajectory: Trajectory) -> Array:
        """With no state to start from, the joints rest at the first point."""
        if self.departure.starts:
            return self.departure.starts[0]
        first = trajectory.values[0, :, 0]
        return np.array([first, 0 * first, 0 * first])

    def with_all_joints(self, trajectory: Trajectory) -> Trajectory:
        start, held = self.start_of(trajectory), self.departure.held
        return planning.with_all_joints(trajectory, self.limits.names, start, held)

    def examine(
        self,
        trajectory: Trajectory,
        checks: Sequence[Check],
        body: "Body | None",
        out_of_time: Callable[[], bool] = never,
    ) -> Run:
        """Fill in the controller's other joints and judge the whole. Nothing is sent."""
        interfaces, departure, names = self.command_interfaces, self.departure, self.limits.names
        if trajectory.efforts is not None and interfaces and "effort" not in interfaces:
            cause = f"it gives efforts, but the controller commands {' and '.join(interfaces)}"
            raise RejectionError(Finding(cause, quantity="effort"))
        whole = self.with_all_joints(trajectory)
        sweep = (
            partial(body.sweep, pose=self.pose, out_of_time=out_of_time, others=self.others)
            if body
            else None
        )
        check = TrajectoryCheck(
            self.limits, departure.starts, self.rate, self.max_step, checks=checks, sweep=sweep
        )
        goal = dict(zip(trajectory.joints, trajectory.values[0, :, -1].tolist(), strict=True))
        runs = []
        for way in departure.ways_into(whole, np.isin(names, trajectory.joints)):
            verdict, curve = check.examine(way)
            runs.append(Run(verdict, self.controller, way, curve, departure=departure, goal=goal))
            runs[-1].pose, runs[-1].others = self.pose, self.others
            if verdict.accepted:
                return runs[-1]
        return runs[0]

    def plan(self, targets: Mapping[str, float], speed: float) -> Trajectory:
        start, goal, limits = self.departure.starts[0], self.departure.held.copy(), self.limits
        # A continuous joint's encoder may count its turns otherwise than its controller does.
        turns = np.round((start[0] - self.measured) / (2 * np.pi)) * limits.wraps
        for name, position in targets.items():
            index = limits.names.index(name)
            goal[index] = position + 2 * np.pi * turns[index]
            nearest = np.clip(position, limits.low[index], limits.high[index])
            if nearest != position:
                raise RejectionError(limits.exceeded(index, "position", position, nearest))
        return planning.plan_move(limits, start, goal, speed, self.stop_time, self.lateness)
