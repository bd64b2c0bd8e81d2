"""Steers a controller that does not report: it is assumed to run a trajectory on time."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from meta_agent_ros.guard.channels.channel import ASTRAY_TOLERANCES, Channel, Context
from meta_agent_ros.guard.channels.trajectory import planning
from meta_agent_ros.guard.channels.trajectory.course import Course, followed_by
from meta_agent_ros.guard.channels.trajectory.path_stop import slow_along
from meta_agent_ros.guard.channels.trajectory.steering import Departure, Parcel, Steering
from meta_agent_ros.guard.channels.trajectory.stop_check import runs_out_of_room
from meta_agent_ros.guard.checks.limits import BRAKING_SHARE
from meta_agent_ros.hardware.motion.curve import Curve
from meta_agent_ros.hardware.motion.readings import JointState
from meta_agent_ros.hardware.motion.trajectory import Array, Trajectory
from meta_agent_ros.validation.verdict import RejectionError

_NEVER_SEEN = JointState(math.nan, math.nan, math.nan, -math.inf)
_PATIENCE = 3  # latencies, after which a stop must show its effect
# A joint that sags looks like one that ran past its stop, and would sag again with each new one.
# After so many, only one that is astray gets another.
_QUICK_RETRIES = 3


class AssumedSteering(Steering):
    def __init__(self, channel: Channel, context: Context) -> None:
        super().__init__(channel, context)
        self._course: Course | None = None
        self._stop_awaits_state = False
        self._retries = 0

    @property
    def course(self) -> Course | None:
        return self._course

    def departure(self, now: float, points: int, checking: float) -> Departure:
        starts = self._starts(now)
        moves = self.moving(now) or starts[0][1].any()
        valid_until = now + self._safety.latency if moves else math.inf
        held = self._held_positions(starts[0][0], now)
        return Departure(starts, held, valid_until, self._commands)

    def send(self, parcel: Parcel, departure: Departure, clock: Callable[[], float]) -> None:
        self._send(parcel, clock)
        self._stopping = False

    def progress(self, now: float) -> tuple[float, float] | None:
        return (self._course.time, self._course.elapsed_at(now)) if self._course else None

    def stop(self, now: float, settling: bool) -> None:
        if self._course and (settling or self.moving(now)) and not self._stopping:
            self._retries = 0
            self._stop(now)

    def enforce_stop(self, now: float) -> None:
        if not (self._stopping and self._course):
            if self._channel.seen_moving(now):
                self._stop(now)
        elif self._retries < _QUICK_RETRIES and self._ignores_its_stop(self._course, now):
            self._retries += 1
            self._stop(now, keep_to_path=False)
        elif self._given_way(now) is not None:
            self._stop(now, keep_to_path=False)

    def forget(self) -> None:
        super().forget()
        self._course, self._retries = None, 0

    def memory(self) -> Any:
        return self._course

    def recall(self, memory: Any) -> None:
        self.forget()
        self._course = memory

    def tick(self, now: float) -> str:
        if self._stop_awaits_state:
            self._stop(now)
        return ""

    def moving(self, now: float) -> bool:
        running = self._course is not None and not self._course.is_over(now)
        return running or self._stop_awaits_state

    def clock_leapt(self, running: bool) -> None:
        self._stop_awaits_state |= running

    def _ignores_its_stop(self, stop: Course, now: float) -> bool:
        """A joint goes on the way it went, faster or further than the stop would have it."""
        overdue = stop.elapsed_at(now) - _PATIENCE * self._safety.latency
        if overdue < 0 or not self._channel.seen_moving(now) or not self._channel.fresh_states(now):
            return False
        limits, (position, velocity, _) = self._limits, self._measured(now)
        way = np.sign(stop.curve.sample(0, 1)[0])
        faster = way * velocity > np.abs(stop.curve.sample(overdue, 1)[0]) + limits.crawl
        beyond = way * limits.difference(position + self._hold.sag, stop.curve.sample(math.inf)[0])
        return bool((faster | ((beyond > limits.tolerance) & (way * velocity > 0))).any())

    def _stop(self, now: float, keep_to_path: bool = True) -> None:
        """The controller ignores an empty trajectory, so a stop is a short one."""
        try:
            start = self._present(now)
        except RejectionError:
            if not self._course or self._stop_awaits_state:
                return
            start = self._desired(now)
        start[0] += self._hold.sag
        safety, (doubt, last_velocity) = self._safety, self._doubt(start, now)
        stop = planning.plan_stop(
            self._limits, start, safety.stop_time, doubt, safety.latency, last_velocity
        )
        if keep_to_path and self._is_safer_on_path(stop, start, now):
            stop, start = self._stop_along_path(now), self._desired(now)
        self._send(Parcel(stop, Curve.through(stop, start)), lambda: now)
        self._stopping, self._stop_awaits_state = True, False

    def _is_safer_on_path(self, straight: Trajectory, start: Array, now: float) -> bool:
        """Joints that are off the checked path, or past a limit, gain nothing by keeping to it."""
        if self._stop_awaits_state or not self.moving(now) or not start[1].any():
            return False
        latency, workspace = self._safety.latency, self._context.profile.workspace
        present, later = self._desired(now), self._desired(now + latency)
        lag = self._acceleration * _PATIENCE * latency + self._limits.crawl
        on_path = self._is_near(present[0], start[0]) & (np.abs(present[1] - start[1]) <= lag)
        with suppress(RejectionError):  # behind stale states, the path is all that is known
            if any(self._channel.breaches(now)) or not on_path.all():
                return False
        # Whether a straight stop enters a zone takes too long to find out here.
        has_zones = bool(self._context.profile.collision or (workspace and workspace.has_zones))
        starts = [start, start + later - present]
        return has_zones or runs_out_of_room(straight, starts, self._limits)

    def _stop_along_path(self, now: float) -> Trajectory:
        """Stamped, so that it may come late. Its first point is far enough off to even that out."""
        assert self._course
        course, latency = self._course, self._safety.latency
        first, last = course.elapsed_at(now), course.elapsed_at(now + latency)
        braking = self._acceleration * BRAKING_SHARE
        whole = followed_by(course.copy(first, last), slow_along(course, last, braking))
        kept = whole.times >= min(_PATIENCE * latency, whole.duration)
        efforts = None if whole.efforts is None else whole.efforts[:, kept]
        points = whole.times[kept], whole.values[:, :, kept], whole.given[kept], efforts
        return replace(Trajectory(whole.joints, *points), stamp=now)

    def _send(self, parcel: Parcel, clock: Callable[[], float]) -> None:
        self._context.outputs.send_trajectory(self._channel.name, parcel.trajectory)
        # A long trajectory takes a while to pack, and the controller starts only after that.
        self._course = Course(parcel.trajectory, parcel.curve, 0.0, clock())
        self._commands += 1

    def _desired(self, time: float) -> Array:
        assert self._course
        return self._course.curve.state(self._course.elapsed_at(time))

    def _present(self, now: float) -> Array:
        state = self._measured(now)
        state[0] += state[1] * self._age(now)
        return state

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
