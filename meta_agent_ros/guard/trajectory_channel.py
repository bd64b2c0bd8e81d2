"""A joint_trajectory_controller: where a trajectory would start, and how to end one."""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np

from meta_agent_ros.guard import planning
from meta_agent_ros.guard.channel import SETTLE_TIME, Channel, Context
from meta_agent_ros.guard.stop_check import runs_out_of_room
from meta_agent_ros.guard.trajectory_check import TrajectoryCheck
from meta_agent_ros.hardware.controller import ASSUMED_RATE
from meta_agent_ros.hardware.curve import Curve
from meta_agent_ros.hardware.robot import JointState
from meta_agent_ros.hardware.trajectory import Array, Trajectory
from meta_agent_ros.validation.verdict import RejectionError, Verdict

# A joint further than this many position tolerances from its last target was moved by others.
_HOLD_TOLERANCES = 20
LONGEST_DELAY = 1.0  # for which a stop may wait on the checked path, for want of room
_NEVER_SEEN = JointState(math.nan, math.nan, math.nan, -math.inf)


@dataclass(eq=False)
class Run:
    """A trajectory that was asked for, and what became of it."""

    verdict: Verdict
    controller: str = ""
    trajectory: Trajectory | None = None  # exactly as checked and sent
    curve: Curve | None = None
    commander: str = ""
    started: float = math.nan
    outcome: str | None = None  # None while it runs; empty if it ran to its end
    on_end: Callable[[], object] = bool
    enters_zone: Callable[[Curve], bool] | None = None  # with the other joints as they were checked

    def end(self, outcome: str) -> None:
        if self.outcome is None:
            self.outcome = outcome
            self.on_end()


