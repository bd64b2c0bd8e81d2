"""What every kind of controller shares: watching its joints while they move."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from meta_agent_ros.guard.checks.limits import Limits
from meta_agent_ros.guard.outputs import Outputs
from meta_agent_ros.guard.watch.senses import Senses
from meta_agent_ros.hardware.motion.readings import JointState
from meta_agent_ros.hardware.motion.trajectory import Array
from meta_agent_ros.hardware.profile import HardwareProfile
from meta_agent_ros.validation.verdict import Finding, RejectionError

if TYPE_CHECKING:
    from meta_agent_ros.guard.checks.body import Body

# A real joint overshoots its command a little; a measured speed or effort may be this far over.
MEASURED_MARGIN = 1.05
SETTLE_TIME = 1.0  # for which a joint is still watched after its command ends


@dataclass(frozen=True)
class Context:
    profile: HardwareProfile
    senses: Senses
    outputs: Outputs
    body: "Body | None"

    def pose(self, moved: Sequence[str], now: float) -> dict[str, float]:
        """For the body's checks. A passive joint is left out if it is not heard and not needed."""
        assert self.body
        heard = self.senses.joints.fresh(now).keys()
        needed = self.body.needs(tuple(moved))
        return self.senses.pose([n for n in self.body.joints if n in needed or n in heard], now)


class Channel(ABC):
    required_limits: tuple[str, ...] = ()

    def __init__(self, name: str, context: Context) -> None:
        """Raises RejectionError if the profile lacks a limit that this kind of controller needs."""
        self.name = name
        self.controller = context.profile.controllers[name]
        self.limits = Limits.of(context.profile, self.controller.joints, self.required_limits)
        self.watch_until = -math.inf
        self.status = context.senses.controllers[name]
        self._context = context
        self._safety = context.profile.safety
        # Where each joint has been seen outside its range, the nearest to it that it has come.
        self._ranges = [(-math.inf, math.inf)] * len(self.limits.names)
        self._tracks = any(joint.max_tracking_error for joint in self.limits.joints)

    @abstractmethod
    def moving(self, now: float) -> bool: ...

    @abstractmethod
    def tick(self, now: float) -> Finding | None:
        """Do what is due. A finding says why the channel had to brake."""

    @abstractmethod
    def brake(self, now: float, reason: str) -> None:
        """Stop the motion, in the way that really stops this kind of controller."""

    @abstractmethod
    def shift_clock(self, seconds: float) -> None:
        """The clock was set back; keep the time since the last command."""

    def clock_leapt(self) -> None:  # noqa: B027 - only a trajectory's stop depends on the time
        """The clock was set forward, or the guard was frozen. Which of the two is not known."""

    def seen_moving(self, now: float) -> bool:
        """By fresh states. A controller that stalled runs its stop later than it was sent."""
        fresh, limits = self._context.senses.joints.fresh(now), self.limits
        speeds = [abs(fresh[name].velocity) if name in fresh else 0.0 for name in limits.names]
        return bool((speeds > limits.crawl).any())

    def reference(self, time: float) -> Array | None:
        """The positions that the joints should have, where the command says."""
        return None

    def position_error(self, joint: str, now: float) -> float:
        """How far the joint is from its command. NaN where either is not known."""
        state = self._context.senses.joints.fresh(now).get(joint)
        if not state or (wanted := self.reference(now)) is None:
            return math.nan
        errors = self.limits.difference(wanted, np.full_like(wanted, state.position))
        return float(abs(errors[self.limits.names.index(joint)]))

    def require_listener(self) -> None:
        if not self._context.outputs.is_heard(self.name):
            cause = f"nothing listens on {self.controller.topic}: is the controller running?"
            raise RejectionError(Finding(cause, quantity="controller"))

    def inactivity(self, now: float) -> str:
        """Why the controller does not command its joints. While those are silent too, so is it."""
        latest = self._context.senses.joints.latest
        heard = max((latest[n].time for n in self.limits.names if n in latest), default=-math.inf)
        return self.status.inactivity(now, heard - self._safety.state_timeout)

    def is_active(self, now: float) -> bool:
        heard = self._context.outputs.is_heard(self.name)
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
        """Limits passed by the measured motion. Raises RejectionError if the state is stale."""
        states = self._context.senses.require(self.limits.names, now)
        for index, state in enumerate(states):
            yield from self._joint_breaches(index, state)
        if self._tracks and (wanted := self.reference(min(s.time for s in states))) is not None:
            errors = self.limits.difference(wanted, np.array([s.position for s in states]))
            for index, error in enumerate(np.abs(errors).tolist()):
                if error > (limit := self.limits.joints[index].max_tracking_error or math.inf):
                    yield self.limits.exceeded(index, "tracking_error", error, limit)

    def _joint_breaches(self, index: int, state: JointState) -> Iterator[Finding]:
        limits, joint, position = self.limits, self.limits.joints[index], state.position
        low, high = self._ranges[index]
        if joint.min_position is not None and joint.max_position is not None:
            if max(low - position, position - high) > limits.tolerance[index]:
                limit = joint.max_position if position > high else joint.min_position
                yield limits.exceeded(index, "position", position, limit, cause="measured")
            self._ranges[index] = (
                max(low, min(position, joint.min_position)),
                min(high, max(position, joint.max_position)),
            )
        for quantity, value, limit_stated in (
            ("velocity", abs(state.velocity), joint.max_velocity),
            ("effort", abs(state.effort), joint.max_effort),
        ):
            if limit_stated and value > limit_stated * MEASURED_MARGIN:
                yield limits.exceeded(index, quantity, value, limit_stated, cause="measured")
