"""A mobile base. Its values are the forward speed, the rate of turn, and any sideways speed."""

import math
from collections.abc import Sequence

from meta_agent_ros.guard.channels.channel import Channel, Context
from meta_agent_ros.guard.channels.stream import SLACK, Step
from meta_agent_ros.guard.channels.velocity import VelocityStream
from meta_agent_ros.guard.checks.scan import Scan
from meta_agent_ros.validation.verdict import Finding


class BaseStream(VelocityStream):
    def __init__(self, name: str, context: Context) -> None:
        super().__init__(name, context)
        assert context.profile.base
        self.base = context.profile.base
        self.axes = self.base.axes
        self._stillness = context.senses.base_stillness
        self._set_out_from([0.0] * len(self.axes))

    @property
    def scans(self) -> Sequence[Scan | None]:
        return self._context.senses.scans

    def shares_a_drive(self, other: Channel) -> bool:
        return isinstance(other, BaseStream)

    def with_all_axes(self, values: Sequence[float]) -> Sequence[float]:
        return [*values, 0.0] if len(values) == len(self.axes) - 1 == 2 else values

    def obstacles(
        self, velocities: Sequence[float], now: float, early: bool = False
    ) -> list[Finding]:
        """If `early`, also those that the next scan would find in the way."""
        # The scan's own timeout is added by its check.
        lasting = self._safety.latency + self._braking_time(velocities) / 2
        if early:
            lasting += max((scanner.timeout for scanner in self.base.all_scanners), default=0.0)
        return self._check_instant((), velocities, lasting, now)

    def _examine(self, values: Sequence[float], now: float) -> Step:
        step = super()._examine(values, now)
        if curvature := self.base.max_curvature:
            for speed, turn, *_ in values, step.values:
                if abs(turn) > (most := abs(speed) * curvature) * SLACK:
                    cause = "at this speed, by the steering limit"
                    return step._replace(
                        findings=[self._exceeded(1, "velocity", turn, most, cause)]
                    )
        return step

    def _rows_between(self, old: Sequence[float], new: Sequence[float]) -> list[list[float]]:
        limits = self.base.velocity_limits(new[0]), self.base.acceleration_limits(old[0], new[0])
        return [[-math.inf, math.inf, *axis, math.inf] for axis in zip(*limits, strict=True)]

    def _room_findings(self, velocities: Sequence[float], now: float) -> list[Finding]:
        return self.obstacles(velocities, now)

    def _exceeded(
        self, index: int, quantity: str, value: float, limit: float, cause: str = ""
    ) -> Finding:
        name = self.axes[index]
        unit = ("rad" if name == "angular" else "m") + ("/s" if quantity == "velocity" else "/s^2")
        return Finding(
            cause, joint=name, quantity=quantity, value=abs(value), limit=limit, unit=unit
        )
