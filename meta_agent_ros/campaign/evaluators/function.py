"""A Python function as an evaluator."""

import importlib
import inspect
import runpy
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from pydantic import field_validator

from meta_agent_ros.campaign.evaluators.base import EvaluationError, Evaluator
from meta_agent_ros.campaign.values import Point


class Function(Evaluator):
    """Called with the point as keywords, and with `seed` if it has that parameter."""

    function: str

    @field_validator("function")
    @classmethod
    def _names_one(cls, text: str) -> str:
        source, _, name = text.rpartition(":")
        if not source or not name.isidentifier():
            raise ValueError("expected file.py:function or package.module:function")
        return text

    def files(self, folder: Path) -> Sequence[Path]:
        source = self.function.rpartition(":")[0]
        if source.endswith(".py"):
            return [folder / Path(source).expanduser()]
        # Looking a module up would import its package, so follow the path instead.
        for root in folder, *map(Path, sys.path):
            base = root.joinpath(*source.split("."))
            for path in base.parent / f"{base.name}.py", base / "__init__.py":
                if path.is_file():
                    return [path]
        return ()

    def prepare(self, folder: Path) -> None:
        _load(self.function, folder)

    def evaluate(self, point: Point, seed: int, folder: Path) -> object:
        function, extra = _load(self.function, folder), {}
        with suppress(ValueError):  # a compiled function may have no signature
            extra = {"seed": seed} if "seed" in inspect.signature(function).parameters else {}
        return function(**extra | point)


@cache
def _load(reference: str, folder: Path) -> Callable[..., object]:
    source, _, name = reference.rpartition(":")
    if source.endswith(".py"):
        path = folder / Path(source).expanduser()
        sys.path.insert(0, str(path.parent))
        # From the source itself: cached bytecode can miss an edit made within the same second.
        names = runpy.run_path(str(path), run_name=path.stem)
    else:
        sys.path.insert(0, str(folder))
        names = vars(importlib.import_module(source))
    if not callable(function := names.get(name)):
        raise EvaluationError(f"{source} has no function {name}")
    loaded: Callable[..., object] = function
    return loaded
