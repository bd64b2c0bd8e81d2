"""Decides whether a call may run, needs a person's approval, or is denied."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from meta_agent_ros.tools.permissions import Permissions, Risk
from meta_agent_ros.tools.tool import Tool


@dataclass(frozen=True)
class Decision:
    action: Literal["allow", "ask", "deny"]
    reason: str = ""


@dataclass(frozen=True)
class Redirect:
    """Make this call in place of the one asked for. It is checked like any other."""

    tool: str
    arguments: Mapping[str, Any]


BeforeToolCall = Callable[[str, dict[str, Any]], Decision | Redirect | None]
"""Sees each call's name and arguments first. Allowing it only passes it on to the other checks."""

Policy = Callable[[Tool, Mapping[str, Any]], Decision | None]
"""A user's own rule. None leaves the decision to the permissions."""


def barred(tool: Tool, permissions: Permissions) -> str:
    """Why no call of this tool may run, whoever approves; or empty."""
    if tool.name in permissions.disabled_tools:
        return "it is disabled"
    if tool.unconditional:
        return ""
    if permissions.only_tools and tool.name not in permissions.only_tools:
        return "it is disabled"
    changes = tool.risk is not Risk.READ_ONLY
    return "plan mode is read-only" if permissions.plan_mode and changes else ""


def decide(
    tool: Tool, arguments: Mapping[str, Any], permissions: Permissions, policy: Policy | None = None
) -> Decision:
    """A policy overrules the risk level, but neither a disabled tool nor required approval."""
    if reason := barred(tool, permissions):
        return Decision("deny", reason)
    if tool.unconditional:
        return Decision("allow")
    try:
        decision = policy(tool, arguments) if policy else None
        if decision is not None and decision.action != "allow":
            return decision if decision.action == "ask" else Decision("deny", decision.reason)
    except Exception as error:
        return Decision("deny", f"the policy raised {error!r}")
    if tool.needs_approval or tool.name in permissions.approval_tools:
        return Decision("ask", "it needs approval")
    if decision is None and not permissions.allows(tool.risk):
        return Decision("ask", f"its risk is {tool.risk}, which is not enabled")
    return Decision("allow")
