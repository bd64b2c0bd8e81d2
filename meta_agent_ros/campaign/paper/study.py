"""A study of a paper's claims: one stage for each experiment."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, Self, get_args

from pydantic import Field, model_validator

from meta_agent_ros.campaign.evaluators.kinds import AnyEvaluator
from meta_agent_ros.campaign.paper.claims import Claim, Finding, Judgement
from meta_agent_ros.campaign.paper.text import read_pages
from meta_agent_ros.campaign.study import Conclusion, Evaluate, Label, Results, Stage, Study
from meta_agent_ros.campaign.values import Point, describe
from meta_agent_ros.documents import FieldError
from meta_agent_ros.errors import InputError
from meta_agent_ros.report.page import Block, Heading, Table, Text

MAX_CLAIMS = 500


class PaperStudy(Study):
    citation: str = ""
    paper: Path | None = None  # against which quotes are checked
    drafted_by: str = ""  # a model's name; then a person must confirm the claims first
    experiments: dict[Label, AnyEvaluator] = {}
    claims: Annotated[tuple[Claim, ...], Field(min_length=1, max_length=MAX_CLAIMS)]

    @model_validator(mode="after")
    def _experiments_fit(self) -> Self:
        for index, claim in enumerate(self.claims):
            if claim.experiment is None:
                continue
            if (evaluator := self.experiments.get(claim.experiment)) is None:
                known = ", ".join(self.experiments) or "none"
                raise FieldError(("claims", index, "experiment"), f"the experiments are: {known}")
            try:
                evaluator.check([*evaluator.inputs, *claim.inputs])
            except InputError as error:
                raise FieldError(("claims", index, "inputs"), str(error)) from None
        return self

    def plan(self, folder: Path) -> Sequence[Stage]:
        stages: list[Stage] = []
        for name, evaluator in self.experiments.items():
            if points := self._points(name):
                question = self._to_confirm(folder) if self.drafted_by and not stages else ""
                stages.append(Stage(name, evaluator, len(points), partial(_run, points), question))
        return stages

    def doubts(self, folder: Path) -> list[str]:
        """For each claim, why the paper does not back it, or else empty."""
        if self.paper is None or not (path := folder / self.paper.expanduser()).is_file():
            return ["the paper's file is not at hand"] * len(self.claims)
        pages = read_pages(path)
        return [claim.doubt(pages) for claim in self.claims]

    def conclude(self, results: Results) -> Conclusion:
        judged = list(zip(self.claims, self._judgements(results), strict=True))
        counts = Counter(judgement.finding for _, judgement in judged)
        message = ", ".join(f"{counts[finding]} {finding}" for finding in get_args(Finding))
        rows = [
            {
                "claim": claim.statement,
                "page": claim.page,
                "stated": claim.stated[0],
                "tolerance": claim.allowed,
                "measured": judgement.measured,
                "unit": claim.stated[1],
                "finding": judgement.finding,
                "reason": judgement.reason,
            }
            for claim, judgement in judged
        ]
        shown = [name for name in rows[0] if any(row[name] not in (None, "") for row in rows)]
        table = Table([n.capitalize() for n in shown], [[row[n] for n in shown] for row in rows])
        success = counts["reproduced"] > 0 and not counts["not reproduced"]
        return Conclusion(success, f"claims: {message}", table, {"claims": rows})

    def report(self, results: Results) -> Iterable[Block]:
        yield Heading("Claims")
        if self.citation or self.paper:
            yield Text(f"From {self.citation or self.paper}")
        if self.drafted_by:
            yield Text(f"The claims were drawn from the paper by {self.drafted_by}.", "aside")
        yield from super().report(results)

    def _points(self, experiment: str) -> list[Point]:
        own = (claim.inputs for claim in self.claims if claim.experiment == experiment)
        return list({frozenset(inputs.items()): inputs for inputs in own}.values())

    def _judgements(self, results: Results) -> Iterator[Judgement]:
        for claim in self.claims:
            ran = results.get(claim.experiment or "", ())
            yield claim.judge(next((r for r in ran if r.point == claim.inputs), None))

    def _to_confirm(self, folder: Path) -> str:
        lines = [f"Confirm what {self.drafted_by} drew from the paper:"]
        for number, (claim, doubt) in enumerate(zip(self.claims, self.doubts(folder), strict=True)):
            value, unit = claim.stated
            parts = [f"{value:g} ± {claim.allowed:g} {unit}".strip(), f"page {claim.page or '?'}"]
            if claim.experiment:
                parts.append(f"{claim.output} of {claim.experiment}({describe(claim.inputs)})")
            warning = f" CHECK: {doubt}." if doubt else ""
            lines.append(f"  {number + 1}. {claim.statement}: {', '.join(parts)}.{warning}")
        for name, evaluator in self.experiments.items():
            lines.append(f"  Experiment {name}: {evaluator.model_dump_json(exclude_defaults=True)}")
        return "\n".join(lines) + "\n"


def _run(points: Sequence[Point], evaluate: Evaluate, earlier: Results) -> None:
    evaluate(points)
