"""Finds mistakes in launch and parameter files without running them."""

import ast
import re
from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from typing import Any
from xml.etree.ElementTree import Element

from defusedxml import DefusedXmlException, ElementTree

from meta_agent_ros.yaml_editing import PARAMETERS

_ROS_1 = {"type": "exec", "ns": "namespace"}
_VARIABLE = re.compile(r"\$\(var +([\w.-]+)\)")


def parameters_by_node(data: Any) -> tuple[dict[str, dict[str, Any]], list[str]]:
    """Each node's parameters under their dotted names, and what ROS 2 would refuse in them."""
    nodes: dict[str, dict[str, Any]] = {}
    problems: list[str] = []

    def visit(section: Any, names: tuple[str, ...]) -> None:
        place = "/".join(name.strip("/") for name in names)
        if not isinstance(section, Mapping):
            problems.append(
                f"{place or 'the file'}: a value stands outside any node's {PARAMETERS}"
            )
            return
        for key, inner in section.items():
            if key == PARAMETERS and names and isinstance(inner, Mapping):
                nodes.setdefault(place, {}).update(_flat(inner))
            elif key == PARAMETERS:
                problems.append(f"{place}: {PARAMETERS} needs a node above it and values below it")
            elif get_close_matches(str(key), [PARAMETERS], cutoff=0.85):
                problems.append(f"{place}: {key} should be {PARAMETERS}")
            else:
                visit(inner, (*names, str(key)))

    visit(data, ())
    for node, values in nodes.items():
        problems += [f"{node}: {n} {why}" for n, value in values.items() if (why := _unfit(value))]
    return nodes, problems


def differences(node: str, stated: Mapping[str, Any], live: Mapping[str, Any]) -> Iterator[str]:
    """From the running node, which ignores a name that it lacks and refuses another type."""
    for name, value in stated.items():
        if name not in live:
            near = "".join(f"; it has {each}" for each in get_close_matches(name, live, 1))
            yield f"{node}: the running node has no parameter {name}{near}"
        elif type(value) is int and type(live[name]) is float:
            yield f"{node}: {name} is a double, so write {value}.0"
        elif type(live[name]) in (bool, int, float) and type(value) is not type(live[name]):
            yield f"{node}: {name} is of type {type(live[name]).__name__}, and {value!r} is not"


def python_launch_problems(source: bytes) -> list[str]:
    try:
        module = ast.parse(source)
    except (SyntaxError, ValueError) as error:
        return [str(error)]
    problems = []
    if not any(getattr(each, "name", "") == "generate_launch_description" for each in module.body):
        problems.append("it defines no generate_launch_description()")
    for call in (each for each in ast.walk(module) if isinstance(each, ast.Call)):
        called = getattr(call.func, "id", getattr(call.func, "attr", ""))
        given = {keyword.arg for keyword in call.keywords}
        if called in ("Node", "LifecycleNode") and not given & {"executable", None}:
            problems.append(f"line {call.lineno}: {called} needs executable=")
    return problems


def xml_launch_problems(source: bytes) -> list[str]:
    try:
        root = ElementTree.fromstring(source)
    except (ElementTree.ParseError, DefusedXmlException) as error:
        return [str(error)]
    if root.tag != "launch":
        return [f"its root is <{root.tag}>, not <launch>"]
    return _launch_problems(root)


def yaml_launch_problems(entities: list[Any]) -> list[str]:
    """The YAML form has the same entities and attributes as the XML one."""

    def element(tag: str, fields: Mapping[Any, Any]) -> Element:
        own = {str(k): str(v) for k, v in fields.items() if not isinstance(v, list | Mapping)}
        made = Element(tag, own)
        for key, value in fields.items():
            for each in value if isinstance(value, list) else [value]:
                made.extend([element(str(key), each)] if isinstance(each, Mapping) else [])
        return made

    return _launch_problems(element("launch", {"children": entities}))


def _launch_problems(root: Element) -> list[str]:
    problems = []
    for node in root.iter("node"):
        label = f"node {node.get('name') or node.get('pkg', '')}"
        old = [name for name in _ROS_1 if name in node.attrib]
        problems += [f"{label}: {name}= is ROS 1's; write {_ROS_1[name]}=" for name in old]
        if not {"exec", "type"} & node.attrib.keys():
            problems.append(f"{label}: it needs exec=")
    if root.find(".//rosparam") is not None:
        problems.append('<rosparam> is ROS 1\'s; write <param from="FILE"/> in the node')
    values = " ".join(value for element in root.iter() for value in element.attrib.values())
    declared = {element.get("name") for tag in ("arg", "let") for element in root.iter(tag)}
    undeclared = sorted(set(_VARIABLE.findall(values)) - declared)
    problems += [f"$(var {name}) has no <arg> or <let> in this file" for name in undeclared]
    return problems + ["$(arg ...) is ROS 1's; write $(var ...)"] * ("$(arg " in values)


def _flat(values: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in values.items():
        if isinstance(value, Mapping):
            yield from _flat(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value


def _unfit(value: Any) -> str:
    if value is None:
        return "has no value"
    if not isinstance(value, list):
        return ""
    kinds = {type(each) for each in value}
    if kinds & {list, dict}:
        return "is a list of lists or maps, which no parameter can hold"
    if not kinds:
        return "is an empty list, which has no type"
    return "mixes types, such as 1 and 1.0" if len(kinds) > 1 else ""
