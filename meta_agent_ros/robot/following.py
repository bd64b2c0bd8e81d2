"""A commander's view of its trajectory: the reference at each moment, and how it ended."""

import math
from collections.abc import Mapping

import numpy as np

from meta_agent_ros.hardware.motion.goal import shortfall
from meta_agent_ros.hardware.motion.outcome import Ending, Outcome
from meta_agent_ros.hardware.motion.readings import JointState
from meta_agent_ros.hardware.motion.trajectory import Array, Trajectory
from meta_agent_ros.hardware.profile import HardwareProfile
from meta_agent_ros.robot.recorder import Recorder, trajectory_reference

_JITTER = 0.003  # seconds, between a controller's own count of time and its stamps


class Following:
    """It is fed the guard's reports of progress, which speed scaling and pauses slow."""

    def __init__(self, recorder: Recorder, settle: float) -> None:
        self.settled_at = math.inf  # `settle` s after the trajectory's end, once that has come
        self._recorder, self._settle = recorder, settle
        self._lags = [(0.0, 0.0)]  # times since it began, and how far behind those it was
        self._began, self._duration = math.nan, math.inf
        self._goal: dict[str, float] = {}

    def begin(self, asked: Trajectory, start: Array, started: float, duration: float) -> None:
        """The guard may have made `duration` longer than was asked, to reach the first point."""
        self._began, self._duration, put_off = started, duration, duration - asked.duration
        self._goal = dict(zip(asked.joints, asked.values[0, :, -1].tolist(), strict=True))
        along = trajectory_reference(asked, start, self._recorder.joints)

        def reference(times: Array) -> Array:
            return along(times - np.interp(times + put_off, *np.array(self._lags[:]).T))

        self._recorder.start(started + put_off, reference)

    def note(self, started: float, elapsed: float) -> None:
        lag = started - self._began
        self._lags.append((lag + elapsed, lag if lag > _JITTER else 0.0))
        if round(elapsed - self._duration, 8) >= 0:
            self.settled_at = min(self.settled_at, started + self._duration + self._settle)

    def has_settled(self, now: float) -> bool:
        """With no time to settle in, it is for the guard to say when the motion is over."""
        return bool(self._settle) and now >= self.settled_at

    def was_cut_short(self, outcome: Outcome, now: float) -> bool:
        """A commander cancels its own run once the time to settle is over."""
        is_ours = outcome.ending is Ending.CANCELLED and self.has_settled(now)
        return not is_ours and outcome.ending not in (Ending.ARRIVED, Ending.FELL_SHORT)

    def shortfall(
        self, outcome: Outcome, profile: HardwareProfile, states: Mapping[str, JointState]
    ) -> str:
        """Of a trajectory that was not cut short: why it is not complete, if it is not."""
        if any(lag for _, lag in self._lags):
            self._recorder.revise()
        has_waited = self._settle and outcome.ending is not Ending.ARRIVED
        return shortfall(profile, self._goal, states) if has_waited else outcome.reason
