"""Pareto fronts and hypervolume. `costs` is (points, objectives), and lower is better."""

from types import ModuleType

import numpy as np
from numpy.typing import NDArray

from meta_agent_ros.errors import import_extra
from meta_agent_ros.hardware.trajectory import Array

MARGIN = 0.1  # of the front's extent, between its worst values and the default reference


def moocore() -> ModuleType:
    return import_extra("moocore", "campaign")


def ranks(costs: Array) -> NDArray[np.int_]:
    """0 for the front, 1 for the front of the rest, and so on. Equal points share a rank."""
    if costs.shape[1] == 1:
        return np.unique(costs[:, 0], return_inverse=True)[1]
    found = np.asarray(moocore().pareto_rank(costs))
    return np.asarray(found - found.min())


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
