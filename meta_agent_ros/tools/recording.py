"""Leaves the provenance of a tool's call."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from meta_agent_ros.errors import MetaAgentError
from meta_agent_ros.provenance.fingerprints import has_uncommitted_changes, workspace_commit
from meta_agent_ros.provenance.record import Provenance
from meta_agent_ros.provenance.store import ProvenanceStore
from meta_agent_ros.redaction import redact
from meta_agent_ros.tools.context import ToolContext
from meta_agent_ros.tools.permissions import Risk
from meta_agent_ros.tools.text import as_data, as_text, truncate
from meta_agent_ros.tools.tool import Tool, ToolResult

MAX_OUTPUT_CHARS = 2**16
MAX_EARLIER = 50


def recorded(
    tool: Tool, arguments: Mapping[str, Any], result: ToolResult, context: ToolContext
) -> ToolResult:
    """The result, with its record's id. A call that has run is never failed by its record."""
    trace, changes = context.trace, tool.risk is not Risk.READ_ONLY
    outputs = result.text if result.value is None else result.value
    if len(text := as_text(outputs)) > MAX_OUTPUT_CHARS:
        outputs = truncate(redact(text), MAX_OUTPUT_CHARS)
    try:
        store = ProvenanceStore(context.unsynced or context.database)
        grounds = store.since_last_action(context.task_id, MAX_EARLIER) if changes else []
        record = Provenance(
            id=trace.id,
            tool=tool.name,
            inputs=tool.stated(arguments),
            outputs=as_data(outputs),
            status=result.status,
            changes=changes,
            verdicts=tuple(verdict.to_dict() for verdict in result.verdicts if verdict.findings),
            parents=(*trace.parents, *grounds),
            read=trace.files_read,
            wrote=trace.files_written,
            workspace=str(context.workspace),
            commit=workspace_commit(context.workspace),
            dirty=has_uncommitted_changes(context.workspace),
            task_id=context.task_id,
            robot=context.robot_name,
            duration=result.duration,
        )
        store.add(record)
    except (MetaAgentError, ValueError) as error:
        return replace(result, text=f"{result.text}\n[its provenance was not stored: {error}]")
    if result.status != "ok":
        return replace(result, provenance=record.id)
    if isinstance(result.value, Mapping) and result.value and result.text.endswith("}"):
        text = f'{result.text[:-1]},"provenance":"{record.id}"}}'
    else:
        text = f"{result.text}\n[provenance {record.id}]"
    return replace(result, text=text, provenance=record.id)
