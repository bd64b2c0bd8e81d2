"""What streamed commands share: their shape, their rate, their silence and their stop."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from meta_agent_ros.guard.adapt.sliding import slid
from meta_agent_ros.guard.checks.interface import Instant
from meta_agent_ros.guard.checks.space.movements import Line, Movement
from meta_agent_ros.guard.checks.sweeps import way_to_rest
from meta_agent_ros.guard.outputs import WayToRest
from meta_agent_ros.guard.ports.port import SETTLE_TIME, TICK_PERIOD, Context, Port
from meta_agent_ros.guard.stop.machine import BRAKING, HOLDING, RUNNING, Event
from meta_agent_ros.hardware.motion.outcome import Outcome
from meta_agent_ros.hardware.motion.trajectory import Array
from meta_agent_ros.validation.verdict import Finding, RejectionError

SLACK = 1 + 1e-6  # lets a stream run right at a limit despite rounding


class Step(NamedTuple):
    """A checked command, and the motion that it stands for."""

    values: Sequence[float]
    findings: list[Finding]
    velocities: Sequence[float] = ()
    accelerations: Sequence[float] = ()
    cost: float = 0.0  # seconds of real time that the change needs
    rest: Sequence[float] = ()  # where a stop from this step would end
    origin: Sequence[float] = ()  # of a stream's first position: where it sets out from


class StreamPort(Port):
    """These controllers repeat their last command for ever, so every stream ends with a stop.

    Plain lists and floats are used throughout: for a few joints they are several times faster
    than arrays.
    """

    repeat_time = 0.2  # for which a stop's last command is repeated, in case one is lost
    overrun = 0.0  # seconds at speed by which the controller may pass the end of a way to rest

    def __init__(self, name: str, context: Context) -> None:
        super().__init__(name, context)
        self.period = 1 / self.controller.command_rate  # or its smoother's, while that sends
        self.interruptions = 0  # how often a stream was ended from outside
        self.last = Step((), [])
        self.stepped_at = self._sent_at = -math.inf  # a hold is sent, but is no step
        self._credit = 0.0
        # The longest that a command stays in force after it should have been stopped.
        self.reaction = self._safety.state_timeout + self._safety.latency
        limits = self.limits
        columns = limits.low, limits.high, limits.velocity, limits.acceleration, limits.jerk
        self._rows: list[list[float]] = np.array(columns).T.tolist()
        self._braking: list[float] = limits.braking.tolist()
        self._gate = context.gate.for_steps(name, self._gate_rows())
        self._checks = [check for check in context.checks if not check.needs_sweep]
        self._sweeping_checks = [check for check in context.checks if check.needs_sweep]

    @abstractmethod
    def _gate_rows(self) -> list[list[float]]:
        """For each value: its least and most, and the most of its first two rates."""

    @abstractmethod
    def _examine(self, values: Sequence[float], now: float) -> Step: ...

    @abstractmethod
    def _prepare_brake(self, now: float) -> None:
        """Choose the motion from which to brake: the guard's own, or else the one that is seen."""

    @abstractmethod
    def _next_braking_step(self, now: float, elapsed: float) -> Step:
        """The last of a stop has no velocities."""

    def _next_holding_step(self, now: float, is_latched: bool) -> Step:
        return self.last

    def _examine_again(self, now: float) -> Step:
        """The command in force, from where the joints are by now."""
        return self.last

    def with_all_axes(self, values: Sequence[float]) -> Sequence[float]:
        return values

    def require_usable(self, values: Sequence[float], now: float) -> None:
        if len(values) != len(self.axes):
            cause = f"{len(values)} values for the {len(self.axes)} of {self.name}"
            raise RejectionError(Finding(cause, quantity="format"))
        if not math.isfinite(sum(values)):
            worst = max(range(len(values)), key=lambda i: (math.isnan(values[i]), abs(values[i])))
            cause = f"the command is {values[worst]}, not a usable number"
            raise RejectionError(Finding(cause, joint=self.axes[worst], quantity="format"))
        if self.is_switched_off:
            raise RejectionError(Finding(self.inactivity(now), quantity="controller"))

    def prepare(self, values: Sequence[float], now: float) -> Step:
        self.require_usable(values, now)
        step = self._examine(values, now)
        if step.cost > self._time_credit(now):
            cause = f"commands come faster than the command_rate of {1 / self.period:g} Hz"
            step.findings.append(Finding(cause, quantity="rate"))
        return step

    def slid(self, positions: Array, step: Array, gaps: Array, now: float) -> Array:
        """What the obstacles allow of this step, as far as can be guessed."""
        assert self._context.body
        scene = self._sweeping_checks, self._context.body, self._context.pose(self.axes, now)
        return slid(*scene, self.limits, self.controller.detour, positions, step, gaps)

    def skip_to(self, time: float) -> None:
        """The smoother has dropped the steps that were due before `time`."""

    def send(self, step: Step, now: float, due: float | None = None) -> None:
        """A smoother says when its step was `due`."""
        if self.state is not RUNNING:
            self.take_joints(now)
        if step.origin:
            self._gate.start_from(step.origin)
        self._step(step, self.period, now)
        self.enter(Event.SEND)
        self.enter(Event.CONFIRM)  # these controllers do not answer

    def assume_sent(self, step: Step, now: float) -> None:
        """In shadow mode the robot gets a rejected command too, and the next follows on from it."""
        self.send(step._replace(origin=step.values), now)

    def movement(self, now: float) -> Movement | None:
        last = self.last
        if not (last.rest and self.moving(now) and any(last.velocities)):
            return None
        ends = self.last_seen_or(last.rest), np.array(last.rest)
        pushes = last.accelerations or [0.0] * len(last.rest)
        return Line(self.limits.names, *ends, np.array([last.velocities, pushes]))

    def commanded_velocities(self, now: float) -> Sequence[float]:
        return self.last.velocities if self.limits.names else ()

    def tick(self, now: float, is_latched: bool) -> Finding | None:
        silence = now - self.stepped_at
        if self.is_switched_off:
            self.yield_joints()
        elif self.state is BRAKING:
            self.go_on_braking(now)
        elif self.state is HOLDING and not is_latched and silence < self.repeat_time:
            self._hold(now, is_latched)
        elif self.state is RUNNING and silence > (timeout := self._safety.command_timeout):
            self.interrupt(now)
            cause = "the stream fell silent"
            return Finding(cause, quantity="command_age", value=silence, limit=timeout, unit="s")
        elif self.state is RUNNING and silence > self.period:
            if findings := (step := self._examine_again(now)).findings:
                self.interrupt(now)
                return findings[0]
            self.last = self.last._replace(rest=step.rest)
        return None

    def brake(self, now: float, outcome: Outcome) -> None:
        self.interrupt(now)

    def interrupt(self, now: float) -> None:
        self.interruptions += 1
        self.hold_back(now)

    def hold_back(self, now: float) -> None:
        """Brake, but let the smoother take the stream up again."""
        if self.state is RUNNING:
            self._begin_braking(now)

    def go_on_braking(self, now: float) -> None:
        if self.state is BRAKING and now != self.stepped_at:
            self._continue_braking(now, min(max(now - self.stepped_at, 0), self._safety.latency))

    def enforce_stop(self, now: float) -> None:
        if self.state is BRAKING:
            return
        if self.state is RUNNING or self._is_driven_by_another(now):
            self._begin_braking(now)
        elif self.state is HOLDING and now != self._sent_at:
            self._hold(now, is_latched=True)

    def yield_joints(self) -> None:
        super().yield_joints()
        self.interruptions += 1

    def clock_jumped(self, seconds: float) -> None:
        self.stepped_at += min(seconds, 0)
        self._sent_at += min(seconds, 0)

    def braking_time(self, velocities: Sequence[float]) -> float:
        """A stop slows all axes in step, so it lasts as long as the slowest needs."""
        return max([abs(v) / most for v, most in zip(velocities, self._braking, strict=True)])

    @property
    def _max_credit(self) -> float:
        return self.period + self._safety.stream_jitter

    def _is_driven_by_another(self, now: float) -> bool:
        return self.state is not HOLDING and self.seen_moving(now)

    def _slowed(self, velocities: Sequence[float], elapsed: float) -> list[float]:
        """So much further along the way to rest."""
        share = max(1 - elapsed / needed, 0.0) if (needed := self.braking_time(velocities)) else 0.0
        return [velocity * share for velocity in velocities]

    def _begin_braking(self, now: float) -> None:
        self._prepare_brake(now)
        self.enter(Event.BRAKE)
        self._continue_braking(now, self._first_step_time(now))

    def _first_step_time(self, now: float) -> float:
        return min(TICK_PERIOD, self.period)

    def _continue_braking(self, now: float, elapsed: float) -> None:
        step = self._next_braking_step(now, elapsed)
        self._step(step._replace(rest=self.last.rest), elapsed, now)
        if not any(step.velocities):
            self.enter(Event.FINISH)

    def _hold(self, now: float, is_latched: bool) -> None:
        self._transmit(self._next_holding_step(now, is_latched), TICK_PERIOD, now)

    def _step(self, step: Step, seconds: float, now: float) -> None:
        self._transmit(step, seconds, now)
        self._credit, self.stepped_at = max(self._time_credit(now) - step.cost, 0.0), now
        self.watch(now, now + SETTLE_TIME + self._safety.command_timeout)

    def _transmit(self, step: Step, seconds: float, now: float) -> None:
        way = WayToRest(step.velocities, self.braking_time(step.velocities))
        sent = self._gate.send(step.values, seconds, way)
        self.last, self._sent_at = step if sent == step.values else step._replace(values=sent), now

    def _time_credit(self, now: float) -> float:
        """Commands that were delayed may catch up, but never run ahead of real time by more."""
        return min(self._credit + now - self.stepped_at, self._max_credit)

    def _with_way_to_rest(
        self, step: Step, positions: Sequence[float], lasting: float, now: float
    ) -> Step:
        """Judge this moment, and the straight way to rest: `lasting` s at its velocities."""
        context, velocities = self._context, step.velocities
        if step.findings or not any(velocities):
            return step
        scans = context.robot_state.scans
        instant = Instant(now, self.limits, positions, velocities, lasting, scans)
        findings = [finding for check in self._checks for finding in check.of_instant(instant)]
        if findings or not (context.body and positions):
            return step._replace(findings=findings)
        lasting += self.overrun
        rest = [at + velocity * lasting for at, velocity in zip(positions, velocities, strict=True)]
        pose, others = context.pose(self.axes, now), self.movements_around(now)
        way = way_to_rest(
            context.body, pose, self.axes, velocities, rest, others, step.accelerations
        )
        instant = instant._replace(way=way)
        findings = [f for check in self._sweeping_checks for f in check.of_instant(instant)]
        return step._replace(findings=findings, rest=rest)
