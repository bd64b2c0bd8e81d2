"""Finds the shipped launch files, configuration and profiles, however we were installed."""

import os
from pathlib import Path

from meta_agent_ros.errors import MetaAgentError


def cache_dir() -> Path:
    """For what is slow to make, and may be deleted at any time."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "meta_agent_ros")


def share_dir() -> Path:
    """The checkout, or `share/meta_agent_ros` under the colcon or pip prefix."""
    package = Path(__file__).resolve().parent
    for folder in package.parent, *(up / "share" / "meta_agent_ros" for up in package.parents):
        if (folder / "hardware_profiles").is_dir():
            return folder
    raise MetaAgentError(f"no share/meta_agent_ros folder above {package}: reinstall the package")
