"""Runs waypoints as one trajectory, and records the whole robot meanwhile."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from meta_agent_ros.hardware.motion.trajectory import Trajectory
from meta_agent_ros.hardware.profile.joint import Joint
from meta_agent_ros.recordings.series import Series
from meta_agent_ros.robot.protocol import Motion, Recording, Robot, fresh_values
from meta_agent_ros.robot.recorder import Recorder
from meta_agent_ros.tools.permissions import RejectedError

MAX_SECONDS = 120.0
_LEAST_MOVE = 0.1  # seconds
# A quintic from rest to rest peaks at these times distance / duration ** (1, 2 and 3).
_PEAKS = 1.875, 5.774, 60.0


@dataclass(frozen=True)
class Experiment:
    """Times are seconds since the motion began."""

    motion: Motion
    others: Recording  # the joints that it did not move, at about 50 Hz
    sensors: Mapping[str, Series]
    origin: float  # on the robot's clock


def through(
    robot: Robot, waypoints: Sequence[Mapping[str, float]], speed: float, hold: float
) -> Trajectory:
    """It rests at each for `hold`, but the last. A joint that one leaves out stays where it is."""
    joints = list(dict.fromkeys(name for waypoint in waypoints for name in waypoint))
    here, limits, elapsed = fresh_values(robot, joints, "position"), robot.profile.limits, 0.0
    times, rows = [], []
    for waypoint in waypoints:
        moves = (_duration(limits[n], abs(goal - here[n]), speed) for n, goal in waypoint.items())
        elapsed += max(_LEAST_MOVE, *moves)
        here = here | dict(waypoint)
        times += [elapsed, elapsed := elapsed + hold]
        rows += [[here[name] for name in joints]] * 2
    if not elapsed <= MAX_SECONDS:
        raise RejectedError(f"it would take {elapsed:.4g} s; at most {MAX_SECONDS:g} s")
    rest = np.zeros((len(rows) - 1, len(joints)))
    return Trajectory.from_arrays(joints, times[:-1], rows[:-1], rest, rest)


def conduct(
    robot: Robot, trajectory: Trajectory, hold: float, why_halt: Callable[[], str]
) -> Experiment:
    others = Recorder([name for name in robot.state() if name not in trajectory.joints])
    readings: dict[str, dict[float, float]] = defaultdict(dict)
    origin = math.inf

    def watch(recording: Recording) -> str | None:
        nonlocal origin
        others.add(states := robot.state())
        for name, reading in robot.sensors().items():
            readings[name][reading.time] = reading.value
        if len(recording.time) and (seen := [states[n] for n in recording.joints if n in states]):
            # A state is never older than the recording's last, and mostly is that very one.
            origin = min(origin, max(state.time for state in seen) - recording.time[-1])
        return why_halt() or None

    motion = robot.execute(trajectory, settle=hold, watch=watch, exact=True)
    others.start(origin)
    sensors = {name: Series(*np.array(list(each.items())).T) for name, each in readings.items()}
    return Experiment(motion, others.recording(), since(origin, sensors), origin)


def since(origin: float, series: Mapping[str, Series]) -> dict[str, Series]:
    """Without those that have no sample from then on."""
    cut = {name: Series(t[t >= origin] - origin, v[t >= origin]) for name, (t, v) in series.items()}
    return {name: each for name, each in cut.items() if len(each.time)}


def _duration(joint: Joint, distance: float, speed: float) -> float:
    limits = joint.max_velocity, joint.max_acceleration, joint.max_jerk
    return max(
        float((peak * distance / (speed * (limit or math.inf))) ** (1 / order))
        for order, (peak, limit) in enumerate(zip(_PEAKS, limits, strict=True), 1)
    )
