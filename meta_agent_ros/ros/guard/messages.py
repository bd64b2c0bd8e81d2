"""What the guard's processes say to each other. A handler is called with a message's fields."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from meta_agent_ros.guard.pipeline import SnapshotRequest
from meta_agent_ros.guard.run import Run
from meta_agent_ros.guard.trajectory.tolerances import Tracking
from meta_agent_ros.hardware.motion.grip import Grip, GripGoal
from meta_agent_ros.hardware.motion.outcome import Outcome
from meta_agent_ros.hardware.profile.controller import Gains
from meta_agent_ros.ros.guard.child_setup import Setup
from meta_agent_ros.validation.verdict import Verdict

if TYPE_CHECKING:
    from meta_agent_ros.guard.checks.space.pairs import Watched

# From the guard to both of its children.


class Start(NamedTuple):
    setup: Setup


class Ping(NamedTuple):
    """The backup answers with the controllers that it could reach."""


class End(NamedTuple):
    pass


# From the guard to its backup.


class Beat(NamedTuple):
    changes: Mapping[str, Any]  # of its memory


# From the guard to its checker.


class Open(NamedTuple):
    """The guard is ready for commands."""


class Progress(NamedTuple):
    ticket: int
    started: float
    elapsed: float
    under_way: bool
    outcome: Outcome | None
    feedback: Tracking | Grip | None


class AskHooks(NamedTuple):
    kind: str
    name: str
    inputs: Mapping[str, Any]


class Review(NamedTuple):
    """For the hooks that run after a trajectory."""

    controller: str
    inputs: Mapping[str, Any]
    outputs: Mapping[str, Any]


# From the checker to the guard.


class ReadClock(NamedTuple):
    pass


class TakeSnapshot(NamedTuple):
    request: SnapshotRequest


class Commit(NamedTuple):
    ticket: int
    run: Run
    serialized: NDArray[np.uint8]
    commander: str
    arrived_at: float


class SendGrip(NamedTuple):
    ticket: int
    controller: str
    goal: GripGoal
    arrived_at: float


class Cancel(NamedTuple):
    ticket: int


class InstallRoom(NamedTuple):
    room: "Watched | None"
    fault: str


class Halt(NamedTuple):
    controller: str
    verdict: Verdict


class Announce(NamedTuple):
    controller: str
    verdict: Verdict


class ValidateStream(NamedTuple):
    controller: str
    values: Sequence[float]
    exact: bool


class ValidateGains(NamedTuple):
    joint: str
    gains: Gains
