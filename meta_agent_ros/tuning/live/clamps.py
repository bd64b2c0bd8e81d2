"""What a controller's clamps, and the profile's bounds, leave the tuner to choose from."""

import math
from collections.abc import Iterator

import numpy as np
from scipy.integrate import cumulative_trapezoid
from scipy.ndimage import uniform_filter1d

from meta_agent_ros.hardware.control.law import ControlLaw
from meta_agent_ros.hardware.motion.trajectory import Array
from meta_agent_ros.hardware.profile.controller import GAIN_NAMES, Gains
from meta_agent_ros.tuning.design.constraints import Limits
from meta_agent_ros.tuning.live.trace import Trace

_SLOW = 0.25  # seconds; what changes more slowly, a tight loop leaves to its integrator
_AT_A_BOUND = 0.02


def pid_output(test: Trace, gains: Gains, law: ControlLaw) -> Array:
    """Of an evenly sampled trial. Where no effort is reported, the load is missing from it."""
    if law.commands == "effort" and np.isfinite(test.effort).all():
        return test.effort - test.feedforward(law)
    error = test.error
    integral = gains.ki * cumulative_trapezoid(error, dx=test.step, initial=0)
    rate = uniform_filter1d(np.gradient(error, test.step), 7)
    return np.asarray(gains.kp * error + np.clip(integral, *law.integral_clamp) + gains.kd * rate)


def integral_needed(test: Trace, gains: Gains, law: ControlLaw) -> float:
    """What an integrator would have to supply, if that is more than its clamp allows; or else 0."""
    slow = uniform_filter1d(pid_output(test, gains, law), max(1, round(_SLOW / test.step)))
    beyond = slow[(slow < law.integral_clamp[0]) | (slow > law.integral_clamp[1])]
    return float(np.abs(beyond).max(initial=0.0))


def acting(test: Trace, gains: Gains, law: ControlLaw) -> Gains:
    """An integrator that rests against its clamp plays no part in the motion."""
    low, high = law.integral_clamp
    if math.isinf(low) and math.isinf(high):
        return gains
    pinned = not low < np.median(pid_output(test, gains, law)) < high
    return Gains(gains.kp, 0.0, gains.kd) if pinned else gains


def bounds_reached(gains: Gains, bounds: Limits) -> Iterator[str]:
    for name in GAIN_NAMES:
        value = getattr(gains, name)
        for side, ends in ("upper", bounds.highest), ("lower", bounds.lowest):
            if value and math.isclose(value, bound := getattr(ends, name), rel_tol=_AT_A_BOUND):
                yield f"{name} is at the profile's {side} bound of {bound:g}"
