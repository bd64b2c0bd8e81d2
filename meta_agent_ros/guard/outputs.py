"""The guard's way to the controllers."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

from meta_agent_ros.hardware.control.guarded import GuardedModel, GuardedStep
from meta_agent_ros.hardware.motion.grip import Grip, GripGoal
from meta_agent_ros.hardware.motion.trajectory import Trajectory
from meta_agent_ros.hardware.profile.controller import Gains


class WayToRest(NamedTuple):
    """The checked way on from a streamed step: all joints slow evenly, and rest together."""

    velocities: Sequence[float]
    duration: float


class Gripper(Protocol):
    def send(self, goal: GripGoal, done: Callable[[Grip], None]) -> None: ...

    def cancel(self) -> None:
        """Every goal under way, whoever sent it."""


class Outputs(Protocol):
    """Each call returns at once. A controller that is dead never calls `done`."""

    def is_heard(self, controller: str) -> bool: ...

    def send_trajectory(self, controller: str, trajectory: Trajectory) -> None: ...

    def abort_goals(self, controller: str, stop: Trajectory) -> None:
        """Tell the clients of the controller's own action that this stop has ended their goals."""

    def send_values(self, controller: str, values: Sequence[float]) -> None: ...

    def send_step(self, controller: str, step: GuardedStep) -> None:
        """To a GuardedController."""

    def send_model(self, controller: str, model: GuardedModel) -> None:
        """To a GuardedController of efforts."""

    def gripper(self, controller: str) -> Gripper:
        """Raises RejectionError if there can be no way to it."""

    def read_gains(self, joint: str, done: Callable[[Gains | str], None]) -> None:
        """`done` gets the gains, or why they cannot be read."""

    def write_gains(self, joint: str, gains: Gains, done: Callable[[str], None]) -> None:
        """`done` gets why they were refused, or an empty string."""


class _NoGripper:
    def send(self, goal: GripGoal, done: Callable[[Grip], None]) -> None:
        pass

    def cancel(self) -> None:
        pass


class NoOutputs:
    """Shadow mode."""

    def is_heard(self, controller: str) -> bool:
        return True

    def send_trajectory(self, controller: str, trajectory: Trajectory) -> None:
        pass

    def abort_goals(self, controller: str, stop: Trajectory) -> None:
        pass

    def send_values(self, controller: str, values: Sequence[float]) -> None:
        pass

    def send_step(self, controller: str, step: GuardedStep) -> None:
        pass

    def send_model(self, controller: str, model: GuardedModel) -> None:
        pass

    def gripper(self, controller: str) -> Gripper:
        return _NoGripper()

    def read_gains(self, joint: str, done: Callable[[Gains | str], None]) -> None:
        done("shadow mode changes no gains")

    def write_gains(self, joint: str, gains: Gains, done: Callable[[str], None]) -> None:
        done("shadow mode changes no gains")
