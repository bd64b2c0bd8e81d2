"""Runs a call that is permitted: its hooks before and after, and its timeout."""

import copy
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from meta_agent_ros.errors import InputError, MetaAgentError
from meta_agent_ros.tools.cancellation import Cancellation, finishes, start
from meta_agent_ros.tools.context import ToolContext
from meta_agent_ros.tools.permissions import RejectedError, Risk
from meta_agent_ros.tools.text import as_text
from meta_agent_ros.tools.tool import Status, Tool, ToolOutput, ToolResult
from meta_agent_ros.validation.hooks import Action, HookChain, Stage
from meta_agent_ros.validation.verdict import ACCEPTED, Severity, Verdict

WIND_DOWN = 2.0  # seconds for a cancelled tool to brake and put things back


def execute(
    tool: Tool, arguments: dict[str, Any], context: ToolContext, starting: Callable[[Tool], None]
) -> ToolResult:
    before = _run_hooks(Stage.BEFORE, tool, arguments, {}, context)
    if not before.accepted:
        return ToolResult("rejected", f"Rejected: {before.message}", verdicts=(before,))
    if not context.cancellation.cancelled():
        starting(tool)
    if context.cancellation.cancelled():  # perhaps by a sink that could not take the start
        return ToolResult("interrupted", "Not run: the task was interrupted")
    result = _run(tool, arguments, context)
    if result.status != "ok":
        return replace(result, text=_notes(before) + result.text, verdicts=(before,))
    if misfit := tool.misfit(result.value):
        text = f"It ran, but its result does not fit its schema: {misfit}\n{result.text}"
        return replace(result, status="rejected", text=text, verdicts=(before,))
    outputs = result.value if isinstance(result.value, Mapping) else {"result": result.value}
    after = _run_hooks(Stage.AFTER, tool, arguments, outputs, context)
    result = replace(result, text=_notes(before, after) + result.text, verdicts=(before, after))
    if after.accepted:
        return result
    return replace(result, status="rejected", text=f"It ran, and failed a check. {result.text}")


def _notes(*verdicts: Verdict) -> str:
    return "".join(f"Check: {verdict.message}\n" for verdict in verdicts if verdict.findings)


def _run_hooks(
    stage: Stage,
    tool: Tool,
    arguments: Mapping[str, Any],
    outputs: Mapping[str, Any],
    context: ToolContext,
) -> Verdict:
    declared = filter(None, (*tool.checks, context.settings.checks.get(tool.name)))
    own = [hook for checks in declared for hook in checks.hooks(context.store, tool.stated)]
    hooks = HookChain((*own, *tool.hooks, *context.hooks.hooks))
    if tool.unconditional or not hooks.select(stage, "tool"):
        return ACCEPTED
    profile = context.robot.profile if context.robot else None
    # A broken hook may be waved through only where nothing can move or change because of it.
    lenient = stage is Stage.AFTER or tool.risk is Risk.READ_ONLY or tool.idempotent
    tolerated = lenient and not context.permissions().fail_on_hook_error
    return hooks.run(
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
        value, summary = running.result(), ""
        if isinstance(value, ToolOutput):
            value, summary = value.content, value.summary
        return ToolResult("ok", as_text(value) or "Done", value, ran=True, summary=summary)
    except RejectedError as error:
        return ToolResult("rejected", f"Rejected: {error}", ran=True)
    except InputError as error:
        return ToolResult("invalid", f"Invalid arguments for {tool.name}: {error}", ran=True)
    except MetaAgentError as error:
        return ToolResult("error", f"Failed: {error}", ran=True)
    except (Exception, SystemExit) as error:
        return ToolResult("error", f"Failed: {error!r}", ran=True)
