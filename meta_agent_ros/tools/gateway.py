"""The one way to run a tool: schema, policy, approval, hooks, timeout and truncation."""

import copy
import json
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal

from pydantic_core import to_json

from meta_agent_ros.errors import InputError, MetaAgentError
from meta_agent_ros.llm.model import ToolCall
from meta_agent_ros.tools.cancellation import Cancellation, finishes, start
from meta_agent_ros.tools.context import ToolContext
from meta_agent_ros.tools.permissions import Risk
from meta_agent_ros.tools.policy import Policy, decide
from meta_agent_ros.tools.tool import RejectedError, Tool
from meta_agent_ros.validation.hooks import Action, Stage
from meta_agent_ros.validation.verdict import ACCEPTED, Severity, Verdict

MAX_ARGUMENT_CHARS = 2**20
WIND_DOWN = 2.0  # seconds for a cancelled tool to brake and put things back

Status = Literal["ok", "invalid", "denied", "rejected", "error", "timeout", "interrupted"]


@dataclass(frozen=True)
class ToolResult:
    status: Status
    text: str  # what the model is told
    value: Any = None  # what the function returned, uncut
    verdicts: tuple[Verdict, ...] = ()
    ran: bool = False  # the function was entered, so it may have had its effect
    duration: float = 0.0


Interceptor = Callable[[ToolCall, ToolContext, Callable[[ToolCall], ToolResult]], ToolResult]
"""Wraps every call, to record, refuse or redirect it. What it passes on is checked in full."""


@dataclass(frozen=True)
class Caller:
    """What only the caller knows about one call."""

    offered: frozenset[str] | None = None  # the tools that it may use here; None is all
    doubt: Callable[[Tool, Mapping[str, Any]], str] = lambda tool, arguments: ""  # why to ask
    starting: Callable[[Tool], None] = field(default=lambda tool: None)


class Gateway:
    def __init__(
        self,
        tools: Iterable[Tool],
        context: ToolContext,
        policy: Policy | None = None,
        interceptors: Iterable[Interceptor] = (),
    ) -> None:
        self.tools: dict[str, Tool] = {}
        for tool in tools:
            if self.tools.setdefault(tool.name, tool) is not tool:
                raise InputError(f"two tools are named {tool.name}")
        self._context = context
        self._policy = policy
        self._interceptors = tuple(interceptors)

    def enabled(self) -> list[Tool]:
        disabled = self._context.permissions().disabled_tools
        return [tool for tool in self.tools.values() if tool.name not in disabled]

    def obstacle(self, name: str) -> str:
        """Why no call of this tool could run, whatever its arguments; or empty."""
        if name not in self.tools:
            return "there is no such tool"
        decision = decide(self.tools[name], {}, self._context.permissions())
        unanswerable = decision.action == "ask" and not (self._context.person or self._policy)
        return decision.reason if decision.action == "deny" or unanswerable else ""

    def call(self, call: ToolCall, caller: Caller | None = None) -> ToolResult:
        """Never raises for a bad call or a failing tool: the result says what happened."""
        began = time.monotonic()
        context = replace(self._context, call_id=call.id)
        proceed: Callable[[ToolCall], ToolResult] = partial(
            self._checked, context=context, caller=caller or Caller()
        )
        for interceptor in reversed(self._interceptors):
            proceed = partial(_intercepted, interceptor, context, proceed)
        result = proceed(call)
        text = truncate(result.text, context.permissions().max_result_chars)
        return replace(result, text=text, duration=time.monotonic() - began)

    def _checked(self, call: ToolCall, context: ToolContext, caller: Caller) -> ToolResult:
        tool = self.tools.get(call.name)
        if tool is None:
            known = ", ".join(tool.name for tool in self.enabled())
            return ToolResult("invalid", f"There is no tool {call.name[:64]!r}. Tools: {known}")
        if caller.offered is not None and tool.name not in caller.offered:
            return ToolResult("denied", f"{tool.name} is not available at this point of the task")
        try:
            arguments = tool.parse(_arguments(call))
        except Exception as error:
            return ToolResult("invalid", f"Invalid arguments for {tool.name}: {error}")
        if refusal := self._refusal(tool, arguments, context, caller):
            return ToolResult("denied", f"{tool.name} was denied: {refusal}")
        before = _run_hooks(Stage.BEFORE, tool, arguments, {}, context)
        if not before.accepted:
            return ToolResult("rejected", f"Rejected: {before.message}", verdicts=(before,))
        if context.cancellation.cancelled():
            return ToolResult("interrupted", "Not run: the task was interrupted")
        caller.starting(tool)
        result = _run(tool, arguments, context)
        if result.status != "ok":
            return replace(result, verdicts=(before,))
        outputs = result.value if isinstance(result.value, Mapping) else {"result": result.value}
        after = _run_hooks(Stage.AFTER, tool, arguments, outputs, context)
        notes = "".join(f"Check: {v.message}\n" for v in (before, after) if v.findings)
        result = replace(result, text=notes + result.text, verdicts=(before, after))
        if after.accepted:
            return result
        return replace(result, status="rejected", text=f"It ran, and failed a check. {result.text}")

    def _refusal(
        self, tool: Tool, arguments: dict[str, Any], context: ToolContext, caller: Caller
    ) -> str:
        decision = decide(tool, copy.deepcopy(arguments), context.permissions(), self._policy)
        if decision.action == "deny":
            return decision.reason or "the policy forbids it"
        doubt = caller.doubt(tool, arguments)
        if decision.action == "allow" and not doubt:
            return ""
        reason = doubt or decision.reason or "the policy asks for approval"
        if not context.approve(f"Run {tool.name} {as_text(arguments)}? Asking because {reason}."):
            return f"{reason}, and nobody approved"
        # Settings may have changed during the wait.
        return "it is disabled" if tool.name in context.permissions().disabled_tools else ""


