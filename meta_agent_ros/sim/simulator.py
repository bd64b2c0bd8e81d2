"""The whole simulated robot, one control cycle at a time."""

from collections.abc import Sequence
from typing import Any

from meta_agent_ros.errors import InputError
from meta_agent_ros.hardware.profile import HardwareProfile
from meta_agent_ros.hardware.sensor import Sensor
from meta_agent_ros.sim import base
from meta_agent_ros.sim.arm import Arm
from meta_agent_ros.sim.controllers import Controllers
from meta_agent_ros.sim.settings import SimSettings
from meta_agent_ros.sim.truth import TrueMotion
from meta_agent_ros.validation.verdict import Finding

SCAN_PERIOD = 0.1  # of the other sensors too
_SAG_TIME = 3.0


class SimulatedJoints:
    def __init__(self, profile: HardwareProfile, settings: SimSettings) -> None:
        if profile.urdf is None:
            raise InputError(f"profile {profile.name}: simulating its joints needs a urdf")
        self.arm = Arm(profile, profile.urdf, settings)
        self.controllers = Controllers(profile, self.arm)
        self.truth = TrueMotion(self.arm.names, self.controllers.period)
        if any(joint.gains and not joint.gains.ki for joint in self.arm.joints):
            # With no integrator a joint sags. That is over before anyone looks.
            for _ in range(round(_SAG_TIME / self.controllers.period)):
                self.cycle()
            self.truth.clear()

    def cycle(self) -> None:
        self.arm.step(self.controllers.update(), self.controllers.steps)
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
        self.sensors = {name: _calm_reading(sensor) for name, sensor in profile.sensors.items()}
        self.sensors |= settings.sensors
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
            arm, extremes = self.joints.arm, self.joints.truth.extremes()
            for name, (position, velocity) in zip(
                arm.names, arm.link_state().T.tolist(), strict=True
            ):
                state["joints"][name] = {"position": position, "velocity": velocity} | extremes[
                    name
                ]
        if self.base:
            state["base"] = {
                "pose": self.base.pose.tolist(),
                "velocity": self.base.velocity.tolist(),
            }
        return state

    def violations(self) -> list[Finding]:
        """The profile's limits that the true motion has passed."""
        found = self.joints.truth.violations(self.profile.limits) if self.joints else []
        if self.base and (stated := self.profile.base):
            limits = {"linear": stated.max_linear_velocity, "angular": stated.max_angular_velocity}
            for (axis, limit), peak in zip(limits.items(), self.base.peak_velocity, strict=True):
                if peak > limit * (1 + 1e-3):
                    found.append(Finding(joint=axis, quantity="velocity", value=peak, limit=limit))
            if self.base.collided:
                found.append(Finding("the base hit an obstacle", quantity="collision"))
        return found


def _calm_reading(sensor: Sensor) -> float:
    if sensor.max is None:
        return 0.0 if sensor.min is None else sensor.min + abs(sensor.min) / 2 + 1
    return (
        sensor.max + (sensor.max - abs(sensor.max) - 1 if sensor.min is None else sensor.min)
    ) / 2
