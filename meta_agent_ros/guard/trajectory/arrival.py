"""Decides by measurement whether the joints have come to the end of their trajectory."""

import math
from collections.abc import Mapping

from meta_agent_ros.guard.trajectory.tolerances import Tolerances
from meta_agent_ros.hardware.motion.goal import goal_errors, shortfall
from meta_agent_ros.hardware.motion.outcome import ARRIVED, Ending, Outcome
from meta_agent_ros.hardware.motion.readings import JointState
from meta_agent_ros.hardware.profile import HardwareProfile

_DWELL = 0.05  # seconds within the tolerance; a joint that swings through has not arrived
_HEADWAY = 0.9  # an error that falls below this share of its least is still closing


class Arrival:
    def __init__(
        self,
        profile: HardwareProfile,
        goal: Mapping[str, float],
        tolerances: Tolerances | None = None,
    ) -> None:
        self._profile, self._goal, self._own = profile, goal, tolerances or Tolerances()
        self._outside_at, self._over_at = -math.inf, math.inf
        self._least_error, self._headway_at = math.inf, math.nan

    def outcome(self, states: Mapping[str, JointState], now: float, over: bool) -> Outcome | None:
        """None while it is open."""
        name, error = max(self._errors(states).items(), key=lambda item: item[1])
        if error > 1:
            self._outside_at = now
        if not over:
            return None
        self._over_at = min(self._over_at, now)
        if now - self._outside_at >= _DWELL:
            return ARRIVED
        if 1 < error < _HEADWAY * self._least_error or math.isnan(self._headway_at):
            self._least_error, self._headway_at = error, now
        if self._own.goal_time:
            is_late = now - self._over_at > self._own.goal_time
        else:
            is_late = now - self._headway_at > self._profile.safety.arrival_timeout
        if error <= 1 or not is_late:
            return None
        if any(self._own.goal.get(name, ())):
            excess = f"{name}'s error is {error:.3g} times the goal's tolerance"
            return Outcome(Ending.FELL_SHORT, f"goal tolerance violated: {excess}")
        return Outcome(
            Ending.FELL_SHORT, shortfall(self._profile, {name: self._goal[name]}, states)
        )

    def _errors(self, states: Mapping[str, JointState]) -> dict[str, float]:
        """Each in its own tolerance."""
        errors = goal_errors(self._profile, self._goal, states)
        for name in self._own.goal.keys() & errors.keys() & states.keys():
            position, velocity = self._own.goal[name]
            if position:
                errors[name] *= self._profile.position_tolerance(name) / position
            if velocity:
                errors[name] = max(errors[name], abs(states[name].velocity) / velocity)
        return errors
