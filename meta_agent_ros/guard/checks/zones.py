"""Keeps the tool point inside the workspace box and out of the keep-out zones."""

from collections.abc import Callable, Iterator

import numpy as np

from meta_agent_ros.guard.checks.interface import Check, Excess, Instant, Path, Sweep
from meta_agent_ros.hardware.motion.trajectory import Array
from meta_agent_ros.hardware.profile.space import Box, Workspace
from meta_agent_ros.validation.verdict import Finding

RESOLUTION = 5e-4  # metres; a path that comes closer than this to a boundary may be rejected
# Samples that may be added between a sweep's own, before the way counts as too near.
_EXTRA_FOR_A_PATH = 20_000
_EXTRA_FOR_EACH_SAMPLE = 8
_EXTRA_FOR_AN_INSTANT = 200  # a stream is judged beside the e-stop, so this is a few milliseconds


class Zones(Check):
    needs_sweep = True

    def __init__(self, workspace: Workspace) -> None:
        self._zones = [
            (f"keep-out zone {name}", box, 1.0) for name, box in workspace.keep_out.items()
        ]
        if workspace.box:
            self._zones.append(("the workspace box", workspace.box, -1.0))

    def of_path(self, path: Path) -> Iterator[Excess]:
        return map(Excess, self._along(path.sweep, timed=True))

    def of_instant(self, instant: Instant) -> Iterator[Finding]:
        return self._along(instant.sweep, timed=False)

    def _along(self, sweep: Sweep | None, timed: bool) -> Iterator[Finding]:
        assert sweep
        return self.check_path(
            sweep.times, sweep.tool_points, sweep.locate, sweep.speed_bound, timed
        )

    def check_path(
        self,
        times: Array,
        points: Array,
        locate: Callable[[Array], Array],
        speed_bound: Callable[[Array], Array],
        timed: bool = True,
    ) -> Iterator[Finding]:
        """`locate` gives the tool's position at any times, and `speed_bound` caps its speed there.

        The clearance at two samples, less the way that the tool can cover between them, bounds
        the clearance in between. Intervals for which that is not enough are halved.
        """
        for name, box, sign in self._zones:
            clearance = sign * _distance(box, points)
            # A tool that is already across a boundary may come back, and only that.
            coming_back = clearance[0] < RESOLUTION and clearance[-1] > clearance[0] + (
                RESOLUTION if timed else 0.0
            )
            floor = min(0.0, clearance[0] - 2 * RESOLUTION) if coming_back else 0.0
            begin, end, first, last = times[:-1], times[1:], clearance[:-1], clearance[1:]
            budget = _EXTRA_FOR_A_PATH + _EXTRA_FOR_EACH_SAMPLE * len(times)
            budget = budget if timed else _EXTRA_FOR_AN_INSTANT
            while len(begin):
                way = speed_bound((begin + end) / 2) * (end - begin)
                least = np.minimum(first, last)
                unsure = np.minimum((first + last - way) / 2, least) < floor
                budget -= int(unsure.sum())
                failed = unsure & ((least < floor) | (way < RESOLUTION) | (budget < 0))
                if failed.any():
                    worst = np.where(failed, least, np.inf).argmin()
                    time = float((begin if first[worst] <= last[worst] else end)[worst])
                    yield _finding(name, float(least[worst]), time if timed else None)
                    break
                begin, end, first, last = begin[unsure], end[unsure], first[unsure], last[unsure]
                middle = (begin + end) / 2
                between = sign * _distance(box, locate(middle)) if len(middle) else middle
                begin, end = np.append(begin, middle), np.append(middle, end)
                first, last = np.append(first, between), np.append(between, last)


def _finding(zone: str, clearance: float, time: float | None) -> Finding:
    limit = 0.0 if clearance < 0 else max(RESOLUTION, 2 * clearance)
    cause = f"from {zone}" if clearance < 0 else f"too near {zone} to be shown clear of it"
    return Finding(
        cause, quantity="tool_clearance", time=time, value=clearance, limit=limit, unit="m"
    )


def _distance(box: Box, points: Array) -> Array:
    """Signed: negative inside the box."""
    beyond = np.maximum(np.subtract(box.min, points), np.subtract(points, box.max))
    inside: Array = np.minimum(beyond.max(axis=1), 0)
    outside: Array = np.linalg.norm(np.maximum(beyond, 0), axis=1)
    return inside + outside
