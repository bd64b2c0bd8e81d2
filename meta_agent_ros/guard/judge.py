"""Judges commands from a snapshot, with the users' hooks. It takes any time, and sends nothing."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from meta_agent_ros.guard.adapt.adaptation import Adaptation
from meta_agent_ros.guard.adapt.sliding import slid
from meta_agent_ros.guard.checks.derived import derivations
from meta_agent_ros.guard.checks.registry import checks_for
from meta_agent_ros.guard.gains.feedforward import with_efforts
from meta_agent_ros.guard.run import Run
from meta_agent_ros.guard.trajectory.planning import starting_in
from meta_agent_ros.guard.trajectory.snapshot import StateSnapshot
from meta_agent_ros.hardware.motion.tool_goal import ToolGoal
from meta_agent_ros.hardware.motion.trajectory import Trajectory
from meta_agent_ros.hardware.profile import HardwareProfile
from meta_agent_ros.validation.hooks import Action, HookChain, Stage
from meta_agent_ros.validation.verdict import Finding, RejectionError, Verdict

if TYPE_CHECKING:
    from meta_agent_ros.guard.checks.body import Body


class Judge:
    """Its profile is a completed one. It raises RejectionError where there is nothing to judge."""

    def __init__(
        self, profile: HardwareProfile, hooks: HookChain, only_brakes: bool = False
    ) -> None:
        self.notes = list(derivations(profile))  # also of links that are not checked in full
        self.body: Body | None = None
        if profile.urdf:
            from meta_agent_ros.guard.checks import body

            self.body = body.Body(profile, profile.urdf)
            if profile.collision and not only_brakes:
                self.notes += self.body.watched.notes
        self.profile, self._hooks, self._checks = profile, hooks, checks_for(profile)

    def trajectory(
        self,
        snapshot: StateSnapshot,
        trajectory: Trajectory,
        delay: float = 0.0,
        hold_others: bool = False,
        exact: bool = False,
        planned: bool = False,
    ) -> Run:
        """Its stamp is `delay` s after the snapshot's time. If `exact`, it is never adapted.

        Feed-forward is added unless it is `exact`; a `planned` move always gets it.
        """
        left_out = [name for name in snapshot.limits.names if name not in trajectory.joints]
        if left_out and not (hold_others or snapshot.allows_partial_goals):
            cause = f"left out, but {snapshot.controller} does not allow partial joint lists"
            raise RejectionError(Finding(cause, joint=left_out[0], quantity="joint"))
        examine = partial(snapshot.examine, checks=self._checks, body=self.body)
        if exact:
            run = examine(starting_in(trajectory, delay))
        else:
            joints = snapshot.pose, snapshot.limits, snapshot.detour
            slide = partial(slid, self._checks, self.body, *joints) if self.body else None
            adaptation = Adaptation(snapshot, self.profile.safety, examine, slide)
            run = adaptation.run(trajectory, delay)
        run.asked = trajectory
        if run.verdict.accepted and (planned or not exact):
            self._feed_forward(run, snapshot, examine)
        if run.verdict.accepted:
            hooked = self.ask_hooks("trajectory", snapshot.controller, trajectory=run.trajectory)
            notes = run.verdict.findings if hooked.accepted else ()
            run.verdict = replace(hooked, findings=(*notes, *hooked.findings))
        return run

    def move(
        self,
        snapshot: StateSnapshot,
        targets: Mapping[str, float],
        speed: float,
    ) -> Run:
        """Plan a move to these positions, then treat it as any other trajectory."""
        run = self._planned(snapshot, snapshot.plan(targets, speed))
        run.goal = dict(targets)
        return run

    def tool_joints(self, goal: ToolGoal, speed: float) -> tuple[str, ...]:
        """Those that a move of the tool needs a snapshot for."""
        require_a_speed(speed)
        if not self.body:
            raise RejectionError(
                Finding("moving the tool needs the profile's urdf", quantity="plan")
            )
        from meta_agent_ros.guard.tool_moves import tool_and_joints

        return tool_and_joints(self.profile, self.body, goal.link)[1]

    def move_tool(
        self,
        snapshot: StateSnapshot,
        goal: ToolGoal,
        speed: float,
    ) -> Run:
        from meta_agent_ros.guard.tool_moves import plan_tool_move, tool_and_joints

        assert self.body
        tool, joints = tool_and_joints(self.profile, self.body, goal.link)
        planned = plan_tool_move(self.body, snapshot, tool, joints, goal, speed)
        return self._planned(snapshot, planned)

    def _planned(
        self,
        snapshot: StateSnapshot,
        planned: Trajectory,
    ) -> Run:
        run = self.trajectory(snapshot, planned, exact=True, planned=True)
        # The planners know nothing of torque or tool speed.
        for margin in 1.0, 1.25:
            if run.verdict.slow_down:
                planned = planned.slowed(run.verdict.slow_down * margin)
                run = self.trajectory(snapshot, planned, exact=True, planned=True)
        return run

    def _feed_forward(
        self, run: Run, snapshot: StateSnapshot, examine: Callable[[Trajectory], Run]
    ) -> None:
        """Efforts that fail a check are left out, since the path has passed without them."""
        if tuple(snapshot.command_interfaces) != ("effort",):
            return
        controller = self.profile.controllers[snapshot.controller]
        if not (
            controller.feedforward
            and run.trajectory
            and run.curve
            and run.trajectory.efforts is None
        ):
            return
        if fed := with_efforts(run.trajectory, run.curve, controller, self.body, snapshot.pose):
            with suppress(RejectionError):
                if (again := examine(fed)).verdict.accepted:
                    run.trajectory, run.curve = again.trajectory, again.curve

    def ask_hooks(self, kind: str, name: str, **inputs: Any) -> Verdict:
        return self._hooks.run(Stage.BEFORE, Action(kind, name, inputs, profile=self.profile))


def require_a_speed(speed: float) -> None:
    if not 0 < speed <= 1:
        raise RejectionError(Finding(f"speed {speed} is not in (0, 1]", quantity="format"))


def require_a_move(targets: Mapping[str, float], speed: float) -> None:
    require_a_speed(speed)
    # This refuses an empty request, and a position that is not a number.
    Trajectory.from_arrays(list(targets), [0.0], [list(targets.values())])
