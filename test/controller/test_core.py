"""The C++ core of GuardedController, compiled without ROS and run under the sanitizers."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

SOURCE = Path(__file__).with_name("core_test.cpp")
CONTROLLER = Path(__file__).parents[2] / "controller"
COMPILER = shutil.which(os.environ.get("CXX", "c++"))
NAMES = re.findall(r"^TEST\((\w+)\)", SOURCE.read_text(), re.MULTILINE)

pytestmark = [
    pytest.mark.skipif(not COMPILER, reason="there is no C++ compiler"),
    pytest.mark.xdist_group("controller_core"),
]


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    path = tmp_path_factory.mktemp("core") / "core_test"
    options = ["-std=c++17", "-pthread", "-Wall", "-Wextra", "-Werror", "-D_GLIBCXX_ASSERTIONS"]
    options += ["-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-no-pie"]
    command = [COMPILER, *options, "-I", CONTROLLER, SOURCE, "-o", path]
    built = subprocess.run(command, capture_output=True, text=True)
    assert built.returncode == 0, built.stderr
    return path


@pytest.mark.parametrize("name", NAMES)
def test_core(program, name):
    # The leak check needs ptrace, which containers often forbid.
    environment = os.environ | {"ASAN_OPTIONS": "detect_leaks=0"}
    ran = subprocess.run([program, name], capture_output=True, text=True, env=environment)
    assert ran.returncode == 0, ran.stderr
