"""Decides whether a call may run, needs a person's approval, or is denied."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from meta_agent_ros.tools.permissions import Permissions
from meta_agent_ros.tools.tool import Tool


@dataclass(frozen=True)
class Decision:
    action: Literal["allow", "ask", "deny"]
    reason: str = ""


Policy = Callable[[Tool, Mapping[str, Any]], Decision | None]
"""A user's own rule. None leaves the decision to the permissions."""


def decide(
    tool: Tool, arguments: Mapping[str, Any], permissions: Permissions, policy: Policy | None = None
) -> Decision:
    """A policy overrules the risk level, but neither a disabled tool nor required approval."""
    if tool.name in permissions.disabled_tools:
        return Decision("deny", "it is disabled")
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
