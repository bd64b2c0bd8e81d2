"""Streamed velocities. A stop is a ramp to zero."""

import math
from collections.abc import Sequence
from typing import Any

from meta_agent_ros.guard.checks.limits import BRAKING_SHARE
from meta_agent_ros.guard.ports.port import Context
from meta_agent_ros.guard.ports.stream import SLACK, Step, StreamPort
from meta_agent_ros.guard.stop.machine import HOLDING, RUNNING
from meta_agent_ros.validation.verdict import Finding

# Of the acceleration limit. A ramp is a staircase, which at the limit the true motion exceeds.
_RAMP_SHARE = 0.9


class VelocityPort(StreamPort):
    def __init__(self, name: str, context: Context) -> None:
        super().__init__(name, context)
        self.set_out_from([0.0] * len(self.axes))

    def positions(self, now: float) -> list[float]:
        """With the travel that was commanded since each last changed, in case it is frozen."""
        states, unseen = (
            self._context.robot_state.require(self.axes, now),
            self._joints.unseen_travel,
        )
        return [state.position + unseen(n) for n, state in zip(self.axes, states, strict=True)]

    def set_out_from(self, values: Sequence[float]) -> None:
        self.last = Step(values, [], values, [0.0] * len(values))
        self._gate.start_from(values)

    def ramped(
        self, target: Sequence[float], seconds: float, share: float = 1.0
    ) -> Sequence[float]:
        """As far towards `target` as the acceleration limits allow, along a straight line."""
        needed = self._time_to_change(self.last.values, target)
        if needed <= seconds:
            return target
        share *= seconds / needed
        return [
            old + (new - old) * share for old, new in zip(self.last.values, target, strict=True)
        ]

    def yield_joints(self) -> None:
        super().yield_joints()
        self.set_out_from([0.0] * len(self.axes))

    def memory(self, now: float) -> Any:
        return self.moving(now), tuple(self.last.values)

    def recall(self, memory: Any) -> None:
        super().recall(memory[0])
        self.set_out_from(memory[1])

    def _gate_rows(self) -> list[list[float]]:
        return [
            [-speed * SLACK, speed * SLACK, push, math.inf] for _, _, speed, push, _ in self._rows
        ]

    def _rows_between(self, old: Sequence[float], new: Sequence[float]) -> list[list[float]]:
        """Each axis's limits, for a change from one velocity to the other."""
        return self._rows

    def _time_to_change(self, old: Sequence[float], new: Sequence[float]) -> float:
        """At accelerations that the motors can give."""
        return self.braking_time([b - a for a, b in zip(old, new, strict=True)]) * BRAKING_SHARE

    def _examine(self, values: Sequence[float], now: float) -> Step:
        last, rate, ramp = self.last, 1 / self.period, self.controller.ramp
        allowed = min(self.period, self._time_credit(now))
        sent = self.ramped(values, allowed, _RAMP_SHARE) if ramp else values
        findings, accelerations, cost = [], [], 0.0
        for index, (_, _, max_velocity, max_acceleration, max_jerk) in enumerate(
            self._rows_between(last.values, sent)
        ):
            change = sent[index] - last.values[index]
            acceleration = change * rate
            jerk = (acceleration - last.accelerations[index]) * rate
            if ramp:
                max_velocity = self._rows_between(last.values, values)[index][2]
            if abs(values[index]) > max_velocity * SLACK:
                findings.append(self._exceeded(index, "velocity", values[index], max_velocity))
            elif abs(acceleration) > max_acceleration * SLACK:
                findings.append(
                    self._exceeded(index, "acceleration", acceleration, max_acceleration)
                )
            elif abs(jerk) > max_jerk * SLACK and not ramp:
                findings.append(self._exceeded(index, "jerk", jerk, max_jerk))
            elif abs(change) > cost * max_acceleration:
                cost = abs(change) / max_acceleration
            accelerations.append(acceleration)
        return self._with_room(Step(sent, findings, sent, accelerations, cost / SLACK), now)

    def _examine_again(self, now: float) -> Step:
        values = self.last.values
        return self._with_room(Step(values, [], values, [0.0] * len(values)), now)

    def _with_room(self, step: Step, now: float) -> Step:
        lasting = self.reaction + self.braking_time(step.velocities) / 2
        return self._with_way_to_rest(step, self.positions(now), lasting, now)

    def _is_driven_by_another(self, now: float) -> bool:
        """Zeros do no harm, so a latched stop sends them even if nothing is seen to move."""
        return self.state is not HOLDING or now - self._sent_at > self.reaction

    def _prepare_brake(self, now: float) -> None:
        if self.state is not RUNNING:
            seen = self.seen_velocities(now)
            limits = (row[2] for row in self._rows_between(seen, seen))
            self.set_out_from(
                [min(max(v, -most), most) for v, most in zip(seen, limits, strict=True)]
            )

    def _next_braking_step(self, now: float, elapsed: float) -> Step:
        values = self._slowed(self.last.values, elapsed)
        return Step(values, [], values, [0.0] * len(values))

    def _exceeded(self, index: int, quantity: str, value: float, limit: float) -> Finding:
        return self.limits.exceeded(index, quantity, abs(value), limit)
