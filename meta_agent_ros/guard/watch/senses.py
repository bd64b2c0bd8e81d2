"""All that the guard knows of the robot, and how old it is."""

import math
from collections.abc import Iterable, Iterator

from meta_agent_ros.guard.checks.scan import Scan
from meta_agent_ros.guard.watch.controller_status import ControllerStatus
from meta_agent_ros.hardware.motion.readings import JointState, SensorReading
from meta_agent_ros.hardware.motion.states import JointStates
from meta_agent_ros.hardware.profile import HardwareProfile
from meta_agent_ros.validation.verdict import Finding, RejectionError


class Senses:
    def __init__(self, profile: HardwareProfile) -> None:
        self.joints = JointStates.of(profile)
        self.sensors: dict[str, SensorReading] = {}
        self.scan: Scan | None = None
        self.controllers = {name: ControllerStatus(c) for name, c in profile.controllers.items()}
        self._profile = profile

    def require(self, names: Iterable[str], now: float) -> list[JointState]:
        """The joints' states. Raises RejectionError if one is missing or stale."""
        latest, timeout = self.joints.latest, self._profile.safety.state_timeout
        states = []
        for name in names:
            state = latest.get(name)
            if state is None:
                cause = "stale state: no valid joint state has arrived"
                raise RejectionError(Finding(cause, joint=name, quantity="state_age"))
            if now - state.time > timeout:
                raise RejectionError(too_old(name, "stale state", now - state.time, timeout))
            states.append(state)
        return states

    def pose(self, names: Iterable[str], now: float) -> dict[str, float]:
        return {name: self.require((name,), now)[0].position for name in names}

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
        self.scan = None
        for status in self.controllers.values():
            status.forget_report()


def too_old(name: str, cause: str, age: float, timeout: float) -> Finding:
    return Finding(cause, joint=name, quantity="state_age", value=age, limit=timeout, unit="s")
