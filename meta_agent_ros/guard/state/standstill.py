"""Tells motion from noise. A velocity reading flickers at rest, but a position goes nowhere."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from meta_agent_ros.hardware.motion.readings import JointState

WINDOW = 0.2  # seconds for which an axis must stay put to count as at rest


@dataclass
class _Track:
    state: JointState
    heard_since: float
    anchored_at: float
    drift: float = 0.0  # since it was anchored
    moved_at: float = -math.inf


class StandstillMonitor:
    def __init__(
        self,
        latest: Mapping[str, JointState],
        speeds: Mapping[str, tuple[float, float]],
        timeout: float,
    ) -> None:
        """`speeds` gives each axis its rest velocity, and the reading above which it moves."""
        self._latest, self._speeds, self._timeout = latest, speeds, timeout
        self._tracks: dict[str, _Track] = {}

    def observe(self) -> None:
        for name, (rest_velocity, _) in self._speeds.items():
            state, track = self._latest.get(name), self._tracks.get(name)
            if state is None:
                self._tracks.pop(name, None)
            elif track is None or not 0 <= state.time - track.state.time <= self._timeout:
                self._tracks[name] = _Track(state, state.time, state.time)
            elif state is not track.state:
                track.drift += _travel(track.state, state)
                track.state = state
                if moved := abs(track.drift) > rest_velocity * WINDOW:
                    track.moved_at = state.time
                if moved or state.time - track.anchored_at >= WINDOW:
                    track.drift, track.anchored_at = 0.0, state.time

    def moves(self, name: str, now: float) -> bool:
        """It is seen to move. An axis that is not heard neither moves nor rests."""
        if not (state := self.fresh(name, now)):
            return False
        track = self._tracks.get(name)
        moved_lately = track is not None and state.time - track.moved_at < WINDOW
        return moved_lately or abs(state.velocity) > self._speeds[name][1]

    def rests(self, name: str, now: float) -> bool:
        state, track = self.fresh(name, now), self._tracks.get(name)
        heard_long_enough = state and track and state.time - track.heard_since >= WINDOW
        return bool(heard_long_enough) and not self.moves(name, now)

    def fresh(self, name: str, now: float) -> JointState | None:
        state = self._latest.get(name)
        return state if state and now - state.time <= self._timeout else None


def _travel(before: JointState, after: JointState) -> float:
    step = after.position - before.position
    if math.isnan(step):
        return after.velocity * (after.time - before.time)
    return math.remainder(step, math.tau)  # an encoder may wrap
