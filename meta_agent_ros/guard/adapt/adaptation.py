"""Tries a trajectory as it is, and then the adapter's other ways, until one passes the checks."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain

import numpy as np

from meta_agent_ros.guard.adapt import chunks
from meta_agent_ros.guard.adapt.targets import Targets
from meta_agent_ros.guard.adapt.trajectory import Adapter, Way
from meta_agent_ros.guard.checks.interface import OF_DISTANCES
from meta_agent_ros.guard.run import Run
from meta_agent_ros.guard.trajectory.planning import starting_in
from meta_agent_ros.guard.trajectory.snapshot import StateSnapshot
from meta_agent_ros.hardware.motion.curve import Curve
from meta_agent_ros.hardware.motion.trajectory import Array, Trajectory
from meta_agent_ros.hardware.profile import Safety
from meta_agent_ros.validation.verdict import Cause, Finding, RejectionError, Verdict, adapted

# Without `adapt`, a longer rejected trajectory is not tried, only to say whether it would pass.
_MOST_POINTS_FOR_A_HINT, _LONGEST_FOR_A_HINT = 2000, 60.0
_SLOW_DOWN_TRIES = 3
_COMPARED = 200  # moments, at which what is sent is held against what was asked
_CAUTIONS = 1.0, 0.5, 0.2  # shares of the velocity limits, where following a target takes too much
_NO_WAY = Verdict((Finding("no way to this target was found", quantity="plan"),))


@dataclass(frozen=True)
class Adaptation:
    snapshot: StateSnapshot
    safety: Safety
    examine: Callable[[Trajectory], Run]
    slide: chunks.Slide | None = None

    def run(self, asked: Trajectory, delay: float) -> Run:
        """`asked` is stamped `delay` s after the snapshot's time."""
        snapshot, is_target = self.snapshot, self._is_target(asked, delay)
        if (
            snapshot.adapts
            and is_target
            and snapshot.targets.beat.flows(snapshot.time, self.safety.command_timeout)
        ):
            return self._towards(asked, None)
        run = self._attempt(lambda: self.examine(starting_in(asked, delay)))
        if snapshot.adapts and is_target:
            return self._towards(asked, run if run.verdict.accepted else None)
        if run.verdict.accepted:
            return run
        if snapshot.adapts and chunks.is_chunk(asked, self.safety.command_timeout):
            return self._chunk(asked, delay, run)
        if snapshot.adapts:
            return self._along(asked, delay, run)
        is_short = len(asked.times) <= _MOST_POINTS_FOR_A_HINT
        if is_short and asked.duration <= _LONGEST_FOR_A_HINT:
            other = self._towards(asked, None) if is_target else self._along(asked, delay, run)
            run.verdict = replace(run.verdict, adapt_would_pass=other.verdict.accepted)
        return run

    def _is_target(self, asked: Trajectory, delay: float) -> bool:
        """It says where to be in a moment, as Servo's do, and is no path to keep to."""
        timeout = self.safety.command_timeout
        if asked.efforts is not None or abs(asked.duration + delay) > timeout:
            return False
        goes_on = asked.values[1, :, -1].any() or self.snapshot.targets.beat.flows(
            self.snapshot.time, timeout
        )
        is_a_point = len(asked.times) == 1
        has_a_start = self.snapshot.start_state.state is not None
        return has_a_start and bool(is_a_point or delay < 0 or goes_on)

    def _adapter(self, asked: Trajectory) -> Adapter:
        snapshot = self.snapshot
        return Adapter(snapshot.limits, self.safety, snapshot.start_of(asked))

    def _towards(self, asked: Trajectory, accepted: Run | None) -> Run:
        snapshot, adapter, now = self.snapshot, self._adapter(asked), self.snapshot.time
        try:
            whole = snapshot.with_all_joints(asked)
            targets = adapter.next_targets(snapshot.targets, whole, now)
        except RejectionError as error:
            return Run(error.verdict, snapshot.controller)
        run = accepted or self._following(adapter, targets)
        if run.verdict.accepted and not accepted:
            run.verdict = run.verdict.telling_of(*adapter.remarks(targets, whole, now))
        run.targets, run.goal = targets, _goal(asked)
        return run

    def _following(self, adapter: Adapter, targets: Targets) -> Run:
        now, goal = self.snapshot.time, targets.positions[-1]
        run = self._first_to_pass(adapter.ways_to_target(targets, now, None), None, goal)
        for caution in _CAUTIONS:
            if run.verdict.accepted or _is_beyond_timing(run):
                break
            found = run.verdict.findings[0]
            run = self._first_to_pass(adapter.ways_to_target(targets, now, caution), None, goal)
            if run.verdict.accepted:
                self._tell(run, Cause.SLOWED, f"it is slowed ({found.message})", goal, found)
        if run.verdict.accepted:
            return run
        found, ways = run.verdict.findings[0], adapter.ways_to_rest()
        if self.slide and _is_beyond_timing(run):
            ways = chain(adapter.ways_past(targets, now, self.slide), ways)
        if not (held := self._first_to_pass(ways, run, goal)).verdict.accepted:
            return run
        self._tell(held, Cause.HELD_BACK, f"it is held back: {found.message}", goal, found)
        return held

    def _chunk(self, asked: Trajectory, delay: float, rejected: Run) -> Run:
        """Where it would collide, it slides along the obstacle, or else ends before it."""
        snapshot = self.snapshot
        try:
            whole = snapshot.with_all_joints(starting_in(asked, delay))
        except RejectionError:
            return rejected
        adapter = self._adapter(asked)
        chunk, changes = adapter.fitted(whole)
        run = self._first_to_pass(adapter.ways(chunk), rejected, whole)
        if self.slide and _is_beyond_timing(run):
            found = run.verdict.findings[0]
            run = self._held_back(adapter, adapter.slid(chunk, self.slide), run, whole)
            if run.verdict.accepted:
                self._tell(run, Cause.HELD_BACK, f"it is held back: {found.message}", whole, found)
        if run.verdict.accepted:
            run.verdict, run.goal = run.verdict.telling_of(*changes), _goal(asked)
        return run

    def _held_back(self, adapter: Adapter, slid: Trajectory, run: Run, asked: Trajectory) -> Run:
        """All of the chunk that has slid, or else as much of it as passes."""
        run = self._first_to_pass(adapter.ways(slid), run, asked)
        if not (_is_beyond_timing(run) and run.curve):
            return run
        fault = run.curve.sample(run.verdict.findings[0].time or 0.0)[0]
        ways = chain.from_iterable(map(adapter.ways, chunks.beginnings(slid, fault)))
        return self._first_to_pass(ways, run, asked)

    def _tell(
        self, run: Run, cause: Cause, change: str, asked: Trajectory | Array, by: Finding | None
    ) -> None:
        """With each joint's greatest distance from where a trajectory has it, or from a target."""
        assert run.curve
        limits = self.snapshot.limits
        if isinstance(asked, Trajectory):
            times = np.linspace(0, max(asked.duration, run.curve.duration), _COMPARED)
            wanted = Curve.through(asked, self.snapshot.start_of(asked)).sample(times)
        else:
            times, wanted = np.array([run.curve.duration]), asked
        gaps = limits.difference(run.curve.sample(times), wanted)
        worst = gaps[np.abs(gaps).argmax(axis=0), np.arange(len(limits.names))].round(6)
        run.verdict = run.verdict.telling_of(adapted(cause, change, limits.names, worst, by))

    def _along(self, asked: Trajectory, delay: float, rejected: Run) -> Run:
        if _is_beyond_timing(rejected):
            return rejected
        with suppress(RejectionError):
            whole = self.snapshot.with_all_joints(starting_in(asked, delay))
            run = self._first_to_pass(self._adapter(asked).ways(whole), rejected, whole)
            if run.goal:
                run.goal = {name: run.goal[name] for name in asked.joints}
            return run
        return rejected

    def _first_to_pass(
        self, ways: Iterable[Way], rejected: Run | None, asked: Trajectory | Array
    ) -> Run:
        """If none does, the last refusal says what `adapt` cannot cure."""
        cause, run = "", rejected or Run(_NO_WAY, self.snapshot.controller)
        for way in ways:
            run, change = self._slowed_if_need_be(way)
            if run.verdict.accepted:
                if change:
                    kind = Cause.RETIMED if isinstance(asked, Trajectory) else Cause.SLOWED
                    by = rejected.verdict.findings[0] if rejected else None
                    self._tell(run, kind, change + cause, asked, by)
                return run
            cause = "" if rejected else f" ({run.verdict.findings[0].message})"
        return run

    def _slowed_if_need_be(self, way: Way) -> tuple[Run, str]:
        """Retiming knows nothing of torque or tool speed."""
        trajectory, change = way.trajectory, way.change
        run = self._attempt(lambda: self.examine(trajectory))
        for _ in range(_SLOW_DOWN_TRIES):
            if not (way.may_slow and run.verdict.slow_down):
                break
            limit = run.verdict.findings[0].quantity.replace("_", " ")
            trajectory = trajectory.slowed(run.verdict.slow_down)
            change = f"{way.change}, then slowed to {trajectory.duration:.3g} s for its {limit}"
            run = self._attempt(partial(self.examine, trajectory))
        run.verdict = replace(run.verdict, slow_down=None)
        return run, change

    def _attempt(self, examine: Callable[[], Run]) -> Run:
        try:
            return examine()
        except RejectionError as error:
            return Run(error.verdict, self.snapshot.controller)


def _is_beyond_timing(run: Run) -> bool:
    return any(finding.quantity in OF_DISTANCES for finding in run.verdict.findings)


def _goal(asked: Trajectory) -> dict[str, float]:
    return dict(zip(asked.joints, asked.values[0, :, -1].tolist(), strict=True))
