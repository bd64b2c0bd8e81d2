"""What a task's tools may do. People and programs set this; a tool can only tighten it."""

from enum import StrEnum
from typing import Annotated, Any

from pydantic import Field

from meta_agent_ros.documents import Section
from meta_agent_ros.errors import MetaAgentError
from meta_agent_ros.hardware.profile.fields import Words, in_unit

WEEK = 7 * 24 * 3600.0
OWNER_ONLY = "an answer over ROS cannot allow that unless the settings have `trust_network`"

Timeout = Annotated[float, in_unit("s"), Field(gt=0, le=WEEK)]
Names = Words


class RejectedError(MetaAgentError):
    """Raised by a tool when the answer is no. The model is told why."""


class Risk(StrEnum):
    READ_ONLY = "read_only"
    LOW = "low"
    HIGH = "high"
    DANGEROUS = "dangerous"


class Permissions(Section):
    allow_high_risk: bool = False  #: While off, a person approves each such call
    allow_dangerous: bool = False  #: The same
    plan_mode: bool = False  #: Only read-only tools and `stop`, whoever approves
    disabled_tools: Names = ()  #: Never offered or run
    only_tools: Names = ()  #: If any are named, the others are disabled, except `stop`
    approval_tools: Names = ()  #: A person approves each call
    #: Off, a hook that raises blocks only an action that is not idempotent
    fail_on_hook_error: bool = True
    approval_timeout: Timeout = 60.0  #: No answer means no
    tool_timeout: Timeout = 1800.0  #: It caps each tool's own
    #: A longer result keeps its start and its end
    max_result_chars: Annotated[int, Field(ge=200)] = 12_000

    def task_settings(self) -> dict[str, Any]:
        """As a patch, which gives another task these same rights and limits."""
        return self.model_dump(mode="json")

    def allows(self, risk: Risk) -> bool:
        switches = {Risk.HIGH: self.allow_high_risk, Risk.DANGEROUS: self.allow_dangerous}
        return switches.get(risk, True)
