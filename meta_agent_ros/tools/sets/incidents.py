"""What the recorder saved, and the doctor's rules on a bag. Plain code names the cause."""

from typing import Annotated, Any

from pydantic import Field

from meta_agent_ros.tools.context import ToolContext
from meta_agent_ros.tools.sets.faults import shown
from meta_agent_ros.tools.sets.signals import TIMEOUT, keep_plot, opened
from meta_agent_ros.tools.tool import Tool, tool
from meta_agent_ros.tools.toolset import Toolset


@tool(risk="read_only", tags="stops history happened before")
def list_incidents(context: ToolContext, limit: Annotated[int, Field(ge=1, le=50)] = 10) -> Any:
    """The robot's last stops and aborts, each with its cause."""
    from meta_agent_ros.incidents import listing

    assert context.store
    return {"incidents": listing.list_incidents(context.store, limit)}


@tool(risk="read_only", timeout=120, traced=True, tags="why stopped stop latched aborted cause")
def explain_incident(context: ToolContext, incident: str = "last", plot: bool = False) -> Any:
    """The first cause of a stop or an abort, with evidence, a remedy and earlier ones like it.

    Give its id. Times are seconds from the stop. If the certainty is unknown, say so.
    """
    from meta_agent_ros.incidents.explanation import explain_file
    from meta_agent_ros.incidents.folder import find_incident
    from meta_agent_ros.incidents.history import add_history

    assert context.store
    found = explain_file(find_incident(incident, context.database.data_dir))
    context.trace.read(found.path)
    add_history(found, context.store)
    if not plot:
        return found.to_dict()
    from meta_agent_ros.incidents.page import plots

    return found.to_dict() | {"plot": str(keep_plot(context, next(plots(found))[0]))}


@tool(
    risk="read_only", timeout=TIMEOUT, traced=True, tags="bag rosbag recording mcap why wrong late"
)
def find_faults_in_bag(context: ToolContext, bag: str) -> Any:
    """As find_faults, over the whole of a rosbag. Times are seconds from its start."""
    from meta_agent_ros.diagnosis.bags import examine_bag

    return shown(examine_bag(opened(context, bag), cancelled=context.cancellation.cancelled))


def _tools(context: ToolContext) -> list[Tool]:
    return [find_faults_in_bag, *([list_incidents, explain_incident] if context.store else [])]


TOOLSET = Toolset(_tools)
