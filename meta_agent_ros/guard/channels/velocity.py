"""Streamed velocities, of joints or of a base."""

import math
from collections.abc import Sequence

from meta_agent_ros.guard.channels.channel import Context
from meta_agent_ros.guard.channels.stream import SLACK, Step, StreamChannel
from meta_agent_ros.guard.watch.senses import too_old
from meta_agent_ros.validation.verdict import Finding


class VelocityStream(StreamChannel):
    required_limits: tuple[str, ...] = ("max_acceleration",)

    def __init__(self, name: str, context: Context) -> None:
        super().__init__(name, context)
        self.last = Step([0.0] * len(self.axes), [], (), [0.0] * len(self.axes))

    def _examine(self, values: Sequence[float], now: float) -> Step:
        last, rate, ramp = self.last, 1 / self.period, self.controller.ramp
        sent = self._ramped(values, min(self.period, self._time_credit(now))) if ramp else values
        findings, accelerations, cost = [], [], 0.0
        for index, (_, _, max_velocity, max_acceleration, max_jerk) in enumerate(self._rows):
            change = sent[index] - last.values[index]
            acceleration = change * rate
            jerk = (acceleration - last.accelerations[index]) * rate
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
        findings = findings or self._room_findings(sent, now)
        return Step(sent, findings, (), accelerations, cost / SLACK)

    def _held_findings(self, now: float) -> list[Finding]:
        return self._room_findings(self.last.values, now)

    def _room_findings(self, velocities: Sequence[float], now: float) -> list[Finding]:
        findings, rests = [], []
        # A stop slows all joints in step, so it lasts as long as the slowest needs.
        lasting = self._reaction + self._time_to_change(velocities) / 2
        for index, state in enumerate(self._context.senses.require(self.axes, now)):
            velocity, row = velocities[index], self._rows[index]
            rest = state.position + velocity * lasting
            if (rest > row[1] and velocity > 0) or (rest < row[0] and velocity < 0):
                way = abs(velocity) * lasting
                findings.append(self._no_room(index, state.position, velocity, way))
            rests.append(rest)
        return findings or self._body_findings(velocities, rests, now)

    def _next_braking_step(self, now: float, elapsed: float) -> Step:
        zeros = [0.0] * len(self.axes)
        values = self._ramped(zeros, elapsed)
        self.braking = any(values)
        return Step(values, [], (), zeros)

    def _ramped(self, target: Sequence[float], seconds: float) -> Sequence[float]:
        """As far towards `target` as the acceleration limits allow, along a straight line."""
        changes = [new - old for new, old in zip(target, self.last.values, strict=True)]
        needed = self._time_to_change(changes)
        if needed <= seconds:
            return target
        share = seconds / needed
        return [old + change * share for old, change in zip(self.last.values, changes, strict=True)]

    def _time_to_change(self, changes: Sequence[float]) -> float:
        return max([abs(change) / row[3] for change, row in zip(changes, self._rows, strict=True)])

    def _exceeded(self, index: int, quantity: str, value: float, limit: float) -> Finding:
        return self.limits.exceeded(index, quantity, abs(value), limit)


class BaseStream(VelocityStream):
    """A differential base. Its two values are the forward speed and the rate of turn."""

    def __init__(self, name: str, context: Context) -> None:
        super().__init__(name, context)
        assert context.profile.base
        self._base = base = context.profile.base
        self.axes = ("linear", "angular")
        self.last = Step([0.0, 0.0], [], (), [0.0, 0.0])
        self._rows = [
            [-math.inf, math.inf, base.max_linear_velocity, base.max_linear_acceleration, math.inf],
            [
                -math.inf,
                math.inf,
                base.max_angular_velocity,
                base.max_angular_acceleration,
                math.inf,
            ],
        ]

    def _room_findings(self, velocities: Sequence[float], now: float) -> list[Finding]:
        scanner, scan, (speed, turn) = self._base.scanner, self._context.senses.scan, velocities
        if not scanner or not any(velocities):
            return []
        if scan is None:
            return [Finding("stale state: no scan has arrived", joint="scan", quantity="state_age")]
        if now - scan.time > scanner.timeout:
            return [too_old("scan", "stale state", now - scan.time, scanner.timeout)]
        sees = scan.sees_forward if speed > 0 else scan.sees_backward
        if not sees and abs(speed) > (limit := scanner.max_blind_velocity):
            cause = "the scanner does not see that way"
            return [
                Finding(
                    cause,
                    joint="linear",
                    quantity="velocity",
                    value=abs(speed),
                    limit=limit,
                    unit="m/s",
                )
            ]
        if abs(speed) < 1e-9:
            return []
        way = speed * (
            scanner.timeout + self._safety.latency + self._time_to_change(velocities) / 2
        )
        free = scan.free_way(way, turn / speed, (self._base.radius or 0) + scanner.clearance)
        if free >= abs(way):
            return []
        cause = "no room to brake before an obstacle"
        return [
            Finding(
                cause,
                joint="linear",
                quantity="stopping_distance",
                value=abs(way),
                limit=free,
                unit="m",
            )
        ]

    def _exceeded(self, index: int, quantity: str, value: float, limit: float) -> Finding:
        unit = ("m", "rad")[index] + ("/s" if quantity == "velocity" else "/s^2")
        return Finding(
            joint=self.axes[index], quantity=quantity, value=abs(value), limit=limit, unit=unit
        )
