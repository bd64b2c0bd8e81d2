"""A trajectory's way through the guard: snapshot, check, commit.

In one process the guard does all three. Over ROS the checker does the check, and asks the guard's
process for the other two, so that no check holds up a brake.
"""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from meta_agent_ros.guard.checks.collision import UnderWay
from meta_agent_ros.guard.judge import Judge, require_a_move
from meta_agent_ros.guard.run import Run, refused, verdict_of
from meta_agent_ros.guard.trajectory.snapshot import StateSnapshot
from meta_agent_ros.guard.trajectory.tolerances import Tolerances
from meta_agent_ros.hardware.motion.grip import GripGoal
from meta_agent_ros.hardware.motion.tool_goal import ToolGoal
from meta_agent_ros.hardware.motion.trajectory import Trajectory
from meta_agent_ros.hardware.profile.controller import Gains
from meta_agent_ros.validation.verdict import Finding, RejectionError, Verdict

if TYPE_CHECKING:
    from meta_agent_ros.guard.checks.space.pairs import Watched

_TRIES = 3  # to join a motion under way, each allowing for how long the last check took
_LONGEST_ALLOWANCE = 10.0


class SnapshotRequest(NamedTuple):
    joints: tuple[str, ...]
    controller: str = ""  # by default the active one that has the joints
    commander: str | None = None  # None for a dry run
    points: int | None = None  # None for a move that is yet to be planned
    checking: float = 0.0  # seconds that the check may take


class Pipeline(ABC):
    def __init__(self, judge: Judge, clock: Callable[[], float], shadow: bool) -> None:
        self.judge, self.clock, self.shadow = judge, clock, shadow
        self.profile = judge.profile

    @abstractmethod
    def snapshot(self, request: SnapshotRequest) -> StateSnapshot:
        """Raises RejectionError if these joints may not move now."""

    @abstractmethod
    def commit(self, run: Run, commander: str) -> bool:
        """Send an accepted run. False if the joints have moved on since its snapshot.

        Raises RejectionError if they may no longer move.
        """

    @abstractmethod
    def cancel(self, run: Run) -> None:
        """Brake it, if it is still under way."""

    @abstractmethod
    def grip(self, controller: str, goal: GripGoal) -> Run:
        """Check a gripper's goal, and send it if it passes. Stream hooks see it too."""

    @abstractmethod
    def validate_stream(
        self, controller: str, values: Sequence[float], exact: bool = False
    ) -> Verdict: ...

    @abstractmethod
    def validate_gains(self, joint: str, gains: Gains) -> Verdict: ...

    @abstractmethod
    def install_room(self, room: "Watched | None", fault: str) -> list[UnderWay]:
        """New commands are held to it from now on. Returns those that were checked without it."""

    @abstractmethod
    def halt(self, controller: str, verdict: Verdict) -> None:
        """Brake it without latching, and say why."""

    def change_room(self, room: "Watched | None", fault: str = "") -> None:
        """To the planning scene's latest. With a `fault`, nothing moves until the next."""
        assert self.judge.body
        self.judge.body.room = room
        for each in self.install_room(room, fault):
            try:
                if finding := each.obstacle(self.judge.body):
                    raise RejectionError(finding)
            except Exception as error:
                self.halt(each.controller, verdict_of(error))

    def submit(
        self,
        trajectory: Trajectory,
        controller: str = "",
        *,
        delay: float = 0.0,
        hold_others: bool = False,
        commander: str = "",
        dry_run: bool = False,
        exact: bool = False,
        tolerances: Tolerances | None = None,
    ) -> Run:
        """Check a trajectory whose stamp is `delay` s from now, and send it if it passes.

        If `exact`, it is never adapted.
        """
        due, sender = delay and self.clock() + delay, None if dry_run else commander

        def check(snapshot: StateSnapshot) -> Run:
            left = due and due - snapshot.time
            run = self.judge.trajectory(snapshot, trajectory, left, hold_others, exact)
            run.tolerances = tolerances
            return run

        return self._pass(
            SnapshotRequest(trajectory.joints, controller, sender, len(trajectory.times)), check
        )

    def move(self, targets: Mapping[str, float], speed: float, commander: str = "") -> Run:
        """Plan a move to these positions, then treat it as any other trajectory."""
        try:
            require_a_move(targets, speed)
        except RejectionError as error:
            return refused(error)
        request = SnapshotRequest(tuple(targets), commander=commander)
        return self._pass(request, lambda snapshot: self.judge.move(snapshot, targets, speed))

    def move_tool(self, goal: ToolGoal, speed: float, commander: str = "") -> Run:
        """Plan a straight move of the tool, then treat it as any other trajectory."""
        try:
            request = SnapshotRequest(self.judge.tool_joints(goal, speed), commander=commander)
        except RejectionError as error:
            return refused(error)
        return self._pass(request, lambda snapshot: self.judge.move_tool(snapshot, goal, speed))

    def on_judged(self, run: Run) -> None:  # noqa: B027 - only the checker draws what it judges
        pass

    def _pass(self, request: SnapshotRequest, check: Callable[[StateSnapshot], Run]) -> Run:
        try:
            for _ in range(_TRIES):
                began = time.monotonic()
                self.on_judged(run := check(self.snapshot(request)))
                if not run.verdict.accepted or request.commander is None or self.shadow:
                    run.end_unsent(self.shadow)
                    return run
                if self.commit(run, request.commander):
                    return run
                allowance = min(1.5 * (time.monotonic() - began), _LONGEST_ALLOWANCE)
                request = request._replace(checking=allowance)
            cause = "the joints moved on while it was checked; send it at rest, or in parts"
            raise RejectionError(Finding(cause, quantity="time"))
        except Exception as error:
            return refused(error, request.controller)
