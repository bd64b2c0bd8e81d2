"""Each factor's effect on an output, from whatever points there are."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from meta_agent_ros.campaign.doe.factors import Factor
from meta_agent_ros.campaign.values import Point, Value
from meta_agent_ros.hardware.motion.trajectory import Array

MAX_GROUPS = 20
_SWEEPS = 20  # of backfitting; a grid needs one
_LEAST_SPARE = 5  # degrees of freedom

Groups = NDArray[np.intp]


class Effect(NamedTuple):
    positions: Array  # of each point along the factor; for a category, its index
    centres: Array  # of groups of points
    means: Array  # of the output in each group
    share: float  # of the variance that it explains alone: its first-order sensitivity


def effects(
    factors: Mapping[str, Factor], points: Sequence[Point], outputs: Array
) -> dict[str, Effect]:
    """Each factor's correlation ratio, once the others' effects are taken out. NaN if unknown.

    Left in, a strong factor would count as noise, and hide a weak one.
    """
    positions = {n: _positions(f, [point[n] for point in points]) for n, f in factors.items()}
    groups = {name: _groups(factors[name], each) for name, each in positions.items()}
    shares = _shares(groups, outputs)
    return {
        name: Effect(at, _means(groups[name], at), _means(groups[name], outputs), shares[name])
        for name, at in positions.items()
    }


def _shares(groups: Mapping[str, Groups], outputs: Array) -> dict[str, float]:
    if not np.ptp(outputs) > 0:
        return dict.fromkeys(groups, math.nan)
    centred = (outputs - outputs.mean()) / np.ptp(outputs)
    freedom = {name: int(each.max()) for name, each in groups.items()}
    spare = len(outputs) - 1 - sum(freedom.values())
    if spare < _LEAST_SPARE and len(groups) > 1 and not _is_a_grid(groups):
        # Too few points to fit all the factors together.
        return {name: _shares({name: each}, outputs)[name] for name, each in groups.items()}
    parts, left = {name: np.zeros(len(outputs)) for name in groups}, centred
    for _ in range(_SWEEPS):
        for name, each in groups.items():
            left = left + parts[name]
            parts[name] = _means(each, left)[each]
            left = left - parts[name]
    # Random groups would explain some of what is left. On a full grid none of that is chance.
    chance = 0.0 if _is_a_grid(groups) else float(left @ left) / spare if spare > 0 else math.nan
    total = float(centred @ centred)
    return {
        name: float(np.clip((part @ part - freedom[name] * chance) / total, 0, 1))
        if freedom[name]
        else math.nan
        for name, part in parts.items()
    }


def _is_a_grid(groups: Mapping[str, Groups]) -> bool:
    """Whether each combination of several factors' levels is there exactly once."""
    table = np.column_stack(list(groups.values()))
    cells = math.prod(int(each.max()) + 1 for each in groups.values())
    return len(groups) > 1 and cells == len(table) == len(np.unique(table, axis=0))


def _positions(factor: Factor, values: Sequence[Value]) -> Array:
    numbers = {value: number for number, value in enumerate(factor.values)}
    return np.array([numbers[v] for v in values] if factor.kind == "categorical" else values, float)


def _groups(factor: Factor, positions: Array) -> Groups:
    levels, groups = np.unique(positions, return_inverse=True)
    count = min(MAX_GROUPS, max(2, round(math.sqrt(len(positions)))))
    many = len(levels) > max(count, min(MAX_GROUPS, len(positions) // 2))
    if factor.kind != "categorical" and many:
        edges = np.quantile(positions, np.arange(1, count) / count)
        groups = np.unique(np.searchsorted(edges, positions), return_inverse=True)[1]
    return groups


def _means(groups: Groups, values: Array) -> Array:
    return np.asarray(np.bincount(groups, values) / np.bincount(groups))
