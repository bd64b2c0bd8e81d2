"""What a check is. It sees a path or an instant, and knows nothing of the kind of controller."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from meta_agent_ros.guard.checks.limits import Limits
from meta_agent_ros.hardware.motion.curve import Curve
from meta_agent_ros.hardware.motion.trajectory import Array
from meta_agent_ros.validation.verdict import Finding

if TYPE_CHECKING:
    from meta_agent_ros.guard.checks.body import Body
    from meta_agent_ros.guard.checks.scan import Scan
    from meta_agent_ros.guard.checks.sweeps import InstantSweep, Sweep

OF_DISTANCES = {"clearance", "tool_clearance"}  # the quantities that no timing cures
SLIDING_MARGIN = 0.004  # metres beyond a clearance; with less, proofs are long and often fail


class Excess(NamedTuple):
    finding: Finding
    slow_down: float | None = None  # that would remove it, if the robot starts at rest


class Path(NamedTuple):
    """A whole motion that ends at rest: a trajectory, or a stop."""

    curve: Curve
    start: Array  # (3, joints): the state just before it
    limits: Limits
    rate: float  # of the controller
    may_recover: bool  # a joint that starts outside its range may come back in
    sweep: "Sweep | None" = None


class Instant(NamedTuple):
    """One moment of a stream, with the straight way on which a stop would bring it to rest."""

    time: float
    limits: Limits  # a base has no joints
    positions: Sequence[float]
    velocities: Sequence[float]  # of a base: forward, turning, and perhaps sideways
    lasting: float  # the way to rest is as long as this many seconds at those velocities
    scans: Sequence["Scan | None"] = ()  # the last of each of the base's scanners
    way: "InstantSweep | None" = None


class Check:
    """A check overrides what it has something to say about, and is listed in `registry.py`."""

    # It needs the URDF's `sweep` or `way`. That is costly, so it runs once the others pass.
    needs_sweep = False
    # What it finds does not depend on timing, so no slow-down cures it.
    measures_distances = False

    def of_path(self, path: Path) -> Iterable[Excess]:
        return ()

    def of_instant(self, instant: Instant) -> Iterable[Finding]:
        return ()

    def nearby(self, body: "Body", position: Array, step: Array) -> Iterable[tuple[float, Array]]:
        """For `adapt`: the room to each obstacle that the step might reach, and its gradient."""
        return ()