def as_text(value: Any) -> str:
    if isinstance(value, str):
        return value.encode(errors="replace").decode()
    return to_json(value, inf_nan_mode="null", bytes_mode="base64", fallback=_plain).decode()


def as_data(value: Any) -> Any:
    """The value as plain JSON data."""
    return json.loads(as_text([value]))[0]


def truncate(text: str, limit: int) -> str:
    """Keeps the start and the end, where results and errors tend to be."""
    if len(text) <= limit:
        return text
    note = f"\n[cut to fit: {len(text):,} characters in all]\n"
    room = max(4, limit - len(note))
    return text[: room - room // 4] + note + text[-(room // 4) :]


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)


def _arguments(call: ToolCall) -> dict[str, Any]:
    if len(call.arguments) > MAX_ARGUMENT_CHARS:
        raise InputError(f"longer than {MAX_ARGUMENT_CHARS:,} characters")
    if (given := call.parsed()) is None:
        raise InputError(f"not a JSON object: {as_text(call.arguments[:200])}")
    return given


def _intercepted(
    interceptor: Interceptor,
    context: ToolContext,
    proceed: Callable[[ToolCall], ToolResult],
    call: ToolCall,
) -> ToolResult:
    try:
        return interceptor(call, context, proceed)
    except Exception as error:
        return ToolResult("interrupted", f"Outcome unknown: {error!r} around the call", ran=True)


def _run_hooks(
    stage: Stage,
    tool: Tool,
    arguments: Mapping[str, Any],
    outputs: Mapping[str, Any],
    context: ToolContext,
) -> Verdict:
    if tool.unconditional or not context.hooks.select(stage, "tool"):
        return ACCEPTED
    profile = context.robot.profile if context.robot else None
    # A broken hook may be waved through only where nothing can move or change because of it.
    lenient = stage is Stage.AFTER or tool.risk is Risk.READ_ONLY or tool.idempotent
    tolerated = lenient and not context.permissions().fail_on_hook_error
    return context.hooks.run(
        stage,
        Action("tool", tool.name, copy.deepcopy(arguments), outputs, profile),
        lambda verdict: context.approve(f"{tool.name}: {verdict.message}. Go on?"),
        Severity.WARNING if tolerated else Severity.CRITICAL,
    )


def _run(tool: Tool, arguments: dict[str, Any], context: ToolContext) -> ToolResult:
    timeout = min(tool.timeout, context.permissions().tool_timeout)
    own = Cancellation()
    with context.cancellation.on_cancel(own.cancel):
        running = start(lambda: tool.run(replace(context, cancellation=own), arguments))
        done = finishes(running, timeout, own)
    if not done or (own.cancelled() and running.exception()):
        status: Status = "interrupted" if own.cancelled() else "timeout"
        own.cancel(f"{tool.name} took more than {timeout:g} s")
        if tool.risk is Risk.READ_ONLY:
            return ToolResult(status, f"Cut short: {own.reason}", ran=True)
        finishes(running, WIND_DOWN, Cancellation())
        return ToolResult(status, f"Cut short: {own.reason}. It may be partly done", ran=True)
    try:
        return ToolResult("ok", as_text(running.result()) or "Done", running.result(), ran=True)
    except RejectedError as error:
        return ToolResult("rejected", f"Rejected: {error}", ran=True)
    except InputError as error:
        return ToolResult("invalid", f"Invalid arguments for {tool.name}: {error}", ran=True)
    except MetaAgentError as error:
        return ToolResult("error", f"Failed: {error}", ran=True)
    except (Exception, SystemExit) as error:
        return ToolResult("error", f"Failed: {error!r}", ran=True)
