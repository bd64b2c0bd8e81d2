"""Steers joint_trajectory_controller by what it reports on `~/controller_state`."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from meta_agent_ros.guard.channels.channel import Channel, Context
from meta_agent_ros.guard.channels.trajectory import planning
from meta_agent_ros.guard.channels.trajectory.course import Course, followed_by
from meta_agent_ros.guard.channels.trajectory.path_stop import slow_along
from meta_agent_ros.guard.channels.trajectory.splice import Splice
from meta_agent_ros.guard.channels.trajectory.steering import ASTRAY_TOLERANCES, Departure, Steering
from meta_agent_ros.hardware.control.report import ControllerReport
from meta_agent_ros.hardware.motion.curve import Curve
from meta_agent_ros.hardware.motion.trajectory import Array, Trajectory
from meta_agent_ros.hardware.profile.controller import ASSUMED_RATE
from meta_agent_ros.validation.verdict import Finding, RejectionError

_SENDING_TIME = 1e-4  # for each point, to pack it and for the controller to unpack it
_TRIES = 4  # the controller's subscription is best effort
_LOST_AFTER = 0.1  # seconds; a copy that follows one that was only late starts the motion again
_PAUSED = 0.02  # a speed scaling below which the joints can be held at once
_SATURATED = 0.95  # of the effort limit
_FOREIGN_HORIZON = 60.0


@dataclass(eq=False)
class _Known(Course):
    """A course that we sent or, with no `before`, a guess at someone else's from one report."""

    before: ControllerReport | None = None  # the last report before it was sent
    overdue: float = math.inf  # a report from after this must show it
    seen: bool = False  # `elapsed` is a reported one
    lead_time: float = 0.0
    tries: int = 1  # copies sent, less those that were seen to start it again


