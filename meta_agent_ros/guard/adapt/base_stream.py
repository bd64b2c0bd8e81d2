"""Scales a base's commands, which keeps their curve, and slows it before obstacles."""

from collections.abc import Sequence

from meta_agent_ros.guard.adapt.smoother import Smoother
from meta_agent_ros.guard.channels.base import BaseStream
from meta_agent_ros.hardware.profile import Safety
from meta_agent_ros.validation.verdict import RejectionError

_HALVINGS = 6
_RAMP_SHARE = 0.9  # of the acceleration limits


class BaseSmoother(Smoother):
    channel: BaseStream

    def __init__(self, channel: BaseStream, safety: Safety) -> None:
        super().__init__(channel, safety)
        self._asked: Sequence[float] = ()
        self._nearest: tuple[object, list[float], list[str]] = None, [], []

    def changes(self, values: Sequence[float], now: float) -> list[str]:
        return self._nearest_to(values, now)[1]

    def _aim_at(self, values: Sequence[float], now: float, is_first: bool) -> None:
        self._asked = values

    def _next_values(self, now: float, speed_share: float) -> Sequence[float]:
        channel, target = self.channel, self._nearest_to(self._asked, now)[0]
        if channel.base.max_curvature and target[0] * channel.last.values[0] < 0:
            target = [0.0] * len(target)  # a car cannot turn while it passes through rest
        return channel.ramped(target, self.period * _RAMP_SHARE)

    def _speed_share(self, now: float) -> float:
        return 1.0  # obstacles already slow it

    def _nearest_to(self, values: Sequence[float], now: float) -> tuple[list[float], list[str]]:
        """It is worked out again only for a new command or a new scan."""
        key = tuple(values), tuple(self.channel.scans)
        if key != self._nearest[0]:
            self._nearest = key, *self._limited(list(values), now)
        if stale := [f for f in self.channel.obstacles(values, now) if f.quantity == "state_age"]:
            raise RejectionError(*stale)
        return self._nearest[1:]

    def _limited(self, values: list[float], now: float) -> tuple[list[float], list[str]]:
        base, changes = self.channel.base, []
        if base.max_curvature and abs(values[1]) > (most := abs(values[0]) * base.max_curvature):
            values[1] = most if values[1] > 0 else -most
            changes.append("its curve is widened to the steering limit")
        limits = base.velocity_limits(values[0])
        share = min([1.0, *(top / abs(v) for v, top in zip(values, limits, strict=True) if v)])
        cause = "the velocity limits"
        if found := self.channel.obstacles([v * share for v in values], now, early=True):
            cause, share, too_much = found[0].cause, 0.0, share
            for _ in range(_HALVINGS):
                middle = (share + too_much) / 2
                if self.channel.obstacles([v * middle for v in values], now, early=True):
                    too_much = middle
                else:
                    share = middle
        if share < 1:
            changes.append(f"it is scaled to {share:.0%} ({cause})")
        return [value * share for value in values], changes
