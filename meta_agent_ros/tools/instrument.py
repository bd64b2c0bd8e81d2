"""Adds V&V and provenance to a user's own tool."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

from meta_agent_ros.documents import Document
from meta_agent_ros.errors import InputError
from meta_agent_ros.tools.checks import Checks, Expect
from meta_agent_ros.tools.permissions import Risk
from meta_agent_ros.tools.tool import Tool, tool
from meta_agent_ros.validation.hooks import Hook

Expected = Mapping[str, Expect | Mapping[str, Any]]


def instrument_tool(
    target: Tool | Callable[..., Any],
    *,
    inputs: Expected | None = None,
    outputs: Expected | None = None,
    hooks: Iterable[Hook] = (),
    known_failures: bool = True,
    risk: Risk | str = Risk.HIGH,
) -> Tool:
    """`risk` is for a plain function; a Tool keeps its own."""
    made = target if isinstance(target, Tool) else tool(risk=risk)(target)
    given = {"inputs": inputs or {}, "outputs": outputs or {}, "known_failures": known_failures}
    checks = Document(f"tool {made.name}", given).validate(Checks)
    if problem := made.stray_input(checks):
        raise InputError(problem)
    return replace(made, traced=True, checks=(*made.checks, checks), hooks=(*made.hooks, *hooks))
