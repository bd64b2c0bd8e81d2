"""Pareto fronts and hypervolume. `costs` is (points, objectives), and lower is better."""

from bisect import bisect_left, bisect_right
from types import ModuleType

import numpy as np
from numpy.typing import NDArray

from meta_agent_ros.errors import import_extra
from meta_agent_ros.hardware.motion.trajectory import Array

MARGIN = 0.1  # of the front's extent, between its worst values and the default reference


def moocore() -> ModuleType:
    return import_extra("moocore", "campaign")


def ranks(costs: Array) -> NDArray[np.int_]:
    """0 for the front, 1 for the front of the rest, and so on. Equal points share a rank."""
    if costs.shape[1] == 1:
        return np.unique(costs[:, 0], return_inverse=True)[1]
    if costs.shape[1] == 3:
        return _ranks_of_three(costs)
    found = np.asarray(moocore().pareto_rank(costs))
    return np.asarray(found - found.min())


def _ranks_of_three(costs: Array) -> NDArray[np.int_]:
    """moocore peels off one front at a time, which is quadratic where the objectives agree.

    In order of the first cost, a point can be beaten only by earlier ones. Each front keeps the
    staircase of its other two costs, and a point joins the first front that does not beat it.
    """
    order = np.lexsort(costs.T[::-1])
    fronts: list[tuple[list[float], list[float]]] = []
    found, last, low = [], None, 0
    for point in costs[order].tolist():
        if point != last:
            (_, y, z), last, low, high = point, point, 0, len(fronts)
            while low < high:
                ys, zs = fronts[middle := (low + high) // 2]
                if (step := bisect_right(ys, y)) and zs[step - 1] <= z:
                    low = middle + 1
                else:
                    high = middle
            if low == len(fronts):
                fronts.append(([], []))
            ys, zs = fronts[low]
            first = end = bisect_left(ys, y)
            while end < len(zs) and zs[end] >= z:
                end += 1
            ys[first:end], zs[first:end] = [y], [z]
        found.append(low)
    return np.array(found)[order.argsort()]


def on_front(costs: Array) -> NDArray[np.bool_]:
    if costs.shape[1] == 1:
        return np.asarray(costs[:, 0] == costs.min())
    return np.asarray(moocore().is_nondominated(costs, keep_weakly=True))


def hypervolume(costs: Array, reference: Array) -> float:
    return float(moocore().hypervolume(costs, ref=reference))


def default_reference(costs: Array) -> Array:
    front = costs[on_front(costs)]
    extent = np.ptp(front, axis=0)
    fallback = np.where(np.ptp(costs, axis=0) > 0, np.ptp(costs, axis=0), 1.0)
    return np.asarray(front.max(axis=0) + MARGIN * np.where(extent > 0, extent, fallback))


def most_promising(costs: Array, count: int) -> list[int]:
    """Whole fronts in turn, and of the last one those that spread furthest along it.

    Distance is measured in ranks, because a low fidelity gets the order right before the size.
    """
    rank = ranks(costs)
    order = np.argsort(rank, kind="stable")
    if count >= len(order):
        return list(order.tolist())
    cut = rank[order[count]]
    last = np.flatnonzero(rank == cut)
    chosen: list[int] = order[: (rank < cut).sum()].tolist()
    places = costs[last].argsort(axis=0, kind="stable").argsort(axis=0).astype(float)
    gaps = np.where(places.min(axis=1) == 0, np.inf, np.finfo(float).max)  # its ends go first
    while len(chosen) < count:
        pick = int(gaps.argmax())
        chosen.append(int(last[pick]))
        nearer = np.minimum(gaps, np.linalg.norm(places - places[pick], axis=1))
        gaps = np.where(np.isinf(gaps), gaps, nearer)
        gaps[pick] = -1.0
    return chosen
