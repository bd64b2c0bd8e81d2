"""Each factor's effect on an output, from whatever points there are."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from meta_agent_ros.campaign.doe.factors import Factor
from meta_agent_ros.campaign.values import Value
from meta_agent_ros.hardware.motion.trajectory import Array

MAX_GROUPS = 20


class Effect(NamedTuple):
    positions: Array  # of each point along the factor; for a category, its index
    centres: Array  # of groups of points
    means: Array  # of the output in each group
    share: float  # of the variance that it explains alone: its first-order sensitivity


def effect(factor: Factor, values: Sequence[Value], outputs: Array) -> Effect:
    """The correlation ratio, less what as many random groups would explain. NaN if unknown."""
    categorical = factor.kind == "categorical"
    numbers = {value: number for number, value in enumerate(factor.values)}
    positions = np.array([numbers[v] for v in values] if categorical else values, dtype=float)
    levels, groups = np.unique(positions, return_inverse=True)
    count = min(MAX_GROUPS, max(2, round(math.sqrt(len(outputs)))))
    if not categorical and len(levels) > max(count, min(MAX_GROUPS, len(outputs) // 2)):
        edges = np.quantile(positions, np.arange(1, count) / count)
        groups = np.unique(np.searchsorted(edges, positions), return_inverse=True)[1]
    sizes = np.bincount(groups)
    centres, means = (np.bincount(groups, each) / sizes for each in (positions, outputs))
    index, spare = math.nan, len(outputs) - len(sizes)
    if spare > 0 and len(sizes) > 1 and np.ptp(outputs) > 0:
        left = (outputs - means[groups]) / np.ptp(outputs)
        total = np.var(outputs / np.ptp(outputs), ddof=1)
        index = max(0.0, float(1 - left @ left / spare / total))
    return Effect(positions, centres, means, index)
