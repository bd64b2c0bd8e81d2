"""Arithmetic and comparisons as people write them in a study. It can reach nothing else."""

import ast
import math
from collections.abc import Iterable, Mapping
from functools import lru_cache
from types import CodeType
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from meta_agent_ros.errors import InputError

MAX_LENGTH = 500
_CONSTANTS = {"pi": math.pi}
_FUNCTIONS: dict[str, Any] = {"abs": abs, "min": min, "max": max} | {
    name: getattr(math, name) for name in ("sqrt", "exp", "log", "log10", "sin", "cos", "tan")
}
_ALLOWED = (
    *(ast.Expression, ast.Name, ast.Load, ast.Constant, ast.Call, ast.IfExp),
    *(ast.BinOp, ast.Add, ast.Sub, ast.Mult, ast.Div, ast.Pow, ast.UnaryOp, ast.UAdd, ast.USub),
    *(ast.BoolOp, ast.And, ast.Or, ast.Not),
    *(ast.Compare, ast.Eq, ast.NotEq, ast.Lt, ast.LtE, ast.Gt, ast.GtE),
)
_SPELLINGS = str.maketrans({"^": "**", "≤": "<=", "≥": ">=", "≠": "!=", "−": "-", "×": "*"})


def calculate(text: str, values: Mapping[str, object]) -> Any:
    """Raises InputError where it has no value, as for a division by zero."""
    code, names = _compile(text)
    require_names(text, values)
    # With floats, a huge power overflows at once instead of filling the memory.
    given = {n: float(v) if isinstance(v := values[n], int) else v for n in names & values.keys()}
    try:
        return eval(code, {"__builtins__": {}, **_FUNCTIONS, **_CONSTANTS}, given)
    except (ArithmeticError, TypeError, ValueError) as error:
        raise InputError(f"{text}: {error}") from None


def require_names(text: str, known: Iterable[str]) -> None:
    known = list(known)
    if unknown := _compile(text)[1] - {*known, *_CONSTANTS}:
        raise InputError(
            f"{text}: {min(unknown)} is unknown; there are {', '.join(known) or 'none'}"
        )


def require_comparison(text: str) -> str:
    if not any(isinstance(node, ast.Compare) for node in ast.walk(_parse(text))):
        raise InputError(f"{text}: expected a comparison, such as kd <= 0.2 * kp")
    return text


def _parse(text: str) -> ast.Expression:
    if len(text) > MAX_LENGTH:
        raise InputError(f"an expression has at most {MAX_LENGTH} characters")
    try:
        return ast.parse(text.translate(_SPELLINGS).strip(), mode="eval")
    except (SyntaxError, ValueError, MemoryError):
        raise InputError(
            f"{text}: not an expression; write numbers in SI without units, * for times and =="
            " for equal"
        ) from None


@lru_cache(maxsize=1024)
def _compile(text: str) -> tuple[CodeType, frozenset[str]]:
    tree = _parse(text)
    called = [node.func for node in ast.walk(tree) if isinstance(node, ast.Call)]
    for node in ast.walk(tree):
        if not isinstance(node, _ALLOWED):
            raise InputError(
                f"{text}: only arithmetic, comparisons, and, or, not and if are allowed"
            )
        if node in called and getattr(node, "id", "") not in _FUNCTIONS:
            raise InputError(f"{text}: the functions are {', '.join(_FUNCTIONS)}")
        if isinstance(node, ast.Constant) and isinstance(node.value, int):
            node.value = float(str(int(node.value)))
    names = {n.id for n in ast.walk(tree) if isinstance(n, ast.Name) and n not in called}
    return compile(tree, "<expression>", "eval"), frozenset(names)


def _checked(text: str) -> str:
    _compile(text)
    return text


Expression = Annotated[str, Field(coerce_numbers_to_str=True), AfterValidator(_checked)]
Condition = Annotated[Expression, AfterValidator(require_comparison)]
