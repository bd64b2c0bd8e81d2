"""Look up where a result came from."""

from typing import Annotated, Any

from pydantic import Field

from meta_agent_ros.provenance.store import ProvenanceStore
from meta_agent_ros.tools.context import ToolContext
from meta_agent_ros.tools.tool import tool
from meta_agent_ros.tools.toolset import Toolset

MAX_LINEAGE = 40


@tool(risk="read_only")
def get_provenance(context: ToolContext, id: str) -> dict[str, Any]:
    """One recorded call: inputs, outputs, verdicts, parents, files and commit."""
    return ProvenanceStore(context.database).get(id).model_dump(exclude_defaults=True)


@tool(risk="read_only")
def list_recent(
    context: ToolContext, tool: str = "", limit: Annotated[int, Field(ge=1, le=100)] = 20
) -> list[dict[str, Any]]:
    """This workspace's newest recorded calls, of one tool or of all."""
    store = ProvenanceStore(context.database)
    return [
        r.overview() for r in store.recent(tool=tool, workspace=str(context.workspace), limit=limit)
    ]


@tool(risk="read_only")
def find_duplicate(context: ToolContext, tool: str, arguments: dict[str, Any]) -> Any:
    """Before a costly call: the result of the same call, if the files that it read are unchanged.

    A measurement of the robot may be out of date all the same.
    """
    store = ProvenanceStore(context.database)
    if known := context.tools.get(tool):
        arguments = known.stated(known.parse(arguments))
    found = store.find_duplicate(tool, arguments, str(context.workspace))
    shown = {"id", "created", "commit", "dirty", "outputs"}
    return found.model_dump(include=shown) if found else "There is none"


@tool(risk="read_only")
def get_lineage(context: ToolContext, id: str, descendants: bool = False) -> dict[str, Any]:
    """The calls and files that led to a record, or those that came of it."""
    records = ProvenanceStore(context.database).lineage(id, descendants=descendants)
    files = [{"id": r.id, **r.inputs} for r in records if r.is_source]
    calls = [record.overview() for record in records if not record.is_source]
    return {"files": files, "calls": calls[:MAX_LINEAGE], "left_out": len(calls[MAX_LINEAGE:])}


TOOLSET = Toolset(
    lambda context: (
        [get_provenance, list_recent, find_duplicate, get_lineage] if context.store else []
    ),
    briefing=lambda context: "Cite the provenance id of each figure that comes with one.",
)
