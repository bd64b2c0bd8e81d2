"""What the URDF's bodies do along a path, and on a stream's way to rest."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from meta_agent_ros.callbacks import never
from meta_agent_ros.guard.checks.loads import peak_loads
from meta_agent_ros.guard.checks.space.movements import Line, Movement
from meta_agent_ros.hardware.motion.curve import Curve
from meta_agent_ros.hardware.motion.trajectory import Array
from meta_agent_ros.validation.verdict import Finding, RejectionError

if TYPE_CHECKING:
    from meta_agent_ros.guard.checks.body import Body

_AT_A_TIME = 64  # samples, between two looks at the clock


@dataclass(frozen=True, eq=False)
class Sweep:
    body: "Body"
    curve: Curve  # of the body's joints alone
    pose: Mapping[str, float]  # where the other joints stay
    others: Sequence[Movement] = ()  # what other controllers do meanwhile
    out_of_time: Callable[[], bool] = never

    @cached_property
    def columns(self) -> list[int]:
        return [self.body.linkage.columns[name] for name in self.curve.joints]

    @property
    def peak_efforts(self) -> dict[str, tuple[float, float]]:
        """By joint: a bound that is within its limit only if the effort always is, and when."""
        peaks, times = self._peaks
        return dict(zip(self.body.joints, zip(peaks, times, strict=True), strict=False))

    @property
    def peak_tool_speed(self) -> tuple[float, float]:
        peaks, times = self._peaks
        return peaks[-1], times[-1]

    def require_time(self) -> None:
        if self.out_of_time():
            cause = "too long to check while the robot moves; send it at rest, or in parts"
            raise RejectionError(Finding(cause, quantity="points"))

    def motion(self, times: Array, order: int = 0) -> Array:
        """(times, the body's joints) of the position or a derivative."""
        rows = np.tile(self.body.positions(self.pose) * (order == 0), (len(times), 1))
        rows[:, self.columns] = self.curve.sample(times, order)
        return rows

    def tool_points(self, times: Array) -> Array:
        return self._in_batches(self.body.tool_points, self.motion(times))

    def _in_batches(self, compute: Callable[..., Array], *tables: Array) -> Array:
        batches = []
        for first in range(0, len(tables[0]), _AT_A_TIME):
            if first:
                self.require_time()
            batches.append(compute(*(table[first : first + _AT_A_TIME] for table in tables)))
        return np.vstack(batches)

    @cached_property
    def _peaks(self) -> tuple[list[float], list[float]]:
        body, known = self.body, np.append(np.isin(self.body.joints, list(self.pose)), True)
        doubt = np.append(body.tree.load_doubt(self.pose), 0.0)

        def loads(times: Array) -> Array:
            self.require_time()
            states = (self.motion(times, order) for order in range(3))
            return np.asarray((np.abs(self._in_batches(body.loads, *states)) + doubt) * known)

        limits = np.where(known, body.load_limits, np.inf)
        peaks, times = peak_loads(self.curve, self.columns, body.slopes, loads, limits)
        return peaks.tolist(), times.tolist()


@dataclass(frozen=True, eq=False)
class WayToRest:
    body: "Body"
    pose: Mapping[str, float]
    here: Array  # the same, for all of the body's joints
    rates: Array  # of all of them too
    line: Line
    others: Sequence[Movement] = ()
