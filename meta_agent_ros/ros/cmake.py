"""Builds one of our CMake projects against the ROS of this environment."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

from meta_agent_ros.errors import MetaAgentError


def build_and_install(what: str, source: Path, prefix: Path, options: Mapping[str, object]) -> None:
    if not shutil.which("cmake"):
        raise MetaAgentError(f"building {what} needs cmake and a C++ compiler")
    environment = dict(os.environ)
    known = [sys.prefix, os.environ.get("AMENT_PREFIX_PATH")]
    for name in "AMENT_PREFIX_PATH", "CMAKE_PREFIX_PATH":
        environment[name] = os.pathsep.join(filter(None, [*known, environment.get(name)]))
    settings = {
        "BUILD_TESTING": "OFF",
        "Python3_EXECUTABLE": sys.executable,
        "CMAKE_INSTALL_PREFIX": prefix,
        **options,
    }
    with tempfile.TemporaryDirectory() as build:
        for arguments in (
            ["-S", str(source), "-B", build, *(f"-D{k}={v}" for k, v in settings.items())],
            ["--build", build, "--target", "install", "--parallel", str(os.cpu_count() or 1)],
        ):
            step = subprocess.run(
                ["cmake", *arguments], env=environment, capture_output=True, text=True
            )
            if step.returncode:
                raise MetaAgentError(f"building {what} failed:\n{step.stderr[-4000:]}")
