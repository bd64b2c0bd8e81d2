"""Watches a joint that no controller steers back, and follows the sensor that it drives."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from meta_agent_ros.errors import RobotError
from meta_agent_ros.hardware.motion.readings import SensorReading
from meta_agent_ros.recordings.series import Series
from meta_agent_ros.robot.protocol import Recording, Robot
from meta_agent_ros.tuning.live.trace import Trace
from meta_agent_ros.tuning.live.watch import ACCELERATION_SHARE, LIMIT_SHARE, Alarm

ENOUGH = "it has moved enough"
_RECENT = 0.15  # seconds


class SensorLog:
    """The readings of one sensor, from wherever it stood at first."""

    def __init__(self, robot: Robot, name: str) -> None:
        self._robot, self.name = robot, name
        self.first, sensor = self._latest().value, robot.profile.sensors[name]
        ends = (end for end in (sensor.min, sensor.max) if end is not None)
        self.room = min((abs(end - self.first) for end in ends), default=math.inf)
        self._readings: dict[float, float] = {}
        self._origin = math.inf

    def take(self, elapsed: float) -> str | None:
        """`elapsed` is the time of the latest joint state. Says so if a limit is near."""
        self._origin = min(self._origin, self._robot.now() - elapsed)
        value, time = self._latest()
        self._readings[time] = value
        if abs(value - self.first) > LIMIT_SHARE * self.room:
            return f"{self.name} reached {value:.3g}, near its limit"
        return None

    def drain(self) -> Series:
        """What was taken, in the joint recording's time."""
        times, values = np.array(list(self._readings.items())).reshape(-1, 2).T
        series = Series(times - self._origin, values)
        self._readings, self._origin = {}, math.inf
        return series

    def _latest(self) -> SensorReading:
        if (reading := self._robot.sensors().get(self.name)) is None:
            raise RobotError(f"sensor {self.name} has sent nothing")
        return reading


@dataclass
class OpenLoopWatch:
    robot: Robot
    joint: str
    home: float
    travel: float  # the furthest that it may stray
    sensor: SensorLog | None
    # Shares of the limits at which to end well, with ENOUGH.
    enough_drift: float = math.inf
    enough_push: float = math.inf
    elapsed: float = field(default=0.0, init=False)  # when it last looked

    def __call__(self, recording: Recording) -> str | None:
        if len(recording.time) < 4:
            return None
        self.elapsed = float(recording.time[-1])
        first = np.searchsorted(recording.time, self.elapsed - _RECENT)
        tails = {name: table[first:] for name, table in vars(recording).items() if name != "joints"}
        recent = Trace.of(replace(recording, **tails), self.joint, 0.0, False)
        if not len(recent.time):
            return None  # the guard stops on states that are not numbers
        if self.sensor and (warning := self.sensor.take(self.elapsed)):
            return warning
        limits, way = self.robot.profile.limits[self.joint], abs(recent.position[-1] - self.home)
        if way > self.travel:
            return f"it strayed by {way:.3g} {limits.unit()}"
        most = limits.max_acceleration or math.inf
        alarm = Alarm(limits, math.inf, 0.0, 0.0, False, 0.0, ACCELERATION_SHARE * most)
        if trouble := alarm.near_limit(recent):
            return trouble.message
        drift = max(way / self.travel, np.abs(recent.velocity).max() / (limits.max_velocity or 0.0))
        pushed = replace(alarm, max_acceleration=self.enough_push * most).near_limit(recent)
        return ENOUGH if pushed or drift > self.enough_drift else None
