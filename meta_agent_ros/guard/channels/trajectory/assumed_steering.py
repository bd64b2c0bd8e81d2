"""Steers a controller that does not report: it is assumed to run a trajectory on time."""

import math
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from meta_agent_ros.guard.channels.channel import Channel, Context
from meta_agent_ros.guard.channels.trajectory import planning
from meta_agent_ros.guard.channels.trajectory.course import Course
from meta_agent_ros.guard.channels.trajectory.steering import ASTRAY_TOLERANCES, Departure, Steering
from meta_agent_ros.guard.channels.trajectory.stop_check import runs_out_of_room
from meta_agent_ros.hardware.motion.curve import Curve
from meta_agent_ros.hardware.motion.readings import JointState
from meta_agent_ros.hardware.motion.trajectory import Array, Trajectory
from meta_agent_ros.validation.verdict import RejectionError

LONGEST_DELAY = 1.0  # for which a stop may wait on the checked path, for want of room
_NEVER_SEEN = JointState(math.nan, math.nan, math.nan, -math.inf)


class AssumedSteering(Steering):
    def __init__(self, channel: Channel, context: Context) -> None:
        super().__init__(channel, context)
        self._course: Course | None = None
        self._stopping = False
        self._stop_awaits_state = False
        self._enters_zone: Callable[[Curve], bool] | None = None
        self._stop_due: float | None = None  # of a stop that waits, in seconds along the curve

    @property
    def course(self) -> Course | None:
        return self._course

    def departure(self, now: float, points: int) -> Departure:
        starts = self._starts(now)
        return Departure(starts, self._held_positions(starts[0][0], now))

    def send(
        self,
        trajectory: Trajectory,
        checked: Curve,
        departure: Departure,
        enters_zone: Callable[[Curve], bool] | None,
        clock: Callable[[], float],
    ) -> None:
        sent = departure.on_its_turn(trajectory, checked)
        self._context.outputs.send_trajectory(self._channel.name, sent)
        # A long trajectory takes a while to pack, and the controller starts only after that.
        self._follow(sent, departure.starts[0], clock())
        self._enters_zone = enters_zone

    def progress(self, now: float) -> tuple[float, float] | None:
        return (self._course.time, self._course.elapsed_at(now)) if self._course else None

    def stop(self, now: float, settling: bool) -> None:
        if self._course and settling and not self._stopping:
            self._stop(now)

    def tick(self, now: float) -> str:
        if self._stop_awaits_state:
            with suppress(RejectionError):
                self._send_stop(self._present(now), now)
        elif self._stop_due is not None:
            self._stop(now)
        return ""

    def moving(self, now: float) -> bool:
        running = self._course is not None and not self._course.is_over(now)
        return running or self._stop_awaits_state or self._stop_due is not None

    def clock_leapt(self, running: bool) -> None:
        self._stop_awaits_state |= running or self._stop_due is not None

    def _stop(self, now: float) -> None:
        try:
            self._send_stop(self._present(now), now)
        except RejectionError:
            if self._course and not self._stop_awaits_state:
                self._send_stop(self._desired(now), now)

    def _send_stop(self, start: Array, now: float) -> None:
        """The controller ignores an empty trajectory, so a stop is a short one."""
        assert self._course
        safety, (doubt, last_velocity) = self._safety, self._doubt(start, now)
        stop = planning.plan_stop(
            self._limits, start, safety.stop_time, doubt, safety.latency, last_velocity
        )
        along = self._course.elapsed_at(now)
        if self._stop_due is None:
            self._stop_due = along + LONGEST_DELAY
        if along < self._stop_due and start[1].any() and self._safer_on_path(stop, start, now):
            return
        self._context.outputs.send_trajectory(self._channel.name, stop)
        self._follow(stop, start, now)
        self._stopping, self._stop_awaits_state = True, False

    def _safer_on_path(self, stop: Trajectory, start: Array, now: float) -> bool:
        """Joints that are off the checked path, or past a limit, gain nothing by keeping to it."""
        if self._stop_awaits_state:
            return False
        present, later = self._desired(now), self._desired(now + self._safety.latency)
        with suppress(RejectionError):  # behind stale states, the path is all that is known
            if any(self._channel.breaches(now)) or not self._is_near(present[0], start[0]).all():
                return False
        try:
            starts = [start, start + later - present]
            return runs_out_of_room(stop, starts, self._limits, self._enters_zone)
        except Exception:  # a check that fails must not hold up a stop
            return False

    def _desired(self, time: float) -> Array:
        assert self._course
        return self._course.curve.state(self._course.elapsed_at(time))

    def _present(self, now: float) -> Array:
        state = self._measured(now)
        state[0] += state[1] * self._age(now)
        return state

    def _follow(self, trajectory: Trajectory, start: Array, now: float) -> None:
        self._course = Course(trajectory, Curve.through(trajectory, start), 0.0, now)
        self._stopping, self._stop_due = False, None

    def _doubt(self, assumed: Array, now: float) -> tuple[Array | None, Array | None]:
        """How far the joints may be from an even course when a stop arrives, and how fast, by case.

        Until then the curve changes their speed. Behind old states, they may also have stalled as
        they were last seen.
        """
        latency, gaps, velocities = self._safety.latency, [], []
        if self._course and not self._course.is_over(now):
            present = self._desired(now)
            change = self._desired(now + latency) - present
            gaps.append(np.abs(change[0] - present[1] * latency))
            velocities.append(assumed[1] + change[1])
        latest = self._context.senses.joints.latest
        states = [latest.get(name, _NEVER_SEEN) for name in self._limits.names]
        position, velocity, _, time = np.array(states).T
        if now - time.min() > latency:
            gap = np.abs(self._limits.difference(assumed[0], position))
            gaps.append(np.fmax(gap, np.abs(assumed[1]) * latency))
            velocities.append(velocity)
        return (np.max(gaps, axis=0), np.array(velocities)) if gaps else (None, None)

    def _age(self, now: float) -> Array:
        states = self._context.senses.require(self._limits.names, now)
        return np.array([now - state.time for state in states])

    def _starts(self, now: float) -> list[Array]:
        """The states that the controller may start from: the present one, and one a latency on."""
        measured, latency = self._measured(now), self._safety.latency
        stated = self._channel.controller.interpolate_from_desired_state
        if (stated or self._status.settings.starts_from_command) and self._course:
            times = [now, now + latency] if self.moving(now) else [now]
            desired = [self._desired(time) for time in times]
            if self._is_near(desired[0][0], measured[0]).all():
                return desired
        if not measured[1].any():
            return [measured]
        later = measured.copy()
        later[0] += measured[1] * (self._age(now) + latency)
        return [measured, later]

    def _held_positions(self, measured: Array, now: float) -> Array:
        """Holding the measured position would let a loaded joint sag a little with each command."""
        if self._course is None or self.moving(now):
            return measured.copy()
        target = self._course.trajectory.values[0, :, -1]
        nearby = measured + self._limits.difference(target, measured)
        return np.where(self._is_near(target, measured), nearby, measured)

    def _is_near(self, target: Array, measured: Array) -> np.ndarray:
        gap = np.abs(self._limits.difference(target, measured))
        return gap <= ASTRAY_TOLERANCES * self._limits.tolerance
