"""Tries a trajectory as it is, and then the adapter's other ways, until one passes the checks."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from meta_agent_ros.guard.adapt.trajectory import Adapter, Way
from meta_agent_ros.guard.channels.trajectory.brief import Brief
from meta_agent_ros.guard.channels.trajectory.planning import starting_in
from meta_agent_ros.guard.channels.trajectory.run import Run
from meta_agent_ros.hardware.motion.trajectory import Trajectory
from meta_agent_ros.hardware.profile import Safety
from meta_agent_ros.validation.verdict import Finding, RejectionError, Verdict

# Without `adapt`, a longer rejected trajectory is not tried, only to say whether it would pass.
_MOST_POINTS_FOR_A_HINT, _LONGEST_FOR_A_HINT = 2000, 60.0
_SLOW_DOWN_TRIES = 3
_NO_TIMING_CURES = {"clearance", "tool_clearance"}
_NO_WAY = Verdict((Finding("no way to this target was found", quantity="plan"),))


@dataclass(frozen=True)
class Adaptation:
    brief: Brief
    safety: Safety
    examine: Callable[[Trajectory], Run]

    def run(self, asked: Trajectory, delay: float, out_of_time: Callable[[], bool]) -> Run:
        """`asked` is stamped `delay` s after the brief's time."""
        brief, is_target = self.brief, self._is_target(asked, delay)
        if (
            brief.adapts
            and is_target
            and brief.targets.flows(brief.time, self.safety.command_timeout)
        ):
            return self._towards(asked, delay, None)
        run = self._attempt(lambda: self.examine(starting_in(asked, delay)))
        if brief.adapts and is_target:
            return self._towards(asked, delay, run if run.verdict.accepted else None)
        if run.verdict.accepted:
            return run
        if brief.adapts:
            return self._along(asked, delay, run)
        is_short = len(asked.times) <= _MOST_POINTS_FOR_A_HINT
        if is_short and asked.duration <= _LONGEST_FOR_A_HINT and not out_of_time():
            other = (
                self._towards(asked, delay, None) if is_target else self._along(asked, delay, run)
            )
            run.verdict = replace(run.verdict, adapt_would_pass=other.verdict.accepted)
        return run

    def _is_target(self, asked: Trajectory, delay: float) -> bool:
        """It says where to be in a moment, as Servo's do, and is no path to keep to."""
        timeout = self.safety.command_timeout
        if asked.efforts is not None or abs(asked.duration + delay) > timeout:
            return False
        goes_on = asked.values[1, :, -1].any() or self.brief.targets.flows(self.brief.time, timeout)
        is_a_point = len(asked.times) == 1
        return bool(self.brief.departure.starts and (is_a_point or delay < 0 or goes_on))

    def _adapter(self, asked: Trajectory) -> Adapter:
        brief = self.brief
        return Adapter(brief.limits, self.safety, brief.start_of(asked), brief.lateness)

    def _towards(self, asked: Trajectory, delay: float, accepted: Run | None) -> Run:
        brief, adapter, ahead = self.brief, self._adapter(asked), asked.duration + delay
        whole = brief.with_all_joints(asked)
        targets = adapter.next_targets(brief.targets, whole, brief.time, brief.time + ahead)
        ways = adapter.ways_to_target(targets, brief.time + brief.departure.wait, ahead)
        run = accepted or self._first_to_pass(ways, None)
        run.targets, run.goal = targets, _goal(asked)
        return run

    def _along(self, asked: Trajectory, delay: float, rejected: Run) -> Run:
        if {finding.quantity for finding in rejected.verdict.findings} & _NO_TIMING_CURES:
            return rejected
        with suppress(RejectionError):
            whole = self.brief.with_all_joints(starting_in(asked, delay))
            run = self._first_to_pass(self._adapter(asked).ways(whole), rejected)
            if run.goal:
                run.goal = {name: run.goal[name] for name in asked.joints}
            return run
        return rejected

    def _first_to_pass(self, ways: Iterable[Way], rejected: Run | None) -> Run:
        """If none does, the last refusal says what `adapt` cannot cure."""
        cause, run = "", rejected or Run(_NO_WAY, self.brief.controller)
        for way in ways:
            run, change = self._slowed_if_need_be(way)
            if run.verdict.accepted:
                run.verdict = run.verdict.telling_of(change + cause)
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
            return Run(error.verdict, self.brief.controller)


def _goal(asked: Trajectory) -> dict[str, float]:
    return dict(zip(asked.joints, asked.values[0, :, -1].tolist(), strict=True))
