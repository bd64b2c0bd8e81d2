"""Keeps requests small: the model gets the schemas of a few tools, and loads others by name.

This only saves tokens. What may be called is the gateway's to say, loaded or not.
"""

import math
from collections import Counter
from collections.abc import Collection, Sequence
from functools import lru_cache

from meta_agent_ros.experience.words import terms
from meta_agent_ros.llm.model import ToolSpec, estimate_tokens
from meta_agent_ros.tools.tool import Tool
from meta_agent_ros.tools.toolset import Mode

LOAD = "load_tools"
LEAST_ROOM = 400  # tokens for schemas beyond the core, however long the rest of the request is
_INDEX_TOKENS = 450
_WRAPPING = 20  # tokens that an API puts round each schema
_FOUND = 4  # tools that a search by words loads
_KEYWORD = 3.0  # a word of a tool's name or tags counts as so many of its description
_CLOSE = 0.35  # of the best match's score
# Offered whatever the prompt says, since words miss what a job plainly needs.
_CORE = {
    Mode.AGENTIC: ("read_file", "write_file", "edit_file", "grep", "bash"),
    Mode.ROBOTICS: (
        "get_state",
        "find_faults",
        "move_joints",
        "move_tool",
        "drive",
        "read_file",
        "bash",
    ),
    Mode.CAMPAIGN: ("run_study", "get_state", "read_file"),
}
_EVERYDAY = ("bash", "edit_file", "glob", "ask_user")  # to fill what room is left
_SCHEMA = {
    "type": "object",
    "properties": {"names": {"type": "array", "items": {"type": "string"}}},
    "required": ["names"],
}


def first_offer(
    tools: Sequence[Tool], mode: Mode, job: str, wanted: Collection[str], room: int
) -> set[str]:
    """The mode's core, then what fits in `room` tokens: the `wanted`, and the best for `job`."""
    if sum(map(_cost, tools)) <= max(room, LEAST_ROOM):
        return {tool.name for tool in tools}
    chosen = {tool.name for tool in tools if tool.unconditional or tool.name in _CORE[mode]}
    room -= index(tools).tokens + _WRAPPING + sum(_cost(t) for t in tools if t.name in chosen)
    room = max(room, LEAST_ROOM)
    everyday = [tool for name in _EVERYDAY for tool in tools if tool.name == name]
    named = [
        tool for tool in tools if tool.name in wanted or ("_" in tool.name and tool.name in job)
    ]
    for tool in *named, *matching(tools, job), *everyday:
        if tool.name not in chosen and _cost(tool) <= room:
            chosen.add(tool.name)
            room -= _cost(tool)
    return chosen


def index(unloaded: Sequence[Tool]) -> ToolSpec:
    names, room = [], _INDEX_TOKENS
    for tool in unloaded:
        room -= estimate_tokens(f"{tool.name}  ")
        names.append(tool.name if room >= 0 else "")
    more = f", and {names.count('')} more" if "" in names else ""
    listed = " ".join(filter(None, names))
    return ToolSpec(
        LOAD, f"Load more tools, by name or by words for a job: {listed}{more}", _SCHEMA
    )


def find(tools: Sequence[Tool], asked: str) -> list[str]:
    """The tool of this name, or else those that best match its words."""
    if any(tool.name == asked for tool in tools):
        return [asked]
    return [tool.name for tool in matching(tools, asked)[:_FOUND]]


def matching(tools: Sequence[Tool], text: str) -> list[Tool]:
    """The best first. A word counts for more, the fewer tools have it."""
    asked = terms(text)
    weights = [_weights(tool.name, tool.tags, tool.description) for tool in tools]
    having = Counter(word for each in weights for word in asked if word in each)
    scores = [
        sum(each.get(word, 0) * math.log(1 + len(tools) / n) for word, n in having.items())
        for each in weights
    ]
    least = _CLOSE * max(scores, default=0)
    ranked = sorted(zip(scores, tools, strict=True), key=lambda pair: -pair[0])
    return [tool for score, tool in ranked if score > least]


@lru_cache(1000)
def _weights(name: str, tags: tuple[str, ...], description: str) -> dict[str, float]:
    keywords = terms(" ".join([name, *tags]))
    return dict.fromkeys(terms(description), 1.0) | dict.fromkeys(keywords, _KEYWORD)


def _cost(tool: Tool) -> int:
    return tool.spec.tokens + _WRAPPING
