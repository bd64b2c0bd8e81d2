"""What commands are put to: the guard itself, or its checker in another process."""

from collections.abc import Callable, Mapping, Sequence
from typing import Protocol

from meta_agent_ros.guard.channels.trajectory.run import Run
from meta_agent_ros.guard.channels.trajectory.tolerances import Tolerances
from meta_agent_ros.hardware.motion.grip import GripGoal
from meta_agent_ros.hardware.motion.tool_goal import ToolGoal
from meta_agent_ros.hardware.motion.trajectory import Trajectory
from meta_agent_ros.hardware.profile.controller import Gains
from meta_agent_ros.validation.verdict import Verdict


class Judging(Protocol):
    """`Guard` explains each of these."""

    @property
    def clock(self) -> Callable[[], float]: ...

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
    ) -> Run: ...

    def move(self, targets: Mapping[str, float], speed: float, commander: str = "") -> Run: ...

    def move_tool(self, goal: ToolGoal, speed: float, commander: str = "") -> Run: ...

    def grip(self, controller: str, goal: GripGoal) -> Run: ...

    def cancel(self, run: Run) -> None: ...

    def validate_stream(
        self, controller: str, values: Sequence[float], exact: bool = False
    ) -> Verdict: ...

    def validate_gains(self, joint: str, gains: Gains) -> Verdict: ...
