"""The quickest way from one state of the joints to another, by Ruckig."""

import numpy as np
import ruckig

from meta_agent_ros.guard.adapt.follower import Follower
from meta_agent_ros.hardware.motion.trajectory import MAX_DURATION, Array, Trajectory

_RAMP_TIME = 0.02  # the least time in which the acceleration builds up
_SHORTEST_PHASE = 1e-4


def transition(
    joints: tuple[str, ...],
    follower: Follower,
    start: Array,
    end: Array | None,
    least_time: float = _RAMP_TIME,
    in_step: bool = True,
) -> Trajectory | None:
    """Between states (3, joints), or to rest anywhere if `end` is None. None if there is no way."""
    request = ruckig.InputParameter(len(joints))
    request.current_position, request.current_velocity, request.current_acceleration = (
        start.tolist()
    )
    velocity, acceleration = follower.velocity, follower.acceleration
    if end is None:
        request.control_interface = ruckig.ControlInterface.Velocity
    else:
        request.target_position, request.target_velocity, request.target_acceleration = end.tolist()
        velocity, acceleration = np.maximum([velocity, acceleration], np.abs(end[1:]) * 1.001)
    request.max_velocity, request.max_acceleration = velocity.tolist(), acceleration.tolist()
    request.max_jerk = np.minimum(follower.jerk, acceleration / _RAMP_TIME).tolist()
    request.synchronization = ruckig.Synchronization.Phase if in_step else ruckig.Synchronization.No
    request.minimum_duration = least_time
    planned = ruckig.Trajectory(len(joints))
    try:
        result = ruckig.Ruckig(len(joints)).calculate(request, planned)
    except ruckig.RuckigError:
        return None
    if result != ruckig.Result.Working or planned.duration > MAX_DURATION:
        return None
    # Between changes of jerk the motion is a cubic, which the controller's quintic reproduces.
    changes = [np.cumsum([*joint.brake.t, *joint.t]) for joint in planned.profiles[0]]
    times = np.unique(np.round(np.append(changes, max(planned.duration, least_time)), 9))
    times = times[np.append(np.diff(times) >= _SHORTEST_PHASE, True) & (times >= _SHORTEST_PHASE)]
    states = np.array([planned.at_time(time) for time in times])
    states[-1, 1:] = 0.0 if end is None else end[1:]
    return Trajectory.from_arrays(joints, times, *states.transpose(1, 0, 2))
