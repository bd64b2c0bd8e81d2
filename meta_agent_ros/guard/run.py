"""A trajectory or a grip on its way through the guard."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from meta_agent_ros.callbacks import ignore
from meta_agent_ros.guard.adapt.targets import Targets
from meta_agent_ros.guard.checks.space.movements import Movement
from meta_agent_ros.guard.trajectory.start import OutgoingTrajectory, StartState
from meta_agent_ros.guard.trajectory.tolerances import Tolerances, Tracking
from meta_agent_ros.hardware.motion.curve import Curve
from meta_agent_ros.hardware.motion.grip import Grip
from meta_agent_ros.hardware.motion.outcome import Ending, Outcome
from meta_agent_ros.hardware.motion.trajectory import Trajectory
from meta_agent_ros.validation.verdict import Finding, RejectionError, Verdict


@dataclass(eq=False)
class Run:
    """What was asked for, and what became of it."""

    verdict: Verdict
    controller: str = ""
    trajectory: Trajectory | None = None  # as checked; what is sent may lead up to it
    curve: Curve | None = None
    asked: Trajectory | None = None  # as it came
    commander: str = ""
    # When it was sent. Once `under_way`, when it would have begun, at full speed, to be this far.
    started: float = math.nan
    outcome: Outcome | None = None  # None while it runs
    on_end: Callable[[], object] = ignore
    start_state: StartState | None = None
    goal: Mapping[str, float] | None = None  # of the joints that were named
    under_way: bool = False
    elapsed: float = 0.0  # along the trajectory, which speed scaling slows
    on_milestone: Callable[[], object] = ignore  # it has begun, or its reference has ended
    outgoing: OutgoingTrajectory | None = None  # what is sent, once it is accepted
    targets: Targets | None = None  # the stream of targets that this one ends, with `adapt`
    tolerances: Tolerances | None = None  # of a FollowJointTrajectory goal
    feedback: Tracking | Grip | None = None  # for a standard action
    # With which it was checked: the other joints' positions, and what other controllers did.
    pose: Mapping[str, float] | None = None
    others: Sequence[Movement] = ()

    @property
    def ending(self) -> Ending | None:
        return self.outcome.ending if self.outcome else None

    @property
    def reason(self) -> str:
        return self.outcome.reason if self.outcome else ""

    @property
    def is_over(self) -> bool:
        """The reference has reached its end. The joints may not have."""
        duration = self.trajectory.duration if self.trajectory else math.inf
        return self.under_way and round(self.elapsed - duration, 8) >= 0

    @property
    def is_rewritten(self) -> bool:
        """Its points may not be the sender's."""
        return self.targets is not None or self.verdict.is_adapted

    def end(self, outcome: Outcome) -> None:
        if self.outcome is None:
            self.outcome = outcome
            self.on_end()

    def end_unsent(self, shadow: bool) -> None:
        if not self.verdict.accepted:
            self.end(Outcome(Ending.REJECTED, self.verdict.message))
        else:
            self.end(Outcome(Ending.UNSENT, "nothing was sent" + " (shadow mode)" * shadow))


def refused(error: Exception, controller: str = "") -> Run:
    verdict = verdict_of(error)
    return Run(verdict, controller, outcome=Outcome(Ending.REJECTED, verdict.message))


def verdict_of(error: Exception) -> Verdict:
    """A fault of our own rejects the command too."""
    if isinstance(error, RejectionError):
        return error.verdict
    return Verdict((Finding(f"the check failed: {error!r}", quantity="guard"),))
