"""How a trajectory controller is brought from what it does now to a new trajectory, or to rest."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from meta_agent_ros.guard.channels.channel import Channel, Context
from meta_agent_ros.guard.channels.trajectory.course import Course
from meta_agent_ros.hardware.motion.curve import Curve
from meta_agent_ros.hardware.motion.trajectory import Array, Trajectory

# A joint further than this many position tolerances from its reference is not following it.
ASTRAY_TOLERANCES = 20


@dataclass(frozen=True, eq=False)
class Departure:
    """Where a new trajectory would set out from."""

    starts: Sequence[Array]  # each state (3, joints) that it might be, the likeliest first
    held: Array  # the positions of joints that the trajectory leaves out

    @property
    def expires(self) -> bool:
        """The reference moves on, so a trajectory must be sent within one latency."""
        return False

    def ways_into(self, trajectory: Trajectory, named: np.ndarray) -> list[Trajectory]:
        """Forms of the trajectory to send, the best first. `named` marks the sender's joints."""
        return [trajectory]

    def on_its_turn(self, trajectory: Trajectory, checked: Curve) -> Trajectory:
        """Shifted by whole turns, or the controller would step a continuous joint's command."""
        turns = np.round((self.starts[0][0] - checked.sample(0)[0]) / (2 * np.pi))
        values = trajectory.values.copy()
        values[0] += 2 * np.pi * turns[:, None]
        return replace(trajectory, values=values, stamp=0.0)


class Steering(ABC):
    def __init__(self, channel: Channel, context: Context) -> None:
        self._channel, self._context = channel, context
        self._limits, self._safety = channel.limits, context.profile.safety
        self._status = context.senses.controllers[channel.name]

    @property
    @abstractmethod
    def course(self) -> Course | None:
        """The last that was sent, which may be a stop."""

    @abstractmethod
    def departure(self, now: float, points: int) -> Departure:
        """For a trajectory of so many points. Raises RejectionError if a state is stale."""

    @abstractmethod
    def send(
        self,
        trajectory: Trajectory,
        checked: Curve,
        departure: Departure,
        enters_zone: Callable[[Curve], bool] | None,
        clock: Callable[[], float],
    ) -> None: ...

    @abstractmethod
    def progress(self, now: float) -> tuple[float, float] | None:
        """Run.started and Run.elapsed, or None until the controller has taken the trajectory."""

    @abstractmethod
    def stop(self, now: float, settling: bool) -> None:
        """If `settling`, the joints have moved of late, though the course may be over."""

    @abstractmethod
    def tick(self, now: float) -> str:
        """Do what is due. Returns why the controller is not on the trajectory, if it is not."""

    @abstractmethod
    def moving(self, now: float) -> bool: ...

    @abstractmethod
    def clock_leapt(self, running: bool) -> None:
        """Until the robot is heard again, it is safer on its trajectory than on a blind stop."""

    def shift_clock(self, seconds: float) -> None:
        if self.course:
            self.course.time += seconds

    def reference(self, time: float) -> Array | None:
        if not self.course or (elapsed := self.course.elapsed_at(time)) < 0:
            return None
        positions: Array = self.course.curve.sample(elapsed)[0]
        return positions

    def _measured(self, now: float) -> Array:
        states = self._context.senses.require(self._limits.names, now)
        start = np.array([(state.position, state.velocity, 0.0) for state in states]).T
        start[1, np.abs(start[1]) < self._limits.rest_velocity] = 0.0
        return start
