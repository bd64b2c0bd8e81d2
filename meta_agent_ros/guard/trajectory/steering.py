"""Brings a trajectory controller from its reference to a new trajectory, or to rest.

It goes by the controller's reports. For one that sends none, a report is assumed: that it runs
the guard's last trajectory on time, which a stamp on each makes true.
"""

import math
from dataclasses import replace

import numpy as np

from meta_agent_ros.guard.checks.limits import Limits
from meta_agent_ros.guard.ports.port import ASTRAY_TOLERANCES, Context, Port
from meta_agent_ros.guard.stop import brakes
from meta_agent_ros.guard.stop.hold import Hold
from meta_agent_ros.guard.stop.machine import BRAKING, MOVING, SENT, Event
from meta_agent_ros.guard.trajectory.active import POINT_STEP, ActiveTrajectory
from meta_agent_ros.guard.trajectory.sent import SentTrajectories, SentTrajectory
from meta_agent_ros.guard.trajectory.splice import Splice, spliced
from meta_agent_ros.guard.trajectory.start import OutgoingTrajectory
from meta_agent_ros.hardware.control.report import ControllerReport
from meta_agent_ros.hardware.motion.curve import Curve
from meta_agent_ros.hardware.motion.trajectory import Array, Trajectory
from meta_agent_ros.hardware.profile.controller import ASSUMED_RATE
from meta_agent_ros.validation.verdict import Finding, RejectionError

_SENDING_TIME = 1e-4  # for each point, to pack it and for the controller to unpack it
_TRIES = 4  # the controller's subscription is best effort
_LOST_AFTER = 0.1  # seconds; a copy that follows one that was only late starts the motion again
_LONG_MESSAGE = 200_000  # bytes, about what a socket holds by default
_PAUSED = 0.02  # a speed scaling below which the joints can be held at once
_SATURATED, _PUSHING = 0.95, 0.5  # of the effort limit
_HELD_UP = 2  # latencies; a stop that is less late jolts too little to be worth planning again
_SHORTEST_LEAD = 0.005  # of a stop: the usual way to the controller
_BLEND_TIME = 0.2  # from a reference that is not known to where the joints are measured
_LAG = 3  # latencies, after which a stop must show its effect
_UNREPORTED_MOTION = 0.5  # seconds after its last stop, before a silent controller gets another


