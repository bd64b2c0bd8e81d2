"""An engineering agent for ROS 2 robots: the model proposes, the guard decides."""

import importlib as _importlib
import pkgutil as _pkgutil
import typing as _typing

# The generated msg, srv and action packages may be installed apart from this source.
__path__ = _pkgutil.extend_path(__path__, __name__)

# Each is imported when it is first used, so that the guard never loads a model's SDK.
_HOMES = {
    "Agent": "agent.runtime",
    "AgentConfig": "agent.config",
    "SessionRouter": "agent.router",
    "TaskRequest": "agent.request",
    "TaskResult": "agent.result",
    "tool": "tools.tool",
    "ToolContext": "tools.context",
    "Toolset": "tools.toolset",
    "Decision": "tools.policy",
    "Redirect": "tools.policy",
    "Attempt": "tools.vetoes",
    "ToolOutput": "tools.tool",
    "standard_tools": "tools.toolset",
    "Gateway": "tools.gateway",
    "ToolCall": "llm.model",
    "Provenance": "provenance.record",
    "ProvenanceStore": "provenance.store",
    "Jobs": "jobs.store",
    "WorkflowProgress": "workflow.progress",
    "parse_quantity": "units",
    "Study": "campaign.study",
    "campaign_plugins": "campaign.plugins",
    "shipped_studies": "campaign.plugins",
    "constraint": "tools.checks",
    "instrument_tool": "tools.instrument",
    "HardwareProfile": "hardware.profile",
    "load_profile": "hardware.profile",
    "Trajectory": "hardware.motion.trajectory",
    "Gains": "hardware.profile.controller",
    "SimulatedRobot": "sim.robot",
    "tune": "tuning.run",
    "TuneRequest": "tuning.request",
    "OpenLoopRequest": "tuning.live.open_loop",
    "record_open_loop": "tuning.live.open_loop",
    "Hook": "validation.hooks",
    "HookChain": "validation.hooks",
    "Stage": "validation.hooks",
    "Finding": "validation.verdict",
    "Severity": "validation.verdict",
    "Verdict": "validation.verdict",
    "Database": "store.database",
    "ExperienceStore": "experience.store",
    "Query": "experience.query",
    "Record": "experience.record",
    "InputError": "errors",
    "MetaAgentError": "errors",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> _typing.Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(_importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
