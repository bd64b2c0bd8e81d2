"""A study of factors: its file, and the stages that follow from it."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from meta_agent_ros.campaign.doe import adaptive, pareto
from meta_agent_ros.campaign.doe.analysis import Analysis, costs_of
from meta_agent_ros.campaign.doe.designs import Space
from meta_agent_ros.campaign.doe.factors import AnyFactor, Levels, Objective
from meta_agent_ros.campaign.doe.surrogate import SurrogateSearch
from meta_agent_ros.campaign.evaluators.base import Evaluator
from meta_agent_ros.campaign.evaluators.kinds import AnyEvaluator
from meta_agent_ros.campaign.expression import Condition, require_names
from meta_agent_ros.campaign.study import (
    MAX_POINTS,
    Conclusion,
    Evaluate,
    Label,
    Results,
    Stage,
    Study,
)
from meta_agent_ros.campaign.values import Name, OneOrMore
from meta_agent_ros.documents import FieldError, Section
from meta_agent_ros.errors import InputError, MetaAgentError, import_extra
from meta_agent_ros.hardware.profile.fields import AnyCase
from meta_agent_ros.report.page import Block

Design = Literal["factorial", "latin_hypercube", "sobol", "random", "adaptive", "promote"]
_DESIGNS = {"full_factorial": "factorial", "grid": "factorial", "lhs": "latin_hypercube"}
_SETTINGS = {"levels": "factorial", "sampler": "adaptive", "batch": "adaptive"}
Count = Annotated[int, Field(ge=1, le=MAX_POINTS)]


class Step(Section):
    """A stage, as it is written."""

    name: Label | None = None  # by default, its design
    design: Design = "factorial"
    points: Count | None = None
    levels: Levels = 5
    sampler: Annotated[Literal["surrogate", "tpe", "nsga2"], AnyCase] | None = None
    batch: Count | None = None
    fidelity: Label | None = None  # by default, the last one listed
    checkpoint: bool | str = False

    @field_validator("design", mode="before")
    @classmethod
    def _any_spelling(cls, design: Any) -> str:
        word = "_".join(str(design).lower().replace("-", " ").split())
        return _DESIGNS.get(word, word)

    @field_validator("checkpoint", mode="before")
    @classmethod
    def _yes_or_no(cls, text: Any) -> Any:
        return {"yes": True, "on": True, "no": False, "off": False}.get(str(text).lower(), text)

    @model_validator(mode="after")
    def _fits_its_design(self) -> Self:
        if (self.design == "factorial") != (self.points is None):
            cause = "required" if self.points is None else "a factorial has levels instead"
            raise FieldError(("points",), cause)
        for name in self.model_fields_set & _SETTINGS.keys():
            if self.design != _SETTINGS[name]:
                raise FieldError((name,), f"goes only with design {_SETTINGS[name]}")
        return self

    @property
    def title(self) -> str:
        return self.name or self.design


class DoeStudy(Study):
    factors: Annotated[dict[Name, AnyFactor], Field(min_length=1, max_length=100)]
    constraints: Annotated[tuple[Condition, ...], OneOrMore] = ()  # on factors, before a point runs
    objectives: Annotated[dict[Name, Objective], Field(min_length=1, max_length=6)]
    checks: Annotated[tuple[Condition, ...], OneOrMore] = ()  # on its outputs too, after it
    evaluator: AnyEvaluator | None = None
    fidelities: dict[Label, AnyEvaluator] = {}  # in place of one evaluator, cheapest first
    stages: Annotated[tuple[Step, ...], Field(min_length=1, max_length=50), OneOrMore] = (Step(),)

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if bool(self.evaluator) == bool(self.fidelities):
            raise FieldError(("evaluator",), "give an evaluator, or else fidelities")
        if both := self.objectives.keys() & self.factors.keys():
            raise FieldError(("objectives", min(both)), "a factor has this name")
        where: tuple[str | int, ...] = ()
        try:
            for index, constraint in enumerate(self.constraints):
                where = "constraints", index
                require_names(constraint, self.factors)
            for name, evaluator in self._evaluators.items():
                where = ("fidelities", name) if name else ("evaluator",)
                if both := evaluator.inputs.keys() & self.factors.keys():
                    raise InputError(f"{min(both)} is both a factor and one of its inputs")
                evaluator.check([*self.factors, *evaluator.inputs])
            for index, step in enumerate(self.stages):
                where = "stages", index
                self._check_step(step, self.stages[:index])
        except InputError as error:
            raise FieldError(where, str(error)) from None
        return self

    def plan(self, folder: Path) -> Sequence[Stage]:
        if len(self.objectives) > 1:
            pareto.moocore()  # a missing extra is better found now than after hours
        if any(step.design == "adaptive" for step in self.stages):
            import_extra("optuna", "campaign")
        return [
            Stage(
                step.title,
                self._evaluators[self._fidelity(step)],
                step.points or len(self._space.factorial(step.levels)),
                partial(self._run, index),
                "Review the results so far." if step.checkpoint is True else step.checkpoint or "",
                {name: objective.unit for name, objective in self.objectives.items()},
                self.checks,
                [f"factors.{name}: {f.doubt}" for name, f in self.factors.items() if f.doubt],
            )
            for index, step in enumerate(self.stages)
        ]

    def conclude(self, results: Results) -> Conclusion:
        return self._analysis(results).conclusion()

    def report(self, results: Results) -> Iterable[Block]:
        from meta_agent_ros.campaign.doe.report import sections

        return sections(self._analysis(results))

    def units(self) -> Mapping[str, str]:
        return self._analysis({}).units

    @property
    def _space(self) -> Space:
        return Space(self.factors, self.constraints)

    @property
    def _evaluators(self) -> Mapping[str, Evaluator]:
        return {"": self.evaluator} if self.evaluator else self.fidelities

    def _fidelity(self, step: Step) -> str:
        return step.fidelity or list(self._evaluators)[-1]

    def _check_step(self, step: Step, earlier: Sequence[Step]) -> None:
        if self._fidelity(step) not in self._evaluators:
            raise InputError(f"{step.fidelity} is not among the fidelities")
        if any(other.title == step.title for other in earlier):
            raise InputError(f"two stages are named {step.title}; give one another name")
        if step.design == "promote" and (
            not earlier or self._fidelity(earlier[-1]) == self._fidelity(step)
        ):
            raise InputError("promote needs a stage before it, at another fidelity")
        if step.design == "factorial":
            self._space.factorial(step.levels)

    def _run(self, index: int, evaluate: Evaluate, earlier: Results) -> None:
        step, count = self.stages[index], self.stages[index].points or 0
        if step.design == "factorial":
            evaluate(self._space.factorial(step.levels))
        elif step.design == "promote":
            source = self._by_fidelity(earlier)[self._fidelity(self.stages[index - 1])]
            if not (sound := [result for result in source if not result.error]):
                raise MetaAgentError(f"stage {step.title} has no point to promote: all have failed")
            chosen = pareto.most_promising(costs_of(sound, self.objectives), count)
            evaluate([sound[number].point for number in chosen])
        elif step.design == "adaptive":
            search = self._search(step.sampler, count, (self.seed + index) % 2**32)
            search.learn(self._by_fidelity(earlier).get(self._fidelity(step), ()))
            search.run(evaluate, count, step.batch or search.batch)
        else:
            evaluate(self._space.sample(step.design, count, [self.seed, index]))

    def _search(
        self, sampler: str | None, count: int, seed: int
    ) -> adaptive.Search | SurrogateSearch:
        numeric = all(factor.kind != "categorical" for factor in self.factors.values())
        if sampler == "surrogate" and not numeric:
            raise InputError("sampler: surrogate needs numeric factors; use tpe")
        few = count <= adaptive.TPE_UP_TO
        if sampler == "surrogate" or (
            not sampler and few and numeric and len(self.objectives) in (2, 3)
        ):
            return SurrogateSearch(self._space, self.objectives, seed)
        sampler = sampler or ("tpe" if few else "nsga2")
        return adaptive.Search(self._space, self.objectives, sampler, seed)

    def _by_fidelity(self, results: Results) -> Results:
        """Each point once, cheapest fidelity first."""
        found: dict[str, dict[Any, Any]] = {name: {} for name in self._evaluators}
        for step in self.stages:
            for result in results.get(step.title, ()):
                found[self._fidelity(step)][tuple(result.point.values())] = result
        return {name: list(each.values()) for name, each in found.items() if each}

    def _analysis(self, results: Results) -> Analysis:
        return Analysis(self.factors, self.objectives, self._by_fidelity(results))
