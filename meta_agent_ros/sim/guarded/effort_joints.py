"""Bounds the joints' efforts so that their measured motion keeps the limits."""

import numpy as np

from meta_agent_ros.hardware.control.guarded import Limited
from meta_agent_ros.hardware.motion.trajectory import Array
from meta_agent_ros.sim.guarded.limits import CRAWL, Limits, stopping_speed

SHARE, _PASSING_SHARE = 0.85, 0.65
_REST_TIME = 0.5
_REACTION, _MARGIN, _FILTER_TIME, _SPEED_SHARE, _APPROACH = 0.15, 10, 0.02, 0.9, 0.3


class EffortJoints:
    def __init__(self, load: Array, velocity: Array, limited: np.ndarray) -> None:
        self._effort = self._mean_effort = self._held_load = load
        self._mean_velocity, self._limited = velocity, limited
        self._sag, self._rested = np.zeros((2, len(load)))

    def let_pass(self, wanted: Array, is_modelled: bool, measured: Array, limits: Limits) -> Array:
        position, velocity = measured
        gain, deceleration = limits.kd / (1 + _APPROACH), _PASSING_SHARE * limits.braking
        window, fastest = deceleration * _FILTER_TIME, _SPEED_SHARE * limits.velocity
        load = self._held_load = self._mean_effort - gain * (velocity - self._mean_velocity)
        for way, distance in (1, limits.high - position), (-1, position - limits.low):
            room = distance - _MARGIN * limits.tolerance
            back = np.maximum(room / _REACTION, -window)
            stopping = np.where(room > 0, stopping_speed(room, deceleration, _REACTION), back)
            spare = _APPROACH * (np.minimum(stopping, fastest) - way * velocity)
            most = gain * np.clip(spare, -window, window)
            is_calm = way * (velocity - self._mean_velocity) < limits.acceleration * _FILTER_TIME
            over = (way * (wanted - load) > most) & ~(is_modelled & is_calm & (spare >= window))
            wanted = np.where(over, load + way * most, wanted)
            bound = np.where(stopping < fastest, Limited.RANGE.value, Limited.VELOCITY.value)
            self._limited |= over * np.where(spare >= window, Limited.ACCELERATION.value, bound)
        return self._apply(wanted, limits)

    def hold(self, error: Array, velocity_error: Array, limits: Limits) -> Array:
        return self._apply(self._held_load + limits.kp * error + limits.kd * velocity_error, limits)

    def give_way(self, error: Array, may: bool, limits: Limits, period: float) -> Array:
        settles = (self._rested < _REST_TIME) | (not may)
        rests = may & (np.abs(self._mean_velocity) < CRAWL * limits.velocity)
        self._rested = np.where(settles, (self._rested + period) * rests, self._rested)
        self._sag, slack = np.where(settles, error, self._sag), _MARGIN * limits.tolerance
        return np.asarray(np.clip(error, self._sag - slack, self._sag + slack) - error)

    def observe(self, velocity: Array, period: float) -> None:
        weight = period / (period + _FILTER_TIME)
        self._mean_effort = self._mean_effort + weight * (self._effort - self._mean_effort)
        self._mean_velocity = self._mean_velocity + weight * (velocity - self._mean_velocity)

    def _apply(self, effort: Array, limits: Limits) -> Array:
        self._effort = np.clip(effort, -limits.effort, limits.effort)
        self._limited[self._effort != effort] |= Limited.EFFORT.value
        return self._effort