class Steering:
    def __init__(self, port: Port, context: Context) -> None:
        self._port, self._context, self._status = port, context, port.status
        self._limits, self._latency = port.limits, context.profile.safety.latency
        self._period = 1 / (port.controller.rate or ASSUMED_RATE)
        self.sent = SentTrajectories(self._limits, self._latency, self._period)
        self._commands = 0
        self._considered: ControllerReport | None = None
        self._sag = np.zeros(len(self._limits.names))  # reference - measured, when last at rest
        self._stop_ends_at = self._rested_at = -math.inf
        self.release()

    @property
    def owes_a_stop(self) -> bool:
        """It is to brake, as soon as it knows from where."""
        latest = self.sent.latest
        return self._port.state is BRAKING and not (latest and latest.is_stop)

    def splice(self, now: float, points: int, checking: float) -> Splice:
        """For a trajectory of so many points. Raises RejectionError if the reference is unknown."""
        states = self._context.robot_state.require(self._limits.names, now)
        if not (report := self._report(now)):
            raise RejectionError(Finding("the controller has not reported", quantity="controller"))
        active, assumed_start = self.sent.present(report), 0.0
        is_ours = isinstance(active, SentTrajectory)
        if not self._status.is_followed:
            if not is_ours and report.reference[1].any():
                cause = "its joints move, and it does not report from where; wait until they rest"
                raise RejectionError(Finding(cause, quantity="controller"))
            assumed_start = (self._latency if is_ours else _BLEND_TIME) + points * _SENDING_TIME
        if not is_ours:  # we can only guess how it goes on, so not for long
            checking = self._latency
        sending = (points + checking / POINT_STEP) * _SENDING_TIME
        delay = checking + sending + self._latency
        lead = _lead(active, report, now + delay)
        start, reference = lead.values[:, :, -1], active.curve.sample(active.elapsed_at(now))[0]
        return Splice(
            state=start,
            held=start[0].copy(),
            valid_until=now + checking + sending / 2 if lead.duration else math.inf,
            wait=delay * report.speed_scaling * (lead.duration > 0),
            commands=self._commands,
            lead=lead,
            report=report,
            present=np.array([reference, [state.position for state in states]]),
            limits=self._limits,
            period=self._period,
            assumed_start=assumed_start,
        )

    def send(self, outgoing: OutgoingTrajectory, splice: Splice) -> None:
        report = splice.report
        if not splice.lead.duration:
            self._sag = self._limits.difference(*splice.present)
            # At rest, the check may have taken any time; what follows is told from the newest.
            report = (self._status.is_followed and self._status.report) or report
        self._context.gate.send_trajectory(
            self._port.name, outgoing, report.reference[0], self._limits
        )
        self._note(outgoing, report, bool(splice.lead.duration), Event.SEND)

    def progress(self) -> tuple[float, float] | None:
        """Run.started and Run.elapsed, or None until the controller has taken the trajectory."""
        if not (sent := self.sent.latest) or not sent.seen:
            return None
        elapsed = sent.elapsed - sent.outgoing.lead_time
        return sent.time - elapsed, max(elapsed, 0.0)

    def reference(self, time: float) -> Array | None:
        """(2, joints): position and velocity."""
        if (sent := self.sent.latest) and sent.seen:
            elapsed = max(sent.elapsed_at(time), 0.0)
            velocity = sent.curve.sample(elapsed, 1)[0] * sent.speed_scaling
            return np.array([sent.curve.sample(elapsed)[0], velocity])
        if not (report := self._fresh_report(time)):
            return None
        position, velocity = report.reference * [[1.0], [report.speed_scaling]]
        return np.array([position + velocity * (time - report.time), velocity])

    def tick(self, now: float) -> str:
        """Do what is due. Returns why the controller is not on the trajectory, if it is not."""
        port, latest = self._port, self.sent.latest
        if port.inactivity(now):
            self._lose_the_controller(now)
            return ""
        report, trouble, was_stopping = self._report(now), "", bool(latest and latest.is_stop)
        if is_news := report is not None and report is not self._considered:
            assert report
            self._considered = report
            if not report.reference[1].any():
                self._rested_at = report.time
            trouble = self._follow(latest, report, now) if latest else ""
            # A stop that is paused half way would go on with the next push of the slider.
            is_paused = report.speed_scaling < _PAUSED and latest and latest.seen
            if was_stopping and (trouble or (is_paused and port.state is BRAKING)):
                self._stop(now)
        if self.owes_a_stop:
            if is_news:
                self._stop(now)
        else:
            self._advance(now)
        return trouble

    def stop(self, now: float) -> None:
        if self._port.state is not BRAKING or self.owes_a_stop:
            self._stop(now)

    def enforce_stop(self, now: float) -> None:
        port = self._port
        if not self._status.is_followed:
            if port.state not in MOVING and not self.sent.latest and port.seen_moving(now):
                self._stop(now)
        elif port.inactivity(now):
            # It is not switched off, so it may be only its reports that are lost.
            if port.seen_moving(now) and now > self._stop_ends_at + _UNREPORTED_MOTION:
                self._stop_as_measured(now)
        elif port.state is not BRAKING:
            if port.state in MOVING or port.reports_motion(now):
                self._stop(now)
            else:
                self._give_way(now)

    def release(self) -> None:
        self._hold = Hold(self._limits, ASTRAY_TOLERANCES * self._limits.tolerance)

    def forget(self) -> None:
        self._commands += 1
        self.sent.all.clear()

    def clock_jumped(self, seconds: float) -> None:
        self._stop_ends_at = self._context.clock()  # so that its reports have time to come back
        for sent in self.sent.all:
            sent.time, sent.overdue = sent.time + min(seconds, 0), sent.overdue + min(seconds, 0)
        if seconds > 0 and self._port.state in MOVING:
            # Until the robot is heard again, it is safer on its trajectory than on a blind stop.
            self._port.enter(Event.BRAKE)
            if not self._status.is_followed:
                self.forget()

    def _report(self, now: float) -> ControllerReport | None:
        if self._status.is_followed:
            return self._status.report
        if sent := self.sent.latest:
            elapsed = max(sent.elapsed_at(now), 0.0)
            return ControllerReport(now, now, sent.curve.state(elapsed)[:2], elapsed)
        return self._measured_report(now)

    def _measured_report(self, now: float) -> ControllerReport | None:
        if not (states := self._port.fresh_states(now)):
            return None
        (position, _, _, time), velocity = np.array(states).T, self._port.seen_velocities(now)
        return ControllerReport(
            now, now, np.array([position + velocity * (now - time), velocity]), 0
        )

    def _fresh_report(self, now: float) -> ControllerReport | None:
        """Without a trajectory of our own, an older one does not tell where the joints are."""
        report = None if self._port.inactivity(now) else self._status.report
        timeout = self._context.profile.safety.state_timeout
        return report if report and now - report.time <= timeout else None

    def _note(
        self, outgoing: OutgoingTrajectory, report: ControllerReport, has_lead: bool, event: Event
    ) -> None:
        whole, sent_at = outgoing.trajectory, self._context.clock()
        sent = SentTrajectory(
            whole,
            outgoing.curve,
            -outgoing.skipped,
            report.time if has_lead else whole.stamp or sent_at + self._period,
            report.speed_scaling,
            outgoing=outgoing,
            before=report,
            overdue=sent_at + self._timeout(whole, from_rest=not has_lead),
            is_stop=event is Event.BRAKE,
            seen=not self._status.is_followed,
        )
        self.sent.add(sent)
        self._commands += 1
        self._port.enter(event)
        if sent.is_stop:
            self._stop_ends_at = sent_at + whole.duration

    def _timeout(self, sent: Trajectory, from_rest: bool) -> float:
        on_its_way = max(self._latency, _LOST_AFTER if from_rest else 0.0)
        return on_its_way + 2 * self._period + len(sent.times) * _SENDING_TIME

    def _advance(self, now: float) -> None:
        port, latest = self._port, self.sent.latest
        if not latest or port.state not in MOVING:
            return
        if latest.seen and port.state is SENT:
            port.enter(Event.CONFIRM)
        if latest.is_over(now) and (latest.seen or now > latest.overdue + self._latency):
            port.enter(Event.FINISH)
            if latest.is_stop and self._blocked(now).any():
                self._stop(now)

    def _lose_the_controller(self, now: float) -> None:
        """It may be only its reports that are lost. If they come back, we look again."""
        port, self._considered = self._port, self._status.report
        if port.state in MOVING:
            if self.sent.latest:
                self.stop(now)
                self._context.robot_state.joints.expect_nothing(port.axes)
            port.enter(Event.BRAKE)
        else:
            port.enter(Event.YIELD)
        self.forget()

    def _follow(self, latest: SentTrajectory, report: ControllerReport, now: float) -> str:
        node, port = self._port.controller.node_name, self._port
        if not self.sent.follow(report) or self._ignores_its_stop(latest, now):
            self._give_up([])
            self._context.robot_state.joints.expect_nothing(port.axes)
            if report.reference[1].any():
                return f"another commander has sent {node} a trajectory"
            return (
                f"{node} aborted the trajectory and holds still, as it does when an error"
                " passes one of its constraints, or someone else cancels"
            )
        if latest.seen:
            return ""
        from_rest = not latest.outgoing.lead_time and not latest.trajectory.values[1, :, 0].any()
        if from_rest:  # it begins on arrival, which is still to come
            latest.time = max(latest.time, report.time + self._period)
        if report.time <= latest.overdue:
            return ""
        may_resend = latest.tries < _TRIES and not self.owes_a_stop
        if may_resend and from_rest and not report.reference[1].any():
            gate = self._context.gate
            gate.send_trajectory(port.name, latest.outgoing, report.reference[0], self._limits)
            latest.tries += 1
            latest.overdue = now + latest.tries * self._timeout(latest.trajectory, from_rest)
            return ""
        self._give_up([sent for sent in self.sent.all if sent.seen])
        hint = "see its log"
        if latest.trajectory.values.size * 8 > _LONG_MESSAGE:
            hint = "DDS drops so long a message unless its buffers are raised, so send fewer points"
        return f"{node} did not take the trajectory: it was lost or refused; {hint}"

    def _give_up(self, left: list[SentTrajectory]) -> None:
        """What is left of the guard's own still runs, though it was to be replaced."""
        self.sent.all = left
        self._commands += 1
        self._port.enter(Event.BRAKE if left or self._port.state is BRAKING else Event.YIELD)

    def _ignores_its_stop(self, sent: SentTrajectory, now: float) -> bool:
        """Without reports, only the joints can show that a stop was lost."""
        overdue = sent.elapsed_at(now) - _LAG * self._latency
        if self._status.is_followed or not sent.is_stop or overdue < 0:
            return False
        if not (seen := self._measured_report(now)):
            return False
        limits, (position, velocity) = self._limits, seen.reference
        beyond = limits.difference(position + self._sag, sent.curve.sample(math.inf)[0])
        is_beyond = beyond * np.sign(velocity) > limits.tolerance
        is_faster = np.abs(velocity) > np.abs(sent.curve.sample(overdue, 1)[0]) + limits.crawl
        return bool((is_beyond & is_faster).any())

    def _stop(self, now: float, may_replan: bool = True) -> None:
        port, report = self._port, self._report(now)
        if port.state in MOVING:
            port.enter(Event.BRAKE)
        if not (self._status.is_followed or self.sent.latest):
            self._stop_as_measured(now)
            return
        active = self.sent.present(report) if report else None
        ours = active if isinstance(active, SentTrajectory) else None
        if not (report and active and (ours or self._fresh_report(now))):
            return
        blocked = self._blocked(now) & bool(ours)
        rests = ours.seen and ours.is_over(report.time) if ours else not report.reference[1].any()
        if rests and not blocked.any():
            if port.state is BRAKING:
                port.enter(Event.FINISH if ours else Event.YIELD)
            return
        lead, stop = self._planned_stop(active, report, now)
        planned_at = self._context.clock()
        if may_replan and lead.duration and planned_at - now > _HELD_UP * self._latency:
            # The joints have gone on meanwhile, and this stop would pull them back.
            self._stop(planned_at, may_replan=False)
            return
        stops = [stop]
        if blocked.any():
            start, measured = stop.values[0, :, 0], port.last_seen_or(report.reference[0].tolist())
            there = start - self._limits.difference(start, measured + self._sag)
            stops.insert(0, brakes.letting_up(stop, blocked, there, self._limits))
        for each in stops:
            outgoing = spliced(lead, each, report, now + self._period)
            if self._send_stop(outgoing, report, bool(lead.duration), is_ours=bool(ours)):
                return

    def _planned_stop(
        self, active: ActiveTrajectory, report: ControllerReport, now: float
    ) -> tuple[Trajectory, Trajectory]:
        """A copy of the motion under way, and what follows it."""
        lead = _lead(active, report, now + self._latency)
        if not lead.duration or report.speed_scaling < _PAUSED:
            last = active.elapsed_at(now)
            return active.copy(last, last), active.retimed(np.array([last]), *np.zeros((2, 1)))
        if not isinstance(active, SentTrajectory):
            return lead, brakes.straight_stop(
                self._limits, lead.values[:, :, -1], self._lasted(now)
            )
        # Until the stop is sure to have arrived, the joints coast: none gains speed, and a stop
        # that comes late finds them nearly where it expects them.
        coast = min(max(self._latency - _SHORTEST_LEAD, 0.0), brakes.LONGEST_COAST)
        leaves = active.elapsed_at(now + self._latency - coast)
        stop = brakes.slow_along(active, leaves, self._limits.braking, coast * report.speed_scaling)
        return active.copy(active.elapsed_at(report.time), leaves), stop

    def _lasted(self, now: float) -> float:
        """Since the reference was last reported to rest, to the moment when a stop takes effect."""
        is_known = self._status.is_followed and now > self._rested_at
        return now + self._latency - self._rested_at if is_known else math.inf

    def _stop_as_measured(self, now: float) -> None:
        """The reference is not known, so the controller itself joins it to the stop's points."""
        if not (report := self._measured_report(now)):
            return
        if not report.reference[1].any() and self._port.state is not BRAKING:
            self._port.enter(Event.YIELD)
            return
        position, velocity = report.reference
        start = np.array(
            [position + self._sag + velocity * self._latency / 2, velocity, 0 * velocity]
        )
        stop = brakes.straight_stop(self._limits, start, self._lasted(now), _LAG * self._latency)
        outgoing = OutgoingTrajectory(stop, Curve.through(stop, start))
        self._send_stop(outgoing, replace(report, reference=start[:2]), False, is_ours=False)

    def _send_stop(
        self, stop: OutgoingTrajectory, report: ControllerReport, has_lead: bool, is_ours: bool
    ) -> bool:
        gate, name = self._context.gate, self._port.name
        limits = self._limits if is_ours else _without_ranges(self._limits)
        if is_sent := gate.send_stop(name, stop, report.reference, limits):
            self._note(stop, report, has_lead, Event.BRAKE)
            if not is_ours:
                gate.abort_goals(name, stop.trajectory)
        return is_sent

    def _give_way(self, now: float) -> None:
        """Only a PID gives under a hand. A stiff drive that seems to is measured wrongly."""
        report, limits = self._fresh_report(now), self._limits
        if not report or self._status.settings.command_interfaces not in (
            ("effort",),
            ("velocity",),
        ):
            return
        held = report.reference[0]
        gaps = np.abs((positions := self._port.give_way(self._hold, held, now)) - held)
        if (gaps > limits.tolerance / 10).any():
            seconds = round(max(float((gaps / limits.velocity).max()), self._period), 6)
            way = Trajectory.from_arrays(limits.names, [0.0, seconds], [held, positions])
            outgoing = OutgoingTrajectory(way, Curve.through(way, way.values[:, :, 0]))
            self._send_stop(outgoing, report, False, is_ours=True)

    def _blocked(self, now: float) -> np.ndarray:
        """Joints that stand still against their reference, as on an obstacle. A stop lets up."""
        limits, joints = self._limits, self._context.robot_state.joints
        states, reference = self._port.fresh_states(now), self.reference(now)
        if not states or reference is None or joints.faults:
            return np.zeros(len(limits.names), bool)
        position, velocity, effort, _ = np.array(states).T
        error = np.abs(limits.difference(reference[0], position))
        new_error = np.abs(limits.difference(reference[0], position + self._sag))
        most = np.array([joint.max_tracking_error or np.inf for joint in limits.joints])
        astray = np.isinf(most) & (new_error > ASTRAY_TOLERANCES * limits.tolerance)
        strained = (error > most) | astray | (np.abs(effort) >= _SATURATED * limits.effort)
        stalled = (np.abs(velocity) <= limits.crawl) & (new_error > limits.tolerance)
        # A reading that never changes may be frozen, and nothing must be sent towards that.
        is_alive = np.array([joints.has_moved_lately(name, now) for name in limits.names])
        is_believed = is_alive | (np.abs(effort) >= _PUSHING * limits.effort)
        return np.asarray(strained & stalled & is_believed)


def _lead(active: ActiveTrajectory, report: ControllerReport, until: float) -> Trajectory:
    """A reference that rests needs only one point, and no stamp."""
    first, last = active.elapsed_at(report.time), active.elapsed_at(until)
    return active.copy(last if active.rests(first, last) else first, last)


def _without_ranges(limits: Limits) -> Limits:
    """Someone else's motion may be too near the end of a range for any stop."""
    return replace(limits, low=limits.low - np.inf, high=limits.high + np.inf)
