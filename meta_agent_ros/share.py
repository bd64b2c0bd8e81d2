"""Finds the shipped launch files, configuration and profiles, however we were installed."""

from pathlib import Path

from meta_agent_ros.errors import MetaAgentError


def share_dir() -> Path:
    """The checkout, or `share/meta_agent_ros` under the colcon or pip prefix."""
    package = Path(__file__).resolve().parent
    for folder in package.parent, *(up / "share" / "meta_agent_ros" for up in package.parents):
        if (folder / "hardware_profiles").is_dir():
            return folder
    raise MetaAgentError(f"no share/meta_agent_ros folder above {package}: reinstall the package")
