"""A joint_trajectory_controller: starting a trajectory on it, following that, and stopping it."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from meta_agent_ros.guard.adapt.targets import Targets
from meta_agent_ros.guard.channels.channel import SETTLE_TIME, TICK_PERIOD, Channel, Context
from meta_agent_ros.guard.channels.trajectory.arrival import Arrival
from meta_agent_ros.guard.channels.trajectory.assumed_steering import AssumedSteering
from meta_agent_ros.guard.channels.trajectory.brief import Brief
from meta_agent_ros.guard.channels.trajectory.reported_steering import ReportedSteering
from meta_agent_ros.guard.channels.trajectory.run import REPLACED, Run
from meta_agent_ros.guard.channels.trajectory.steering import Departure, Steering
from meta_agent_ros.guard.channels.trajectory.tolerances import Tolerances, Tracking
from meta_agent_ros.guard.checks.collision import Collision
from meta_agent_ros.guard.checks.interface import Path
from meta_agent_ros.guard.checks.space.movements import Movement, Remainder
from meta_agent_ros.hardware.motion.trajectory import Array
from meta_agent_ros.hardware.profile.controller import ASSUMED_RATE
from meta_agent_ros.validation.verdict import Finding, RejectionError

_SLOPE_TIME = 1e-3
_LAG = 3  # latencies
_PLANNED_POINTS = 8  # for each joint of a planned move
_UNREPORTED_MOTION = 0.5  # seconds, after which a stop does without the controller's reports


class TrajectoryChannel(Channel):
    def __init__(self, name: str, context: Context) -> None:
        super().__init__(name, context)
        self.failure = ""  # why the controller last dropped a trajectory, until it gets another
        self.failed_at = -math.inf
        self._arrival: Arrival | None = None
        self._sent_at = -math.inf
        self._unreported_since = math.inf
        self._targets = Targets()
        self._assumed = AssumedSteering(self, context)
        self._reported = ReportedSteering(self, context)

    @property
    def _steering(self) -> Steering:
        return self._reported if self.status.is_followed else self._assumed

    def allows_partial_goals(self) -> bool:
        running = self.status.settings.get("allow_partial_joints_goal", False)
        return bool(self.controller.allow_partial_joints_goal or running)

    def require_ready(self, now: float) -> None:
        super().require_ready(now)
        if cause := self.status.misconfiguration():
            raise RejectionError(Finding(cause, quantity="controller"))

    def departure(self, now: float, points: int | None = None, checking: float = 0.0) -> Departure:
        """For a planned move, or for so many points, whose check may take `checking` seconds."""
        self._context.senses.require(self.limits.names, now)
        self.require_ready(now)
        points = points or _PLANNED_POINTS * len(self.limits.names)
        return self._steering.departure(now, points, max(checking, self._safety.latency))

    def brief(self, now: float, departure: Departure, moved: Sequence[str] = ()) -> Brief:
        context, limits = self._context, self.limits
        return Brief(
            self.name,
            now,
            limits,
            departure,
            np.array([state.position for state in context.senses.require(limits.names, now)]),
            context.pose(moved or limits.names, now) if context.body else {},
            # Small steps in quick succession must not add up to more than the velocity limit.
            np.minimum(limits.tolerance, limits.velocity * (now - self._sent_at)),
            self.controller.rate or ASSUMED_RATE,
            self.allows_partial_goals(),
            self.status.settings.command_interfaces,
            self._safety.stop_time,
            None if self.status.is_followed else self._safety.latency,
            self.controller.adapt,
            self._targets,
            self.movements_around(now),
        )

    def can_set_out(self, departure: Departure, now: float) -> bool:
        """From a departure that was taken a while ago. Raises RejectionError if from none."""
        return departure.still_holds(self.departure(now), now, self.limits)

    def is_still_clear(self, run: Run, clock: Callable[[], float]) -> bool:
        """Of joints that streams have moved, or have begun to, while it was checked elsewhere."""
        context, now = self._context, clock()
        if not (context.body and context.profile.collision and run.curve and run.pose):
            return True
        pose, others = context.pose(self.axes, now), self.movements_around(now)
        # Trajectories are checked and sent one at a time, so those that it met are the same still.
        met = (each.joints for each in run.others if isinstance(each, Remainder))
        settled = set(self.axes).union(*met)
        has_moved = any(
            abs(pose.get(name, np.inf) - position) > context.profile.position_tolerance(name) / 10
            for name, position in run.pose.items()
            if name not in settled
        )
        if not has_moved and all(settled.issuperset(each.joints) for each in others):
            return True
        sweep = context.body.sweep(run.curve, pose, lambda: clock() > now + TICK_PERIOD, others)
        path = Path(run.curve, run.curve.state(0), self.limits, 0.0, True, sweep)
        return not any(Collision().of_path(path))

    def movement(self, now: float) -> Movement | None:
        if not (course := self._steering.course) or not self.moving(now):
            return None
        # The joints lag their reference.
        return Remainder(course.curve, course.elapsed_at(now - _LAG * self._safety.latency))

    def start(self, run: Run, clock: Callable[[], float]) -> None:
        assert run.trajectory and run.curve and run.departure and run.goal
        parcel = run.parcel or run.departure.pack(run.trajectory, run.curve, clock())
        self._steering.send(parcel, run.departure, clock)
        self.take_joints(clock())
        previous, self.run = self.run, run
        self._arrival = Arrival(self._context.profile, run.goal, run.tolerances)
        self._sent_at = run.started = now = clock()
        self.failure, self._targets = "", run.targets or Targets()
        self._note_progress(run, now)
        self.watch(now, now + SETTLE_TIME)
        if previous:
            previous.end(REPLACED)

    def moving(self, now: float) -> bool:
        return self._steering.moving(now)

    def tick(self, now: float) -> Finding | None:
        trouble, run = self._steering.tick(now), self.run
        if run or self.moving(now):
            self.watch(now, now + SETTLE_TIME)
        elif now > self.watch_until and self._steering is self._assumed:
            self.forget_if_displaced(now)
        if not run or not self._arrival:
            return None
        if obstacle := self.inactivity(now) or self.status.misconfiguration():
            self.brake(now, obstacle)
        elif trouble:
            self.failure, self.failed_at = trouble, now
            self._end(trouble, brake=self._steering.course is not None, now=now)
        elif run.tolerances and (violation := self._track(run, run.tolerances, now)):
            self.brake(now, violation)
        else:
            self._note_progress(run, now)
            states = self._context.senses.joints.fresh(now)
            if (outcome := self._arrival.outcome(states, now, run.is_over)) is not None:
                self._end(outcome, brake=False, now=now)
        return Finding(run.outcome, quantity="controller") if run.outcome else None

    def brake(self, now: float, reason: str) -> None:
        self._targets = Targets()
        self._end(reason, brake=True, now=now)

    def enforce_stop(self, now: float) -> None:
        unreported = self.status.is_followed and self.inactivity(now) and self.seen_moving(now)
        self._unreported_since = min(self._unreported_since, now) if unreported else math.inf
        blind = now - self._unreported_since > _UNREPORTED_MOTION
        (self._assumed if blind else self._steering).enforce_stop(now)

    def release(self) -> None:
        super().release()
        self._least_errors = None
        self._assumed.release()
        self._reported.release()

    def forget(self) -> None:
        super().forget()
        self._assumed.forget()
        self._reported.forget()

    def memory(self, now: float) -> Any:
        return self.commanded_at, self._assumed.memory(), self._reported.memory()

    def recall(self, memory: Any) -> None:
        self.commanded_at, assumed, reported = memory
        self._assumed.recall(assumed)
        self._reported.recall(reported)

    def reports_motion(self, now: float) -> bool:
        report = None if self.inactivity(now) else self.status.report
        return bool(report and report.reference[1].any())

    def clock_leapt(self) -> None:
        self._steering.clock_leapt(running=self.run is not None)

    def shift_clock(self, seconds: float) -> None:
        self._sent_at += seconds
        self._steering.shift_clock(seconds)

    def reference(self, time: float) -> Array | None:
        return self._steering.reference(time)

    def _end(self, outcome: str, brake: bool, now: float) -> None:
        run, self.run = self.run, None
        try:
            if brake:
                self._steering.stop(now, settling=bool(run) or now <= self.watch_until)
        finally:
            if run:
                run.end(outcome)

    def _track(self, run: Run, tolerances: Tolerances, now: float) -> str:
        """Note the run's feedback. Returns which of its path tolerances is violated, if any."""
        if not run.under_way or not (states := self.fresh_states(now)):
            return ""
        position, velocity, _, times = np.array(states).T
        time = float(times.min())
        then, before = self.reference(time), self.reference(time - _SLOPE_TIME)
        if then is None or before is None:
            return ""
        desired = np.array([then, (then - before) / _SLOPE_TIME])
        error = np.array([self.limits.difference(then, position), desired[1] - velocity])
        run.feedback = tracking = Tracking(time, desired, np.array([position, velocity]), error)
        return "" if run.is_over else tolerances.off_the_path(self.limits.names, tracking)

    def _note_progress(self, run: Run, now: float) -> None:
        if progress := self._steering.progress(now):
            before = run.under_way, run.is_over
            run.under_way, (run.started, run.elapsed) = True, progress
            if before != (True, run.is_over):
                run.on_milestone()
