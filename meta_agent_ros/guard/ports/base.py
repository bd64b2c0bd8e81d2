"""A mobile base. Its values are the forward speed, the rate of turn, and any sideways speed."""

import math
from collections.abc import Sequence

from meta_agent_ros.guard.checks.limits import BRAKING_SHARE
from meta_agent_ros.guard.checks.scan import Scan
from meta_agent_ros.guard.ports.port import Context, Port
from meta_agent_ros.guard.ports.stream import SLACK, Step
from meta_agent_ros.guard.ports.velocity import VelocityPort
from meta_agent_ros.validation.verdict import Finding


class BasePort(VelocityPort):
    def __init__(self, name: str, context: Context) -> None:
        assert context.profile.base
        self.base = context.profile.base
        super().__init__(name, context)
        self.axes = self.base.axes
        self._standstill = context.robot_state.base_standstill
        self.set_out_from([0.0] * len(self.axes))

    @property
    def scans(self) -> Sequence[Scan | None]:
        return self._context.robot_state.scans

    def shares_a_drive(self, other: Port) -> bool:
        return isinstance(other, BasePort)

    def with_all_axes(self, values: Sequence[float]) -> Sequence[float]:
        return [*values, 0.0] if len(values) == len(self.axes) - 1 == 2 else values

    def obstacles(
        self, velocities: Sequence[float], now: float, early: bool = False
    ) -> list[Finding]:
        """If `early`, also those that the next scan would find in the way."""
        sooner = max((scanner.timeout for scanner in self.base.all_scanners), default=0.0) * early
        return self._with_room(Step(velocities, [], velocities), now, sooner).findings

    def braking_time(self, velocities: Sequence[float]) -> float:
        return self._time_to_change(velocities, [0.0] * len(velocities)) / BRAKING_SHARE

    def seen_velocities(self, now: float) -> list[float]:
        odometry, moves = self._context.robot_state.odometry, self._standstill.moves
        return [odometry[axis].velocity if moves(axis, now) else 0.0 for axis in self.axes]

    def _gate_rows(self) -> list[list[float]]:
        """The widest limits of any direction."""
        changes = (0, 1), (1, 0), (0, -1), (-1, 0)
        pushes = map(max, *(self.base.acceleration_limits(*change) for change in changes))
        speeds = zip(self.base.velocity_limits(-1), self.base.velocity_limits(1), strict=True)
        return [
            [-back * SLACK, forward * SLACK, push, math.inf]
            for (back, forward), push in zip(speeds, pushes, strict=True)
        ]

    def _time_to_change(self, old: Sequence[float], new: Sequence[float]) -> float:
        rows = self._rows_between(old, new)
        return max([abs(b - a) / row[3] for a, b, row in zip(old, new, rows, strict=True)])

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

    def _with_room(self, step: Step, now: float, sooner: float = 0.0) -> Step:
        # The scan's own timeout is added by its check.
        lasting = sooner + self._safety.latency + self.braking_time(step.velocities) / 2
        return self._with_way_to_rest(step, (), lasting, now)

    def _exceeded(
        self, index: int, quantity: str, value: float, limit: float, cause: str = ""
    ) -> Finding:
        name = self.axes[index]
        unit = ("rad" if name == "angular" else "m") + ("/s" if quantity == "velocity" else "/s^2")
        return Finding(
            cause, joint=name, quantity=quantity, value=abs(value), limit=limit, unit=unit
        )
