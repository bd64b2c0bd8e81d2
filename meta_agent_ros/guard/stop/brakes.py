"""The ways to stop a trajectory controller. It ignores an empty trajectory, so each has points."""

from dataclasses import replace

import numpy as np

from meta_agent_ros.guard.checks.limits import BRAKING_SHARE, Limits
from meta_agent_ros.guard.trajectory.active import POINT_STEP, ActiveTrajectory, followed_by
from meta_agent_ros.guard.trajectory.planning import point_times
from meta_agent_ros.hardware.motion.curve import Curve
from meta_agent_ros.hardware.motion.trajectory import Array, Trajectory

LONGEST_COAST = 0.03  # seconds
_COASTING = 1e-3  # of the braking
_EASING = 0.08  # seconds in which the braking builds up; a loop overshoots a sudden one
_STEPS = 24  # that a stop has, about; sending one takes time for each point
_SHORTEST = 0.02  # seconds
_FOR_THE_RANGE = 0.1  # seconds; to keep its range, a joint may be stopped this quickly
_LETTING_UP = 2.5  # times as long as the way back takes at the velocity limit
_CREEPING = 1e-4  # of the squared path speed


def slow_along(
    active: ActiveTrajectory, start: float, braking: Array, coast: float = 0.0
) -> Trajectory:
    """Along the checked path, so it needs no other room. It begins `start` seconds along that, and
    for the first `coast` it only gains no speed.

    At a share p of the path's own speed, a joint's acceleration is p² q'' + p' q'. p falls as
    fast as keeps that within `braking`. Where the path brakes harder by itself, it is followed.
    """
    curve, scaling = active.curve, active.speed_scaling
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
    s_dot = np.sqrt(squares)
    times = np.cumsum([0.0, *(2 * np.diff(along) / (s_dot[:-1] + s_dot[1:]))])
    return active.retimed(np.array(along), times, s_dot)


def straight_stop(
    limits: Limits, start: Array, lasted: float, least_time: float = _SHORTEST
) -> Trajectory:
    """For a motion whose path is not known, and which has `lasted` so many seconds.

    Its sender may have ignored the limits, and a gentle stop would then go further than the motion
    itself. So it is stopped about as quickly as it got going, and each joint within its range.
    """
    position, velocity = start[0], start[1]
    room = np.maximum(np.where(velocity > 0, limits.high - position, position - limits.low), 0)
    speed = np.maximum(np.abs(velocity), 1e-12)
    usual = max(min(float((speed / limits.braking).max()), lasted / BRAKING_SHARE), least_time)
    quickest = np.clip(speed / limits.acceleration, _SHORTEST, _FOR_THE_RANGE)
    durations = np.minimum(np.maximum(2 * room / speed, quickest), usual)
    times = point_times(durations, limits, start)
    elapsed = np.minimum(times[:, None], durations)
    elapsed[-1] = durations
    left = 1 - elapsed / durations
    positions = position + velocity * elapsed * (1 + left) / 2
    return Trajectory.from_arrays(limits.names, times, positions, velocity * left)


def letting_up(stop: Trajectory, blocked: np.ndarray, there: Array, limits: Limits) -> Trajectory:
    """The same stop, but the `blocked` joints' references go back to `there`, where they stand."""
    start = stop.values[:, :, 0]
    gaps = np.abs(there - start[0]) * blocked
    duration = max(float((_LETTING_UP * gaps / limits.velocity).max()), stop.duration, _SHORTEST)
    if duration > stop.duration + POINT_STEP / 10:
        end = stop.values[:, :, -1]
        rest = Trajectory.from_arrays(stop.joints, [duration - stop.duration], end[:1], 0 * end[:1])
        efforts = None if stop.efforts is None else stop.efforts[:, -1:]
        stop = followed_by(stop, replace(rest, efforts=efforts))
    back = Trajectory.from_arrays(stop.joints, [stop.duration], [there], [0 * there])
    curve, values = Curve.through(back, start), stop.values.copy()
    for order in 0, 1:
        values[order, blocked] = curve.sample(stop.times, order).T[blocked]
    values[1, :, -1] = 0.0
    return replace(stop, values=values)


def _slowing(braking: Array, eased: float, speed: Array, gain: Array, scaling: float) -> float:
    """How fast the path speed may fall a second, `eased` of the way from coasting to braking."""
    fastest, share = 1 / (_SHORTEST * scaling), min(max(eased, 0.0), 1.0)
    coasting, full = (
        min(max(float(((allowed + gain) / speed).min()), 0.0), fastest)
        for allowed in (braking * _COASTING, braking)
    )
    return coasting + share * (full - coasting)
