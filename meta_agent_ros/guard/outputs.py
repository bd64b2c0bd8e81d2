"""The guard's way to the controllers."""

from collections.abc import Callable, Sequence
from typing import Protocol

from meta_agent_ros.hardware.motion.trajectory import Trajectory
from meta_agent_ros.hardware.profile.controller import Gains


class Outputs(Protocol):
    """Each call returns at once. A controller that is dead never calls `done`."""

    def is_heard(self, controller: str) -> bool: ...

    def send_trajectory(self, controller: str, trajectory: Trajectory) -> None: ...

    def send_values(self, controller: str, values: Sequence[float]) -> None: ...

    def read_gains(self, joint: str, done: Callable[[Gains | str], None]) -> None:
        """`done` gets the gains, or why they cannot be read."""

    def write_gains(self, joint: str, gains: Gains, done: Callable[[str], None]) -> None:
        """`done` gets why they were refused, or an empty string."""


class NoOutputs:
    """Shadow mode."""

    def is_heard(self, controller: str) -> bool:
        return True

    def send_trajectory(self, controller: str, trajectory: Trajectory) -> None:
        pass

    def send_values(self, controller: str, values: Sequence[float]) -> None:
        pass

    def read_gains(self, joint: str, done: Callable[[Gains | str], None]) -> None:
        done("shadow mode changes no gains")

    def write_gains(self, joint: str, gains: Gains, done: Callable[[str], None]) -> None:
        done("shadow mode changes no gains")
