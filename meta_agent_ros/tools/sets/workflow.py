"""Follow the project's workflow, and hold every call to what its phase allows."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from meta_agent_ros.errors import MetaAgentError
from meta_agent_ros.tools.context import ToolContext
from meta_agent_ros.tools.permissions import RejectedError, Risk
from meta_agent_ros.tools.policy import Decision
from meta_agent_ros.tools.shell import run_command
from meta_agent_ros.tools.text import as_text
from meta_agent_ros.tools.tool import Tool, tool
from meta_agent_ros.tools.toolset import Toolset
from meta_agent_ros.tools.vetoes import Attempt
from meta_agent_ros.workflow.definition import has_workflow
from meta_agent_ros.workflow.progress import GateError, WorkflowProgress

TIMEOUT = 24 * 3600.0  # each gate has its own


@tool(risk="read_only")
def workflow_status(context: ToolContext) -> dict[str, Any]:
    """The current phase, what it allows, and which of its gates are passed."""
    return _progress(context).status()


@tool(risk="read_only")
def workflow_list_phases(context: ToolContext) -> list[dict[str, Any]]:
    """Every phase in order, with its gates."""
    return [phase.model_dump(exclude_defaults=True) for phase in _progress(context).workflow.phases]


@tool(risk="low", timeout=TIMEOUT, idempotent=True, traced=True)
def workflow_complete_gate(context: ToolContext, gate: str, evidence: str = "") -> dict[str, Any]:
    """Try a gate: run its command, ask its person, or show it a provenance id as evidence."""
    with _trying(context) as progress:
        progress.complete(gate, partial(gate_command, context), context.approve, evidence)
    return progress.status()


@tool(risk="low", timeout=TIMEOUT, traced=True)
def workflow_advance(context: ToolContext) -> dict[str, Any]:
    """Go on to the next phase, if every gate is passed. Command gates are run again."""
    with _trying(context) as progress:
        progress.advance(partial(gate_command, context))
    return progress.status()


def gate_command(context: ToolContext, command: str, timeout: float) -> tuple[bool, str]:
    """Sandboxed, because it runs code that the model may have written."""
    ended = run_command(context, command, timeout)
    return ended.code == 0, ended.output + (ended.cut_off and f"\n[cut off: {ended.cut_off}]")


_TOOLS = workflow_status, workflow_list_phases, workflow_complete_gate, workflow_advance


def _progress(context: ToolContext) -> WorkflowProgress:
    return WorkflowProgress(context.database, context.project)


@contextmanager
def _trying(context: ToolContext) -> Iterator[WorkflowProgress]:
    try:
        yield _progress(context)
    except GateError as error:
        raise RejectedError(str(error)) from None


def _within_phase(attempt: Attempt) -> Decision | None:
    called, context = attempt.tool, attempt.context
    if called in _TOOLS or not has_workflow(context.project):
        return None
    try:
        phase = _progress(context).phase
    except MetaAgentError as error:
        return Decision("deny", f"the workflow is broken: {error}")
    simulated = context.robot is None or context.robot.is_simulated
    if phase.bars(called.name, only_reads=called.risk is Risk.READ_ONLY, simulated=simulated):
        return Decision("deny", f"it is not allowed in phase {phase.name}")
    if called.name in phase.approval_tools:
        return Decision("ask", f"phase {phase.name} needs approval")
    return None


def _tools(context: ToolContext) -> tuple[Tool, ...]:
    return _TOOLS if has_workflow(context.project) else ()


def _briefing(context: ToolContext) -> str:
    if not has_workflow(context.project):
        return ""
    return f"This project follows a workflow. At the start: {as_text(_progress(context).status())}"


TOOLSET = Toolset(_tools, briefing=_briefing, vetoes=(_within_phase,))
