"""The whole simulated robot, one control cycle at a time."""

import math
from collections.abc import Sequence
from typing import Any

from meta_agent_ros.errors import InputError
from meta_agent_ros.hardware.profile import HardwareProfile
from meta_agent_ros.hardware.profile.sensor import Sensor
from meta_agent_ros.sim import base
from meta_agent_ros.sim.arm import STEP, Arm
from meta_agent_ros.sim.controllers import Controllers
from meta_agent_ros.sim.settings import SimSettings
from meta_agent_ros.sim.truth import TrueMotion
from meta_agent_ros.validation.verdict import Finding

SCAN_PERIOD = 0.1  # of the other sensors too
REPORT_PERIOD = 0.01  # of the trajectory controllers' states
_SAG_TIME = 3.0
_DRIVE_STEPS = 2  # of the physics in a cycle of the drives, however slow the controllers are


class SimulatedJoints:
    def __init__(self, profile: HardwareProfile, settings: SimSettings) -> None:
        if profile.urdf is None:
            raise InputError(f"profile {profile.name}: simulating its joints needs a urdf")
        self.arm = Arm(profile, profile.urdf, settings)
        self.controllers = Controllers(profile, self.arm, settings)
        self.truth = TrueMotion(self.arm.names, self.controllers.period)
        pids = [pid for each in self.controllers.loaded.values() for pid in each.pids.values()]
        if any(not pid.gains.ki or math.isfinite(pid.law.integral_clamp[1]) for pid in pids):
            # With no integrator, or a clamped one, a joint sags. That is over before anyone looks.
            for _ in range(round(_SAG_TIME / self.controllers.period)):
                self.cycle()
            self.truth.clear()

    def cycle(self) -> None:
        drives, left = self.controllers.drives, self.controllers.steps
        efforts = self.controllers.update()
        while left:
            steps = min(left, _DRIVE_STEPS) if drives.any_driven else left
            self.arm.step(efforts, steps)
            drives.advance(steps * STEP)
            if left := left - steps:
                efforts = drives.efforts()
        self.truth.add(self.arm.link_state(), self.arm.effort)

    def state(self) -> tuple[Sequence[str], list[float], list[float], list[float]]:
        """As in a JointState message: what the controller last read, and the effort it chose."""
        position, velocity = self.controllers.measured.tolist()
        return self.arm.names, position, velocity, self.arm.effort.tolist()


class Simulator:
    def __init__(self, profile: HardwareProfile, settings: SimSettings) -> None:
        self.profile = profile
        self.joints = SimulatedJoints(profile, settings) if profile.joints else None
        self.base = base.MobileBase(profile.base, settings) if profile.base else None
        self.period = self.joints.controllers.period if self.joints else base.STEP
        self.sensors = sensor_readings(profile, settings)
        self._state_period = 1 / settings.state_rate
        self._cycles = 0

    @property
    def time(self) -> float:
        return self._cycles * self.period

    def cycle(self) -> None:
        self._cycles += 1
        if self.joints:
            self.joints.cycle()
        if self.base:
            self.base.advance_to(self.time)

    def is_due(self, period: float) -> bool:
        return self._cycles % max(1, round(period / self.period)) == 0

    def state_is_due(self) -> bool:
        return self.is_due(self._state_period)

    def command(self, controller: str, values: Sequence[float]) -> None:
        if self.profile.controllers[controller].kind == "base" and self.base:
            self.base.command(*values)
        elif self.joints:
            self.joints.controllers.command(controller, values)

    def true_state(self) -> dict[str, Any]:
        """For each joint its position, velocity and extremes so far, and the same for the base."""
        state: dict[str, Any] = {"joints": {}}
        if self.joints:
            state["joints"] = self.joints.truth.of(self.joints.arm.link_state())
        if self.base:
            state["base"] = {
                "pose": self.base.pose.tolist(),
                "velocity": self.base.velocity.tolist(),
                "max_acceleration": self.base.peak_acceleration.tolist(),
            }
        return state

    def forget_motion(self) -> None:
        """The extremes begin anew."""
        if self.joints:
            self.joints.truth.clear()
        if self.base:
            self.base.forget_motion()

    def violations(self) -> list[Finding]:
        """The profile's limits that the true motion has passed."""
        found = self.joints.truth.violations(self.profile.limits) if self.joints else []
        if self.base and (stated := self.profile.base):
            limits = map(max, stated.velocity_limits(1), stated.velocity_limits(-1))
            for axis, limit, peak in zip(stated.axes, limits, self.base.peak_velocity, strict=True):
                if peak > limit * (1 + 1e-3):
                    found.append(Finding(joint=axis, quantity="velocity", value=peak, limit=limit))
            if self.base.collided:
                found.append(Finding("the base hit an obstacle", quantity="collision"))
        return found


def sensor_readings(profile: HardwareProfile, settings: SimSettings) -> dict[str, float]:
    return {name: _calm_reading(each) for name, each in profile.sensors.items()} | settings.sensors


def _calm_reading(sensor: Sensor) -> float:
    if sensor.max is None:
        return 0.0 if sensor.min is None else sensor.min + abs(sensor.min) / 2 + 1
    return (
        sensor.max + (sensor.max - abs(sensor.max) - 1 if sensor.min is None else sensor.min)
    ) / 2
