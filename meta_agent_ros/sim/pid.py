"""One joint's PID, cycle for cycle as control_toolbox computes it."""

import math

from meta_agent_ros.hardware.control.law import ControlLaw
from meta_agent_ros.hardware.profile.controller import Gains


class Pid:
    def __init__(self, gains: Gains, law: ControlLaw, derivative_filter: float = 0.0) -> None:
        self.gains, self.law = gains, law
        self._derivative_filter = derivative_filter
        self.reset()

    def reset(self, integral: float = 0.0) -> None:
        self._integral = _clamped(integral, self.law.integral_clamp)  # already multiplied by ki
        self._last_error = self._error_rate = 0.0

    def command(self, error: float, error_rate: float | None, period: float) -> float:
        """Without an `error_rate`, the error is differenced."""
        gains, law = self.gains, self.law
        if error_rate is None:
            error_rate = (error - self._last_error) / period
        self._last_error = error
        smoothing = period / (self._derivative_filter + period)
        self._error_rate += (error_rate - self._error_rate) * smoothing
        integrates = abs(error) > law.deadband
        growth = gains.ki * error * period
        if integrates and law.antiwindup == "legacy":
            self._integral = _clamped(self._integral + growth, law.integral_clamp)
        wanted = gains.kp * error + self._integral + gains.kd * self._error_rate
        command = _clamped(wanted, law.output_clamp)
        if integrates and law.antiwindup != "legacy":
            growth = self._unwound(growth, error, wanted, command, period)
            self._integral = _clamped(self._integral + growth, law.integral_clamp)
        return command

    def _unwound(
        self, growth: float, error: float, wanted: float, command: float, period: float
    ) -> float:
        gains, law = self.gains, self.law
        if law.antiwindup == "conditional_integration":
            return 0.0 if command != wanted and error * wanted > 0 else growth
        if law.antiwindup == "back_calculation" and gains.ki:
            usual = math.sqrt(gains.kd / gains.ki) if gains.kd else gains.kp / gains.ki
            return growth + (command - wanted) * period / (law.tracking_time or usual or period)
        return growth


def _clamped(value: float, clamp: tuple[float, float]) -> float:
    return min(max(value, clamp[0]), clamp[1])
