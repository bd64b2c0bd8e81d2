"""Finds the folder of a ROS package that a robot's file names."""

import os
from collections.abc import Mapping
from pathlib import Path

from meta_agent_ros.errors import InputError


def find_package(name: str, named_in: Path, given: Mapping[str, Path]) -> Path:
    """Among those given, then in a sourced ROS, then in the checkout that holds the file."""
    if name in given:
        return given[name]
    prefixes = filter(None, os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep))
    for installed in (Path(prefix, "share", name) for prefix in prefixes):
        if installed.is_dir():
            return installed
    for folder in named_in.resolve().parents:
        if folder.name == name:
            return folder
        if (folder / name / "package.xml").is_file():
            return folder / name
    raise InputError(
        f"package {name} is unknown; source its workspace, or give --package {name}=DIR"
    )
