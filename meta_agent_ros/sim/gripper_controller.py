"""A gripper's action controller, before a drive that moves at its own speed."""

from collections.abc import Callable, Sequence

from meta_agent_ros.hardware.control.settings import ControllerSettings
from meta_agent_ros.hardware.motion.grip import Grip, GripGoal
from meta_agent_ros.hardware.motion.trajectory import Array
from meta_agent_ros.hardware.profile.controller import Controller
from meta_agent_ros.sim.controller import POSITION, SimulatedController

_SPEED_SHARE = 0.5  # of the velocity that a goal allows


class GripperController(SimulatedController):
    """Its parameters and their defaults are those of gripper_controllers."""

    def __init__(
        self,
        controller: Controller,
        settings: ControllerSettings,
        wraps: Sequence[bool],
        closed: Sequence[bool],
    ) -> None:
        super().__init__(controller, settings, wraps, [False])
        self._goal, self._reference = GripGoal(0.0), 0.0
        self._done: Callable[[Grip], None] | None = None
        self._still_for = 0.0

    def hold(self, positions: Array) -> None:
        self._reference = float(positions[0])
        self._goal = GripGoal(self._reference)

    def send(self, goal: GripGoal, done: Callable[[Grip], None]) -> None:
        self._end(Grip(self._reference, 0.0, failure="replaced"))
        self._goal, self._done, self._still_for = goal, done, 0.0

    def cancel(self) -> None:
        if self._done:
            self._goal = GripGoal(self._reference)
            self._end(Grip(self._reference, 0.0, failure="cancelled"))

    def update(self, measured: Array, period: float) -> None:
        goal, get, (position, velocity) = self._goal, self.settings.get, measured[:, 0].tolist()
        step = goal.max_velocity * _SPEED_SHARE * period
        self._reference += min(max(goal.position - self._reference, -step), step)
        self.commands[POSITION] = self._reference
        is_still = abs(velocity) <= get("stall_velocity_threshold", 0.001)
        self._still_for = self._still_for + period if is_still else 0.0
        if abs(goal.position - position) < get("goal_tolerance", 0.01):
            self._end(Grip(position, goal.max_effort, reached_goal=True))
        elif self._still_for > get("stall_timeout", 1.0):
            failure = "" if get("allow_stalling", False) else "it stalled"
            self._end(Grip(position, goal.max_effort, stalled=True, failure=failure))

    def _end(self, grip: Grip) -> None:
        done, self._done = self._done, None
        if done:
            done(grip)
