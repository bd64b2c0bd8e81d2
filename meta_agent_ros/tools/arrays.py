"""Lets one name stand for a whole array of signals, such as every joint's position."""

import re
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from meta_agent_ros.errors import InputError
from meta_agent_ros.recordings.bag import list_topics, read_messages
from meta_agent_ros.recordings.header import HEADER_WITHIN

MAX_ELEMENTS = 32
LOOKS = 10  # messages, since two publishers may each send a part of an array
_NAME_LISTS = "name", "joint_names", "dof_names"
_MAX_HEADER = 2**20


def in_messages(signal: str, field: str, messages: Iterable[Any]) -> list[str]:
    """`field` is the part of the signal's name that follows its topic."""
    keys: dict[object, None] = {}
    for message in islice(messages, LOOKS):
        value = message
        for attribute in re.findall(r"[^./]+", field):
            value = getattr(value, attribute, None)
        if isinstance(value, list | np.ndarray):
            named = (getattr(message, name, None) for name in _NAME_LISTS)
            fitting = (n for n in named if isinstance(n, list) and len(n) == len(value))
            keys |= dict.fromkeys(islice(next(fitting, range(len(value))), MAX_ELEMENTS + 1))
    return _limited(signal, [f"{signal}[{key}]" for key in keys])


def in_bag(signal: str, path: Path) -> list[str]:
    bare = signal.lstrip("/")
    topics = [t for t in list_topics(path) if re.match(rf"{re.escape(t.lstrip('/'))}[/.:]", bare)]
    if not topics or signal.endswith("]"):
        return [signal]
    topic = max(topics, key=len)
    messages = (each.message for each in read_messages(path, [topic]))
    return in_messages(signal, bare[len(topic.lstrip("/")) + 1 :], messages)


def in_table(signal: str, path: Path) -> list[str]:
    """The columns `signal[...]`, if there are several and none is named just `signal`."""
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            head = "\n".join(file.read(_MAX_HEADER).splitlines()[:HEADER_WITHIN])
    except OSError:
        return [signal]  # its reader says why
    cells = [cell.strip(' "') for cell in re.split(r"[,;\t|\n]", head)]
    found = [c for c in cells if re.fullmatch(rf"{re.escape(signal)}\[[^\]]+\]", c, re.IGNORECASE)]
    found = list(dict.fromkeys(found))
    return _limited(signal, found if len(found) > 1 and signal not in cells else [])


def _limited(signal: str, names: list[str]) -> list[str]:
    if len(names) > MAX_ELEMENTS:
        raise InputError(f"{signal} has over {MAX_ELEMENTS} elements: name some, as {names[0]}")
    return names or [signal]
