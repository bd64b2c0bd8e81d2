"""Keeps the tool point inside the workspace box and out of the keep-out zones."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import compress
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from meta_agent_ros.guard.checks.extrema import rate_bounds
from meta_agent_ros.guard.checks.interface import SLIDING_MARGIN, Check, Excess, Instant, Path
from meta_agent_ros.guard.checks.space.movements import Movement, Remainder
from meta_agent_ros.guard.checks.space.proof import Claim, TooNear, Tube
from meta_agent_ros.hardware.motion.trajectory import Array
from meta_agent_ros.hardware.profile.space import Box, Workspace
from meta_agent_ros.validation.verdict import Finding

if TYPE_CHECKING:
    from meta_agent_ros.guard.checks.body import Body

RESOLUTION = 5e-4  # metres; a path that comes closer than this to a boundary may be rejected
# Samples that may be added between a sweep's own, before the way counts as too near.
_EXTRA_FOR_A_PATH = 20_000
_EXTRA_FOR_EACH_SECOND = 800
_EXTRA_FOR_AN_INSTANT = 200  # a stream is judged beside the e-stop, so this is a few milliseconds
_NUDGE = 1e-6  # of each joint, for a gradient


class Zones(Check):
    needs_sweep = measures_distances = True

    def __init__(self, workspace: Workspace) -> None:
        self._zones = [
            (f"keep-out zone {name}", box, 1.0) for name, box in workspace.keep_out.items()
        ]
        if workspace.box:
            self._zones.append(("the workspace box", workspace.box, -1.0))
        self._gauge: _ToolGauge | None = None
        self._tubes: dict[tuple[str, ...], Tube] = {}

    def of_path(self, path: Path) -> Iterator[Excess]:
        assert path.sweep
        sweep = path.sweep
        knots, speeds = rate_bounds(sweep.curve, 1)
        bounds = speeds @ sweep.body.tool_levers[sweep.columns]

        def speed_bound(times: Array) -> Array:
            return np.asarray(bounds[np.searchsorted(knots[1:-1], times, side="right")])

        points = sweep.tool_points(knots)
        findings = list(self.check_path(knots, points, sweep.tool_points, speed_bound))
        movements = _carrying(sweep.body, Remainder(sweep.curve), sweep.pose, sweep.others)
        pose, most = sweep.motion(np.zeros(1))[0], _EXTRA_FOR_A_PATH
        return map(Excess, findings or self._with_others(sweep.body, pose, movements, most))

    def of_instant(self, instant: Instant) -> Iterator[Finding]:
        assert instant.way
        way, body = instant.way, instant.way.body
        self._gauge = gauge = self._gauge or _ToolGauge(body, self._zones)
        tube = self._tubes.setdefault(way.line.joints, Tube())
        movements = _carrying(body, way.line, way.pose, way.others)
        if tube.holds(gauge, way.state[0], movements):
            return
        least = np.full(len(self._zones), RESOLUTION)
        claim = Claim(gauge, way.state[0], movements, least, RESOLUTION)
        slack = claim.prove(lambda poses: poses > _EXTRA_FOR_AN_INSTANT, spare=True)
        if not isinstance(slack, TooNear):
            tube.remember(claim, slack)
            return
        # It is near a boundary, or across one, and may be coming back.
        travel = np.zeros(len(way.state[0]))
        travel[[gauge.columns[name] for name in way.line.joints]] = way.line.last - way.line.first
        ends, bound = np.array([0.0, 1.0]), np.abs(travel) @ body.tool_levers

        def locate(shares: Array) -> Array:
            return body.tool_points(way.state[0] + shares[:, None] * travel)

        found = [
            *self.check_path(ends, locate(ends), locate, lambda at: 0 * at + bound, False),
            *self._with_others(body, way.state[0], movements, _EXTRA_FOR_AN_INSTANT),
        ]
        carrying = tuple(compress(body.joints, body.tool_levers))
        yield from (replace(finding, involved=carrying) for finding in found)

    def nearby(self, body: "Body", position: Array, step: Array) -> Iterator[tuple[float, Array]]:
        self._gauge = gauge = self._gauge or _ToolGauge(body, self._zones)
        poses = np.vstack([position, position + _NUDGE * np.eye(len(position))])
        here, *nudged = gauge.distances(poses, np.zeros(1), np.zeros(1))
        return zip(here - SLIDING_MARGIN, (np.array(nudged) - here).T / _NUDGE, strict=True)

    def _with_others(
        self, body: "Body", pose: Array, movements: list[Movement], most_poses: int
    ) -> list[Finding]:
        """Wherever the other controllers that carry the tool have got to, at any moment."""
        if len(movements) == 1:
            return []
        self._gauge = gauge = self._gauge or _ToolGauge(body, self._zones)
        present = gauge.distances(pose[None], np.zeros(1), np.zeros(1))[0]
        least = np.minimum(present - 2 * RESOLUTION, 0.0)
        fault = Claim(gauge, pose, movements, least, RESOLUTION).prove(lambda n: n > most_poses)
        if not isinstance(fault, TooNear):
            return []
        zone = f"{self._zones[fault.pair][0]}, with what another controller does meanwhile"
        return [_finding(zone, fault.distance, None)]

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
            clearance = sign * _distance(box.min, box.max, points)
            # A tool that is already across a boundary may come back, and only that.
            coming_back = clearance[0] < RESOLUTION and clearance[-1] > clearance[0] + (
                RESOLUTION if timed else 0.0
            )
            floor = min(0.0, clearance[0] - 2 * RESOLUTION) if coming_back else 0.0
            begin, end, first, last = times[:-1], times[1:], clearance[:-1], clearance[1:]
            budget = _EXTRA_FOR_A_PATH + len(times) + _EXTRA_FOR_EACH_SECOND * times[-1]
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
                between = (
                    sign * _distance(box.min, box.max, locate(middle)) if len(middle) else middle
                )
                begin, end = np.append(begin, middle), np.append(middle, end)
                first, last = np.append(first, between), np.append(between, last)


def _carrying(
    body: "Body", own: Movement, pose: Mapping[str, float], others: Sequence[Movement]
) -> list[Movement]:
    """`own`, and those of the others that move the tool."""
    levers, columns = body.tool_levers, body.linkage.columns
    theirs = body.movements(own, pose, others)[1:] if others else []
    return [own, *(each for each in theirs if any(levers[columns[n]] for n in each.joints))]


class _ToolGauge:
    """Each pair is the tool point and a zone."""

    def __init__(self, body: "Body", zones: list[tuple[str, Box, float]]) -> None:
        self.columns, self._body = body.linkage.columns, body
        self.levers: Array = np.tile(body.tool_levers[:, None], len(zones))
        self._corners = np.array([(box.min, box.max) for _, box, _ in zones]).swapaxes(0, 1)
        self._signs = np.array([sign for _, _, sign in zones])

    def distances(self, positions: Array, wanted: Array, least: Array) -> Array:
        points = self._body.tool_points(positions)[:, None]
        return np.asarray(self._signs * _distance(self._corners[0], self._corners[1], points))


def _finding(zone: str, clearance: float, time: float | None) -> Finding:
    limit = 0.0 if clearance < 0 else max(RESOLUTION, 2 * clearance)
    cause = f"from {zone}" if clearance < 0 else f"too near {zone} to be shown clear of it"
    return Finding(
        cause, quantity="tool_clearance", time=time, value=clearance, limit=limit, unit="m"
    )


def _distance(low: ArrayLike, high: ArrayLike, points: Array) -> Array:
    """Signed: negative inside the box."""
    beyond = np.maximum(np.subtract(low, points), np.subtract(points, high))
    inside: Array = np.minimum(beyond.max(axis=-1), 0)
    outside: Array = np.linalg.norm(np.maximum(beyond, 0), axis=-1)
    return inside + outside
