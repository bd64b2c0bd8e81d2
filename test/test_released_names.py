"""A program that was written against a release still finds its modules, names and arguments."""

import importlib
import inspect
from functools import reduce
from pathlib import Path

import pytest

_, *LINES = Path(__file__).with_name("released_names.txt").read_text().splitlines()


@pytest.mark.parametrize("line", LINES, ids=lambda line: line.split()[0])
def test_released_names_and_arguments_still_exist(line):
    path, *entries = line.split()
    if path.startswith("ros."):
        pytest.importorskip("rclpy")
    module = importlib.import_module(f"meta_agent_ros.{path}")
    for entry in entries:
        name, is_call, parameters = entry.rstrip(")").partition("(")
        found = reduce(getattr, name.split("."), module)
        if is_call:
            positional, _, named = (p.replace(",", " ").split() for p in parameters.partition("*"))
            present = [p for p in inspect.signature(found).parameters if p not in ("self", "cls")]
            assert present[: len(positional)] == positional and set(named) <= set(present), entry
