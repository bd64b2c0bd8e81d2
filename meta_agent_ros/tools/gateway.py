"""The one way to run a tool: schema, vetoes, approval, hooks, timeout, provenance, cutting."""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from meta_agent_ros.callbacks import ignore
from meta_agent_ros.errors import InputError, MetaAgentError
from meta_agent_ros.llm.model import ToolCall
from meta_agent_ros.redaction import redact
from meta_agent_ros.tools.context import ToolContext
from meta_agent_ros.tools.execution import execute
from meta_agent_ros.tools.permissions import RejectedError, Risk
from meta_agent_ros.tools.policy import Policy, Redirect, barred, decide
from meta_agent_ros.tools.recording import recorded
from meta_agent_ros.tools.text import as_text, truncate
from meta_agent_ros.tools.tool import Tool, ToolResult
from meta_agent_ros.tools.trace import Trace
from meta_agent_ros.tools.vetoes import ArgumentsError, Attempt, Veto, concern, enabled, permitted

MAX_SUMMARY_CHARS = 4000


class Gateway:
    def __init__(
        self,
        tools: Iterable[Tool],
        context: ToolContext,
        policy: Policy | None = None,
        vetoes: Iterable[Veto] = (),
    ) -> None:
        self.tools: dict[str, Tool] = {}
        for tool in tools:
            if self.tools.setdefault(tool.name, tool) is not tool:
                raise InputError(f"two tools are named {tool.name}")
        for name, checks in context.settings.checks.items():
            if name in self.tools and (problem := self.tools[name].stray_input(checks)):
                raise InputError(f"checks: {problem}")
        self._context = replace(context, tools=self.tools)
        self._policy, self._vetoes = policy, tuple(vetoes)
        self._enabled: tuple[object, list[Tool]] = None, []  # under these permissions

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

    def call(
        self, call: ToolCall, vetoes: Sequence[Veto] = (), starting: Callable[[Tool], None] = ignore
    ) -> ToolResult:
        """Never raises for a bad call or a failing tool: the result says what happened.

        `vetoes` hold for this call only. `starting` is told just before the tool runs.
        """
        began = time.monotonic()
        context = replace(self._context, call_id=call.id, trace=Trace())
        admitted = self._admit(call, context, vetoes)
        result = admitted if isinstance(admitted, ToolResult) else _run(admitted, starting)
        if result.ran and result.status != "ok" and isinstance(admitted, Attempt):
            result = _without_quoted_keys(result, admitted)
        return replace(
            result,
            text=truncate(redact(result.text), context.permissions().max_result_chars),
            summary=truncate(redact(result.summary), MAX_SUMMARY_CHARS),
            images=result.images or (tuple(context.trace.images) if result.status == "ok" else ()),
            duration=time.monotonic() - began,
        )

    def _admit(
        self, call: ToolCall, context: ToolContext, vetoes: Sequence[Veto]
    ) -> Attempt | ToolResult:
        """The call that may run, or the refusal."""
        if (tool := self.tools.get(call.name)) is None:
            known = ", ".join(tool.name for tool in self.enabled())
            return ToolResult("invalid", f"There is no tool {call.name[:64]!r}. Tools: {known}")
        own = () if tool.unconditional else self._vetoes
        chain = [*own, enabled, *vetoes, permitted(self._policy), concern]
        try:
            return self._pass(Attempt(tool, call, context), chain)
        except ArgumentsError as error:
            return ToolResult("invalid", f"Invalid arguments for {tool.name}: {error}")
        except Exception as error:
            cause = str(error) if isinstance(error, MetaAgentError) else repr(error)
            return ToolResult("denied", f"{tool.name} was denied: {cause}")

    def _pass(self, attempt: Attempt, chain: Sequence[Veto]) -> Attempt:
        """A person is asked once, with every reason, and only if no veto denies the call."""
        tool, context, doubts = attempt.tool, attempt.context, []
        for veto in chain:
            choice = veto(attempt)
            if isinstance(choice, Redirect):
                others = [each for each in chain if each is not veto]
                return self._pass(self._redirected(attempt, choice), others)
            if choice is not None and choice.action == "ask":
                doubts.append(choice.reason or "the policy asks for approval")
            elif choice is not None and choice.action != "allow":
                raise RejectedError(choice.reason or "the policy forbids it")
        if reasons := "; ".join(doubts):
            question = f"Run {tool.name} {as_text(attempt.arguments)}? Asking because {reasons}."
            if not context.approve(question):
                raise RejectedError(f"{reasons}, and nobody approved")
            if reason := barred(tool, context.permissions()):  # they may have changed meanwhile
                raise RejectedError(reason)
        return attempt

    def _redirected(self, attempt: Attempt, redirect: Redirect) -> Attempt:
        tool = self.tools[redirect.tool]
        # Reads run side by side, and again after a crash.
        if attempt.tool.risk is Risk.READ_ONLY and tool.risk is not Risk.READ_ONLY:
            raise RejectedError("a read cannot be redirected to an action")
        call = ToolCall(attempt.call.id, tool.name, as_text(dict(redirect.arguments)))
        return Attempt(tool, call, attempt.context)


def _without_quoted_keys(result: ToolResult, attempt: Attempt) -> ToolResult:
    """A reader's error quotes its file in cells and fragments."""
    values = (v if isinstance(v, list) else [v] for v in attempt.arguments.values())
    for given in (each for some in values for each in some if isinstance(each, str | Path)):
        if attempt.context.files.is_quoted_with_a_key(str(given), result.text):
            text = f"{attempt.tool.name} cannot use {given}, and its error would quote a key in it"
            return replace(result, text=text, summary="")
    return result


def _run(attempt: Attempt, starting: Callable[[Tool], None]) -> ToolResult:
    tool, arguments, context = attempt.tool, attempt.arguments, attempt.context
    began = time.monotonic()
    result = execute(tool, arguments, context, starting)
    if not (context.store and (tool.traced or tool.name in context.settings.checks)):
        return result
    return recorded(tool, arguments, replace(result, duration=time.monotonic() - began), context)
