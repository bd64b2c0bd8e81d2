"""The folders that the agent loads code from. What a model wrote there would run unsandboxed."""

import os
import sys
from pathlib import Path

_PACKAGE_ROOT = Path(__file__).resolve().parents[2]


def searched_within(workspace: Path) -> list[Path]:
    """Such as the install folders of a colcon workspace that has been sourced."""
    listed = (os.environ.get(name, "") for name in ("PATH", "PYTHONPATH", "LD_LIBRARY_PATH"))
    entries = {*sys.path, *os.pathsep.join(listed).split(os.pathsep)}
    folders = (os.path.realpath(entry) for entry in entries if not entry.endswith(".zip"))
    # As text, because this runs for each call and comparing Paths is slow.
    return sorted(Path(folder) for folder in folders if folder.startswith(f"{workspace}/"))


def stop_importing_from(workspace: Path) -> None:
    """`python -m` puts the working directory on the path, where a file could pose as a library."""
    if (workspace := workspace.resolve()) != _PACKAGE_ROOT:
        sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != workspace]
