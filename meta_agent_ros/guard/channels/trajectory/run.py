"""A trajectory on its way through the guard."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from meta_agent_ros.callbacks import ignore
from meta_agent_ros.guard.adapt.targets import Targets
from meta_agent_ros.guard.channels.trajectory.steering import Departure, Parcel
from meta_agent_ros.guard.channels.trajectory.tolerances import Tolerances, Tracking
from meta_agent_ros.guard.checks.space.movements import Movement
from meta_agent_ros.hardware.motion.curve import Curve
from meta_agent_ros.hardware.motion.grip import Grip
from meta_agent_ros.hardware.motion.trajectory import Trajectory
from meta_agent_ros.validation.verdict import Finding, RejectionError, Verdict

REPLACED = "replaced by a newer trajectory"


@dataclass(eq=False)
class Run:
    """A trajectory or a grip that was asked for, and what became of it."""

    verdict: Verdict
    controller: str = ""
    trajectory: Trajectory | None = None  # as checked; what is sent may lead up to it
    curve: Curve | None = None
    commander: str = ""
    # When it was sent. Once `under_way`, when it would have begun, at full speed, to be this far.
    started: float = math.nan
    outcome: str | None = None  # None while it runs; empty if the joints arrived
    on_end: Callable[[], object] = ignore
    departure: Departure | None = None
    goal: Mapping[str, float] | None = None  # of the joints that were named
    under_way: bool = False
    elapsed: float = 0.0  # along the trajectory, which speed scaling slows
    on_milestone: Callable[[], object] = (
        ignore  # it has begun, or the reference has reached its end
    )
    parcel: Parcel | None = None  # what is sent, once it is accepted
    targets: Targets | None = None  # the stream of targets that this one ends, with `adapt`
    tolerances: Tolerances | None = None  # of a FollowJointTrajectory goal
    feedback: Tracking | Grip | None = None  # for a standard action
    # With which it was checked: the other joints' positions, and what other controllers did.
    pose: Mapping[str, float] | None = None
    others: Sequence[Movement] = ()

    @property
    def is_over(self) -> bool:
        """The reference has reached its end. The joints may not have."""
        duration = self.trajectory.duration if self.trajectory else math.inf
        return self.under_way and round(self.elapsed - duration, 8) >= 0

    def end(self, outcome: str) -> None:
        if self.outcome is None:
            self.outcome = outcome
            self.on_end()


def unsent(shadow: bool) -> str:
    """The outcome of a run that was only judged."""
    return "nothing was sent (shadow mode)" if shadow else "nothing was sent"


def refused(error: Exception, controller: str = "") -> Run:
    verdict = verdict_of(error)
    return Run(verdict, controller, outcome=verdict.message)


def verdict_of(error: Exception) -> Verdict:
    """A fault of our own rejects the command too."""
    if isinstance(error, RejectionError):
        return error.verdict
    return Verdict((Finding(f"the check failed: {error!r}", quantity="guard"),))
