"""Decides by measurement whether the joints have come to the end of their trajectory."""

import math
from collections.abc import Mapping

from meta_agent_ros.hardware.motion.goal import goal_errors, shortfall
from meta_agent_ros.hardware.motion.readings import JointState
from meta_agent_ros.hardware.profile import HardwareProfile

_DWELL = 0.05  # seconds within the tolerance; a joint that swings through has not arrived
_HEADWAY = 0.9  # an error that falls below this share of its least is still closing


class Arrival:
    def __init__(self, profile: HardwareProfile, goal: Mapping[str, float]) -> None:
        self._profile, self._goal = profile, goal
        self._outside_at = -math.inf
        self._least_error, self._headway_at = math.inf, math.nan

    def outcome(self, states: Mapping[str, JointState], now: float, over: bool) -> str | None:
        """None while it is open, empty once they have arrived, or else how far they fell short."""
        error = max(goal_errors(self._profile, self._goal, states).values())
        if error > 1:
            self._outside_at = now
        if not over:
            return None
        if now - self._outside_at >= _DWELL:
            return ""
        if 1 < error < _HEADWAY * self._least_error or math.isnan(self._headway_at):
            self._least_error, self._headway_at = error, now
        if error > 1 and now - self._headway_at > self._profile.safety.arrival_timeout:
            return shortfall(self._profile, self._goal, states)
        return None
