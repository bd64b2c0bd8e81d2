"""Scales a base's commands, which keeps their curve, and slows it before obstacles."""

from collections.abc import Sequence

from meta_agent_ros.guard.adapt.smoother import Smoother
from meta_agent_ros.guard.ports.base import BasePort
from meta_agent_ros.hardware.motion.trajectory import Array
from meta_agent_ros.hardware.profile import Safety
from meta_agent_ros.validation.verdict import Cause, Finding, RejectionError, adapted

_HALVINGS = 6
_RAMP_SHARE = 0.9  # of the acceleration limits


class BaseSmoother(Smoother):
    port: BasePort

    def __init__(self, port: BasePort, safety: Safety) -> None:
        super().__init__(port, safety)
        self._nearest: tuple[object, list[float], list[Finding]] = None, [], []

    def changes(self, values: Sequence[float], now: float) -> list[Finding]:
        return self._nearest_to(values, now)[1]

    def _next_values(self, now: float, caution: Array | None) -> Sequence[float]:
        port, target = self.port, self._nearest_to(self._asked, now)[0]
        if port.base.max_curvature and target[0] * port.last.values[0] < 0:
            target = [0.0] * len(target)  # a car cannot turn while it passes through rest
        return port.ramped(target, self.period * _RAMP_SHARE)

    def _speed_share(self, now: float) -> float:
        return 1.0  # obstacles already slow it

    def _nearest_to(self, values: Sequence[float], now: float) -> tuple[list[float], list[Finding]]:
        """It is worked out again only for a new command or a new scan."""
        key = tuple(values), tuple(self.port.scans)
        if key != self._nearest[0]:
            self._nearest = key, *self._limited(list(values), now)
        if stale := [f for f in self.port.obstacles(values, now) if f.quantity == "state_age"]:
            raise RejectionError(*stale)
        return self._nearest[1:]

    def _limited(self, values: list[float], now: float) -> tuple[list[float], list[Finding]]:
        base, changes = self.port.base, []
        if base.max_curvature and abs(values[1]) > (most := abs(values[0]) * base.max_curvature):
            asked, values[1] = values[1], most if values[1] > 0 else -most
            change = "its curve is widened to the steering limit"
            changes.append(adapted(Cause.RANGE, change, base.axes[1:2], [values[1] - asked]))
        limits = base.velocity_limits(values[0])
        share = min([1.0, *(top / abs(v) for v, top in zip(values, limits, strict=True) if v)])
        cause = "the velocity limits"
        if found := self.port.obstacles([v * share for v in values], now, early=True):
            cause, share, too_much = found[0].cause, 0.0, share
            for _ in range(_HALVINGS):
                middle = (share + too_much) / 2
                if self.port.obstacles([v * middle for v in values], now, early=True):
                    too_much = middle
                else:
                    share = middle
        if share < 1:
            change, lost = (
                f"it is scaled to {share:.0%} ({cause})",
                [v * (share - 1) for v in values],
            )
            kind = Cause.SLOWED if share else Cause.HELD_BACK
            changes.append(adapted(kind, change, base.axes, lost, found[0] if found else None))
        return [value * share for value in values], changes
