"""A stop that slows down along the checked path, and so needs no room that was not checked."""

import numpy as np

from meta_agent_ros.guard.channels.trajectory.course import POINT_STEP, Course
from meta_agent_ros.hardware.motion.trajectory import Array, Trajectory

LONGEST_COAST = 0.03  # seconds
_COASTING = 1e-3  # of the braking
_EASING = 0.08  # seconds in which the braking builds up; a loop overshoots a sudden one
_STEPS = 24  # that a stop has, about; sending one takes time for each point
_SHORTEST = 0.02  # seconds
_CREEPING = 1e-4  # of the squared pace


def slow_along(course: Course, start: float, braking: Array, coast: float = 0.0) -> Trajectory:
    """From `start` seconds along the course. For the first `coast`, it only gains no speed.

    At a pace p of the path's own speed, a joint's acceleration is p² q'' + p' q'. The pace falls as
    fast as keeps that within `braking`. Where the path brakes harder by itself, it is followed.
    """
    curve, scaling = course.curve, course.speed_scaling
    braking = braking / scaling**2
    needed = float(np.max(np.abs(curve.sample(start, 1)) / braking))
    step = max(POINT_STEP * scaling, needed / 2 / _STEPS)
    along, squares = [start], [1.0]
    while squares[-1] > 0:
        ahead = along[-1] + step * np.arange(2 * _STEPS + 1)
        velocity, acceleration = curve.sample(ahead, 1), curve.sample(ahead, 2)
        speed, gain = np.maximum(np.abs(velocity), 1e-12), acceleration * np.sign(velocity)
        for index in range(2 * _STEPS):
            ends, square = slice(index, index + 2), squares[-1]
            eased = (ahead[index] + step / 2 - start - coast) / (_EASING * scaling)
            slowing = _slowing(braking, eased, speed[ends], gain[ends] * square, scaling)
            lower = max(square - 2 * slowing * step, 0.0)
            at_its_end = _slowing(braking, eased, speed[ends], gain[ends] * lower, scaling)
            slowing = min(slowing, at_its_end)
            if square - 2 * slowing * step < _CREEPING:
                along.append(along[-1] + min(step, square / (2 * slowing)))
                squares.append(0.0)
                break
            along.append(float(ahead[index + 1]))
            squares.append(square - 2 * slowing * step)
    pace = np.sqrt(squares)
    times = np.cumsum([0.0, *(2 * np.diff(along) / (pace[:-1] + pace[1:]))])
    return course.retimed(np.array(along), times, pace)


def _slowing(braking: Array, eased: float, speed: Array, gain: Array, scaling: float) -> float:
    """How fast the pace may fall, in each second, `eased` of the way from coasting to braking."""
    fastest, share = 1 / (_SHORTEST * scaling), min(max(eased, 0.0), 1.0)
    coasting, full = (
        min(max(float(((allowed + gain) / speed).min()), 0.0), fastest)
        for allowed in (braking * _COASTING, braking)
    )
    return coasting + share * (full - coasting)
