"""One control cycle: choose whom to obey, and turn that into commands that keep the limits.

A controller ahead of it, a stall of the loop and measurements that are NaN are not modelled.
"""

from collections import deque
from collections.abc import Sequence

import numpy as np

from meta_agent_ros.hardware.control.guarded import (
    GuardedModel,
    GuardedState,
    GuardedStep,
    GuardLimits,
    Limited,
    Mode,
)
from meta_agent_ros.hardware.control.settings import ControllerSettings
from meta_agent_ros.hardware.motion.trajectory import Array
from meta_agent_ros.hardware.profile.controller import Controller
from meta_agent_ros.sim.guarded import effort_joints
from meta_agent_ros.sim.guarded.limits import CRAWL, Limits, are_usable
from meta_agent_ros.sim.guarded.playback import Segment, SenderClock
from meta_agent_ros.sim.guarded.reference import Reference, Target
from meta_agent_ros.sim.stream_controller import StreamController

_VELOCITY_REACTION, _MAX_LEAD = 0.04, 0.5


class GuardedController(StreamController):
    """For joints that have gains, it stands before pid_controller."""

    def __init__(
        self,
        controller: Controller,
        settings: ControllerSettings,
        wraps: Sequence[bool],
        closed: Sequence[bool],
    ) -> None:
        super().__init__(controller, settings, wraps, closed)
        self.latched = self.estop = False
        self.new_model: GuardedModel | None = None
        self.load = np.zeros(len(self.joints))  # the efforts that it finds on the joints
        self._kind = controller.kind
        self._limits: Limits | None = None
        self._has_limits = False
        self._timeout = self._now = self._commanded_at = 0.0
        self._clock = SenderClock()
        self.hold(self.load)

    def hold(self, positions: Array) -> None:
        super().hold(positions)
        self._motion = Reference(len(self.joints))
        self._efforts: effort_joints.EffortJoints | None = None
        self.has_started = False
        self._source: Segment | Array | None = None  # the guard's step, or another's command
        self._new_steps: list[GuardedStep] = []
        self._new_command: Sequence[float] | None = None
        self._waiting: deque[GuardedStep] = deque()
        self._refused_steps = 0

    def take_limits(self, heard: GuardLimits) -> None:
        limits = Limits.of(heard, self.joints, self._kind)
        self._has_limits = limits is not None
        if limits:
            self._limits, self._timeout = limits, heard.command_timeout

    def take_step(self, step: GuardedStep) -> None:
        is_velocity = self._kind == "velocity"
        self._new_steps.append(step._replace(velocities=step.values) if is_velocity else step)

    def command(self, values: Sequence[float]) -> None:
        self._new_command = values

    def take_state(self) -> GuardedState:
        """What was limited is counted anew from here."""
        motion = self._motion
        limited = [Limited(flags) for flags in motion.limited.tolist()]
        motion.limited[:] = 0
        reference = motion.position.tolist(), motion.velocity.tolist()
        return GuardedState(
            self._mode(), self._is_stopped, *reference, limited, self._refused_steps
        )

    def update(self, measured: Array, period: float) -> None:
        limits = self._limits
        if limits and self._has_limits and not self.has_started:
            self._start(measured, limits)
        if limits and self.has_started:
            self._now += period
            self._take_steps(measured, limits, period)
            self._take_command(limits)
            move = self._move_by_effort if self._kind == "effort" else self._move
            super().command(move(measured, limits, period).tolist())
        self._new_steps, self._new_command = [], None
        super().update(measured, period)
        if not self.has_started and not self.pids and self._kind != "velocity":
            self.commands[:] = np.nan

    @property
    def _is_stopped(self) -> bool:
        return self.latched or self.estop

    def _start(self, measured: Array, limits: Limits) -> None:
        position, velocity = measured
        self._motion.position = position.copy()
        self._motion.velocity = np.where(np.abs(velocity) > CRAWL * limits.velocity, velocity, 0)
        if self._kind == "effort":
            load = np.where(limits.gravity_compensated, 0.0, self.load)
            self._efforts = effort_joints.EffortJoints(load, velocity, limits, self._motion.limited)
        self.has_started = True

    def _are_usable(self, *rows: Sequence[float]) -> bool:
        if all(len(row) == len(self.joints) and are_usable(row) for row in rows):
            return True
        self._motion.limited |= Limited.NOT_FINITE.value
        return False

    def _take_steps(self, measured: Array, limits: Limits, period: float) -> None:
        obeys = self._has_limits and (self._kind != "effort" if self.latched else not self.estop)
        self._waiting += [
            step
            for step in self._new_steps
            if self._are_usable(step.values, step.velocities)
            and self._clock.take(step.stamp, self._now)
        ]
        if not obeys:
            self._waiting.clear()
        while self._waiting:
            start = self._waiting[0].stamp + self._clock.offset
            if self._now + 1e-9 < start < self._now + _MAX_LEAD:
                return
            before = self._source.step if isinstance(self._source, Segment) else None
            segment = Segment(self._waiting.popleft(), min(start, self._now), before, limits)
            target = segment.at(self._now)
            if self._kind == "position" and self._is_far(target, measured, limits, period):
                self._refused_steps += 1
            else:
                self._source, self._refused_steps = segment, 0

    def _is_far(self, target: Target, measured: Array, limits: Limits, period: float) -> bool:
        assert target.position is not None
        before = target.position - target.velocity * period
        gap = np.abs(before - [self._motion.position, measured[0]]).min(axis=0)
        speed = target.velocity - self._motion.velocity
        return bool((gap + speed * speed / (2 * limits.acceleration) > limits.max_deviation).any())

    def _take_command(self, limits: Limits) -> None:
        command, source = self._new_command, self._source
        obeys = self._has_limits and not self._is_stopped
        is_valid = command is None or self._are_usable(command)
        is_stale = self._kind != "position" and self._now - self._commanded_at > self._timeout
        if not isinstance(source, Segment):
            if not (obeys and is_valid) or is_stale:
                self._source = None
        elif not source.is_over(self._now):
            return
        if command is not None and obeys and is_valid:
            kept, at = np.array(command, dtype=float), self._motion.position
            if self._kind == "position":
                kept = np.clip(kept, np.minimum(limits.low, at), np.maximum(limits.high, at))
                self._motion.limited[kept != command] |= Limited.RANGE.value
            self._source, self._commanded_at = kept, self._now

    def _move(self, measured: Array, limits: Limits, period: float) -> Array:
        motion, source, is_position = self._motion, self._source, self._kind == "position"
        if not is_position:
            motion.position = measured[0].copy()
        reaction = period if is_position else period + _VELOCITY_REACTION
        if source is None:
            motion.brake(limits, 1.0, reaction, period)
        else:
            if isinstance(source, Segment):
                target = source.at(self._now)
            else:
                target = Target(source, source * (not is_position))
            target = target if is_position else target._replace(position=None)
            motion.advance(target, limits, reaction, period)
        return motion.position if is_position else motion.velocity

    def _move_by_effort(self, measured: Array, limits: Limits, period: float) -> Array:
        motion, source = self._motion, self._source
        if isinstance(source, Segment) and (source.is_overdue(self._now) or self._is_stopped):
            source = self._source = None
        before = motion.velocity
        if source is None:
            motion.brake(limits, effort_joints.SHARE, period, period)
        else:
            motion.position, motion.velocity = measured.copy()
        efforts, held = self._efforts, motion.position
        assert efforts
        efforts.observe(measured, self.new_model, period)
        self.new_model = None
        given = efforts.give_way(held - measured[0], self._is_stopped, limits, period)
        ends = np.minimum(limits.low, held), np.maximum(limits.high, held)
        motion.position = np.clip(held + given, *ends)
        if source is None:
            errors = np.array([motion.position, motion.velocity]) - measured
            return efforts.hold(errors, (motion.velocity - before) / period, limits)
        wanted = source.values if isinstance(source, Segment) else source
        return efforts.let_pass(wanted, measured, limits)

    def _mode(self) -> Mode:
        source = self._source
        if not self._has_limits:
            return Mode.NO_LIMITS
        if isinstance(source, np.ndarray):
            return Mode.FOLLOWING
        if source and not source.is_braking(self._now):
            return Mode.PLAYING
        return Mode.BRAKING if np.abs(self._motion.velocity).max() > 1e-4 else Mode.RESTING
