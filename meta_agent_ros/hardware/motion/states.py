"""Merges joint states from any number of publishers, by name."""

import math
from collections.abc import Container, Mapping, Sequence
from typing import Any, Self

from meta_agent_ros.hardware.motion.messages import measured_at
from meta_agent_ros.hardware.motion.readings import JointState
from meta_agent_ros.hardware.profile import HardwareProfile
from meta_agent_ros.hardware.profile.joint import with_prefix

# Differences over a shorter time than this would be mostly encoder noise.
_DIFFERENCE_SPAN = 0.02


def reading_rules(profile: HardwareProfile) -> tuple[Any, ...]:
    """The arguments of JointStates for this robot."""
    continuous = {name for name, joint in profile.joints.items() if joint.type == "continuous"}
    scales = {
        name: tuple(math.nan if scale == "ignore" else scale for scale in pair)
        for name, joint in profile.joints.items()
        if (pair := (joint.velocity_scale, joint.effort_scale)) != (1, 1)
    }
    return profile.joints, profile.safety.state_timeout, continuous, profile.wheels, scales


class JointStates:
    def __init__(
        self,
        joints: Container[str],
        timeout: float,
        continuous: Container[str] = (),
        wheels: Container[str] = (),
        scales: Mapping[str, tuple[float, float]] | None = None,
    ) -> None:
        """A `continuous` joint's encoder may wrap, and `wheels` may report a velocity alone."""
        self._continuous, self._wheels, self._scales = continuous, wheels, scales or {}
        self.latest: dict[str, JointState] = {}
        self._joints = joints
        self._timeout = timeout
        self._anchors: dict[str, tuple[float, float, float]] = {}

    @classmethod
    def of(cls, profile: HardwareProfile) -> Self:
        return cls(*reading_rules(profile))

    def update(
        self,
        names: Sequence[str],
        positions: Sequence[float],
        velocities: Sequence[float],
        efforts: Sequence[float],
        time: float,
    ) -> None:
        """Take one message. An array of the wrong length, such as an empty one, is unknown."""
        count = len(names)
        has_positions = len(positions) == count
        unknown = [math.nan] * count
        latest, states = self.latest, {}
        for name, position, velocity, effort in zip(
            names,
            positions if has_positions else unknown,
            velocities if len(velocities) == count else unknown,
            efforts if len(efforts) == count else unknown,
            strict=True,
        ):
            if name not in self._joints or (name in latest and time < latest[name].time):
                continue
            if scales := self._scales.get(name):
                velocity, effort = velocity * scales[0], effort * scales[1]
            if not math.isfinite(position) or math.isinf(velocity):
                if not (name in self._wheels and math.isnan(position) and math.isfinite(velocity)):
                    if has_positions:
                        latest.pop(name, None)
                    continue
            elif math.isnan(velocity):
                velocity = self._estimate_velocity(name, position, time)
            states[name] = JointState(position, velocity, effort, time)
        self._accept(states)

    def take(self, message: Any, now: float, prefix: str | None = None) -> None:
        """Take a JointState message that has just arrived, on a topic that may have a prefix."""
        time = measured_at(message.header, now)
        names = with_prefix(message.name, prefix, self._joints) if prefix else message.name
        self.update(names, message.position, message.velocity, message.effort, time)

    def fresh(self, now: float) -> dict[str, JointState]:
        oldest = now - self._timeout
        return {name: state for name, state in self.latest.copy().items() if state.time >= oldest}

    def clear(self) -> None:
        self.latest.clear()
        self._anchors.clear()

    def _accept(self, states: dict[str, JointState]) -> None:
        """Those of one message."""
        self.latest.update(states)

    def _estimate_velocity(self, name: str, position: float, time: float) -> float:
        then, there, velocity = self._anchors.setdefault(name, (time, position, 0.0))
        if time - then >= _DIFFERENCE_SPAN:
            travel = position - there
            travel = math.remainder(travel, math.tau) if name in self._continuous else travel
            velocity = travel / (time - then)
            self._anchors[name] = time, position, velocity
        return velocity
