"""Other ways to run a trajectory that does not pass as it is, the least changed first."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from meta_agent_ros.guard.adapt.follower import Follower
from meta_agent_ros.guard.adapt.retiming import Retiming
from meta_agent_ros.guard.adapt.targets import Targets
from meta_agent_ros.guard.adapt.transitions import transition
from meta_agent_ros.guard.channels.trajectory import planning
from meta_agent_ros.guard.channels.trajectory.course import followed_by
from meta_agent_ros.guard.checks.extrema import control_points, peaks_above
from meta_agent_ros.guard.checks.limits import BRAKING_SHARE, Limits
from meta_agent_ros.hardware.motion.curve import Curve
from meta_agent_ros.hardware.motion.trajectory import Array, Trajectory
from meta_agent_ros.hardware.profile import Safety
from meta_agent_ros.validation.verdict import RejectionError

_SHORTEST_TAIL = 0.01
_JOINING_TIMES = 0.05, 0.1, 0.2, 0.35, 0.5  # seconds into a trajectory, at which it may be joined
_CUT_OFF = 0.25  # share of the path's tolerance by which a curve may bulge past a joint's range
_STEP = 0.01  # between the points that follow a stream of targets
_JITTER = 0.02  # by which the next target may be late


class Way(NamedTuple):
    trajectory: Trajectory
    change: str
    may_slow: bool = False  # it starts at rest, so stretching its time keeps it whole


@dataclass(frozen=True, eq=False)
class Adapter:
    limits: Limits
    safety: Safety
    start: Array  # (3, joints), from which what is sent sets out
    lateness: float | None  # by which that may slip; None if it is spliced

    def ways(self, asked: Trajectory) -> Iterator[Way]:
        """`asked` has all of the joints. Nothing is offered for a point outside the range."""
        start = self._start_near(asked.values[0, :, 0])
        low, high = np.minimum(self.limits.low, start[0]), np.maximum(self.limits.high, start[0])
        if (low > asked.values[0].T).any() or (high < asked.values[0].T).any():
            return
        if tailed := self._with_tail(asked):
            tail = f"a braking tail of {tailed.duration - asked.duration:.3g} s was added"
            yield Way(tailed, tail)
            for way in self._retimed(tailed, start, low, high):
                yield way._replace(change=f"{tail}, and {way.change}")
        yield from self._retimed(asked, start, low, high)

    def ways_to_target(self, targets: Targets, time: float, ahead: float) -> Iterator[Way]:
        """They set out at `time`. The last target was due `ahead` s after it was heard."""
        names, follower, goal = self.limits.names, self._follower, targets.positions[-1]
        start, change = self._start_near(goal), "it is followed as one of a stream of targets"
        if self.lateness is not None and start[1].any():
            with suppress(RejectionError):
                yield Way(self._move(start, goal), change)
            return
        near = self._chase(targets, start, time, ahead)
        there = near.values[:, :, -1]
        if rest := transition(names, follower, there, _resting(goal), in_step=False):
            yield Way(followed_by(near, rest), change)
        if stop := transition(names, follower, there, None):
            yield Way(followed_by(near, stop), "it stops short of its target")
        if stop := transition(names, follower, start, None):
            yield Way(stop, "it stops short of its target")

    def next_targets(self, targets: Targets, asked: Trajectory, now: float, due: float) -> Targets:
        timeout, position = self.safety.command_timeout, asked.values[0, :, -1]
        if targets.flows(now, timeout):
            last = targets.positions[-1]
            position = last + self.limits.difference(position, last)
        position = self._follower.within_range(position)
        return targets.followed_by(position, due, now, self.limits, timeout)

    @cached_property
    def _acceleration(self) -> Array:
        return planning.deceleration(self.limits, self.safety.stop_time)

    @cached_property
    def _follower(self) -> Follower:
        return Follower(self.limits, self._acceleration)

    @cached_property
    def _tolerance(self) -> Array:
        safety = self.safety
        return self.limits.per_radian * safety.path_tolerance

    def _start_near(self, position: Array) -> Array:
        """A continuous joint's start, on the turn that is nearest."""
        start = self.start.copy()
        nearest = position - self.limits.difference(position, start[0])
        start[0] = np.where(self.limits.wraps, nearest, start[0])
        return start

    def _with_tail(self, asked: Trajectory) -> Trajectory | None:
        """Straight on to rest, as far as the range allows."""
        limits, (position, velocity, _) = self.limits, asked.values[:, :, -1]
        speed = np.abs(velocity)
        if (speed <= limits.rest_velocity).all():
            return None
        room = np.where(velocity > 0, self._follower.high - position, position - self._follower.low)
        needed = (speed / self._acceleration).max() / BRAKING_SHARE
        duration = round(float(min(needed, (2 * room[speed > 0] / speed[speed > 0]).min())), 6)
        if duration < _SHORTEST_TAIL:
            return None
        end = position + velocity * duration / 2
        return followed_by(
            asked, Trajectory.from_arrays(asked.joints, [duration], [end], [0 * end])
        )

    def _retimed(self, asked: Trajectory, start: Array, low: Array, high: Array) -> Iterator[Way]:
        shape = "along its path"
        if self._bulges(asked, start, low, high):
            shape = "along straight lines, since its curve leaves a joint's range"
            values = asked.values * np.array([1.0, 0.0, 0.0])[:, None, None]
            asked = replace(asked, values=values, given=np.ones_like(asked.given))
        retiming = Retiming(self.limits, self._acceleration, self._tolerance)
        is_due, is_moving = asked.times[0] == 0, bool(start[1].any())
        if is_moving and (joined := self._joined(asked, start, retiming)):
            yield Way(joined, "it was joined to the motion under way, and retimed")
        if is_due and len(asked.times) == 1:
            return
        retimed = retiming.of(asked, start * np.array([[1.0], [0.0], [0.0]]))
        change = f"it was retimed {shape}, from {asked.duration:.3g} s to {retimed.duration:.3g} s"
        if not is_moving:
            yield Way(retimed if is_due else _without_first(retimed), change, may_slow=True)
        elif not is_due or self._is_on_the_way(asked.values[0, :, 0], start):
            back = self._move(start, retimed.values[0, :, 0])
            yield Way(followed_by(back, retimed), f"the joints first stop at its start; {change}")

    def _bulges(self, asked: Trajectory, start: Array, low: Array, high: Array) -> bool:
        curve, slack = Curve.through(asked, start), self._tolerance * _CUT_OFF
        control = control_points(curve, 0)
        above = peaks_above(control, curve.knots, high + slack)
        return bool(above or peaks_above(-control, curve.knots, slack - low))

    def _is_on_the_way(self, first: Array, start: Array) -> bool:
        """The sender saw the joints there a moment ago."""
        travel = self.limits.velocity * self.safety.command_timeout
        return bool((np.abs(first - start[0]) <= travel + self.limits.tolerance).all())

    def _joined(self, asked: Trajectory, start: Array, retiming: Retiming) -> Trajectory | None:
        names, is_due = self.limits.names, asked.times[0] == 0
        is_far = is_due and not self._is_on_the_way(asked.values[0, :, 0], start)
        if is_far or self.lateness is not None:
            return None
        if len(asked.times) == 1:
            goal = _resting(asked.values[0, :, 0])
            return transition(names, self._follower, start, goal, max(asked.duration, _STEP))
        retimed, best = retiming.of(asked, start, flying=True), None
        for time in _JOINING_TIMES:
            point = min(int(np.searchsorted(retimed.times, time)), len(retimed.times) - 1)
            due = max(float(retimed.times[point]), _STEP)
            join = transition(names, self._follower, start, retimed.values[:, :, point], due)
            if join and (best is None or join.duration - due < best[0] - _STEP):
                best = join.duration - due, join, point
        if best is None:
            return None
        _, join, point = best
        return followed_by(join, planning.from_moment(retimed, float(retimed.times[point])))

    def _move(self, start: Array, goal: Array) -> Trajectory:
        stop_time = self.safety.stop_time
        return planning.plan_move(self.limits, start, goal, 0.95, stop_time, self.lateness)

    def _chase(self, targets: Targets, start: Array, time: float, ahead: float) -> Trajectory:
        """Until the next target should take over. Targets not yet heard of are extrapolated."""
        follower, period = self._follower, targets.period
        steps = int(np.ceil((period + _JITTER) / _STEP))
        unheard = time - targets.heard_at + period - ahead
        time -= min(max(unheard, 0.0), period + _JITTER)
        states = [start]
        for step in range(steps):
            position, velocity, before = state = states[-1]
            target, target_velocity = targets.at(time + step * _STEP, np.inf)
            wanted = follower.velocity_towards(position, target, target_velocity)
            after = follower.next_acceleration(state, wanted, _STEP, _STEP)
            position = position + velocity * _STEP + (2 * before + after) * _STEP**2 / 6
            states.append(np.array([position, velocity + (before + after) * _STEP / 2, after]))
        times = np.round(_STEP * np.arange(1, steps + 1), 9)
        return Trajectory.from_arrays(self.limits.names, times, *np.swapaxes(states[1:], 0, 1))


def _resting(position: Array) -> Array:
    return np.array([position, 0 * position, 0 * position])


def _without_first(trajectory: Trajectory) -> Trajectory:
    efforts = None if trajectory.efforts is None else trajectory.efforts[:, 1:]
    points = trajectory.times[1:], trajectory.values[:, :, 1:], trajectory.given[1:], efforts
    return Trajectory(trajectory.joints, *points)
