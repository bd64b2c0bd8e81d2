"""Fixed designs: a full factorial, a Latin hypercube, a Sobol sequence, or random points."""

import itertools
import math
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from meta_agent_ros.campaign.doe.factors import Factor
from meta_agent_ros.campaign.expression import calculate
from meta_agent_ros.campaign.study import MAX_POINTS
from meta_agent_ros.campaign.values import Point
from meta_agent_ros.errors import InputError

MAX_DRAWS = 200  # for each point wanted, before the constraints are taken to leave no room
MOST_DRAWS = 2_000_000


@dataclass(frozen=True)
class Space:
    factors: Mapping[str, Factor]
    constraints: Sequence[str] = ()

    def allows(self, point: Point) -> bool:
        return all(calculate(constraint, point) for constraint in self.constraints)

    def factorial(self, levels: int) -> list[Point]:
        grids = [factor.grid(levels) for factor in self.factors.values()]
        if (count := math.prod(map(len, grids))) > MAX_POINTS:
            raise InputError(
                f"a full factorial has {count:,} points, above the limit of {MAX_POINTS:,};"
                " use fewer levels, or sobol"
            )
        points = (dict(zip(self.factors, row, strict=True)) for row in itertools.product(*grids))
        if not (allowed := list(filter(self.allows, points))):
            raise InputError("no point of the factorial meets the constraints")
        return allowed

    def sample(self, design: str, count: int, seed: Sequence[int]) -> list[Point]:
        """Points that break a constraint are replaced by further ones."""
        from scipy.stats import qmc

        random, size = np.random.default_rng(seed), len(self.factors)
        engines = {"sobol": qmc.Sobol, "latin_hypercube": qmc.LatinHypercube}
        engine = engines[design](size, seed=random) if design in engines else None
        points: list[Point] = []
        for _ in range(min(MAX_DRAWS, MOST_DRAWS // count)):
            with warnings.catch_warnings(action="ignore"):  # Sobol prefers powers of two
                shares = engine.random(count) if engine else random.random((count, size))
            points += filter(self.allows, map(self.point, shares.tolist()))
            if len(points) >= count:
                return points[:count]
        raise InputError(
            f"the constraints leave too little room: {len(points)} of {count} points were found"
        )

    def point(self, shares: Sequence[float]) -> Point:
        pairs = zip(self.factors.items(), shares, strict=True)
        return {name: factor.at(share) for (name, factor), share in pairs}

    def shares(self, point: Point) -> list[float]:
        """The inverse of `point`, for numeric factors."""
        return [factor.share(float(point[name])) for name, factor in self.factors.items()]
