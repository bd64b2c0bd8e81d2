"""What every kind of controller shares: its state, watching its joints, and being stopped."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from meta_agent_ros.guard.checks.interface import Check
from meta_agent_ros.guard.checks.limits import Limits
from meta_agent_ros.guard.checks.registry import checks_for
from meta_agent_ros.guard.checks.space.movements import Movement
from meta_agent_ros.guard.gate import Gate
from meta_agent_ros.guard.run import Run
from meta_agent_ros.guard.state.breaches import measured
from meta_agent_ros.guard.state.robot import RobotState
from meta_agent_ros.guard.stop.hold import Hold
from meta_agent_ros.guard.stop.machine import IDLE, MOVING, TRANSITIONS, Event
from meta_agent_ros.hardware.motion.outcome import Outcome
from meta_agent_ros.hardware.motion.readings import JointState
from meta_agent_ros.hardware.motion.trajectory import Array
from meta_agent_ros.hardware.profile import HardwareProfile
from meta_agent_ros.validation.verdict import Finding, RejectionError

if TYPE_CHECKING:
    from meta_agent_ros.guard.checks.body import Body

TICK_PERIOD = 0.01
SETTLE_TIME = 1.0  # for which a joint is still watched after its command ends
# A joint further than this many position tolerances from its reference is not following it.
ASTRAY_TOLERANCES = 20
_SETTLING_TOLERANCES = 5  # by which a joint that settles may swing away from its command


@dataclass(frozen=True)
class Context:
    profile: HardwareProfile
    robot_state: RobotState
    gate: Gate
    body: "Body | None"
    clock: Callable[[], float]

    @cached_property
    def checks(self) -> list[Check]:
        return checks_for(self.profile)

    def pose(self, moved: Sequence[str], now: float) -> dict[str, float]:
        """For the body's checks. A passive joint is left out if it is not heard and not needed."""
        assert self.body
        needed, latest, pose = self.body.needs(tuple(moved)), self.robot_state.joints.latest, {}
        oldest = now - self.profile.safety.state_timeout
        for name in self.body.joints:
            if (
                (state := latest.get(name))
                and state.time >= oldest
                and not math.isnan(state.position)
            ):
                pose[name] = state.position
            elif name in needed:
                self.robot_state.require((name,), now)
                cause = "its state has no position, which the URDF's checks need"
                raise RejectionError(Finding(cause, joint=name, quantity="state_age"))
        return pose