class ReportedSteering(Steering):
    def __init__(self, channel: Channel, context: Context) -> None:
        super().__init__(channel, context)
        self._courses: list[_Known] = []  # the one that it was seen on, then those on their way
        self._considered: ControllerReport | None = None
        self._stopping = False
        self._stop_awaits_report = False
        self._sag = np.zeros(len(self._limits.names))  # reference - measured, when last at rest
        self._period = 1 / (channel.controller.rate or ASSUMED_RATE)
        self._acceleration = planning.deceleration(self._limits, self._safety.stop_time)

    @property
    def course(self) -> _Known | None:
        return self._courses[-1] if self._courses and self._courses[-1].before else None

    def departure(self, now: float, points: int) -> Departure:
        measured = self._measured(now)[0]
        if not (report := self._status.report):
            raise RejectionError(Finding("the controller has not reported", quantity="controller"))
        course = self._present(report)
        # One latency for the check, and one for the way to the controller.
        delay = 2 * self._safety.latency + points * _SENDING_TIME
        lead = self._lead(course, report, now + delay)
        start, reference = lead.values[:, :, -1], course.curve.sample(course.elapsed_at(now))[0]
        return Splice(
            [start],
            start[0].copy(),
            lead,
            report,
            delay * report.speed_scaling * (lead.duration > 0),
            np.array([reference, measured]),
            self._limits,
            self._acceleration,
        )

    def send(
        self,
        trajectory: Trajectory,
        checked: Curve,
        departure: Departure,
        enters_zone: Callable[[Curve], bool] | None,
        clock: Callable[[], float],
    ) -> None:
        assert isinstance(departure, Splice)
        if not departure.lead.duration:
            self._sag = self._limits.difference(*departure.present)
        rest = departure.on_its_turn(trajectory, checked)
        self._send(departure.lead, rest, departure.report, clock)
        self._stopping = self._stop_awaits_report = False

    def progress(self, now: float) -> tuple[float, float] | None:
        if not (course := self.course) or not course.seen:
            return None
        elapsed = course.elapsed - course.lead_time
        return course.time - elapsed, max(elapsed, 0.0)

    def stop(self, now: float, settling: bool) -> None:
        if not self._stopping:
            self._stop(now)

    def tick(self, now: float) -> str:
        report = self._status.report
        if self._channel.inactivity(now):
            if self.course and not self.course.is_over(now):
                # It may be only its reports that are lost. If they come back, we look again.
                self.stop(now, settling=True)
                self._stop_awaits_report = True
            self._courses.clear()
            self._stopping, self._considered = False, report
            return ""
        if not report or report is self._considered:
            return ""
        self._considered = report
        trouble = self._follow(report, now) if self.course else ""
        # A stop that is paused half way would go on with the next push of the slider.
        paused = (
            report.speed_scaling < _PAUSED and self.course and self.course.seen and self.moving(now)
        )
        if self._stop_awaits_report or (self._stopping and (trouble or paused)):
            self._stop(now)
        elif self._stopping and not self.moving(now):
            self._stopping = False
            if self._strained(now).any():
                self._stop(now)
        return trouble

    def moving(self, now: float) -> bool:
        if self._stop_awaits_report:
            return not self._channel.inactivity(now)
        if not (course := self.course):
            return False
        awaited = not course.seen and now <= course.overdue + self._safety.latency
        return awaited or not course.is_over(now)

    def clock_leapt(self, running: bool) -> None:
        self._stop_awaits_report |= running or self._stopping

    def shift_clock(self, seconds: float) -> None:
        for course in self._courses:
            course.time, course.overdue = course.time + seconds, course.overdue + seconds

    def reference(self, time: float) -> Array | None:
        if self.course and self.course.seen:
            return super().reference(time)
        if not (report := self._status.report) or self._channel.inactivity(time):
            return None
        position, velocity = report.reference
        return np.asarray(position + velocity * report.speed_scaling * (time - report.time))

    def _present(self, report: ControllerReport) -> _Known:
        """What the controller runs, or is about to."""
        course = self.course
        if course and course.seen and self._explains(course, report):
            self._observe(course, report)
        elif not course or course.seen:
            # It goes straight on, for all that we know.
            position, velocity = report.reference
            ends = [position, position + velocity * _FOREIGN_HORIZON]
            line = Trajectory.from_arrays(self._limits.names, [0, _FOREIGN_HORIZON], ends)
            curve = Curve.through(line, line.values[:, :, 0])
            return _Known(line, curve, 0.0, report.time, report.speed_scaling)
        return course

    def _lead(self, course: Course, report: ControllerReport, until: float) -> Trajectory:
        """A reference that rests needs only one point, and no stamp."""
        first, last = course.elapsed_at(report.time), course.elapsed_at(until)
        return course.copy(last if course.rests(first, last) else first, last)

    def _send(
        self,
        lead: Trajectory,
        rest: Trajectory,
        report: ControllerReport,
        clock: Callable[[], float],
    ) -> None:
        whole, scaling, skipped = followed_by(lead, rest), report.speed_scaling, 0.0
        if lead.duration:
            # The controller skips a stamp's past at full speed, whatever its scaling. So a delay
            # that we misjudge becomes a step: the lesser of 1 - scaling and scaling times it.
            delay = clock() - report.time + self._period
            if scaling > 0.5:
                whole = replace(whole, stamp=report.stamp + (1 - scaling) * delay)
            elif (skipped := min(scaling * delay, lead.duration)) < whole.duration:
                whole = planning.from_moment(whole, skipped)
        self._context.outputs.send_trajectory(self._channel.name, whole)
        sent_at = clock()
        course = _Known(
            whole,
            Curve.through(whole, whole.values[:, :, 0]),
            -skipped,
            report.time if lead.duration else sent_at + self._period,
            scaling,
            report,
            sent_at + self._patience(whole, from_rest=not lead.duration),
            lead_time=lead.duration - skipped,
        )
        self._courses = [*self._courses[-_TRIES * 4 :], course]

    def _patience(self, sent: Trajectory, from_rest: bool) -> float:
        on_its_way = max(self._safety.latency, _LOST_AFTER if from_rest else 0.0)
        return on_its_way + 2 * self._period + len(sent.times) * _SENDING_TIME

    def _follow(self, report: ControllerReport, now: float) -> str:
        latest, node = self._courses[-1], self._channel.controller.node_name
        for index, course in reversed(list(enumerate(self._courses))):
            if self._explains(course, report):
                self._observe(course, report)
                del self._courses[:index]
                break
        else:
            if latest.seen or self._began_anew(latest, report):
                self._courses.clear()
                if report.reference[1].any():
                    return f"another commander has sent {node} a trajectory"
                return (
                    f"{node} aborted the trajectory and holds still, as it does when an error"
                    " passes one of its constraints, or someone else cancels"
                )
        if latest.seen:
            return ""
        from_rest = not latest.lead_time and not latest.trajectory.values[1, :, 0].any()
        if from_rest:  # it begins on arrival, which is still to come
            latest.time = max(latest.time, report.time + self._period)
        if report.time <= latest.overdue:
            return ""
        if from_rest and latest.tries < _TRIES and not report.reference[1].any():
            self._context.outputs.send_trajectory(self._channel.name, latest.trajectory)
            latest.tries += 1
            latest.overdue = now + latest.tries * self._patience(latest.trajectory, from_rest)
            return ""
        self._courses = [course for course in self._courses if course.seen]
        return f"{node} did not take the trajectory: it was lost or refused; see its log"

    def _explains(self, course: _Known, report: ControllerReport) -> bool:
        goes_on = report.elapsed >= course.elapsed or course.tries > 1
        if not (goes_on if course.seen else self._began_anew(course, report)):
            return False
        gap = np.abs(course.curve.sample(report.elapsed)[0] - report.reference[0])
        return bool((gap <= self._limits.tolerance / 10).all())

    def _began_anew(self, course: _Known, report: ControllerReport) -> bool:
        """Whatever the controller runs, it began after this course was sent."""
        assert course.before
        jitter = min(course.before.elapsed / 2, self._safety.latency)
        return report.elapsed <= report.stamp - course.before.stamp + jitter + 1e-6

    def _observe(self, course: _Known, report: ControllerReport) -> None:
        if course.seen and report.elapsed < course.elapsed:
            course.tries -= 1
        course.seen, course.elapsed, course.time = True, report.elapsed, report.time
        course.speed_scaling = report.speed_scaling

    def _stop(self, now: float) -> None:
        """The controller ignores an empty trajectory, so a stop is a short one."""
        report = self._status.report
        self._stopping = False
        if not report or (not self.course and self._channel.inactivity(now)):
            self._stop_awaits_report |= self.moving(now)
            return
        course, self._stop_awaits_report = self._present(report), False
        lead = self._lead(course, report, now + self._safety.latency)
        strained = self._strained(now) & bool(course.before)
        if course.before:
            idle = course.seen and course.is_over(report.time)
        else:
            idle = not report.reference[1].any()
        if idle and not strained.any():
            return
        start = lead.values[:, :, -1]
        if not lead.duration or report.speed_scaling < _PAUSED:
            last = course.elapsed_at(now)
            lead = course.copy(last, last)
            rest = course.retimed(np.array([last]), np.zeros(1), np.zeros(1))
        elif course.before:
            braking = self._acceleration * planning.BRAKING_SHARE
            rest = slow_along(course, course.elapsed_at(now + self._safety.latency), braking)
        else:
            rest = planning.plan_stop(self._limits, start, self._safety.stop_time)
        if strained.any():
            here = start[0] - self._limits.difference(start[0], self._measured(now)[0] + self._sag)
            lead, rest = (_held_at(part, strained, here) for part in (lead, rest))
        self._send(lead, rest, report, lambda: now)
        self._stopping = True

    def _strained(self, now: float) -> np.ndarray:
        """Joints that stand still against their reference, as on an obstacle. A stop lets up."""
        limits = self._limits
        with suppress(RejectionError):
            states = self._context.senses.require(limits.names, now)
            position, velocity, effort, _ = np.array(states).T
            if (reference := self.reference(now)) is not None:
                error = np.abs(limits.difference(reference, position))
                new_error = np.abs(limits.difference(reference, position + self._sag))
                most = np.array([joint.max_tracking_error or np.inf for joint in limits.joints])
                astray = np.isinf(most) & (new_error > ASTRAY_TOLERANCES * limits.tolerance)
                pushing = np.abs(effort) >= _SATURATED * limits.effort
                strained = (error > most) | astray | pushing
                stalled = (np.abs(velocity) <= limits.crawl) & (new_error > limits.tolerance)
                return np.asarray(strained & stalled)
        return np.zeros(len(limits.names), bool)


def _held_at(trajectory: Trajectory, joints: np.ndarray, positions: Array) -> Trajectory:
    values = trajectory.values.copy()
    values[:, joints] = 0.0
    values[0, joints] = positions[joints, None]
    return replace(trajectory, values=values)
