"""The trajectories that the guard writes itself: moves, stops and the holding of other joints."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import ruckig

from meta_agent_ros.guard.checks.joint_limits import check_curve
from meta_agent_ros.guard.checks.limits import BRAKING_SHARE, Limits
from meta_agent_ros.hardware.motion.curve import Curve
from meta_agent_ros.hardware.motion.trajectory import MAX_DURATION, MIN_STEP, Array, Trajectory
from meta_agent_ros.hardware.profile.controller import ASSUMED_RATE
from meta_agent_ros.validation.verdict import Finding, RejectionError

ENDED_BY_ITS_STAMP = "by its stamp, the trajectory ended"
_MARGIN = 0.98  # keeps a planned move clear of rounding at the limits
_CRUISING_SHARE = 0.95  # of the velocity limit; a loop overshoots its reference by 4%
_RAMP_TIME = 0.1  # the least time in which a planned move builds up its acceleration
_SHORTEST_PHASE = 2e-3
_SHORTEST_STOP = 0.02
_NEARLY_HALF_A_TURN = 2.5  # rad


def plan_move(
    limits: Limits,
    start: Array,
    target: Array,
    speed: float,
    stop_time: float,
    latency: float | None = 0.0,
) -> Trajectory:
    """The fastest synchronised move at a share `speed` of the limits.

    Moving joints will be somewhere else if it begins `latency` late, so the first point is far off.
    With None, it begins exactly at `start`.
    """
    if speed > BRAKING_SHARE:
        # A real joint overshoots its reference's acceleration: on the bench, by a fifth.
        cruising = min(speed, _CRUISING_SHARE)
        gentle = _fastest(limits, start, target, cruising, BRAKING_SHARE, stop_time, latency)
        if not check_curve(
            Curve.through(gentle, start), start, limits, ASSUMED_RATE, may_recover=True
        ):
            return gentle
    return _fastest(limits, start, target, speed, speed, stop_time, latency)


def _fastest(
    limits: Limits,
    start: Array,
    target: Array,
    speed: float,
    acceleration_share: float,
    stop_time: float,
    latency: float | None,
) -> Trajectory:
    first = max(3 * _RAMP_TIME, 6 * latency) if start[1].any() and latency is not None else 0.0
    request = ruckig.InputParameter(len(target))
    request.current_position, request.current_velocity, request.current_acceleration = (
        start.tolist()
    )
    request.target_position = target.tolist()
    acceleration = deceleration(limits, stop_time) * acceleration_share * _MARGIN
    request.max_velocity = (limits.velocity * speed * _MARGIN).tolist()
    request.max_acceleration = acceleration.tolist()
    request.max_jerk = np.minimum(limits.jerk * speed * _MARGIN, acceleration / _RAMP_TIME).tolist()
    request.synchronization = ruckig.Synchronization.Phase
    request.minimum_duration = max(4 * _RAMP_TIME, first + _RAMP_TIME)
    planned = ruckig.Trajectory(len(target))
    try:
        result = ruckig.Ruckig(len(target)).calculate(request, planned)
    except ruckig.RuckigError as error:
        raise RejectionError(Finding(f"no move was found: {error}", quantity="plan")) from error
    if result != ruckig.Result.Working or planned.duration > MAX_DURATION:
        raise RejectionError(Finding(f"no move was found ({result.name})", quantity="plan"))
    # Between changes of jerk the motion is a cubic, which the controller's quintic reproduces.
    changes = [np.cumsum([*joint.brake.t, *joint.t]) for joint in planned.profiles[0]]
    times = _spaced(np.maximum(np.append(changes, planned.duration), first))
    times = _within_half_a_turn(times, limits, start)
    states = np.array([planned.at_time(time) for time in times])
    states[-1] = target, 0 * target, 0 * target
    return Trajectory.from_arrays(limits.names, times, *states.transpose(1, 0, 2))


def plan_stop(
    limits: Limits,
    start: Array,
    stop_time: float,
    doubt: Array | None = None,
    latency: float = 0.0,
    last_velocity: Array | None = None,
) -> Trajectory:
    """Each joint brakes evenly within its acceleration limit, or harder if its range ends first.

    Joints that may be up to `doubt` away from `start`, and at any row of `last_velocity`, get the
    time to make that up as well. So do those whose controller begins up to `latency` late.
    """
    position, velocity = start[0], start[1]
    room = np.maximum(np.where(velocity > 0, limits.high - position, position - limits.low), 0)
    speed = np.maximum(np.abs(velocity), 1e-12)
    braking = deceleration(limits, stop_time) * BRAKING_SHARE
    durations = speed / braking
    as_if = speed
    if last_velocity is not None:
        # From that velocity, the cubic's two ends push as they would from these speeds.
        ends = np.vstack([3 * velocity - 4 * last_velocity, 3 * velocity - 2 * last_velocity])
        as_if = np.fmax(speed, np.fmax.reduce(np.abs(ends)))
    if doubt is not None:
        durations[:] = _time_to_brake(as_if, braking, doubt)
    if velocity.any():
        drift = speed * latency / 2  # aim for the middle, which halves the error either way
        doubt = drift if doubt is None else drift + doubt
        # In under three latencies, the cubic would speed up if early, or turn back if late.
        allowing = max(_time_to_brake(as_if, braking, doubt), 3 * latency)
        if np.all((velocity == 0) | (drift + speed * allowing / 2 <= room)):
            position, durations[:] = position + np.sign(velocity) * drift, allowing
    durations = np.minimum(durations, 2 * room / speed)
    times = _within_half_a_turn(_spaced(np.maximum(durations, _SHORTEST_STOP)), limits, start)
    elapsed = np.minimum(times[:, None], durations)
    elapsed[-1] = durations
    left = 1 - np.divide(elapsed, durations, out=np.ones_like(elapsed), where=durations > 0)
    positions = position + velocity * elapsed * (1 + left) / 2
    return Trajectory.from_arrays(limits.names, times, positions, velocity * left)


def with_all_joints(
    trajectory: Trajectory, joints: Sequence[str], start: Array, hold: Array
) -> Trajectory:
    """In the order of `joints`. Those that it leaves out ease from `start` to `hold`."""
    if trajectory.joints == tuple(joints):
        return trajectory
    columns = [joints.index(name) for name in trajectory.joints]
    values = np.zeros((3, len(joints), len(trajectory.times)))
    if len(columns) < len(joints):
        end = hold if trajectory.duration else start[0]
        rest = Trajectory.from_arrays(joints, [trajectory.duration], [end], [0 * end], [0 * end])
        easing = Curve.through(rest, start)
        values[:] = [easing.sample(trajectory.times, order).T for order in range(3)]
        values[:, :, -1] = rest.values[:, :, 0]
    values[:, columns] = trajectory.values
    efforts = None
    if trajectory.efforts is not None:
        efforts = np.zeros_like(values[0])
        efforts[columns] = trajectory.efforts
    return replace(trajectory, joints=tuple(joints), values=values, efforts=efforts)


def starting_in(trajectory: Trajectory, delay: float) -> Trajectory:
    """The motion that a start stamp `delay` seconds from now means, as one that starts now."""
    if not delay:
        return trajectory
    times = np.round(trajectory.times + delay, 9)
    if not times[-1] <= MAX_DURATION:
        cause = f"the stamp is {delay:.3g} s ahead; do the sender and the guard share a clock?"
        raise RejectionError(Finding(cause, quantity="time"))
    if times[0] > _SHORTEST_PHASE:
        return replace(trajectory, times=times)
    if times[-1] <= _SHORTEST_PHASE:
        cause = f"{ENDED_BY_ITS_STAMP} {-times[-1]:.3g} s ago"
        raise RejectionError(Finding(cause, quantity="time"))
    # The controller would jump into the curve at the present moment.
    return from_moment(trajectory, -delay, _SHORTEST_PHASE)


def from_moment(trajectory: Trajectory, moment: float, gap: float = MIN_STEP) -> Trajectory:
    """What is left from `moment` on, with a point at time 0 and the next at least `gap` later."""
    times = np.round(trajectory.times - moment, 9)
    due = int(np.searchsorted(times, gap, side="right")) - 1
    values, given = trajectory.values[:, :, due:].copy(), trajectory.given[due:]
    values[:, :, 0] = Curve.through(trajectory, trajectory.values[:, :, 0]).state(moment)
    efforts = None if trajectory.efforts is None else trajectory.efforts[:, due:]
    return Trajectory(trajectory.joints, np.append(0.0, times[due + 1 :]), values, given, efforts)


def _time_to_brake(speed: Array, braking: Array, doubt: Array) -> float:
    """From `doubt` away, the controller's cubic peaks at speed / T + 6 doubt / T²."""
    return float(np.max((speed + np.sqrt(speed**2 + 24 * doubt * braking)) / (2 * braking)))


def deceleration(limits: Limits, stop_time: float) -> Array:
    return np.where(np.isinf(limits.acceleration), limits.velocity / stop_time, limits.acceleration)


def _within_half_a_turn(times: Array, limits: Limits, start: Array) -> Array:
    """The controller takes a continuous joint to the first point the short way round."""
    if not (limits.wraps & (start[1] != 0)).any():
        return times
    soon = _NEARLY_HALF_A_TURN / np.fmax(limits.velocity, np.abs(start[1]))[limits.wraps].max()
    return times if times[0] <= soon else _spaced(np.append(soon, times))


def _spaced(times: Array) -> Array:
    """Sorted, in whole nanoseconds, without those that come too soon before the next."""
    ordered = np.unique(np.round(times, 9))
    apart = np.append(np.diff(ordered) >= _SHORTEST_PHASE, True)
    return np.asarray(ordered[apart & (ordered >= _SHORTEST_PHASE)])