class Port(ABC):
    required_limits: tuple[str, ...] = ()

    def __init__(self, name: str, context: Context) -> None:
        """Raises RejectionError if the profile lacks what this kind of controller needs."""
        self.name = name
        self.state = IDLE
        self.controller = context.profile.controllers[name]
        self.limits = Limits.of(context.profile, self.controller.joints, self.required_limits)
        self.axes = self.limits.names
        self.conflicting: list[Port] = []  # the other controllers of its joints
        self.neighbours: list[Port] = []  # those of the body's other joints
        self.run: Run | None = None  # the trajectory or grip under way
        self.commanded_at = -math.inf
        self.watch_until = -math.inf
        self.status = context.robot_state.controllers[name]
        self._context = context
        self._safety = context.profile.safety
        self._joints = context.robot_state.joints
        self._standstill = context.robot_state.standstill
        # Where each joint has been seen outside its range, the nearest to it that it has come.
        self._ranges = [(-math.inf, math.inf)] * len(self.limits.names)
        self._tracks = any(joint.max_tracking_error for joint in self.limits.joints)
        self._least_errors: Array | None = None  # since the command came to rest

    def enter(self, event: Event) -> None:
        self.state = TRANSITIONS[self.state][event]

    @abstractmethod
    def tick(self, now: float, is_latched: bool) -> Finding | None:
        """Do what is due. A finding says why the port had to brake, or warns of its stop."""

    @abstractmethod
    def brake(self, now: float, outcome: Outcome) -> None:
        """End the guard's own command, in the way that really stops this kind of controller."""

    @abstractmethod
    def enforce_stop(self, now: float) -> None:
        """On every tick while latched: brake what is seen to move, whoever commanded it."""

    @abstractmethod
    def clock_jumped(self, seconds: float) -> None:
        """A jump forward may also be a freeze of the guard."""

    def moving(self, now: float) -> bool:
        """A command or a stop of the guard's is under way."""
        return self.state in MOVING

    def needs_the_guard(self, now: float) -> bool:
        return self.moving(now)

    def suffers_a_stall(self, now: float) -> bool:
        """If so, the backup takes over from a guard that falls silent."""
        return self.needs_the_guard(now)

    def release(self) -> None:
        """The latch was reset."""
        self.watch_until, self._least_errors = -math.inf, None

    def yield_joints(self) -> None:
        """Another has moved the joints, so the last command says nothing of them."""
        self.enter(Event.YIELD)
        self._least_errors = None

    def memory(self, now: float) -> Any:
        """What the backup needs to brake this controller. It stays equal while nothing is new."""
        return self.needs_the_guard(now)

    def recall(self, memory: Any) -> None:
        self.yield_joints()
        if memory:
            self.enter(Event.SEND)
            self.enter(Event.CONFIRM)

    @property
    def commander(self) -> str:
        return self.run.commander if self.run else ""

    @property
    def is_switched_off(self) -> bool:
        return self.status.lifecycle not in ("", "active") or bool(self.status.chained_behind)

    def shares_a_drive(self, other: "Port") -> bool:
        return not set(self.limits.names).isdisjoint(other.limits.names)

    def take_joints(self, now: float) -> None:
        self.commanded_at = now
        for other in self.conflicting:
            other.watch_until = -math.inf
            other.yield_joints()

    def reports_motion(self, now: float) -> bool:
        """The controller itself says that it moves its joints."""
        return False

    def may_be_driving(self, now: float) -> bool:
        """Unless so, joints that move are guided by hand or from a teach pendant."""
        return not self.is_switched_off

    def seen_moving(self, now: float) -> bool:
        return any(self._standstill.moves(axis, now) for axis in self.axes)

    def fresh_states(self, now: float) -> list[JointState] | None:
        states = [state for axis in self.axes if (state := self._standstill.fresh(axis, now))]
        return states if len(states) == len(self.axes) else None

    def seen_velocities(self, now: float) -> list[float]:
        """Zero for an axis that is not seen to move, or whose positions say that it does not."""
        moves, confirmed = self._standstill.moves, self._joints.confirmed_velocity
        return [confirmed(axis) if moves(axis, now) else 0.0 for axis in self.axes]

    def give_way(self, hold: Hold, held: Array, now: float) -> Array:
        """Where to hold the joints while latched, if a hand has moved them from `held`."""
        if (states := self.fresh_states(now)) is None or self._joints.faults:
            return held
        moves = np.array([self._standstill.moves(axis, now) for axis in self.axes])
        rests = np.array([self._standstill.rests(axis, now) for axis in self.axes])
        measured = np.array([state.position for state in states])
        return hold.give_way(held, measured, moves, rests, now)

    def yield_if_displaced(self, now: float) -> None:
        """Joints settle towards their command. Those that leave it have been moved by another."""
        command = None if self.moving(now) else self.reference(now)
        if command is None:
            self._least_errors = None
        elif states := self.fresh_states(now):
            positions = np.array([state.position for state in states])
            errors = np.abs(self.limits.difference(command, positions))
            least = errors if self._least_errors is None else np.fmin(self._least_errors, errors)
            self._least_errors = least
            slack = _SETTLING_TOLERANCES if now <= self.watch_until else 1
            if (errors > least + slack * self.limits.tolerance).any():
                self.yield_joints()

    def movement(self, now: float) -> Movement | None:
        """All the way that its joints may yet go on the guard's commands, if they move."""
        return None

    def movements_around(self, now: float) -> list[Movement]:
        return [movement for each in self.neighbours if (movement := each.movement(now))]

    def last_seen_or(self, others: Sequence[float]) -> Array:
        latest = self._joints.latest
        pairs = zip(self.limits.names, others, strict=True)
        return np.array([latest[name].position if name in latest else at for name, at in pairs])

    def reference(self, time: float) -> Array | None:
        """The positions that the joints should have, where the command says."""
        return None

    def commanded_velocities(self, now: float) -> Sequence[float]:
        """Of its joints, where the guard's command says."""
        return ()

    def position_error(self, joint: str, now: float) -> float:
        """How far the joint is from its command. NaN where either is not known."""
        state = self._joints.fresh(now).get(joint)
        if not state or (wanted := self.reference(now)) is None:
            return math.nan
        errors = self.limits.difference(wanted, np.full_like(wanted, state.position))
        return float(abs(errors[self.limits.names.index(joint)]))

    def require_listener(self) -> None:
        if not self._context.gate.is_heard(self.name):
            cause = f"nothing listens on {self.controller.topic}: is the controller running?"
            raise RejectionError(Finding(cause, quantity="controller"))

    def inactivity(self, now: float) -> str:
        """Why the controller does not command its joints. While those are silent too, so is it."""
        latest = self._joints.latest
        heard = max((latest[n].time for n in self.limits.names if n in latest), default=-math.inf)
        return self.status.inactivity(now, heard - self._safety.state_timeout)

    def is_active(self, now: float) -> bool:
        heard = self._context.gate.is_heard(self.name)
        return heard and not self.status.unknown and not self.inactivity(now)

    def require_ready(self, now: float) -> None:
        self.require_listener()
        if cause := self.inactivity(now):
            raise RejectionError(Finding(cause, quantity="controller"))

    def watch(self, now: float, until: float) -> None:
        if now > self.watch_until:
            self._ranges = [(-math.inf, math.inf)] * len(self._ranges)
        self.watch_until = max(self.watch_until, until)

    def breaches(self, now: float) -> Iterator[Finding]:
        """A range left, or a command not followed. Raises RejectionError if the state is stale."""
        states = self._context.robot_state.require(self.limits.names, now)
        for index, state in enumerate(states):
            yield from self._range_breaches(index, state)
        if self._tracks and (wanted := self.reference(min(s.time for s in states))) is not None:
            errors = self.limits.difference(wanted, np.array([s.position for s in states]))
            for index, error in enumerate(np.abs(errors).tolist()):
                if error > (limit := self.limits.joints[index].max_tracking_error or math.inf):
                    yield self.limits.exceeded(index, "tracking_error", error, limit)

    def _range_breaches(self, index: int, state: JointState) -> Iterator[Finding]:
        limits, joint, position = self.limits, self.limits.joints[index], state.position
        low, high = self._ranges[index]
        if joint.min_position is not None and joint.max_position is not None:
            if max(low - position, position - high) > limits.tolerance[index]:
                limit = joint.max_position if position > high else joint.min_position
                yield measured(limits.names[index], joint, "position", position, limit)
            self._ranges[index] = (
                max(low, min(position, joint.min_position)),
                min(high, max(position, joint.max_position)),
            )
