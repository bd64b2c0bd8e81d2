"""The definitions of installed messages, services and actions, as their authors wrote them."""

import re
from pathlib import Path

from ament_index_python import get_package_share_directory, get_resource, has_resource

from meta_agent_ros.errors import InputError

_MAX_TYPES = 25
_KNOWN_TO_ALL = "std_msgs/msg/Header", "builtin_interfaces/msg/Time"


def definition(name: str) -> str:
    """With its comments, which give the units; then, without theirs, the types that it holds."""
    (own, text), *held = _sources(name, _KNOWN_TO_ALL)[:_MAX_TYPES]
    parts = [f"== {each}\n" + "\n".join(_fields(source)) for each, source in held]
    return "\n".join([f"== {own}\n{text.strip()}", *parts])


def bag_definition(name: str) -> str:
    """As a bag holds it, for readers that have no ROS."""
    (_, text), *held = _sources(name, ())
    parts = [f"MSG: {each.replace('/msg/', '/')}\n{source}" for each, source in held]
    return f"\n{'=' * 80}\n".join([text, *parts])


def _sources(name: str, left_out: tuple[str, ...]) -> list[tuple[str, str]]:
    names, texts = [_full_name(name)], []
    for each in names:
        texts.append(_source(each))
        for line in _fields(texts[-1]):
            if held := re.match(r"(?:(\w+)/)?([A-Z]\w*)", line):
                inner = f"{held[1] or each.partition('/')[0]}/msg/{held[2]}"
                if inner not in (*names, *left_out):
                    names.append(inner)
    return list(zip(names, texts, strict=True))


def _fields(text: str) -> list[str]:
    return [bare for line in text.splitlines() if (bare := line.partition("#")[0].strip())]


def _full_name(name: str) -> str:
    """`std_srvs/Trigger` is `std_srvs/srv/Trigger`. It must be of a package of ROS interfaces."""
    match = re.fullmatch(r"(\w+)/(?:(msg|srv|action)/)?(\w+)", name.strip(), re.ASCII)
    if not match:
        raise InputError(f"{name[:80]!r} is not a type such as std_msgs/msg/Float64")
    package, kinds = match[1], [match[2]] if match[2] else ["msg", "srv", "action"]
    if has_resource("rosidl_interfaces", package):
        files = get_resource("rosidl_interfaces", package)[0].split()
        for kind in kinds:
            if f"{kind}/{match[3]}.idl" in files:
                return f"{package}/{kind}/{match[3]}"
    raise InputError(f"the type {name} is not installed")


def _source(name: str) -> str:
    package, kind, leaf = name.split("/")
    try:
        path = Path(get_package_share_directory(package), kind, f"{leaf}.{kind}")
        return path.read_text(encoding="utf-8", errors="replace")
    except (OSError, LookupError, ValueError):
        raise InputError(f"the definition of {name} is not installed") from None
