"""Changes a user's YAML file, and keeps its comments, its order and its style."""

import difflib
import io
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap
from ruamel.yaml.error import YAMLError
from ruamel.yaml.util import load_yaml_guess_indent

from meta_agent_ros.documents import load_document, parse_documents, read_bytes, write_keeping_old
from meta_agent_ros.errors import InputError

PARAMETERS = "ros__parameters"
Tree = dict[Any, Any]


def edit_file(path: Path, change: Callable[[Tree], None]) -> str:
    """Returns the diff, which is empty if nothing changed. The old file is kept as .bak."""
    content, editor = read_bytes(path), YAML()
    parse_documents(content, str(path), merge_repeats=True)  # for its limits and its messages
    editor.preserve_quotes, editor.width = True, 4096
    try:
        before = content.decode("utf-8-sig").replace("\r\n", "\n")
        _, indent, offset = load_yaml_guess_indent(before)
        tree = editor.load(before)
    except (YAMLError, UnicodeError) as error:
        cause = " ".join(str(error).split())[:300]
        raise InputError(f"{path}: it cannot be edited without loss: {cause}") from error
    if not isinstance(tree, dict):
        raise InputError(f"{path}: expected keys and values")
    if offset is not None:
        editor.indent(mapping=_mapping_indent(tree), sequence=indent, offset=offset)
    else:
        editor.indent(mapping=_mapping_indent(tree))
    untouched = _dumped(editor, tree)
    change(tree)
    if (after := _dumped(editor, tree)) == untouched:
        return ""
    write_keeping_old(path, after.replace("\n", "\r\n") if b"\r\n" in content else after)
    lines = before.splitlines(keepends=True), after.splitlines(keepends=True)
    return "".join(difflib.unified_diff(*lines, str(path), str(path), n=2))


def apply_parameters(source: Path, path: Path) -> str:
    """Those of one parameter file, into the sections that another has for the same nodes."""

    def change(tree: Tree) -> None:
        for node, section in load_document(source).data.items():
            if not (sections := _sections_of(tree, node)):
                name = node.rpartition("/")[2]
                raise InputError(f"{path} has no {PARAMETERS} for {name}; they stay in {source}")
            set_parameters(sections[-1], section[PARAMETERS])

    return edit_file(path, change)


def mappings_with(tree: Tree, key: str) -> Iterator[Tree]:
    """At any depth."""
    if key in tree:
        yield tree
    for value in tree.values():
        if isinstance(value, dict):
            yield from mappings_with(value, key)


def node_parameters(tree: Tree, node: str) -> Tree:
    """The last section for a node of this name, in whichever namespace; or else a new one."""
    sections = _sections_of(tree, node)
    own: Tree = sections[-1] if sections else tree.setdefault(node, {}).setdefault(PARAMETERS, {})
    return own


def set_parameter(parameters: Tree, name: str, value: Any) -> None:
    """ROS reads `a.b: 1` as it does `a: {b: 1}`, so the form that the file has is kept."""
    for key, own in parameters.items():
        if name.startswith(f"{key}.") and isinstance(own, dict) and name not in parameters:
            set_parameter(own, name.removeprefix(f"{key}."), value)
            return
    if parameters.get(name) != value:
        parameters[name] = value


def set_parameters(parameters: Tree, values: Mapping[str, Any]) -> None:
    for name, value in values.items():
        set_parameter(parameters, name, value)


def _sections_of(tree: Tree, node: str) -> list[Tree]:
    return [
        section[PARAMETERS]
        for owner in (tree, *_all_mappings(tree))
        for name, section in owner.items()
        if str(name).rpartition("/")[2] == node.rpartition("/")[2] and isinstance(section, dict)
        if isinstance(section.get(PARAMETERS), dict)
    ]


def _all_mappings(tree: Tree) -> Iterator[Tree]:
    for key, value in tree.items():
        if isinstance(value, dict) and key != PARAMETERS:
            yield value
            yield from _all_mappings(value)


def _mapping_indent(tree: Tree) -> int:
    columns = (own.lc.col for own in tree.values() if isinstance(own, CommentedMap) and own)
    return min((column for column in columns if 0 < column <= 8), default=2)


def _dumped(editor: YAML, tree: Tree) -> str:
    editor.dump(tree, text := io.StringIO())
    return text.getvalue()
