"""What a study's results come to: the front, its hypervolume and each factor's sensitivity."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from meta_agent_ros.campaign.doe import pareto
from meta_agent_ros.campaign.doe.effects import Effect, effects
from meta_agent_ros.campaign.doe.factors import Factor, Objective
from meta_agent_ros.campaign.study import Conclusion, Result, Results
from meta_agent_ros.campaign.values import describe, labelled
from meta_agent_ros.hardware.motion.trajectory import Array
from meta_agent_ros.report.page import Table

MAX_LISTED = 30
MAX_STORED = 1000


def costs_of(results: Sequence[Result], objectives: Mapping[str, Objective]) -> Array:
    return np.array([[o.sign * r.outputs[n] for n, o in objectives.items()] for r in results])


class Analysis:
    """`results` is by fidelity. The front is that of the highest fidelity that has run."""

    def __init__(
        self, factors: Mapping[str, Factor], objectives: Mapping[str, Objective], results: Results
    ) -> None:
        self.factors, self.objectives = factors, objectives
        self.units = {n: f.unit for n, f in factors.items()} | {
            n: o.unit for n, o in objectives.items()
        }
        self.sound = {name: [r for r in each if not r.error] for name, each in results.items()}
        self.errors = [r.error for each in results.values() for r in each if r.error]
        self.fidelity = next(reversed(self.sound), "")
        # Promoted points all lie near the front, so they say little about the whole range.
        self.broadest = max(reversed(self.sound), key=lambda n: len(self.sound[n]), default="")
        self.front: list[Result] = []
        self.hypervolume, self.reference = math.nan, dict[str, float]()
        if best := self.sound.get(self.fidelity):
            self._find_front(best)

    def _find_front(self, results: Sequence[Result]) -> None:
        costs = costs_of(results, self.objectives)
        chosen = np.flatnonzero(pareto.on_front(costs))
        self.front = [results[i] for i in chosen[np.argsort(costs[chosen, 0], kind="stable")]]
        if len(self.objectives) > 1:
            defaults = pareto.default_reference(costs).tolist()
            for (name, o), default in zip(self.objectives.items(), defaults, strict=True):
                self.reference[name] = o.sign * default if o.reference is None else o.reference
            corner = np.array([o.sign * self.reference[n] for n, o in self.objectives.items()])
            self.hypervolume = pareto.hypervolume(costs[chosen], corner)

    def outputs(self, results: Sequence[Result], name: str) -> Array:
        return np.array([result.outputs[name] for result in results])

    def effects(self) -> dict[str, dict[str, Effect]]:
        """By factor, then by objective."""
        if not (results := self.sound.get(self.broadest)):
            return {}
        points = [result.point for result in results]
        found = {
            o: effects(self.factors, points, self.outputs(results, o)) for o in self.objectives
        }
        return {name: {o: each[name] for o, each in found.items()} for name in self.factors}

    def front_table(self) -> Table:
        header = [labelled(name, self.units) for name in (*self.factors, *self.objectives)]
        shown = _spread(self.front, MAX_LISTED)
        return Table(
            header, [[*r.point.values(), *map(r.outputs.get, self.objectives)] for r in shown]
        )

    def conclusion(self) -> Conclusion:
        if not self.front:
            cause = f"; the last failure: {self.errors[-1]}" if self.errors else ""
            return Conclusion(False, f"no point has succeeded{self._at(self.fidelity)}{cause}")
        count = f"{len(self.sound[self.fidelity])} points{self._at(self.fidelity)}"
        if len(self.objectives) > 1:
            message = f"{len(self.front)} of {count} are on the Pareto front"
            message += f", with a hypervolume of {self.hypervolume:.4g}"
            if not self.hypervolume:
                message += (
                    f", as none is better than the reference {describe(dict(self.reference))}"
                )
        else:
            (name,), best = self.objectives, self.front[0]
            value = f"{best.outputs[name]:.4g} {self.units[name]}".strip()
            message = f"the best of {count} has {name} {value}, at {describe(best.point)}"
        data = {
            "fidelity": self.fidelity,
            "hypervolume": self.hypervolume if self.reference else None,
            "reference": self.reference,
            "sensitivity": {
                factor: {name: None if math.isnan(e.share) else e.share for name, e in each.items()}
                for factor, each in self.effects().items()
            },
            "front_size": len(self.front),
            "front": [
                {"point": r.point, "outputs": r.outputs, "provenance": r.provenance}
                for r in _spread(self.front, MAX_STORED)
            ],
        }
        failed = f"; {len(self.errors)} failed in all" if self.errors else ""
        return Conclusion(True, message + failed, self.front_table(), data)

    def _at(self, fidelity: str) -> str:
        return f" at fidelity {fidelity}" if fidelity else ""


def _spread(results: Sequence[Result], most: int) -> list[Result]:
    places = np.linspace(0, len(results) - 1, min(most, len(results)))
    return [results[round(place)] for place in places]
