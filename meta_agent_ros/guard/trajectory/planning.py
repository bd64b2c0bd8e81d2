"""The trajectories that the guard writes itself: moves, and the holding of other joints."""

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

_MARGIN = 0.98  # keeps a planned move clear of rounding at the limits
_CRUISING_SHARE = 0.95  # of the velocity limit; a loop overshoots its reference by 4%
_RAMP_TIME = 0.1  # the least time in which a planned move builds up its acceleration
_SHORTEST_PHASE = 2e-3
_NEARLY_HALF_A_TURN = 2.5  # rad


def plan_move(limits: Limits, start: Array, target: Array, speed: float) -> Trajectory:
    """The fastest synchronised move at a share `speed` of the limits."""

    def fastest(velocity_share: float, acceleration_share: float) -> Trajectory:
        acceleration = limits.acceleration * acceleration_share * _MARGIN
        jerk = np.minimum(limits.jerk * velocity_share * _MARGIN, acceleration / _RAMP_TIME)
        rates = np.array([limits.velocity * velocity_share * _MARGIN, acceleration, jerk])
        end = np.array([target, 0 * target, 0 * target])
        if move := transition(limits, rates, start, end, 4 * _RAMP_TIME, spacing=_SHORTEST_PHASE):
            return move
        raise RejectionError(Finding("no move was found", quantity="plan"))

    if speed > BRAKING_SHARE:
        # A real joint overshoots its reference's acceleration: on the bench, by a fifth.
        gentle = fastest(min(speed, _CRUISING_SHARE), BRAKING_SHARE)
        if not check_curve(
            Curve.through(gentle, start), start, limits, ASSUMED_RATE, may_recover=True
        ):
            return gentle
    return fastest(speed, speed)


def transition(
    limits: Limits,
    rates: Array,
    start: Array,
    end: Array | None,
    least_time: float,
    in_step: bool = True,
    spacing: float = 1e-4,
) -> Trajectory | None:
    """The quickest way between two states (3, joints), or to rest anywhere if `end` is None.

    `rates` (3, joints) are the most velocity, acceleration and jerk. None if there is no way.
    """
    count = len(limits.names)
    request, planned = ruckig.InputParameter(count), ruckig.Trajectory(count)
    request.current_position, request.current_velocity, request.current_acceleration = (
        start.tolist()
    )
    request.max_velocity, request.max_acceleration, request.max_jerk = rates.tolist()
    if end is None:
        request.control_interface = ruckig.ControlInterface.Velocity
    else:
        request.target_position, request.target_velocity, request.target_acceleration = end.tolist()
    request.synchronization = ruckig.Synchronization.Phase if in_step else ruckig.Synchronization.No
    request.minimum_duration = least_time
    try:
        result = ruckig.Ruckig(count).calculate(request, planned)
    except ruckig.RuckigError:
        return None
    if result != ruckig.Result.Working or planned.duration > MAX_DURATION:
        return None
    # Between changes of jerk the motion is a cubic, which the controller's quintic reproduces.
    changes = [np.cumsum([*joint.brake.t, *joint.t]) for joint in planned.profiles[0]]
    times = point_times(
        np.append(changes, max(planned.duration, least_time)), limits, start, spacing
    )
    states = np.array([planned.at_time(time) for time in times])
    states[-1] = states[-1] * [[1], [0], [0]] if end is None else end
    return Trajectory.from_arrays(limits.names, times, *states.transpose(1, 0, 2))


def point_times(
    times: Array, limits: Limits, start: Array, spacing: float = _SHORTEST_PHASE
) -> Array:
    """Sorted, in whole nanoseconds, without those that come too soon before the next."""
    if (limits.wraps & (start[1] != 0)).any():
        # The controller takes a continuous joint to the first point the short way round.
        soon = _NEARLY_HALF_A_TURN / np.fmax(limits.velocity, np.abs(start[1]))[limits.wraps].max()
        times = np.append(times, min(soon, times.max()))
    ordered = np.unique(np.round(times, 9))
    return np.asarray(ordered[np.append(np.diff(ordered) >= spacing, True) & (ordered >= spacing)])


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
        cause = f"by its stamp, the trajectory ended {-times[-1]:.3g} s ago"
        raise RejectionError(Finding(cause, quantity="old_stamp"))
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
