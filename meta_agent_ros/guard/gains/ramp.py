"""A higher kp multiplies the error that a joint stands at, so a change of gains is a motion too."""

import math
from dataclasses import astuple

import numpy as np

from meta_agent_ros.hardware.control.terms import plain
from meta_agent_ros.hardware.profile.controller import Gains

STEP_TIME = 0.02
_MOST_STEPS = 100
_MOST_GROWTH = 1000.0  # stands in for that from a kp of zero
# While kp grows as exp(r t), the acceleration stays below this many times error * r^2.
_PEAK = 8.0


def ramp(old: Gains, new: Gains, error: float, max_acceleration: float) -> list[Gains]:
    """Gains to write STEP_TIME apart, ending in `new`. It needs no model of the joint."""
    if not (abs(new.kp) > abs(old.kp) and error > 0):
        return [new]
    growth = abs(new.kp) / max(abs(old.kp), abs(new.kp) / _MOST_GROWTH)
    duration = math.log(growth) * math.sqrt(_PEAK * error / max_acceleration)
    count = math.ceil(min(duration / STEP_TIME, _MOST_STEPS))
    start, end = np.array([astuple(plain(old)), astuple(plain(new))])
    shares = [(growth ** (step / count) - 1) / (growth - 1) for step in range(1, count)]
    return [*(Gains(*(start + share * (end - start)).tolist()) for share in shares), new]
