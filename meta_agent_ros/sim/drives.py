"""The joints' drives, which turn a position or a velocity into an effort at their own rate."""

import numpy as np

from meta_agent_ros.hardware.motion.trajectory import Array
from meta_agent_ros.sim.arm import Arm
from meta_agent_ros.sim.controller import ACCELERATION, EFFORT, POSITION, VELOCITY


class Drives:
    """Given only a position, a drive ramps to it over the cycle, and lags it.

    Given nothing, it holds the joint where it is.
    """

    def __init__(self, arm: Arm) -> None:
        self._arm = arm
        self._desired = np.zeros((3, len(arm.names)))
        self._desired[POSITION] = arm.motor_state()[POSITION]
        self._efforts, self._ramp = np.zeros((2, len(arm.names)))
        self._driven = np.zeros(len(arm.names), bool)
        self.any_driven = False

    def command(self, commands: Array, period: float) -> None:
        """(4, joints) for the end of this control cycle, with NaN for what is not commanded."""
        driven = np.isnan(commands[EFFORT])
        self._efforts = np.where(driven, 0.0, commands[EFFORT])
        newly, self._driven = driven & ~self._driven, driven
        self.any_driven = bool(driven.any())
        if not self.any_driven:
            return
        desired, given = self._desired, ~np.isnan(commands[:EFFORT])
        if newly.any():
            desired[POSITION, newly] = self._arm.motor_state()[POSITION, newly]
        velocity, acceleration = np.where(given[VELOCITY:], commands[VELOCITY:EFFORT], 0.0)
        desired[ACCELERATION], desired[VELOCITY] = acceleration, velocity - acceleration * period
        before = commands[POSITION] - (velocity - acceleration * period / 2) * period
        ramps = given[POSITION] & ~given[VELOCITY]
        self._ramp = np.where(ramps, (before - desired[POSITION]) / period, 0.0)
        desired[POSITION] = np.where(given[POSITION] & ~ramps, before, desired[POSITION])

    def efforts(self) -> Array:
        if not self.any_driven:
            return self._efforts
        servo = self._arm.servo_effort(self._desired, self._driven, self._efforts)
        return np.where(self._driven, servo, self._efforts)

    def advance(self, seconds: float) -> None:
        if self.any_driven:
            position, velocity, acceleration = self._desired
            position += (self._ramp + velocity + acceleration * seconds / 2) * seconds
            velocity += acceleration * seconds
