"""Every way to refuse, question or redirect a call is a Veto. The gateway asks each in turn."""

import copy
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from meta_agent_ros.errors import InputError
from meta_agent_ros.llm.model import ToolCall
from meta_agent_ros.tools.context import ToolContext
from meta_agent_ros.tools.policy import BeforeToolCall, Decision, Policy, Redirect, barred, decide
from meta_agent_ros.tools.text import as_text
from meta_agent_ros.tools.tool import Tool

MAX_ARGUMENT_CHARS = 2**20


class ArgumentsError(InputError):
    """A call's arguments do not fit its tool."""


@dataclass(frozen=True)
class Attempt:
    """A call that has not run yet."""

    tool: Tool
    call: ToolCall
    context: ToolContext

    @property
    def arguments(self) -> dict[str, Any]:
        """Parsed by the tool's schema. It is a copy, so that no veto changes what runs."""
        return copy.deepcopy(self._parsed)

    @cached_property
    def _parsed(self) -> dict[str, Any]:
        if len(self.call.arguments) > MAX_ARGUMENT_CHARS:
            raise ArgumentsError(f"longer than {MAX_ARGUMENT_CHARS:,} characters")
        if (given := self.call.parsed()) is None:
            raise ArgumentsError(f"not a JSON object: {as_text(self.call.arguments[:200])}")
        try:
            return self.tool.parse(given)
        except Exception as error:
            raise ArgumentsError(str(error)) from None


Veto = Callable[[Attempt], Decision | Redirect | None]
"""None, or `allow`, passes the call on to the next veto. One that raises denies the call."""


def steering(before_tool_call: BeforeToolCall) -> Veto:
    def veto(attempt: Attempt) -> Decision | Redirect | None:
        given = attempt.call.parsed()
        return None if given is None else before_tool_call(attempt.tool.name, given)

    return veto


def enabled(attempt: Attempt) -> Decision | None:
    reason = barred(attempt.tool, attempt.context.permissions())
    return Decision("deny", reason) if reason else None


def offered(names: Collection[str]) -> Veto:
    refusal = Decision("deny", "it is not available at this point of the task")
    return lambda attempt: None if attempt.tool.name in names else refusal


def permitted(policy: Policy | None) -> Veto:
    """By the tool's risk, its need of approval and a user's own policy."""

    def veto(attempt: Attempt) -> Decision:
        tool, permissions = attempt.tool, attempt.context.permissions()
        decision = decide(tool, attempt.arguments, permissions, policy)
        if decision.action == "ask" and not permissions.allows(tool.risk):
            attempt.context.require_owner(f"its risk is {tool.risk}, which is not enabled")
        return decision

    return veto


def concern(attempt: Attempt) -> Decision | None:
    """The tool's own doubt about these arguments."""
    tool = attempt.tool
    reason = tool.concern(attempt.context, attempt.arguments) if tool.concern else ""
    return Decision("ask", reason) if reason else None


def repeating(in_doubt: Collection[str]) -> Veto:
    doubt = Decision("ask", "its last call was cut off, and may already have had its effect")
    return lambda attempt: doubt if attempt.tool.name in in_doubt else None
