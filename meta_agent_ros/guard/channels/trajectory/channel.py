"""A joint_trajectory_controller: judging a trajectory for it, and following that to its end."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from meta_agent_ros.guard.channels.channel import SETTLE_TIME, Channel, Context
from meta_agent_ros.guard.channels.trajectory import planning
from meta_agent_ros.guard.channels.trajectory.arrival import Arrival
from meta_agent_ros.guard.channels.trajectory.assumed_steering import LONGEST_DELAY, AssumedSteering
from meta_agent_ros.guard.channels.trajectory.reported_steering import ReportedSteering
from meta_agent_ros.guard.channels.trajectory.steering import Departure, Steering
from meta_agent_ros.guard.checks.trajectory import TrajectoryCheck
from meta_agent_ros.hardware.motion.curve import Curve
from meta_agent_ros.hardware.motion.trajectory import Array, Trajectory
from meta_agent_ros.hardware.profile.controller import ASSUMED_RATE
from meta_agent_ros.validation.verdict import Finding, RejectionError, Verdict

__all__ = ["LONGEST_DELAY", "Run", "TrajectoryChannel"]

_PLANNED_POINTS = 8  # for each joint of a planned move


@dataclass(eq=False)
class Run:
    """A trajectory that was asked for, and what became of it."""

    verdict: Verdict
    controller: str = ""
    trajectory: Trajectory | None = None  # as checked; what is sent may lead up to it
    curve: Curve | None = None
    commander: str = ""
    # When it was sent. Once `under_way`, when it would have begun, at full speed, to be this far.
    started: float = math.nan
    outcome: str | None = None  # None while it runs; empty if the joints arrived
    on_end: Callable[[], object] = bool
    enters_zone: Callable[[Curve], bool] | None = None  # with the other joints as they were checked
    departure: Departure | None = None
    goal: Mapping[str, float] | None = None  # of the joints that were named
    under_way: bool = False
    elapsed: float = 0.0  # along the trajectory, which speed scaling slows
    on_milestone: Callable[[], object] = bool  # it has begun, or the reference has reached its end

    @property
    def is_over(self) -> bool:
        """The reference has reached its end. The joints may not have."""
        duration = self.trajectory.duration if self.trajectory else math.inf
        return self.under_way and round(self.elapsed - duration, 8) >= 0

    def end(self, outcome: str) -> None:
        if self.outcome is None:
            self.outcome = outcome
            self.on_end()


class TrajectoryChannel(Channel):
    def __init__(self, name: str, context: Context) -> None:
        super().__init__(name, context)
        self.run: Run | None = None
        self.failure = ""  # why the controller last dropped a trajectory, until it gets another
        self.failed_at = -math.inf
        self._arrival: Arrival | None = None
        self._sent_at = -math.inf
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

    def departure(self, now: float, points: int | None = None) -> Departure:
        """For a trajectory of so many points, or else for a planned move."""
        self._context.senses.require(self.limits.names, now)
        self.require_ready(now)
        return self._steering.departure(now, points or _PLANNED_POINTS * len(self.limits.names))

    def prepare(
        self,
        trajectory: Trajectory,
        now: float,
        out_of_time: Callable[[], bool],
        departure: Departure | None = None,
    ) -> Run:
        """Fill in the controller's other joints and judge the whole. Nothing is sent."""
        departure = departure or self.departure(now, len(trajectory.times))
        self._require_effort_interface(trajectory)
        names, starts = self.limits.names, departure.starts
        whole = planning.with_all_joints(trajectory, names, starts[0], departure.held)
        body, check_body, enters_zone = self._context.body, None, None
        if body:
            pose = self._context.pose(trajectory.joints, now)
            check_body = partial(body.check, pose=pose, out_of_time=out_of_time)
            enters_zone = partial(body.enters_zone, pose=pose)
        # Small steps in quick succession must not add up to more than the velocity limit.
        max_step = np.minimum(self.limits.tolerance, self.limits.velocity * (now - self._sent_at))
        rate = self.controller.rate or ASSUMED_RATE
        check = TrajectoryCheck(self.limits, starts, rate, max_step, check_body)
        goal = dict(zip(trajectory.joints, trajectory.values[0, :, -1].tolist(), strict=True))
        runs = []
        for way in departure.ways_into(whole, np.isin(names, trajectory.joints)):
            verdict, curve = check.examine(way)
            run = Run(verdict, self.name, way, curve, enters_zone=enters_zone)
            run.departure, run.goal = departure, goal
            runs.append(run)
            if verdict.accepted:
                return run
        return runs[0]

    def plan(
        self,
        targets: Mapping[str, float],
        speed: float,
        now: float,
        departure: Departure | None = None,
    ) -> Trajectory:
        departure = departure or self.departure(now)
        start, goal, limits = departure.starts[0], departure.held.copy(), self.limits
        # A continuous joint's encoder may count its turns otherwise than its controller does.
        measured = np.array([s.position for s in self._context.senses.require(limits.names, now)])
        turns = np.round((start[0] - measured) / (2 * np.pi)) * limits.wraps
        for name, position in targets.items():
            index = limits.names.index(name)
            goal[index] = position + 2 * np.pi * turns[index]
            nearest = np.clip(position, limits.low[index], limits.high[index])
            if nearest != position:
                raise RejectionError(limits.exceeded(index, "position", position, nearest))
        doubt = None if self.status.is_followed else self._safety.latency
        return planning.plan_move(limits, start, goal, speed, self._safety.stop_time, doubt)

    def start(self, run: Run, clock: Callable[[], float]) -> None:
        assert run.trajectory and run.curve and run.departure and run.goal
        self._steering.send(run.trajectory, run.curve, run.departure, run.enters_zone, clock)
        previous, self.run, self._arrival = self.run, run, Arrival(self._context.profile, run.goal)
        self._sent_at = run.started = now = clock()
        self.failure = ""
        self._note_progress(run, now)
        self.watch(now, now + SETTLE_TIME)
        if previous:
            previous.end("replaced by a newer trajectory")

    def moving(self, now: float) -> bool:
        return self._steering.moving(now)

    def tick(self, now: float) -> Finding | None:
        trouble, run = self._steering.tick(now), self.run
        if run or self.moving(now):
            self.watch(now, now + SETTLE_TIME)
        if not run or not self._arrival:
            return None
        if obstacle := self.inactivity(now) or self.status.misconfiguration():
            self.brake(now, obstacle)
        elif trouble:
            self.failure, self.failed_at = trouble, now
            self._end(trouble, brake=self._steering.course is not None, now=now)
        else:
            self._note_progress(run, now)
            states = self._context.senses.joints.fresh(now)
            if (outcome := self._arrival.outcome(states, now, run.is_over)) is not None:
                self._end(outcome, brake=False, now=now)
        return Finding(run.outcome, quantity="controller") if run.outcome else None

    def brake(self, now: float, reason: str) -> None:
        self._end(reason, brake=True, now=now)

    def clock_leapt(self) -> None:
        self._steering.clock_leapt(running=self.run is not None)

    def shift_clock(self, seconds: float) -> None:
        self._sent_at += seconds
        self._steering.shift_clock(seconds)

    def reference(self, time: float) -> Array | None:
        return self._steering.reference(time)

    def _end(self, outcome: str, brake: bool, now: float) -> None:
        if brake:
            self._steering.stop(now, settling=bool(self.run) or now <= self.watch_until)
        run, self.run = self.run, None
        if run:
            run.end(outcome)

    def _note_progress(self, run: Run, now: float) -> None:
        if progress := self._steering.progress(now):
            before = run.under_way, run.is_over
            run.under_way, (run.started, run.elapsed) = True, progress
            if before != (True, run.is_over):
                run.on_milestone()

    def _require_effort_interface(self, trajectory: Trajectory) -> None:
        interfaces = self.status.settings.command_interfaces
        if trajectory.efforts is not None and interfaces and "effort" not in interfaces:
            cause = f"it gives efforts, but the controller commands {' and '.join(interfaces)}"
            raise RejectionError(Finding(cause, quantity="effort"))
