"""Call the services, send the goals and set the parameters that the settings file lists."""

import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Any

from pydantic import Field

from meta_agent_ros.errors import RobotError
from meta_agent_ros.events import Event
from meta_agent_ros.hardware.profile.fields import RosName
from meta_agent_ros.tools.allowed import Allowed, AllowedParameter
from meta_agent_ros.tools.cancellation import finishes, start
from meta_agent_ros.tools.context import ToolContext
from meta_agent_ros.tools.graph import Calls, Target
from meta_agent_ros.tools.permissions import RejectedError
from meta_agent_ros.tools.text import as_text
from meta_agent_ros.tools.tool import Tool, tool
from meta_agent_ros.tools.toolset import Mode, Toolset

_GUARD_SILENCE = 1.0  # seconds for which asking whether a stop is latched may take
_PROGRESS_PERIOD = 1.0
_ASK = "the settings ask for approval of each use"

Fields = dict[str, Any] | None


def _service_concern(context: ToolContext, arguments: Mapping[str, Any]) -> str:
    return _ASK if _admit(context, "service", arguments["name"], arguments["request"])[1] else ""


def _action_concern(context: ToolContext, arguments: Mapping[str, Any]) -> str:
    return _ASK if _admit(context, "action", arguments["name"], arguments["goal"])[1] else ""


def _parameter_concern(context: ToolContext, arguments: Mapping[str, Any]) -> str:
    return _ASK if _admit_parameter(context, arguments["node"], arguments["name"]) else ""


@tool(
    risk="low",
    traced=True,
    timeout=150,
    concern=_service_concern,
    tags="switch activate enable disable turn lamp",
)
def call_service(
    context: ToolContext,
    name: RosName,
    request: Fields = None,
    timeout: Annotated[float, Field(gt=0, le=120)] = 15.0,
) -> Any:
    """Call a ROS service that the settings list. describe_type gives its fields, in SI."""
    kind, _ = _admit(context, "service", name, request)
    return _calls(context).call(name, kind, request or {}, timeout)


@tool(risk="low", traced=True, timeout=1800, concern=_action_concern, tags="navigate plan action")
def send_goal(context: ToolContext, name: RosName, goal: Fields = None) -> Any:
    """Send a goal to a ROS action that the settings list, such as Nav2's or MoveIt's, and wait.

    describe_type gives its fields, in SI.
    """
    kind, _ = _admit(context, "action", name, goal)
    told_at = -_PROGRESS_PERIOD

    def tell(feedback: Any) -> None:
        nonlocal told_at
        if time.monotonic() - told_at >= _PROGRESS_PERIOD:
            told_at = time.monotonic()
            context.emit(Event("progress", f"{name}: {as_text(feedback)[:200]}"))

    return _calls(context).pursue(name, kind, goal or {}, tell, lambda: _why_not_now(context))


@tool(risk="low", traced=True, idempotent=True, concern=_parameter_concern, tags="change")
def set_parameter(context: ToolContext, node: RosName, name: str, value: Any) -> Any:
    """Set a node's parameter that the settings list, and read it back."""
    _admit_parameter(context, node, name)
    return _calls(context).set_parameter(node, name, value)


def _admit(context: ToolContext, target: Target, name: str, fields: Fields) -> tuple[str, bool]:
    """Its type, and whether a person must approve. This runs again after they have."""
    calls, allowed = _calls(context), context.settings.allowed
    listed = allowed.services if target == "service" else allowed.actions
    entries = [each for each in listed if calls.resolve(each.name) == calls.resolve(name)]
    kind = _check(context, target, name, entries, f"{target} {name}")
    calls.validate(kind, fields or {})
    return kind, any(each.approval for each in entries)


def _admit_parameter(context: ToolContext, node: str, name: str) -> bool:
    calls = _calls(context)
    if name.startswith("gains."):
        raise RejectedError("gains change only through `tune`, whatever the settings list")
    entries = [
        each
        for each in context.settings.allowed.parameters
        if (calls.resolve(each.node), each.name) == (calls.resolve(node), name)
    ]
    _check(context, "node", node, entries, f"parameter {name} of {node}")
    return any(each.approval for each in entries)


def _check(
    context: ToolContext,
    target: Target,
    name: str,
    entries: Sequence[Allowed | AllowedParameter],
    label: str,
) -> str:
    if not entries:
        raise RejectedError(f"the settings do not list the {label}. {_briefing(context)}")
    kind = _calls(context).check(target, name, context.robot.profile if context.robot else None)
    if reason := _why_not_now(context):
        raise RejectedError(reason)
    return kind


def _why_not_now(context: ToolContext) -> str:
    """A guard that does not answer counts as a stop."""
    if context.robot and not context.cancellation.cancelled():
        asked = start(context.robot.stop_reason)
        if not finishes(asked, _GUARD_SILENCE, context.cancellation) or asked.exception():
            return context.cancellation.reason or "the guard has fallen silent"
        if asked.result():
            return f"the robot is stopped: {asked.result()}"
    return context.cancellation.reason


def _calls(context: ToolContext) -> Calls:
    if context.graph is None:
        raise RobotError("ROS is not connected")
    return context.graph.calls


def _briefing(context: ToolContext) -> str:
    allowed = context.settings.allowed if context.graph else None
    if allowed is None:
        return ""
    kinds = {
        "call_service": [each.name for each in allowed.services],
        "send_goal": [each.name for each in allowed.actions],
        "set_parameter": [f"{each.node} {each.name}" for each in allowed.parameters],
    }
    said = [f"{tool}: {', '.join(names)}" for tool, names in kinds.items() if names]
    return f"Allowed for {'; for '.join(said)}." if said else ""


def _tools(context: ToolContext) -> Iterator[Tool]:
    allowed = context.settings.allowed
    offered = (
        (call_service, allowed.services),
        (send_goal, allowed.actions),
        (set_parameter, allowed.parameters),
    )
    if context.graph:
        yield from (each for each, listed in offered if listed)


TOOLSET = Toolset(_tools, (Mode.ROBOTICS, Mode.CAMPAIGN), _briefing)
