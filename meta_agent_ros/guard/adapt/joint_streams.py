"""Smooths streams of joint positions and of joint velocities."""

from collections.abc import Sequence

import numpy as np

from meta_agent_ros.guard.adapt.follower import Follower
from meta_agent_ros.guard.adapt.smoother import Smoother
from meta_agent_ros.guard.adapt.targets import Targets
from meta_agent_ros.guard.channels.position import PositionStream
from meta_agent_ros.guard.channels.trajectory.planning import deceleration
from meta_agent_ros.guard.channels.velocity import VelocityStream
from meta_agent_ros.hardware.motion.trajectory import Array
from meta_agent_ros.hardware.profile import Safety
from meta_agent_ros.validation.verdict import RejectionError

_JITTER = 0.01  # seconds: targets are played this late, and a later one is guessed for as long
_ARRIVED = 1e-3  # of the position tolerance
_LONGEST_APPROACH = 0.5  # seconds for which a silent sender's target is tried while held back
_NEGLIGIBLE = 1e-7  # a velocity that is sent as zero


class PositionSmoother(Smoother):
    """After the sender has fallen silent, the joints still go on to its last target."""

    channel: PositionStream

    def __init__(self, channel: PositionStream, safety: Safety) -> None:
        super().__init__(channel, safety)
        self._follower = Follower(channel.limits, deceleration(channel.limits, safety.stop_time))
        self._targets = Targets()

    def changes(self, values: Sequence[float], now: float) -> list[str]:
        limits, position = self.channel.limits, self.channel.motion(now)[0]
        outside = (values < np.minimum(limits.low, position)) | (
            values > np.maximum(limits.high, position)
        )
        if not outside.any():
            return []
        if not self.channel.controller.adapt:  # `ramp` slews, but changes no target
            index = int(outside.argmax())
            end = limits.joints[index].nearest(values[index])
            raise RejectionError(limits.exceeded(index, "position", values[index], end))
        names = ", ".join(np.array(limits.names)[outside])
        return [f"the target of {names} is brought within its range"]

    def _aim_at(self, values: Sequence[float], now: float, is_first: bool) -> None:
        targets, timeout = Targets() if is_first else self._targets, self._safety.command_timeout
        position = self._follower.within_range(np.array(values))
        self._targets = targets.followed_by(position, now, now, self.channel.limits, timeout)

    def _next_values(self, now: float, speed_share: float) -> list[float]:
        follower, targets, state = self._follower, self._targets, self.channel.motion(now)
        target, target_velocity = targets.at(now - targets.period - _JITTER, _JITTER)
        wanted = follower.velocity_towards(state[0], target, target_velocity)
        wanted = _scaled(wanted, follower.velocity * speed_share) if speed_share < 1 else wanted
        acceleration = follower.next_acceleration(state, wanted, self.period)
        values: list[float] = (
            state[0] + (state[1] + acceleration * self.period) * self.period
        ).tolist()
        return values

    def _speed_share(self, now: float) -> float:
        return float(np.abs(self.channel.motion(now)[1] / self._follower.velocity).max())

    def _is_done(self, now: float) -> bool:
        if not super()._is_done(now):
            return False
        position, velocity, _ = self.channel.motion(now)
        left = np.abs(self._targets.positions[-1] - position) + np.abs(velocity) * _JITTER
        is_blocked = self._held_at - self._heard_at > _LONGEST_APPROACH
        return is_blocked or bool((left < _ARRIVED * self.channel.limits.tolerance).all())


class VelocitySmoother(Smoother):
    channel: VelocityStream

    def __init__(self, channel: VelocityStream, safety: Safety) -> None:
        super().__init__(channel, safety)
        self._follower = Follower(channel.limits, channel.limits.acceleration)
        self._target = np.zeros(len(channel.axes))

    def changes(self, values: Sequence[float], now: float) -> list[str]:
        self.channel.positions(now)
        excess = np.abs(np.divide(values, self._follower.velocity)).max()
        return [f"it is scaled to {1 / excess:.0%}"] if excess > 1 else []

    def _aim_at(self, values: Sequence[float], now: float, is_first: bool) -> None:
        self._target = np.array(values)

    def _next_values(self, now: float, speed_share: float) -> list[float]:
        channel, follower = self.channel, self._follower
        positions = np.nan_to_num(channel.positions(now))  # a wheel may have none
        state = np.array([positions, channel.last.values, channel.last.accelerations])
        wanted = _scaled(self._target, follower.velocity * speed_share)
        acceleration = follower.next_acceleration(state, wanted, self.period, channel.reaction)
        velocity = state[1] + acceleration * self.period
        values: list[float] = np.where(np.abs(velocity) < _NEGLIGIBLE, 0.0, velocity).tolist()
        return values

    def _speed_share(self, now: float) -> float:
        return float(np.abs(np.divide(self.channel.last.values, self._follower.velocity)).max())


def _scaled(velocity: Array, limits: Array) -> Array:
    """All joints by the same factor, which keeps the direction."""
    return np.asarray(velocity / max(np.abs(velocity / np.maximum(limits, _NEGLIGIBLE)).max(), 1))
