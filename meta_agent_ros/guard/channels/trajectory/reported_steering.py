"""Steers joint_trajectory_controller by what it reports on `~/controller_state`."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from meta_agent_ros.guard.channels.channel import ASTRAY_TOLERANCES, Channel, Context
from meta_agent_ros.guard.channels.trajectory import planning
from meta_agent_ros.guard.channels.trajectory.course import POINT_STEP, Course
from meta_agent_ros.guard.channels.trajectory.path_stop import LONGEST_COAST, slow_along
from meta_agent_ros.guard.channels.trajectory.splice import Splice, spliced
from meta_agent_ros.guard.channels.trajectory.steering import Departure, Parcel, Steering
from meta_agent_ros.guard.checks.limits import BRAKING_SHARE
from meta_agent_ros.hardware.control.report import ControllerReport
from meta_agent_ros.hardware.motion.curve import Curve
from meta_agent_ros.hardware.motion.trajectory import Array, Trajectory
from meta_agent_ros.hardware.profile.controller import ASSUMED_RATE
from meta_agent_ros.validation.verdict import Finding, RejectionError

SENDING_TIME = 1e-4  # for each point, to pack it and for the controller to unpack it
_TRIES = 4  # the controller's subscription is best effort
_LOST_AFTER = 0.1  # seconds; a copy that follows one that was only late starts the motion again
_LONG_MESSAGE = 200_000  # bytes, about what a socket holds by default
_PAUSED = 0.02  # a speed scaling below which the joints can be held at once
_SATURATED = 0.95  # of the effort limit
_FOREIGN_HORIZON = 60.0
_HELD_UP = 2  # latencies; a stop that is less late jolts too little to be worth planning again
_SHORTEST_LEAD = 0.005  # of a stop: the usual way to the controller


@dataclass(eq=False)
class _Known(Course):
    """A course that we sent or, with no `before`, a guess at someone else's from one report."""

    before: ControllerReport | None = None  # the last report before it was sent
    overdue: float = math.inf  # a report from after this must show it
    seen: bool = False  # `elapsed` is a reported one
    lead_time: float = 0.0
    tries: int = 1  # copies sent, less those that were seen to start it again
    may_resend: bool = True


