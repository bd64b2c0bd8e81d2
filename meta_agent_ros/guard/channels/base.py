"""A differential base. Its two values are the forward speed and the rate of turn."""

import math
from collections.abc import Sequence

from meta_agent_ros.guard.channels.channel import Channel, Context
from meta_agent_ros.guard.channels.stream import Step
from meta_agent_ros.guard.channels.velocity import VelocityStream
from meta_agent_ros.guard.watch.senses import BASE_AXES
from meta_agent_ros.validation.verdict import Finding


class BaseStream(VelocityStream):
    def __init__(self, name: str, context: Context) -> None:
        super().__init__(name, context)
        assert context.profile.base
        base = context.profile.base
        self.axes = BASE_AXES
        self.last = Step([0.0, 0.0], [], (), [0.0, 0.0])
        self._stillness = context.senses.base_stillness
        self._rows = [
            [-math.inf, math.inf, velocity, acceleration, math.inf]
            for velocity, acceleration in (
                (base.max_linear_velocity, base.max_linear_acceleration),
                (base.max_angular_velocity, base.max_angular_acceleration),
            )
        ]

    def shares_a_drive(self, other: Channel) -> bool:
        return isinstance(other, BaseStream)

    def _room_findings(self, velocities: Sequence[float], now: float) -> list[Finding]:
        # The scan's own timeout is added by its check.
        lasting = self._safety.latency + self._braking_time(velocities) / 2
        return self._check_instant((), velocities, lasting, now)

    def _exceeded(self, index: int, quantity: str, value: float, limit: float) -> Finding:
        unit = ("m", "rad")[index] + ("/s" if quantity == "velocity" else "/s^2")
        return Finding(
            joint=self.axes[index], quantity=quantity, value=abs(value), limit=limit, unit=unit
        )
