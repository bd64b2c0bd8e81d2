"""Runs a command that a model wrote: in the sandbox, or else with a person's approval."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import psutil

from meta_agent_ros.jobs.process import Command, Exit, run
from meta_agent_ros.jobs.sandbox import plain_environment, sandbox_obstacle
from meta_agent_ros.tools.context import ToolContext
from meta_agent_ros.tools.permissions import RejectedError

# The sandbox is the barrier. These catch the usual ways of losing the workspace's own files.
_THEN = r"\b[^;&|\n]{0,300}"  # later in the same command
_SENSITIVE = {
    "deletes folders or many files": rf"\brm{_THEN}(\s-\w{{0,9}}r|--recursive|\*)|\s--?delete\b"
    rf"|\bRemove-Item{_THEN}-Rec|\brmtree\b|(\bxargs|-exec){_THEN}\brm\b",
    "overwrites data": rf"\b(shred|mkfs|wipefs|truncate)\b|\bdd{_THEN}\bof=",
    "discards or publishes git history": rf"\bgit{_THEN}\b(push|clean|restore|reset|checkout)\b",
    "asks for more rights": rf"\b(sudo|doas|pkexec|chown)\b|\bchmod{_THEN}(\s-R|\+s)",
}
# Outside the sandbox, a node without these could leave the network that the user confined ROS to.
_DDS_VARIABLES = (
    *("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE", "CYCLONEDDS_URI"),
    *("ROS_LOCALHOST_ONLY", "ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER"),
)


def shell_concern(context: ToolContext, command: str) -> str:
    """Why a person must approve this command, or empty."""
    if obstacle := sandbox_obstacle():
        context.require_owner(reason := f"it would run without a sandbox ({obstacle})")
        return reason
    found = (why for why, pattern in _SENSITIVE.items() if re.search(pattern, command, re.I))
    return next((f"it {why}" for why in found), "")


def prepared(context: ToolContext, argv: Sequence[str]) -> Command:
    """Sandboxed where that is possible. Where it is not, the caller must have had approval."""
    files = context.files
    if files.obstacle:
        raise RejectedError(files.obstacle)
    # The guard may run on this machine, and must not be swapped out or killed for a build.
    memory = context.settings.command_memory or psutil.virtual_memory().total * 3 // 4
    if not sandbox_obstacle():
        return replace(files.sandbox().wrap(argv), max_memory=memory)
    network = {name: os.environ[name] for name in _DDS_VARIABLES if name in os.environ}
    environment = plain_environment() | network | {"HOME": str(Path.home())}
    return Command(argv, str(files.workspace), environment, max_memory=memory)


def run_command(context: ToolContext, command: str, timeout: float) -> Exit:
    """For tools other than `bash`. It asks for whatever approval the command needs."""
    concern = shell_concern(context, command)
    if concern and not context.approve(f"Run `{command}`? Asking because {concern}."):
        raise RejectedError(f"{concern}, and nobody approved")
    return run(prepared(context, ["bash", "-c", command]), timeout, context.cancellation.cancelled)
