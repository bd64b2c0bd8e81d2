"""Outputs that are arithmetic on the inputs."""

from collections.abc import Collection
from pathlib import Path
from typing import Annotated

from pydantic import Field

from meta_agent_ros.campaign.evaluators.base import Evaluator
from meta_agent_ros.campaign.expression import Expression, calculate, require_names
from meta_agent_ros.campaign.values import Name, Point


class Formula(Evaluator):
    outputs: Annotated[dict[Name, Expression], Field(min_length=1)]  # each may use those above it

    @property
    def runs_code(self) -> bool:
        return False

    def check(self, names: Collection[str]) -> None:
        for index, text in enumerate(self.outputs.values()):
            require_names(text, [*names, *list(self.outputs)[:index]])

    def evaluate(self, point: Point, seed: int, folder: Path) -> object:
        found: dict[str, float] = {}
        for name, text in self.outputs.items():
            found[name] = calculate(text, point | found)
        return found
