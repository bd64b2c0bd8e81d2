"""Finds the controllers in ROS 2 parameter files, by rcl's rules for wildcards and repeats."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from meta_agent_ros.documents import Document, parse_documents, read_bytes
from meta_agent_ros.errors import InputError

MANAGER = "controller_manager"
MAX_NODES = 1000
# As launch files write them, and as Clearpath's generator does.
_VARIABLE = re.compile(rb"\$\(var +(\w+)\)|\$\{(\w+)\}")
_PLUGIN = re.compile(r"\w+/[\w:]+")


@dataclass(frozen=True)
class FoundController:
    node: str  # relative if no namespace is stated, so that it goes where the guard is started
    plugin: str
    parameters: Mapping[str, Any]  # by their dotted names
    rate: float | None
    source: str
    unset: Sequence[str] = ()  # its files' variables that were taken to be empty


def load_parameters(path: Path, variables: Mapping[str, str]) -> tuple[list[Document], list[str]]:
    """The file's documents, and the variables in it that were not given."""
    unset: dict[str, None] = {}

    def value_of(found: re.Match[bytes]) -> bytes:
        if (name := (found[1] or found[2]).decode()) not in variables:
            unset[name] = None
        return variables.get(name, "").encode()

    content = _VARIABLE.sub(value_of, read_bytes(path))
    return parse_documents(content, str(path), merge_repeats=True), list(unset)


def find_controllers(
    documents: Sequence[Document], unset: Sequence[str] = ()
) -> list[FoundController]:
    sections: dict[str, dict[str, Any]] = {}
    for document in documents:
        if not (stated := list(_sections(document.data, ""))):
            raise document.error(
                (), "there is no node with ros__parameters: give ros2_control's file"
            )
        for pattern, parameters in stated:
            sections.setdefault(pattern, {}).update(parameters)
    source = ", ".join(dict.fromkeys(document.source for document in documents))
    if len(sections) > MAX_NODES:
        raise InputError(f"{source}: more than {MAX_NODES} nodes")
    named = dict.fromkeys(re.sub(r"/\*+(?=/|$)", "", pattern) for pattern in sections)

    def parameters_of(node: str) -> dict[str, Any]:
        fitting = (own for pattern, own in sections.items() if _matches(pattern, node))
        return {name: value for own in fitting for name, value in own.items()}

    found = {}
    for namespace in dict.fromkeys(node.rpartition("/")[0] for node in named):
        manager = parameters_of(f"{namespace}/{MANAGER}")
        plugins = {
            f"{namespace}/{name.removesuffix('.type')}": plugin
            for name, plugin in manager.items()
            if name.endswith(".type") and name.count(".") == 1
        }
        for node in named:
            if node.rpartition("/")[0] == namespace and not node.endswith(MANAGER):
                plugin = parameters_of(node).get("type")
                if _PLUGIN.fullmatch(str(plugin)):
                    plugins.setdefault(node, plugin)
        for node, plugin in plugins.items():
            own = parameters_of(node)
            rate = own.get("update_rate") or manager.get("update_rate")
            name = node if namespace else node[1:]
            found[name] = FoundController(name, str(plugin or ""), own, rate, source, unset)
    # A manager under a wildcard also lists its controllers where none of them has a section.
    elsewhere = {name.rpartition("/")[2] for name in found if "/" in name}
    return [each for name, each in found.items() if name not in elsewhere or f"/{name}" in named]


def _matches(pattern: str, node: str) -> bool:
    """`*` stands for one part of a name, and `**` for any number. Ours may have a namespace."""
    parts = node.split("/")[1:]
    reached = {0}
    for index, wanted in enumerate(pattern.split("/")[1:]):
        if wanted == "**":
            reached = set(range(min(reached, default=len(parts) + 1), len(parts) + 1))
        else:
            skips = {0} if (index, wanted) == (0, "*") and pattern != "/*" else set()
            reached = skips | {
                at + 1 for at in reached if at < len(parts) and fnmatchcase(parts[at], wanted)
            }
    return len(parts) in reached


def _sections(data: Any, name: str) -> Iterator[tuple[str, dict[str, Any]]]:
    for key, value in data.items() if isinstance(data, dict) else ():
        if key == "ros__parameters":
            yield name, dict(_flattened(value or {}, ""))
        else:
            yield from _sections(value, f"{name}/{key.strip('/')}")


def _flattened(data: Any, name: str) -> Iterator[tuple[str, Any]]:
    if isinstance(data, dict):
        for key, value in data.items():
            yield from _flattened(value, f"{name}.{key}" if name else key)
    else:
        yield name, data
