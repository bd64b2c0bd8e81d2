"""Bounds the joints' efforts so that their measured motion keeps the limits, and holds them."""

import math

import numpy as np

from meta_agent_ros.hardware.control.guarded import HOLD_RATE, GuardedModel, Limited
from meta_agent_ros.hardware.motion.trajectory import Array
from meta_agent_ros.sim.guarded.limits import ACCELERATION_SHARE, CRAWL, Limits, stopping_speed

SHARE, _PASSING_SHARE, _SPEED_SHARE = 0.85, 0.65, 0.9
_FILTER_TIME, _MOTION_TIME, _REST_TIME, _REACTION = 0.02, 0.2, 0.5, 0.15
_MODEL_REACH, _MARGIN, _APPROACH_RATE = 0.5, 10, 15


class EffortJoints:
    def __init__(self, loads: Array, velocity: Array, limits: Limits, limited: np.ndarray) -> None:
        self._efforts = self._mean_unmodelled = self._unmodelled = loads
        self._mean_velocity, self._limited = velocity, limited
        self._modelled = self._sag = self._rested = zeros = np.zeros(len(loads))
        inertia, inverse = np.diag(limits.kd / HOLD_RATE), np.diag(HOLD_RATE / limits.kd)
        self._model = GuardedModel(zeros, zeros, zeros, 0 * inertia, inertia, inverse)
        self._has_model, self._model_age = False, math.inf

    def observe(self, measured: Array, model: GuardedModel | None, period: float) -> None:
        ends_silence = bool(model and self._model_age > _MOTION_TIME)
        self._model_age = 0.0 if model else self._model_age + period
        self._has_model |= bool(model)
        model = self._model = model or self._model
        way = np.clip(measured[0] - model.positions, -_MODEL_REACH, _MODEL_REACH)
        moving = min(max(1.2 - self._model_age / _MOTION_TIME, 0.0), 1.0)
        load = model.weights + model.weight_slopes @ way + moving * model.motion_loads
        step, weight = (load - self._modelled) * ends_silence, period / (period + _FILTER_TIME)
        change = self._efforts - self._modelled - self._mean_unmodelled
        self._mean_unmodelled = self._mean_unmodelled + weight * change - step
        self._unmodelled, self._modelled = self._unmodelled - step, load
        self._mean_velocity = self._mean_velocity + weight * (measured[1] - self._mean_velocity)

    def let_pass(self, wanted: Array, measured: Array, limits: Limits) -> Array:
        seen = (measured[1] - self._mean_velocity) / _FILTER_TIME
        self._unmodelled = self._mean_unmodelled - self._model.inertia @ seen
        asked = self._model.inverse_inertia @ (wanted - self._modelled - self._unmodelled)
        return self._apply(wanted, self._bounded(asked, measured, limits) - asked, limits)

    def hold(self, errors: Array, acceleration: Array, limits: Limits) -> Array:
        """`errors` are of the positions and of the velocities."""
        feedback = limits.kp * errors[0] + limits.kd * errors[1]
        return self._apply(self._modelled + self._unmodelled + feedback, acceleration, limits)

    def give_way(self, error: Array, may: bool, limits: Limits, period: float) -> Array:
        settles = (self._rested < _REST_TIME) | (not may)
        rests = may & (np.abs(self._mean_velocity) < CRAWL * limits.velocity).all()
        self._rested = np.where(settles, (self._rested + period) * rests, self._rested)
        self._sag, slack = np.where(settles, error, self._sag), _MARGIN * limits.tolerance
        return np.asarray(np.clip(error, self._sag - slack, self._sag + slack) - error)

    def _bounded(self, acceleration: Array, measured: Array, limits: Limits) -> Array:
        position, velocity = measured
        deceleration, fastest = _PASSING_SHARE * limits.braking, _SPEED_SHARE * limits.velocity
        hardest = ACCELERATION_SHARE * limits.acceleration if self._has_model else deceleration
        for way, distance in (1, limits.high - position), (-1, position - limits.low):
            room = distance - _MARGIN * limits.tolerance
            back = np.maximum(room / _REACTION, -deceleration * _FILTER_TIME)
            stopping = np.where(room > 0, stopping_speed(room, deceleration, _REACTION), back)
            spare = _APPROACH_RATE * (np.minimum(stopping, fastest) - way * velocity)
            most = np.clip(spare, -deceleration, hardest)
            if (over := way * acceleration > most).any():
                acceleration = np.where(over, way * most, acceleration)
                bound = np.where(stopping < fastest, Limited.RANGE.value, Limited.VELOCITY.value)
                bound[spare >= hardest] = Limited.ACCELERATION.value
                self._limited |= over * bound
        return acceleration

    def _apply(self, efforts: Array, acceleration: Array, limits: Limits) -> Array:
        efforts = efforts + self._model.inertia @ acceleration
        self._efforts = np.clip(efforts, -limits.effort, limits.effort)
        self._limited[self._efforts != efforts] |= Limited.EFFORT.value
        return self._efforts
