"""Shows that pairs of things keep their distance at every moment of a motion.

A pair's distance at the middle of a span of time, less the most that the two can close in on each
other within it, holds for the whole span. Spans for which that is too little are split. Each
movement has a time of its own, so the proof holds however any of them is delayed or stopped.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from meta_agent_ros.guard.checks.space.movements import Line, Movement, Remainder
from meta_agent_ros.hardware.motion.trajectory import Array

_MOST_PARTS, _FIRST_PARTS = 8, 512  # into which a span is split, and the whole is
_FIRST_REACH = 0.15  # metres
_BLOCK = 2**17  # spans times pairs that are worked on at a time
_SPARE, _SPARE_DISTANCE = 1.5, 0.02  # a tube's proof asks for so much more, to last a while


class Gauge(Protocol):
    """Measures some pairs of things on a robot."""

    columns: Mapping[str, int]  # of the joints
    levers: Array  # (joints, pairs): the most that a distance changes per unit of a joint

    def distances(self, positions: Array, wanted: Array, least: Array) -> Array:
        """(poses, pairs). None is too high. One below `wanted` is close, and exact near `least`."""


class TooNear(NamedTuple):
    pair: int
    time: float  # of the first movement
    distance: float
    is_certain: bool  # or else the effort ran out, or the margin was too thin


@dataclass(frozen=True, eq=False)
class Claim:
    gauge: Gauge
    pose: Array  # of the joints that no movement moves
    movements: Sequence[Movement]  # pairs that the first does not move are not its concern
    least: Array  # for each pair, the distance that it must keep
    resolution: Array | float  # a pair that comes within this of its least may fail

    def prove(self, give_up: Callable[[int], bool], spare: bool = False) -> Array | TooNear:
        """By how much each pair is sure to exceed its least, or else where one does not.

        `give_up` is told the number of poses that have been measured.
        """
        gauge, movements = self.gauge, self.movements
        columns = [[gauge.columns[name] for name in each.joints] for each in movements]
        levers = [gauge.levers[own] for own in columns]
        slack, measured = np.full(len(self.least), np.inf), 0
        work = [self._first_spans(levers[0])]
        while work:
            spans, unsure = work.pop()
            if len(spans) > (most := max(_BLOCK // unsure.shape[1], _MOST_PARTS)):
                work.append((spans[most:], unsure[most:]))
                spans, unsure = spans[:most], unsure[:most]
            poses, reaches = np.tile(self.pose, (len(spans), 1)), []
            for index, movement in enumerate(movements):
                begin, end = spans[:, index].T
                times = np.concatenate([begin, (begin + end) / 2, end])
                first, middle, last = movement.odometer(times).reshape(3, len(spans), -1)
                poses[:, columns[index]] = movement.positions((begin + end) / 2)
                reaches.append(np.maximum(middle - first, last - middle) @ levers[index])
            reach = sum(reaches[1:], reaches[0])
            needed = self.least + reach * (_SPARE if spare else 1)
            wanted = np.where(unsure, needed + _SPARE_DISTANCE * spare, -np.inf)
            distances, measured = gauge.distances(poses, wanted, self.least), measured + len(spans)
            shown = unsure & (distances >= needed)
            slack = np.minimum(
                slack, np.where(shown, distances - self.least - reach, np.inf).min(0)
            )
            if not (unsure := unsure & ~shown).any():
                continue
            failed = unsure & ~(distances >= self.least)
            is_certain = bool(failed.any())
            if not is_certain:
                failed = unsure if give_up(measured) else unsure & (reach < self.resolution)
            if failed.any():
                span = int(failed.any(axis=1).argmax())
                pair = int(np.where(failed[span], distances[span] - self.least, np.inf).argmin())
                time = float(spans[span, 0].mean())
                return TooNear(pair, time, float(distances[span, pair]), is_certain)
            shortfalls = np.where(
                unsure, (needed - self.least) / np.maximum(distances - self.least, 1e-9), 0
            )
            work.append(_split(spans, unsure, shortfalls, reaches))
        return slack

    def _first_spans(self, levers: Array) -> tuple[Array, np.ndarray]:
        """Spans are (spans, movements, 2), and with them go the pairs that each has yet to show."""
        spans = np.array([each.span for each in self.movements])
        reach = (np.diff(self.movements[0].odometer(spans[0]), axis=0) @ levers).max(initial=0) / 2
        parts = int(min(reach / _FIRST_REACH, _FIRST_PARTS)) + 1
        edges, spans = (
            np.linspace(spans[0, 0], spans[0, 1], parts + 1),
            np.tile(spans, (parts, 1, 1)),
        )
        spans[:, 0, 0], spans[:, 0, 1] = edges[:-1], edges[1:]
        return spans, np.tile(levers.any(axis=0), (parts, 1))


def _split(
    spans: Array, unsure: np.ndarray, shortfalls: Array, reaches: list[Array]
) -> tuple[Array, np.ndarray]:
    """Each along the movement that matters most to its worst pair."""
    rows = np.flatnonzero(unsure.any(axis=1))
    worst = shortfalls[rows].argmax(axis=1)
    parts = np.clip(np.ceil(shortfalls[rows, worst]), 2, _MOST_PARTS).astype(int)
    along = np.repeat(np.argmax([reach[rows, worst] for reach in reaches], axis=0), parts)
    parents, every = np.repeat(rows, parts), np.arange(parts.sum())
    part = every - np.repeat(np.cumsum(parts) - parts, parts)
    spans = spans[parents]
    begin, end = spans[every, along].T
    step = (end - begin) / np.repeat(parts, parts)
    spans[every, along, 0], spans[every, along, 1] = begin + part * step, begin + (part + 1) * step
    return spans, unsure[parents]


class Tube:
    """Remembers a proof. A stream's next way to rest is so near the last that it mostly holds."""

    def __init__(self) -> None:
        self._proved: tuple[object, Array, Array, Array] | None = None

    def holds(self, gauge: Gauge, pose: Array, movements: Sequence[Movement]) -> bool:
        if self._proved is None:
            return False
        key, ends = _outline(gauge, pose, movements)
        proved_key, proved_ends, begins, slack = self._proved
        if key != proved_key or (len(begins) and (_begins(movements) < begins).any()):
            return False
        first, last = np.abs(ends - proved_ends)
        return bool(np.count_nonzero(np.maximum(first, last) @ gauge.levers <= slack) == len(slack))

    def remember(self, claim: Claim, slack: Array) -> None:
        movements = claim.movements
        self._proved = *_outline(claim.gauge, claim.pose, movements), _begins(movements), slack


def _outline(gauge: Gauge, pose: Array, movements: Sequence[Movement]) -> tuple[object, Array]:
    """What moves along which curve, and the poses at both ends of all that moves straight."""
    key, first, last, columns = list[object]([gauge]), pose.tolist(), pose.tolist(), gauge.columns
    for each in movements:
        zeros = [0.0] * len(each.joints)
        ends = (
            (each.first.tolist(), each.last.tolist()) if isinstance(each, Line) else (zeros, zeros)
        )
        for name, begin, end in zip(each.joints, *ends, strict=True):
            first[columns[name]], last[columns[name]] = begin, end
        key.append(each.curve if isinstance(each, Remainder) else each.joints)
    return key, np.array([first, last])


def _begins(movements: Sequence[Movement]) -> Array:
    return np.array([each.begin for each in movements if isinstance(each, Remainder)])
