"""All that the guard knows of the robot, and how old it is."""

import math
from collections.abc import Iterable, Iterator

from meta_agent_ros.guard.checks.limits import CRAWL
from meta_agent_ros.guard.checks.scan import Scan
from meta_agent_ros.guard.state.controllers import ControllerStatus
from meta_agent_ros.guard.state.joints import TrustedStates
from meta_agent_ros.guard.state.standstill import StandstillMonitor
from meta_agent_ros.hardware.motion.readings import JointState, SensorReading
from meta_agent_ros.hardware.profile import HardwareProfile
from meta_agent_ros.validation.verdict import Finding, RejectionError

BASE_AXES = "linear", "angular"
_ODOMETRY_TIMEOUT = 0.5  # or `state_timeout`, if that is longer
_TURNING_RADIUS = 0.3  # metres; turns `rest_velocity` into a base's forward speed


class RobotState:
    def __init__(self, profile: HardwareProfile) -> None:
        self.joints = TrustedStates(profile)
        self.sensors: dict[str, SensorReading] = {}
        # The last of each of the base's scanners. The first has its place even without a scanner.
        self.scans: list[Scan | None] = [None] * max(len(profile.scanners), 1)
        self.controllers = {name: ControllerStatus(c) for name, c in profile.controllers.items()}
        self.odometry: dict[str, JointState] = {}  # a velocity for each of the base's axes
        safety, limits = profile.safety, profile.limits
        speeds = {n: _speeds(profile.rest_velocity(n), j.max_velocity) for n, j in limits.items()}
        self.standstill = StandstillMonitor(self.joints.latest, speeds, safety.state_timeout)
        speeds = {}
        if base := profile.base:
            speeds = {
                "linear": _speeds(safety.rest_velocity * _TURNING_RADIUS, base.max_linear_velocity),
                "angular": _speeds(safety.rest_velocity, base.max_angular_velocity),
            }
            if base.max_sideways_velocity:
                speeds["sideways"] = _speeds(speeds["linear"][0], base.max_sideways_velocity)
        timeout = max(_ODOMETRY_TIMEOUT, safety.state_timeout)
        self.base_standstill = StandstillMonitor(self.odometry, speeds, timeout)
        self._profile = profile

    def take_odometry(
        self, linear: float, angular: float, time: float, sideways: float = 0.0
    ) -> None:
        if math.isfinite(linear + angular + sideways):
            axes = self._profile.base.axes if self._profile.base else BASE_AXES
            for axis, velocity in zip(axes, (linear, angular, sideways), strict=False):
                self.odometry[axis] = JointState(math.nan, velocity, math.nan, time)

    def observe(self) -> None:
        """On every tick, so that motion can be told from noise."""
        self.standstill.observe()
        self.base_standstill.observe()

    def unrest(self, now: float) -> str:
        """Why rest is not seen in all that a controller drives, or an empty string."""
        profile = self._profile
        axes = [(name, self.standstill, name) for name in sorted(profile.commanded_joints)]
        if profile.base and any(c.kind == "base" for c in profile.controllers.values()):
            shown = f"the base (by {profile.base.odometry})"
            axes += [(shown, self.base_standstill, axis) for axis in profile.base.axes]
        for cause, names in (
            ("seen to move", [shown for shown, sense, axis in axes if sense.moves(axis, now)]),
            ("not heard", [shown for shown, sense, axis in axes if not sense.rests(axis, now)]),
        ):
            if names:
                return f"{cause}: {', '.join(dict.fromkeys(names))}"
        return ""

    def require(self, names: Iterable[str], now: float) -> list[JointState]:
        """The joints' states. Raises RejectionError if one is missing, stale or false."""
        latest, timeout = self.joints.latest, self._profile.safety.state_timeout
        states, faults = [], self.joints.faults
        for name in names:
            state = latest.get(name)
            if name in faults:
                raise RejectionError(faults[name])
            if state is None:
                cause = "stale state: no valid joint state has arrived"
                raise RejectionError(Finding(cause, joint=name, quantity="state_age"))
            if now - state.time > timeout:
                raise RejectionError(too_old(name, "stale state", now - state.time, timeout))
            states.append(state)
        return states

    def sensor_faults(self, now: float) -> Iterator[Finding]:
        for name, sensor in self._profile.sensors.items():
            reading = self.sensors.get(name)
            if reading is None:
                yield Finding(
                    "sensor is silent: no reading has arrived", joint=name, quantity="sensor"
                )
            elif now - reading.time > sensor.timeout:
                yield too_old(name, "sensor is silent", now - reading.time, sensor.timeout)
            elif math.isnan(value := reading.value):
                yield Finding("sensor reads NaN", joint=name, quantity="sensor")
            else:
                for sign, limit in (1, sensor.max), (-1, sensor.min):
                    if limit is not None and sign * value > sign * limit:
                        yield Finding(
                            joint=name,
                            quantity="sensor",
                            value=value,
                            limit=limit,
                            unit=sensor.unit,
                        )

    def clear(self) -> None:
        self.joints.clear()
        self.sensors.clear()
        self.odometry.clear()
        self.scans = [None] * len(self.scans)
        for status in self.controllers.values():
            status.forget_report()


def _speeds(rest_velocity: float, max_velocity: float | None) -> tuple[float, float]:
    return rest_velocity, max(rest_velocity, CRAWL * (max_velocity or math.inf))


def too_old(name: str, cause: str, age: float, timeout: float) -> Finding:
    return Finding(cause, joint=name, quantity="state_age", value=age, limit=timeout, unit="s")
