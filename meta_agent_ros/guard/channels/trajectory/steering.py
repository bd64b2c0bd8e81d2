"""How a trajectory controller is brought from what it does now to a new trajectory, or to rest."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from meta_agent_ros.guard.channels.channel import ASTRAY_TOLERANCES, Channel, Context
from meta_agent_ros.guard.channels.hold import Hold
from meta_agent_ros.guard.channels.trajectory.course import Course
from meta_agent_ros.guard.channels.trajectory.planning import deceleration
from meta_agent_ros.guard.checks.limits import Limits
from meta_agent_ros.hardware.motion.curve import Curve
from meta_agent_ros.hardware.motion.trajectory import Array, Trajectory


@dataclass(frozen=True, eq=False)
class Parcel:
    """A trajectory as the controller gets it."""

    trajectory: Trajectory
    curve: Curve
    skipped: float = 0.0  # seconds left out of its lead


@dataclass(frozen=True, eq=False)
class Departure:
    """Where a new trajectory would set out from."""

    starts: Sequence[Array]  # each state (3, joints) that it might be, the likeliest first
    held: Array  # the positions of joints that the trajectory leaves out
    valid_until: float  # infinite at rest; joints that move will be elsewhere after this
    commands: int  # how often the controller's course had changed

    @property
    def wait(self) -> float:
        """Seconds from when it was taken until the new trajectory sets out."""
        return 0.0

    @property
    def expires(self) -> bool:
        return self.valid_until < np.inf

    def still_holds(self, present: "Departure", now: float, limits: Limits) -> bool:
        if present.commands != self.commands or now > self.valid_until:
            return False
        gap = np.abs(limits.difference(present.starts[0][0], self.starts[0][0]))
        return self.expires or (not present.expires and bool((gap <= limits.tolerance).all()))

    def pack(self, trajectory: Trajectory, checked: Curve, now: float) -> Parcel:
        """`now` is when it will be sent."""
        sent = self.on_its_turn(trajectory, checked)
        return Parcel(sent, Curve.through(sent, self.starts[0]))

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
        self._acceleration = deceleration(self._limits, self._safety.stop_time)
        self._commands = 0
        self._stopping = False
        self._hold = self._new_hold()

    @property
    @abstractmethod
    def course(self) -> Course | None:
        """The last that was sent, which may be a stop."""

    @abstractmethod
    def departure(self, now: float, points: int, checking: float) -> Departure:
        """For a trajectory of so many points. Raises RejectionError if a state is stale."""

    @abstractmethod
    def send(self, parcel: Parcel, departure: Departure, clock: Callable[[], float]) -> None: ...

    @abstractmethod
    def progress(self, now: float) -> tuple[float, float] | None:
        """Run.started and Run.elapsed, or None until the controller has taken the trajectory."""

    @abstractmethod
    def stop(self, now: float, settling: bool) -> None:
        """If `settling`, the joints have moved of late, though the course may be over."""

    @abstractmethod
    def enforce_stop(self, now: float) -> None: ...

    @abstractmethod
    def memory(self) -> Any: ...

    @abstractmethod
    def recall(self, memory: Any) -> None: ...

    @abstractmethod
    def tick(self, now: float) -> str:
        """Do what is due. Returns why the controller is not on the trajectory, if it is not."""

    @abstractmethod
    def moving(self, now: float) -> bool: ...

    @abstractmethod
    def clock_leapt(self, running: bool) -> None:
        """Until the robot is heard again, it is safer on its trajectory than on a blind stop."""

    def release(self) -> None:
        self._hold = self._new_hold()

    def forget(self) -> None:
        self._commands += 1
        self._stopping = False

    def shift_clock(self, seconds: float) -> None:
        if self.course:
            self.course.time += seconds

    def reference(self, time: float) -> Array | None:
        if not self.course or (elapsed := self.course.elapsed_at(time)) < 0:
            return None
        positions: Array = self.course.curve.sample(elapsed)[0]
        return positions

    def _new_hold(self) -> Hold:
        return Hold(self._limits, ASTRAY_TOLERANCES * self._limits.tolerance)

    def _given_way(self, now: float) -> Array | None:
        """Where to hold the joints, if they have been pushed away from a reference at rest."""
        if self.moving(now) or (held := self.reference(now)) is None:
            return None
        positions = self._channel.give_way(self._hold, held, now)
        return positions if (np.abs(positions - held) > self._limits.tolerance / 10).any() else None

    def _measured(self, now: float) -> Array:
        senses, names = self._context.senses, self._limits.names
        start = np.array([(s.position, s.velocity, 0.0) for s in senses.require(names, now)]).T
        still = np.array([senses.stillness.rests(name, now) for name in names])
        noise = (np.abs(start[1]) < self._limits.rest_velocity) | (still & (not self.moving(now)))
        start[1, noise] = 0.0
        return start
