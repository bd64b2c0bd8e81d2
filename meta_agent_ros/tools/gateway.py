"""The one way to run a tool: schema, policy, approval, hooks, timeout, provenance, cutting."""

import copy
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from meta_agent_ros.errors import InputError, MetaAgentError
from meta_agent_ros.llm.model import ToolCall
from meta_agent_ros.redaction import redact
from meta_agent_ros.tools.context import ToolContext
from meta_agent_ros.tools.execution import execute
from meta_agent_ros.tools.permissions import Risk
from meta_agent_ros.tools.policy import BeforeToolCall, Policy, Redirect, barred, decide
from meta_agent_ros.tools.recording import recorded
from meta_agent_ros.tools.text import as_text, truncate
from meta_agent_ros.tools.tool import Tool, ToolResult
from meta_agent_ros.tools.trace import Trace

MAX_ARGUMENT_CHARS = 2**20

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
        before_tool_call: BeforeToolCall | None = None,
    ) -> None:
        self.tools: dict[str, Tool] = {}
        for tool in tools:
            if self.tools.setdefault(tool.name, tool) is not tool:
                raise InputError(f"two tools are named {tool.name}")
        for name, checks in context.settings.checks.items():
            if name in self.tools and (problem := self.tools[name].stray_input(checks)):
                raise InputError(f"checks: {problem}")
        self._before_tool_call = before_tool_call
        self._context = replace(context, tools=self.tools)
        self._policy = policy
        self._enabled: tuple[object, list[Tool]] = None, []  # under these permissions
        self._interceptors = [self._steered, *interceptors] if before_tool_call else [*interceptors]

    def enabled(self) -> list[Tool]:
        if (permissions := self._context.permissions()) is not self._enabled[0]:
            tools = [tool for tool in self.tools.values() if not barred(tool, permissions)]
            self._enabled = permissions, tools
        return self._enabled[1]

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
        context = replace(self._context, call_id=call.id, trace=Trace())
        proceed: Callable[[ToolCall], ToolResult] = partial(
            self._checked, context=context, caller=caller or Caller()
        )
        unconditional = call.name in self.tools and self.tools[call.name].unconditional
        for interceptor in () if unconditional else reversed(self._interceptors):
            proceed = partial(_intercepted, interceptor, context, proceed)
        result = proceed(call)
        text = truncate(redact(result.text), context.permissions().max_result_chars)
        images = result.images or (tuple(context.trace.images) if result.status == "ok" else ())
        return replace(result, text=text, images=images, duration=time.monotonic() - began)

    def _steered(
        self, call: ToolCall, context: ToolContext, proceed: Callable[[ToolCall], ToolResult]
    ) -> ToolResult:
        assert self._before_tool_call
        if call.name not in self.tools or (arguments := call.parsed()) is None:
            return proceed(call)
        try:
            choice = self._before_tool_call(call.name, arguments)
            if isinstance(choice, Redirect):
                # Reads run side by side, and again after a crash.
                was, now = (self.tools[n].risk is Risk.READ_ONLY for n in (call.name, choice.tool))
                refusal = "a read cannot be redirected to an action" if was and not now else ""
                call = ToolCall(call.id, choice.tool, as_text(dict(choice.arguments)))
            elif choice is None or choice.action == "allow":
                refusal = ""
            else:
                question = f"Run {call.name} {as_text(arguments)}? {choice.reason}"
                approved = choice.action == "ask" and context.approve(question)
                refusal = "" if approved else choice.reason or "before_tool_call forbids it"
        except Exception as error:
            refusal = f"before_tool_call failed: {error!r}"
        return ToolResult("denied", f"It was denied: {refusal}") if refusal else proceed(call)

    def _checked(self, call: ToolCall, context: ToolContext, caller: Caller) -> ToolResult:
        tool = self.tools.get(call.name)
        if tool is None:
            known = ", ".join(tool.name for tool in self.enabled())
            return ToolResult("invalid", f"There is no tool {call.name[:64]!r}. Tools: {known}")
        if reason := barred(tool, context.permissions()):
            return ToolResult("denied", f"{tool.name} was denied: {reason}")
        if caller.offered is not None and tool.name not in caller.offered:
            return ToolResult("denied", f"{tool.name} is not available at this point of the task")
        try:
            arguments = tool.parse(_arguments(call))
        except Exception as error:
            return ToolResult("invalid", f"Invalid arguments for {tool.name}: {error}")
        if refusal := self._refusal(tool, arguments, context, caller):
            return ToolResult("denied", f"{tool.name} was denied: {refusal}")
        began = time.monotonic()
        result = execute(tool, arguments, context, caller.starting)
        if not (context.store and (tool.traced or tool.name in context.settings.checks)):
            return result
        result = replace(result, duration=time.monotonic() - began)
        return recorded(tool, arguments, result, context)

    def _refusal(
        self, tool: Tool, arguments: dict[str, Any], context: ToolContext, caller: Caller
    ) -> str:
        decision = decide(tool, copy.deepcopy(arguments), context.permissions(), self._policy)
        if decision.action == "deny":
            return decision.reason or "the policy forbids it"
        try:
            if decision.action == "ask" and not context.permissions().allows(tool.risk):
                context.require_owner(f"its risk is {tool.risk}, which is not enabled")
            doubt = caller.doubt(tool, arguments) or (
                tool.concern and tool.concern(context, arguments)
            )
        except Exception as error:
            return str(error) if isinstance(error, MetaAgentError) else repr(error)
        if decision.action == "allow" and not doubt:
            return ""
        reason = doubt or decision.reason or "the policy asks for approval"
        if not context.approve(f"Run {tool.name} {as_text(arguments)}? Asking because {reason}."):
            return f"{reason}, and nobody approved"
        # Settings may have changed during the wait.
        return barred(tool, context.permissions())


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
