"""Other ways to run a trajectory that does not pass as it is, the least changed first."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from meta_agent_ros.guard.adapt.chunks import Slide, blended, slid_along
from meta_agent_ros.guard.adapt.follower import Follower
from meta_agent_ros.guard.adapt.retiming import Retiming
from meta_agent_ros.guard.adapt.targets import Targets
from meta_agent_ros.guard.checks.extrema import control_points, peaks_above
from meta_agent_ros.guard.checks.limits import Limits
from meta_agent_ros.guard.trajectory import planning
from meta_agent_ros.guard.trajectory.active import followed_by
from meta_agent_ros.hardware.motion.curve import Curve
from meta_agent_ros.hardware.motion.trajectory import Array, Trajectory
from meta_agent_ros.hardware.profile import Safety
from meta_agent_ros.validation.verdict import Cause, Finding, RejectionError, adapted

_RAMP_TIME = 0.02  # the least time in which the acceleration builds up
_JOINING_TIMES = 0.05, 0.1, 0.2, 0.35, 0.5  # seconds into a trajectory, at which it may be joined
_CUT_OFF = 0.25  # share of the path's tolerance by which a curve may bulge past a joint's range
_STEP = 0.01  # between the points that follow a stream of targets
_JITTER = 0.02  # by which the next target may be late
_STEP_AGE = 0.015  # seconds by which the start may be older than a target that arrives
_STOPS_SHORT = "it stops short of its target"


class Way(NamedTuple):
    trajectory: Trajectory
    change: str
    may_slow: bool = False  # it starts at rest, so stretching its time keeps it whole


@dataclass(frozen=True, eq=False)
class Adapter:
    limits: Limits
    safety: Safety
    start: Array  # (3, joints), from which what is sent sets out

    def ways(self, asked: Trajectory) -> Iterator[Way]:
        """`asked` has all of the joints. Nothing is offered for a point outside the range."""
        start = self._start_near(asked.values[0, :, 0])
        low, high = np.minimum(self.limits.low, start[0]), np.maximum(self.limits.high, start[0])
        if (low > asked.values[0].T).any() or (high < asked.values[0].T).any():
            return
        ending = ", to rest at its last point" if asked.values[1, :, -1].any() else ""
        for way in self._retimed(asked, start, low, high):
            yield way._replace(change=way.change + ending)

    def fitted(self, chunk: Trajectory) -> tuple[Trajectory, list[Finding]]:
        """A chunk, brought within the ranges, and blended with the motion under way.

        One that is far outside them is left so, and no way is then offered for it.
        """
        points, changes = chunk.values[0].T, []
        start, follower = self._start_near(points[0]), self._follower
        try:
            for index, extreme in enumerate([points[0], points.min(axis=0), points.max(axis=0)]):
                follower.within_range(extreme, start[0], is_first=not index)
        except RejectionError:
            return chunk, []
        low, high = np.minimum(follower.low, start[0]), np.maximum(follower.high, start[0])
        if (outside := follower.is_outside(points, start[0])).any():
            cuts = np.clip(points, low, high) - points
            worst = cuts[np.abs(cuts).argmax(axis=0), np.arange(len(low))] * outside.any(axis=0)
            changes = [adapted(Cause.RANGE, "it is brought within the range", chunk.joints, worst)]
        if start[1].any():
            chunk = blended(chunk, start, self.limits.tolerance)
        elif not changes:
            return chunk, []
        inside = np.clip(chunk.values[0].T, low, high)
        return Trajectory.from_arrays(chunk.joints, chunk.times, inside), changes

    def next_targets(self, targets: Targets, asked: Trajectory, now: float) -> Targets:
        """Raises RejectionError for a point far outside the range."""
        timeout, target = self.safety.command_timeout, asked.values[0, :, -1]
        if flows := targets.beat.flows(now, timeout):
            target = targets.positions[-1] + self.limits.difference(target, targets.positions[-1])
        position = self._start_near(target)[0]
        target = self._follower.within_range(target, position, is_first=not flows)
        return targets.followed_by(target, position, now, self.limits, timeout)

    def remarks(self, targets: Targets, asked: Trajectory, now: float) -> list[Finding]:
        start = self._start_near(targets.positions[-1])
        return list(self._follower.remarks(start, targets, now, asked.values[0, :, -1], _STEP_AGE))

    def ways_to_target(self, targets: Targets, now: float, caution: float | None) -> Iterator[Way]:
        """Each ends at rest, in case no other target follows."""
        goal, is_far = targets.positions[-1], targets.at(now).is_far
        near = self._chase(targets, self._start_near(goal), now, caution)
        there, speeds = near.values[:, :, -1], self._follower.velocity * (caution or 1.0)
        speeds = np.where(is_far, np.minimum(speeds, self._follower.approach_speed), speeds)
        if rest := self._transition(there, _resting(goal), speeds=speeds):
            yield Way(followed_by(near, rest), "")
        if stop := self._transition(there, None):
            yield Way(followed_by(near, stop), _STOPS_SHORT)

    def ways_past(self, targets: Targets, now: float, slide: Slide) -> Iterator[Way]:
        """To rest, as near to the target as sliding along the obstacles leads."""
        start, follower = self._start_near(targets.positions[-1]), self._follower
        speeds = np.where(targets.at(now).is_far, follower.approach_speed, follower.velocity)
        gaps, reach = targets.positions[-1] - start[0], speeds * self.safety.command_timeout
        goal = start[0] + slide(start[0], gaps.clip(-reach, reach), gaps)
        if move := self._transition(start, _resting(goal), speeds=speeds):
            yield Way(move, "")

    def slid(self, chunk: Trajectory, slide: Slide) -> Trajectory:
        return slid_along(chunk, self._start_near(chunk.values[0, :, 0])[0], slide)

    def ways_to_rest(self) -> Iterator[Way]:
        if stop := self._transition(self.start, None):
            yield Way(stop, _STOPS_SHORT)

    @cached_property
    def _follower(self) -> Follower:
        return Follower(self.limits)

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

    def _retimed(self, asked: Trajectory, start: Array, low: Array, high: Array) -> Iterator[Way]:
        shape = "along its path"
        if self._bulges(asked, start, low, high):
            shape = "along straight lines, since its curve leaves a joint's range"
            values = asked.values * np.array([1.0, 0.0, 0.0])[:, None, None]
            asked = replace(asked, values=values, given=np.ones_like(asked.given))
        retiming = Retiming(self.limits, self.limits.acceleration, self._tolerance)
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
        if asked.times[0] == 0 and not self._is_on_the_way(asked.values[0, :, 0], start):
            return None
        if len(asked.times) == 1:
            goal = _resting(asked.values[0, :, 0])
            return self._transition(start, goal, max(asked.duration, _STEP))
        retimed, best = retiming.of(asked, start, flying=True), None
        for time in _JOINING_TIMES:
            point = min(int(np.searchsorted(retimed.times, time)), len(retimed.times) - 1)
            due = max(float(retimed.times[point]), _STEP)
            join = self._transition(start, retimed.values[:, :, point], due)
            if join and (best is None or join.duration - due < best[0] - _STEP):
                best = join.duration - due, join, point
        if best is None:
            return None
        _, join, point = best
        return followed_by(join, planning.from_moment(retimed, float(retimed.times[point])))

    def _move(self, start: Array, goal: Array) -> Trajectory:
        return planning.plan_move(self.limits, start, goal, 0.95)

    def _transition(
        self,
        start: Array,
        end: Array | None,
        least_time: float = _RAMP_TIME,
        speeds: Array | None = None,
    ) -> Trajectory | None:
        """With `speeds` of their own, the joints need not keep in step."""
        follower = self._follower
        rates = np.array([follower.velocity if speeds is None else speeds, follower.acceleration])
        if end is not None:
            rates = np.maximum(rates, np.abs(end[1:]) * 1.001)
        rates = np.vstack([rates, np.minimum(follower.jerk, rates[1] / _RAMP_TIME)])
        return planning.transition(self.limits, rates, start, end, least_time, speeds is None)

    def _chase(
        self, targets: Targets, start: Array, now: float, caution: float | None
    ) -> Trajectory:
        """Until the next target should take over."""
        steps, states = int(np.ceil((targets.beat.period + _JITTER) / _STEP)), [start]
        cautions = None if caution is None else np.full(len(self.limits.names), caution)
        for step in range(steps):
            position, velocity, before = state = states[-1]
            # The acceleration is reached only at the end of the step.
            reference = targets.at(now + step * _STEP)
            coming = targets.at(now + (step + 1) * _STEP).acceleration
            reference = reference._replace(acceleration=coming)
            after = self._follower.towards(state, reference, _STEP, cautions)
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