class ReportedSteering(Steering):
    def __init__(self, channel: Channel, context: Context) -> None:
        super().__init__(channel, context)
        self._courses: list[_Known] = []  # the one that it was seen on, then those on their way
        self._considered: ControllerReport | None = None
        self._stop_awaits_report = False
        self._sag = np.zeros(len(self._limits.names))  # reference - measured, when last at rest
        self._period = 1 / (channel.controller.rate or ASSUMED_RATE)

    @property
    def course(self) -> _Known | None:
        return self._courses[-1] if self._courses and self._courses[-1].before else None

    def departure(self, now: float, points: int, checking: float) -> Departure:
        measured = self._measured(now)[0]
        if not (report := self._status.report):
            raise RejectionError(Finding("the controller has not reported", quantity="controller"))
        course = self._present(report)
        if not course.before:  # we can only guess how it goes on, so not for long
            checking = self._safety.latency
        sending = (points + checking / POINT_STEP) * SENDING_TIME
        delay = checking + sending + self._safety.latency
        lead = self._lead(course, report, now + delay)
        start, reference = lead.values[:, :, -1], course.curve.sample(course.elapsed_at(now))[0]
        return Splice(
            [start],
            start[0].copy(),
            now + checking + sending / 2 if lead.duration else math.inf,
            self._commands,
            lead,
            report,
            delay * report.speed_scaling * (lead.duration > 0),
            np.array([reference, measured]),
            self._limits,
            self._acceleration,
            self._period,
        )

    def send(self, parcel: Parcel, departure: Departure, clock: Callable[[], float]) -> None:
        assert isinstance(departure, Splice)
        if not departure.lead.duration:
            self._sag = self._limits.difference(*departure.present)
        # At rest, the check may have taken any time; what follows is told from the newest report.
        report = None if departure.lead.duration else self._status.report
        self._send(parcel, departure.lead, report or departure.report, clock)
        self._stopping = self._stop_awaits_report = False

    def progress(self, now: float) -> tuple[float, float] | None:
        if not (course := self.course) or not course.seen:
            return None
        elapsed = course.elapsed - course.lead_time
        return course.time - elapsed, max(elapsed, 0.0)

    def stop(self, now: float, settling: bool) -> None:
        if not self._stopping:
            self._stop(now)

    def enforce_stop(self, now: float) -> None:
        if self._stopping or self._channel.inactivity(now):
            return
        if self._channel.reports_motion(now) or (self.course and self.moving(now)):
            self._stop(now)
        elif (positions := self._given_way(now)) is not None and (report := self._status.report):
            hold = Trajectory.from_arrays(self._limits.names, [0.0], [positions], [0 * positions])
            self._send_stop(hold, hold, report, now)

    def forget(self) -> None:
        super().forget()
        self._courses.clear()

    def memory(self) -> Any:
        return tuple(self._courses[-2:])

    def recall(self, memory: Any) -> None:
        self.forget()
        self._courses = [replace(course, may_resend=False) for course in memory]

    def tick(self, now: float) -> str:
        report = self._status.report
        if self._channel.inactivity(now):
            if self.course and not self.course.is_over(now):
                # It may be only its reports that are lost. If they come back, we look again.
                self.stop(now, settling=True)
                self._stop_awaits_report = True
            self.forget()
            self._considered = report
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
        if not (report := self._fresh_report(time)):
            return None
        position, velocity = report.reference
        return np.asarray(position + velocity * report.speed_scaling * (time - report.time))

    def _fresh_report(self, now: float) -> ControllerReport | None:
        """Without a course of our own, an older one does not tell where the joints have got to."""
        report = None if self._channel.inactivity(now) else self._status.report
        return report if report and now - report.time <= self._safety.state_timeout else None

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
        elif course.before and course.trajectory.stamp:
            # Where our clock is behind the controller's, a report's time is only when it was heard.
            # The controller goes by stamps, and any difference would be a step in the next copy.
            began = report.time - (report.stamp - course.before.stamp)
            if abs(began - course.time) <= self._safety.latency:  # more is a leap of the clock
                course.time = began
        return course

    def _lead(self, course: Course, report: ControllerReport, until: float) -> Trajectory:
        """A reference that rests needs only one point, and no stamp."""
        first, last = course.elapsed_at(report.time), course.elapsed_at(until)
        return course.copy(last if course.rests(first, last) else first, last)

    def _send(
        self, parcel: Parcel, lead: Trajectory, report: ControllerReport, clock: Callable[[], float]
    ) -> None:
        whole, scaling, skipped = parcel.trajectory, report.speed_scaling, parcel.skipped
        self._context.outputs.send_trajectory(self._channel.name, whole)
        self._commands += 1
        sent_at = clock()
        course = _Known(
            whole,
            parcel.curve,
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
        return on_its_way + 2 * self._period + len(sent.times) * SENDING_TIME

    def _follow(self, report: ControllerReport, now: float) -> str:
        latest, node = self._courses[-1], self._channel.controller.node_name
        if course := self._reported(report):
            self._observe(course, report)
            del self._courses[: self._courses.index(course)]
        elif latest.seen or self._began_anew(latest, report):
            self._courses.clear()
            self._commands += 1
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
        may_resend = latest.may_resend and latest.tries < _TRIES
        if may_resend and from_rest and not report.reference[1].any():
            self._context.outputs.send_trajectory(self._channel.name, latest.trajectory)
            latest.tries += 1
            latest.overdue = now + latest.tries * self._patience(latest.trajectory, from_rest)
            return ""
        self._courses = [course for course in self._courses if course.seen]
        hint = "see its log"
        if latest.trajectory.values.size * 8 > _LONG_MESSAGE:
            hint = "DDS drops so long a message unless its buffers are raised, so send fewer points"
        return f"{node} did not take the trajectory: it was lost or refused; {hint}"

    def _reported(self, report: ControllerReport) -> _Known | None:
        """The course that this report is of.

        Each begins with a copy of the one before, so positions alone may fit several. The newest
        whose clock agrees is then the one; under speed scaling none may agree.
        """

        def agreement(course: _Known) -> float:
            if course.seen:
                expected = course.elapsed_at(report.time)
            elif course.trajectory.stamp:
                expected = report.stamp - course.trajectory.stamp
            else:  # it begins on arrival, so its clock may read anything
                return 0.5 if report.speed_scaling == 1 else 0.0
            return float(abs(report.elapsed - expected) <= self._period / 2)

        likeliest_first = sorted(self._courses, key=agreement)[::-1]
        return next((course for course in likeliest_first if self._explains(course, report)), None)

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

    def _stop(self, now: float, may_replan: bool = True) -> None:
        """The controller ignores an empty trajectory, so a stop is a short one."""
        report = self._status.report
        self._stopping = False
        course = self._present(report) if report else None
        if not (report and course and (course.before or self._fresh_report(now))):
            self._stop_awaits_report |= self.moving(now)
            return
        self._stop_awaits_report = False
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
            braking = self._acceleration * BRAKING_SHARE
            # Until the stop is sure to have arrived, the joints coast: none gains speed, and a
            # stop that comes late finds them nearly where it expects them.
            latency = self._safety.latency
            coast = min(max(latency - _SHORTEST_LEAD, 0.0), LONGEST_COAST)
            leaves = course.elapsed_at(now + latency - coast)
            lead = course.copy(course.elapsed_at(report.time), leaves)
            rest = slow_along(course, leaves, braking, coast * report.speed_scaling)
        else:
            rest = planning.plan_stop(self._limits, start, self._safety.stop_time)
        if strained.any():
            here = start[0] - self._limits.difference(start[0], self._measured(now)[0] + self._sag)
            lead, rest = (_held_at(part, strained, here) for part in (lead, rest))
        planned_at = self._context.clock() if self._context.clock else now
        if may_replan and lead.duration and planned_at - now > _HELD_UP * self._safety.latency:
            # The joints have gone on meanwhile, and this stop would pull them back.
            self._stop(planned_at, may_replan=False)
        else:
            self._send_stop(lead, rest, report, now)

    def _send_stop(
        self, lead: Trajectory, rest: Trajectory, report: ControllerReport, now: float
    ) -> None:
        self._send(spliced(lead, rest, report, now + self._period), lead, report, lambda: now)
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
