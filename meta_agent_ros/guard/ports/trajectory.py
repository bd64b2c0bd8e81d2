"""A joint_trajectory_controller: starting a trajectory on it, following that, and stopping it."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from meta_agent_ros.guard.adapt.targets import Targets
from meta_agent_ros.guard.checks.interface import Path
from meta_agent_ros.guard.checks.space.movements import Movement, Remainder
from meta_agent_ros.guard.checks.sweeps import sweep_along
from meta_agent_ros.guard.ports.port import SETTLE_TIME, TICK_PERIOD, Context, Port
from meta_agent_ros.guard.run import Run
from meta_agent_ros.guard.trajectory.arrival import Arrival
from meta_agent_ros.guard.trajectory.snapshot import StateSnapshot
from meta_agent_ros.guard.trajectory.splice import Splice
from meta_agent_ros.guard.trajectory.steering import Steering
from meta_agent_ros.guard.trajectory.tolerances import Tolerances, Tracking
from meta_agent_ros.hardware.motion.outcome import Ending, Outcome, interrupted
from meta_agent_ros.hardware.motion.trajectory import Array
from meta_agent_ros.hardware.profile.controller import ASSUMED_RATE
from meta_agent_ros.validation.verdict import Finding, RejectionError

_REPLACED = Outcome(Ending.REPLACED, "replaced by a newer trajectory")
_LAG = 3  # latencies
_PLANNED_POINTS = 8  # for each joint of a planned move


class TrajectoryPort(Port):
    def __init__(self, name: str, context: Context) -> None:
        super().__init__(name, context)
        self.failure = ""  # why the controller last dropped a trajectory, until it gets another
        self.failed_at = -math.inf
        self._arrival: Arrival | None = None
        self._targets = Targets()
        self._steering = Steering(self, context)

    def require_ready(self, now: float) -> None:
        super().require_ready(now)
        if cause := self.status.misconfiguration():
            raise RejectionError(Finding(cause, quantity="controller"))

    def snapshot(
        self, now: float, joints: Sequence[str], points: int | None, checking: float
    ) -> StateSnapshot:
        """For so many points, or else for a planned move. Its check may take `checking` seconds."""
        context, splice = self._context, self._splice(now, points, checking)
        allows_partial_goals = self.status.settings.get("allow_partial_joints_goal", False)
        return StateSnapshot(
            self.name,
            now,
            self.limits,
            splice,
            splice.present[1],
            context.pose(joints if points else self.axes, now) if context.body else {},
            self.controller.rate or ASSUMED_RATE,
            bool(self.controller.allow_partial_joints_goal or allows_partial_goals),
            self.status.settings.command_interfaces,
            self.controller.adapt,
            self._targets,
            self.movements_around(now),
            self.controller.detour,
        )

    def can_start(self, run: Run, now: float) -> bool:
        """What its check went by is unchanged. Raises RejectionError if nothing can start."""
        assert isinstance(run.start_state, Splice)
        return run.start_state.still_holds(self._splice(now), now) and self._is_still_clear(
            run, now
        )

    def start(self, run: Run) -> None:
        assert run.trajectory and run.curve and run.goal and isinstance(run.start_state, Splice)
        clock, splice = self._context.clock, run.start_state
        self._steering.send(run.outgoing or splice.pack(run.trajectory, run.curve, clock()), splice)
        run.started = now = clock()
        self.take_joints(now)
        previous, self.run = self.run, run
        self._arrival = Arrival(self._context.profile, run.goal, run.tolerances)
        self.failure, self._targets = "", run.targets or Targets()
        self._note_progress(run)
        self.watch(now, now + SETTLE_TIME)
        if previous:
            previous.end(_REPLACED)

    def movement(self, now: float) -> Movement | None:
        if not (sent := self._steering.sent.latest) or not self.moving(now):
            return None
        # The joints lag their reference.
        return Remainder(sent.curve, sent.elapsed_at(now - _LAG * self._safety.latency))

    def moving(self, now: float) -> bool:
        """A stop that waits for a controller that is off would otherwise never end."""
        return super().moving(now) and not (self._steering.owes_a_stop and self.inactivity(now))

    def tick(self, now: float, is_latched: bool) -> Finding | None:
        trouble, run = self._steering.tick(now), self.run
        if run or self.moving(now):
            self.watch(now, now + SETTLE_TIME)
        elif (is_latched or now > self.watch_until) and not self.status.is_followed:
            self.yield_if_displaced(now)
        if not run or not self._arrival:
            return None
        if obstacle := self.inactivity(now) or self.status.misconfiguration():
            self.brake(now, interrupted(obstacle))
        elif trouble:
            self.failure, self.failed_at = trouble, now
            self._end(interrupted(trouble))
        elif run.tolerances and (violation := self._track(run, run.tolerances, now)):
            self.brake(now, interrupted(violation))
        else:
            self._note_progress(run)
            if outcome := self._arrival.outcome(self._joints.fresh(now), now, run.is_over):
                self._end(outcome)
        quantity = "arrival" if run.ending is Ending.FELL_SHORT else "controller"
        return Finding(run.reason, quantity=quantity) if run.reason else None

    def brake(self, now: float, outcome: Outcome) -> None:
        self._targets = Targets()
        try:
            self._steering.stop(now)
        finally:
            self._end(outcome)

    def enforce_stop(self, now: float) -> None:
        self._steering.enforce_stop(now)

    def release(self) -> None:
        super().release()
        self._steering.release()

    def yield_joints(self) -> None:
        super().yield_joints()
        self._steering.forget()

    def memory(self, now: float) -> Any:
        return self.moving(now), tuple(self._steering.sent.all[-2:])

    def recall(self, memory: Any) -> None:
        super().recall(memory[0])
        self._steering.sent.all = [replace(sent, is_stop=False) for sent in memory[1]]

    def reports_motion(self, now: float) -> bool:
        report = None if self.inactivity(now) else self.status.report
        return bool(report and report.reference[1].any())

    def may_be_driving(self, now: float) -> bool:
        if self.status.is_followed and not self.inactivity(now):
            report = self.status.report
            return self.reports_motion(now) and bool(report and report.speed_scaling)
        return not self.is_switched_off

    def clock_jumped(self, seconds: float) -> None:
        self._steering.clock_jumped(seconds)

    def reference(self, time: float) -> Array | None:
        return None if (state := self._steering.reference(time)) is None else state[0]

    def commanded_velocities(self, now: float) -> Sequence[float]:
        return () if (state := self._steering.reference(now)) is None else state[1].tolist()

    def _splice(self, now: float, points: int | None = None, checking: float = 0.0) -> Splice:
        self._context.robot_state.require(self.axes, now)
        self.require_ready(now)
        points = points or _PLANNED_POINTS * len(self.axes)
        return self._steering.splice(now, points, max(checking, self._safety.latency))

    def _is_still_clear(self, run: Run, now: float) -> bool:
        """Of joints that streams have moved, or have begun to, while it was checked elsewhere."""
        context, clock = self._context, self._context.clock
        checks = [check for check in context.checks if check.measures_distances]
        if not (context.body and checks and run.curve and run.pose):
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
        sweep = sweep_along(
            context.body, run.curve, pose, others, lambda: clock() > now + TICK_PERIOD
        )
        path = Path(run.curve, run.curve.state(0), self.limits, 0.0, True, sweep)
        return not any(excess for check in checks for excess in check.of_path(path))

    def _end(self, outcome: Outcome) -> None:
        run, self.run = self.run, None
        if run:
            run.end(outcome)

    def _track(self, run: Run, tolerances: Tolerances, now: float) -> str:
        """Note the run's feedback. Returns which of its path tolerances is violated, if any."""
        if not run.under_way or not (states := self.fresh_states(now)):
            return ""
        position, velocity, _, times = np.array(states).T
        if (desired := self._steering.reference(time := float(times.min()))) is None:
            return ""
        error = np.array([self.limits.difference(desired[0], position), desired[1] - velocity])
        run.feedback = tracking = Tracking(time, desired, np.array([position, velocity]), error)
        return "" if run.is_over else tolerances.off_the_path(self.limits.names, tracking)

    def _note_progress(self, run: Run) -> None:
        if progress := self._steering.progress():
            before = run.under_way, run.is_over
            run.under_way, (run.started, run.elapsed) = True, progress
            if before != (True, run.is_over):
                run.on_milestone()