class TrajectoryChannel(Channel):
    def __init__(self, name: str, context: Context) -> None:
        super().__init__(name, context)
        self.run: Run | None = None
        self._curve: Curve | None = None  # the last one sent, which may be a stop
        self._started = -math.inf
        self._stopping = False
        self._stop_awaits_state = False
        self._enters_zone: Callable[[Curve], bool] | None = None
        self._stop_due: float | None = None  # of a stop that waits, in seconds along the curve

    def prepare(self, trajectory: Trajectory, now: float, out_of_time: Callable[[], bool]) -> Run:
        """Fill in the controller's other joints and judge the whole. Nothing is sent."""
        starts = self._starts(now)
        self.require_listener()
        whole = planning.with_all_joints(
            trajectory, self.limits.names, starts[0], self._held_positions(starts[0][0], now)
        )
        body, check_body, enters_zone = self._context.body, None, None
        if body:
            pose = self._context.senses.pose(body.joints, now)
            check_body = partial(body.check, pose=pose, out_of_time=out_of_time)
            enters_zone = partial(body.enters_zone, pose=pose)
        # Small steps in quick succession must not add up to more than the velocity limit.
        max_step = np.minimum(self.limits.tolerance, self.limits.velocity * (now - self._started))
        rate = self.controller.rate or ASSUMED_RATE
        check = TrajectoryCheck(self.limits, starts, rate, max_step, check_body)
        verdict, curve = check.examine(whole)
        return Run(verdict, self.name, whole, curve, enters_zone=enters_zone)

    def plan(self, targets: Mapping[str, float], speed: float, now: float) -> Trajectory:
        start = self._starts(now)[0]
        goal = self._held_positions(start[0], now)
        for name, position in targets.items():
            index = self.limits.names.index(name)
            goal[index] = position
            nearest = np.clip(position, self.limits.low[index], self.limits.high[index])
            if nearest != position:
                raise RejectionError(self.limits.passed(index, "position", position, nearest))
        safety = self._safety
        return planning.plan_move(self.limits, start, goal, speed, safety.stop_time, safety.latency)

    def start(self, run: Run, clock: Callable[[], float]) -> None:
        assert run.trajectory and run.curve
        self._context.outputs.send_trajectory(self.name, run.trajectory)
        # A long trajectory takes a while to pack, and the controller starts only after that.
        self._follow(run.curve, now := clock())
        self._enters_zone = run.enters_zone
        previous, self.run, run.started = self.run, run, now
        if previous:
            previous.end("replaced by a newer trajectory")

    def moving(self, now: float) -> bool:
        running = self._curve is not None and now - self._started < self._curve.duration
        return running or self._stop_awaits_state or self._stop_due is not None

    def tick(self, now: float) -> None:
        if self._stop_awaits_state:
            with suppress(RejectionError):
                self._send_stop(self._present(now), now)
        elif self._stop_due is not None:
            self._stop(now)
        elif self.run and not self.moving(now):
            run, self.run = self.run, None
            run.end("")

    def brake(self, now: float, reason: str) -> None:
        settling = now <= self.watch_until and not self._stopping
        if not self._curve or not (self.run or settling):
            return
        self._stop(now)
        run, self.run = self.run, None
        if run:
            run.end(reason)

    def clock_leapt(self) -> None:
        # Whether the joints leapt too is unknown, and a stop aimed at the wrong place is a lunge.
        # Until a state says where they are, they are safer on the trajectory, which was checked.
        self._stop_awaits_state |= bool(self.run) or self._stop_due is not None

    def shift_clock(self, seconds: float) -> None:
        self._started += seconds

    def reference(self, time: float) -> Array | None:
        if self._curve is None or time < self._started:
            return None
        positions: Array = self._curve.sample(time - self._started)[0]
        return positions

    def _stop(self, now: float) -> None:
        try:
            self._send_stop(self._present(now), now)
        except RejectionError:
            if self._curve and not self._stop_awaits_state:
                self._send_stop(self._curve.state(now - self._started), now)

    def _send_stop(self, start: Array, now: float) -> None:
        """The controller ignores an empty trajectory, so a stop is a short one."""
        safety, (doubt, last_velocity) = self._safety, self._doubt(start, now)
        stop = planning.plan_stop(
            self.limits, start, safety.stop_time, doubt, safety.latency, last_velocity
        )
        along = now - self._started
        if self._stop_due is None:
            self._stop_due = along + LONGEST_DELAY
        if along < self._stop_due and start[1].any() and self._safer_on_path(stop, start, now):
            return
        self._context.outputs.send_trajectory(self.name, stop)
        self._follow(Curve.through(stop, start), now)
        self._stopping, self._stop_awaits_state = True, False

    def _safer_on_path(self, stop: Trajectory, start: Array, now: float) -> bool:
        """Joints that are off the checked path, or past a limit, gain nothing by keeping to it."""
        if self._stop_awaits_state or not self._curve:
            return False
        present, later = (
            self._curve.state(now - self._started + late) for late in (0, self._safety.latency)
        )
        with suppress(RejectionError):  # behind stale states, the path is all that is known
            if any(self.breaches(now)) or not self._is_near(present[0], start[0]).all():
                return False
        try:
            starts = [start, start + later - present]
            return runs_out_of_room(stop, starts, self.limits, self._enters_zone)
        except Exception:  # a check that fails must not hold up a stop
            return False

    def _present(self, now: float) -> Array:
        state = self._measured(now)
        state[0] += state[1] * self._age(now)
        return state

    def _follow(self, curve: Curve, now: float) -> None:
        self._curve, self._started = curve, now
        self._stopping, self._stop_due = False, None
        self.watch(now, now)
        self.watch_until = now + curve.duration + SETTLE_TIME

    def _doubt(self, assumed: Array, now: float) -> tuple[Array | None, Array | None]:
        """How far the joints may be from an even course when a stop arrives, and how fast, by case.

        Until then the curve changes their speed. Behind old states, they may also have stalled as
        they were last seen.
        """
        latency, gaps, velocities = self._safety.latency, [], []
        if self._curve and (along := now - self._started) < self._curve.duration:
            present = self._curve.state(along)
            change = self._curve.state(along + latency) - present
            gaps.append(np.abs(change[0] - present[1] * latency))
            velocities.append(assumed[1] + change[1])
        latest = self._context.senses.joints.latest
        states = [latest.get(name, _NEVER_SEEN) for name in self.limits.names]
        position, velocity, _, time = np.array(states).T
        if now - time.min() > latency:
            gap = np.abs(self.limits.difference(assumed[0], position))
            gaps.append(np.fmax(gap, np.abs(assumed[1]) * latency))
            velocities.append(velocity)
        return (np.max(gaps, axis=0), np.array(velocities)) if gaps else (None, None)

    def _measured(self, now: float) -> Array:
        states = self._context.senses.require(self.limits.names, now)
        start = np.array([(state.position, state.velocity, 0.0) for state in states]).T
        start[1, np.abs(start[1]) < self.limits.rest_velocity] = 0.0
        return start

    def _age(self, now: float) -> Array:
        return np.array(
            [now - s.time for s in self._context.senses.require(self.limits.names, now)]
        )

    def _starts(self, now: float) -> list[Array]:
        """The states that the controller may start from: the present one, and one a latency on."""
        measured, latency = self._measured(now), self._safety.latency
        if self.controller.interpolate_from_desired_state and self._curve:
            times = [now, now + latency] if self.moving(now) else [now]
            desired = [self._curve.state(time - self._started) for time in times]
            if self._is_near(desired[0][0], measured[0]).all():
                return desired
        if not measured[1].any():
            return [measured]
        later = measured.copy()
        later[0] += measured[1] * (self._age(now) + latency)
        return [measured, later]

    def _held_positions(self, measured: Array, now: float) -> Array:
        """Holding the measured position would let a loaded joint sag a little with each command."""
        if self._curve is None or self.moving(now):
            return measured.copy()
        target = self._curve.sample(self._curve.duration)[0]
        nearby = measured + self.limits.difference(target, measured)
        return np.where(self._is_near(target, measured), nearby, measured)

    def _is_near(self, target: Array, measured: Array) -> np.ndarray:
        gap = np.abs(self.limits.difference(target, measured))
        return gap <= _HOLD_TOLERANCES * self.limits.tolerance
