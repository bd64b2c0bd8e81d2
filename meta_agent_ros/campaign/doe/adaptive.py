"""Adaptive search with Optuna, in batches of a fixed size, so that any pool gives the same run."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

from meta_agent_ros.campaign.doe.designs import MAX_DRAWS, Space
from meta_agent_ros.campaign.doe.factors import Factor, Objective
from meta_agent_ros.campaign.study import Evaluate, Result
from meta_agent_ros.campaign.values import Point
from meta_agent_ros.errors import InputError, import_extra

# TPE needs the fewest points, but its own cost for each grows with their number.
TPE_UP_TO = 300
TPE_BATCH, POPULATION = 4, 40


class Search:
    def __init__(
        self, space: Space, objectives: Mapping[str, Objective], sampler: str, seed: int
    ) -> None:
        self._optuna = optuna = import_extra("optuna", "campaign")
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self._space, self._objectives = space, objectives
        self._shapes = {name: self._distribution(f) for name, f in space.factors.items()}
        self.batch = TPE_BATCH if sampler == "tpe" else POPULATION
        self._study = optuna.create_study(
            directions=["minimize"] * len(objectives),
            sampler=optuna.samplers.TPESampler(seed=seed)
            if sampler == "tpe"
            else optuna.samplers.NSGAIISampler(population_size=POPULATION, seed=seed),
        )

    def learn(self, earlier: Iterable[Result]) -> None:
        for result in earlier:
            self._study.add_trial(
                self._optuna.trial.create_trial(
                    params=result.point, distributions=self._shapes, values=self._costs(result)
                )
            )

    def run(self, evaluate: Evaluate, count: int, batch: int) -> None:
        for done in range(0, count, batch):
            trials, points = zip(
                *(self._ask() for _ in range(min(batch, count - done))), strict=True
            )
            for trial, result in zip(trials, evaluate(points), strict=True):
                self._study.tell(trial, self._costs(result))

    def _ask(self) -> tuple[Any, Point]:
        for _ in range(MAX_DRAWS):
            trial = self._study.ask(self._shapes)
            point = {
                name: factor.tidy(value) if factor.kind in ("continuous", "log") else value
                for (name, factor), value in zip(
                    self._space.factors.items(), map(trial.params.get, self._shapes), strict=True
                )
            }
            if self._space.allows(point):
                return trial, point
            self._study.tell(trial, self._costs(None))
        raise InputError(f"the constraints leave too little room: {MAX_DRAWS} points broke them")

    def _costs(self, result: Result | None) -> list[float]:
        """A failure counts as the worst there is, so that the search keeps away from it."""
        if result is None or result.error:
            return [math.inf] * len(self._objectives)
        return [each.sign * result.outputs[name] for name, each in self._objectives.items()]

    def _distribution(self, factor: Factor) -> Any:
        kinds = self._optuna.distributions
        if factor.kind == "categorical":
            return kinds.CategoricalDistribution(factor.values)
        if factor.kind == "integer":
            return kinds.IntDistribution(int(factor.low), int(factor.high))
        return kinds.FloatDistribution(factor.low, factor.high, log=factor.kind == "log")
