"""Adaptive search on a radial-basis model of the objectives, for numeric factors.

Each batch holds the points that the model expects to add most hypervolume. With one objective,
those are simply the lowest.
"""

from collections.abc import Iterable, Mapping

import numpy as np
from scipy.interpolate import RBFInterpolator
from scipy.spatial.distance import cdist

from meta_agent_ros.campaign.doe import pareto
from meta_agent_ros.campaign.doe.analysis import costs_of
from meta_agent_ros.campaign.doe.designs import Space
from meta_agent_ros.campaign.doe.factors import Objective
from meta_agent_ros.campaign.study import Evaluate, Result
from meta_agent_ros.campaign.values import Point
from meta_agent_ros.hardware.motion.trajectory import Array

_GENERATIONS, _CHILDREN, _PARENTS = 8, 200, 40  # of the search on the model
_STEPS = 0.02, 0.1, 0.3  # of a factor's range
_APART = 0.002  # of the ranges; a nearer point would only repeat one
_SMOOTHING = 1e-6
_MARGIN = 0.3  # of the costs' spread, beyond the worst on the front: it makes the ends worth adding


class SurrogateSearch:
    batch = 4

    def __init__(self, space: Space, objectives: Mapping[str, Objective], seed: int) -> None:
        self._space, self._objectives = space, objectives
        self._random = np.random.default_rng(seed)
        self._results: list[Result] = []

    def learn(self, earlier: Iterable[Result]) -> None:
        self._results += earlier

    def run(self, evaluate: Evaluate, count: int, batch: int) -> None:
        needed = 2 * (len(self._space.factors) + 1)
        while count > 0:
            lacking = needed - sum(not result.error for result in self._results)
            size = min(count, max(batch, lacking))
            points = self._promising(size) if lacking <= 0 else []
            if len(points) < size:
                seed = [int(self._random.integers(2**32))]
                points += self._space.sample("latin_hypercube", size - len(points), seed)
            self._results += evaluate(points)
            count -= size

    def _promising(self, count: int) -> list[Point]:
        tried = np.array([self._space.shares(result.point) for result in self._results])
        sound = np.array([not result.error for result in self._results])
        known = costs_of([result for result in self._results if not result.error], self._objectives)
        costs = (known - known.min(axis=0)) / np.where(
            np.ptp(known, axis=0), np.ptp(known, axis=0), 1
        )
        try:
            model = RBFInterpolator(tried[sound], costs, kernel="cubic", smoothing=_SMOOTHING)
        except np.linalg.LinAlgError:  # the points so far lie in a plane
            return []
        found = self._evolved(model, tried[sound])
        # One point in each batch is a plain mutation, so that a wrong model is put right.
        explorers = self._mutated(tried[sound][pareto.on_front(costs)], _PARENTS)
        front, points = costs[pareto.on_front(costs)], list[Point]()
        for number in range(count):
            explores = (len(self._results) + number) % self.batch == 0
            pool = explorers if explores else found
            distances = cdist(pool, tried)
            # A failure is not in the model, so its neighbourhood is left out here.
            usable = (distances.min(axis=1) > _APART) & sound[distances.argmin(axis=1)]
            if not usable.any():
                continue
            pool, merit = pool[usable], distances.min(axis=1)[usable]
            if not explores and (gains := _gains(front, model(pool))).any():
                merit = gains
            chosen = pool[np.argmax(merit)]
            points.append(self._space.point(chosen.tolist()))
            tried, sound = np.vstack([tried, chosen]), np.append(sound, True)
            front = np.vstack([front, model(chosen[None])])
        return points

    def _evolved(self, model: RBFInterpolator, parents: Array) -> Array:
        """The best on the model, by mutation and selection."""
        for _ in range(_GENERATIONS):
            parents = parents[self._best(model(parents))]
            parents = np.vstack([parents, self._mutated(parents, _CHILDREN)])
        return np.asarray(parents[self._best(model(parents), 2 * _PARENTS)])

    def _best(self, costs: Array, count: int = _PARENTS) -> list[int]:
        return pareto.most_promising(costs, min(count, len(costs)))

    def _mutated(self, parents: Array, count: int) -> Array:
        """Those that meet the constraints, each at a value that its factors can take."""
        random, space = self._random, self._space
        children = parents[random.integers(len(parents), size=count)]
        moved = random.random(children.shape) < max(0.3, 1 / children.shape[1])
        steps = random.choice(_STEPS, (count, 1)) * random.normal(size=children.shape)
        points = map(space.point, np.clip(children + moved * steps, 0, 1).tolist())
        kept = [space.shares(point) for point in points if space.allows(point)]
        return np.array(kept).reshape(-1, parents.shape[1])


def _gains(front: Array, expected: Array) -> Array:
    """The hypervolume that each expected cost would add to the front."""
    if front.shape[1] == 1:
        return np.asarray(np.maximum(front.min() - expected[:, 0], 0.0))
    corner = front.max(axis=0) + _MARGIN
    before = pareto.hypervolume(front, corner)
    after = [pareto.hypervolume(np.vstack([front, each]), corner) for each in expected]
    return np.where(np.array(after) > before + 1e-12, np.array(after) - before, 0.0)
