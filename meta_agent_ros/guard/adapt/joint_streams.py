"""Smooths streams of joint positions and of joint velocities."""

from collections.abc import Sequence

import numpy as np

from meta_agent_ros.guard.adapt.follower import Follower, scaled
from meta_agent_ros.guard.adapt.smoother import Smoother
from meta_agent_ros.guard.adapt.targets import Beat, Targets
from meta_agent_ros.guard.checks.interface import OF_DISTANCES
from meta_agent_ros.guard.checks.limits import CRAWL
from meta_agent_ros.guard.ports.position import PositionPort
from meta_agent_ros.guard.ports.velocity import VelocityPort
from meta_agent_ros.hardware.motion.trajectory import Array
from meta_agent_ros.hardware.profile import Safety
from meta_agent_ros.validation.verdict import Cause, Finding, RejectionError, adapted

_ARRIVED = 1e-3  # of the position tolerance
_LOOK_AHEAD = 0.01  # seconds
_LONGEST_TRY = 0.5  # seconds for which a silent sender's target is tried while held back
_NEGLIGIBLE = 1e-7  # a velocity that is sent as zero


class PositionSmoother(Smoother):
    """After the sender has fallen silent, the joints still go on to its last target."""

    port: PositionPort

    def __init__(self, port: PositionPort, safety: Safety) -> None:
        super().__init__(port, safety)
        self._follower = Follower(port.limits)
        self._targets = Targets()
        self._offered = self._targets  # with the command that `changes` last saw

    def changes(self, values: Sequence[float], now: float) -> list[Finding]:
        limits, state, target = self.port.limits, self.port.motion(now), np.array(values)
        outside = self._follower.is_outside(target, state[0])
        if outside.any() and not self.port.controller.adapt:  # `ramp` changes no target
            index = int(outside.argmax())
            end = limits.joints[index].nearest(values[index])
            raise RejectionError(limits.exceeded(index, "position", values[index], end))
        self._offered = targets = self._with(values, state[0], now)
        time = self._due - self.period / 2 if self.is_active else now
        return list(self._follower.remarks(state, targets, time, target, 0.0))

    def _with(self, values: Sequence[float], position: Array, now: float) -> Targets:
        targets = self._targets if self.is_active else Targets()
        timeout = self._safety.command_timeout
        is_first = not targets.beat.flows(now, timeout)
        target = self._follower.within_range(np.array(values), position, is_first)
        return targets.followed_by(target, position, now, self.port.limits, timeout)

    def _aim_at(self, values: Sequence[float], now: float) -> None:
        self._targets = self._offered

    def _deviations(self) -> Array:
        gaps = np.subtract(
            self.port.last.values or 0.0, self._targets.at(self._due - self.period / 2).position
        )
        return np.asarray(gaps * (np.abs(gaps) > self.port.limits.tolerance / 10))

    def _next_values(self, now: float, caution: Array | None) -> list[float]:
        state, period = self.port.motion(now), self.period

        def slide(step: Array, gaps: Array) -> Array:
            allowed = self.port.slid(state[0], step, gaps, now)
            if (np.abs(allowed - step) > _ARRIVED * self.port.limits.tolerance).any():
                self._failed_at = now
            return allowed

        slides = caution is not None and self._obstacle.quantity in OF_DISTANCES
        acceleration = self._follower.towards(
            state,
            self._targets.for_step(now + period / 2, period),
            period,
            caution,
            slide if slides else None,
        )
        values: list[float] = (state[0] + (state[1] + acceleration * period) * period).tolist()
        return values

    def _speed_share(self, now: float) -> float:
        shares = np.abs(self.port.motion(now)[1] / self._follower.velocity)
        return float((shares * self._involved).max())

    def _is_done(self, now: float) -> bool:
        if not super()._is_done(now):
            return False
        position, velocity, _ = self.port.motion(now)
        left = np.abs(self._targets.positions[-1] - position) + np.abs(velocity) * _LOOK_AHEAD
        is_blocked = self._failed_at - self._heard_at > _LONGEST_TRY
        is_blocked &= (
            self._held_at - self._heard_at > _LONGEST_TRY or self._speed_share(now) < CRAWL
        )
        return is_blocked or bool((left < _ARRIVED * self.port.limits.tolerance).all())


class VelocitySmoother(Smoother):
    port: VelocityPort

    def __init__(self, port: VelocityPort, safety: Safety) -> None:
        super().__init__(port, safety)
        self._follower, self._beat = Follower(port.limits), Beat()
        self._target, self._push = np.zeros((2, len(port.axes)))  # and the sender's acceleration

    def changes(self, values: Sequence[float], now: float) -> list[Finding]:
        self.port.positions(now)
        if not self._is_too_fast(values):
            return []
        share = 1 / np.abs(values / self._follower.velocity).max()
        lost = np.multiply(values, share - 1)
        return [adapted(Cause.SLOWED, f"it is scaled to {share:.0%}", self.port.axes, lost)]

    def _is_too_fast(self, values: Sequence[float]) -> bool:
        return bool((np.abs(values) > self.port.limits.velocity).any())

    def _aim_at(self, values: Sequence[float], now: float) -> None:
        self._beat = beat = self._beat.followed_at(now, self._safety.command_timeout)
        target = np.array(values)
        target = scaled(target, self._follower.velocity) if self._is_too_fast(values) else target
        self._push = (target - self._target) / beat.period if beat.period else 0 * target
        self._target = target

    def _next_values(self, now: float, caution: Array | None) -> list[float]:
        port, follower = self.port, self._follower
        positions = np.nan_to_num(port.positions(now))  # a wheel may have none
        state = np.array([positions, port.last.values, port.last.accelerations])
        wanted, push = self._target, self._push
        if caution is not None:
            wanted, push = follower.cautious(wanted, caution), push * np.isinf(caution)
        # Only a velocity above the guard's own share is taken for the sender's.
        own = wanted * (np.abs(wanted) > follower.velocity * (1 + _NEGLIGIBLE))
        acceleration = follower.next_acceleration(
            state, wanted, self.period, own, push, port.reaction, feeds_forward=False
        )
        velocity = state[1] + acceleration * self.period
        values: list[float] = np.where(np.abs(velocity) < _NEGLIGIBLE, 0.0, velocity).tolist()
        return values

    def _speed_share(self, now: float) -> float:
        shares = np.abs(np.divide(self.port.last.values, self._follower.velocity))
        return float((shares * self._involved).max())
