"""Find files by name, and lines by their content."""

import os
import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from itertools import islice
from pathlib import Path
from typing import Annotated

from pydantic import Field

from meta_agent_ros.errors import InputError
from meta_agent_ros.jobs.process import KEPT_BYTES, run
from meta_agent_ros.tools.context import ToolContext
from meta_agent_ros.tools.shell import prepared
from meta_agent_ros.tools.tool import tool
from meta_agent_ros.tools.toolset import Toolset

MAX_RESULTS = 200
TIMEOUT = 30.0
_BATCH = 2000
_SKIPPED = frozenset({".git", "__pycache__", "node_modules"})
_GENERATED = frozenset({"COLCON_IGNORE", "pyvenv.cfg", "CACHEDIR.TAG"})  # such a folder holds one

Pattern = Annotated[str, Field(max_length=1000)]


@tool(risk="read_only")
def glob(context: ToolContext, pattern: Pattern = "*", path: str = ".") -> str:
    """List files that match, such as *.yaml (at any depth) or src/**/test_*.{py,cpp}.

    Build folders and virtual environments are left out, unless `path` is one.
    """
    return _listed(list(islice(_matching(context, path, pattern), MAX_RESULTS + 1)))


@tool(risk="read_only", timeout=2 * TIMEOUT)
def grep(
    context: ToolContext,
    pattern: Pattern,
    path: str = ".",
    include: Annotated[Pattern, Field(description="Only files that match this glob")] = "*",
    ignore_case: bool = False,
) -> str:
    """Find lines that match a Perl-style regular expression, as file:line:text."""
    # In its own process, because no thread can interrupt a runaway pattern in Python's engine.
    argv = ["env", "LC_ALL=C.UTF-8", "grep", "-PnHIs", "-Dskip", "-ie" if ignore_case else "-e"]
    names, lines = _matching(context, path, include), list[str]()
    while len(lines) <= MAX_RESULTS and (batch := list(islice(names, _BATCH))):
        command = prepared(context, [*argv, pattern, "--", *batch])
        ended = run(command, TIMEOUT, context.cancellation.cancelled, max_output=KEPT_BYTES)
        if ended.size <= KEPT_BYTES and (ended.cut_off or ended.output.startswith("grep: ")):
            raise InputError(f"pattern: {ended.cut_off or ended.output[:200]}")
        lines += [line[:300].rstrip("\r") for line in ended.output.split("\n") if line]
        if ended.cut_off:
            return _listed(lines, more=True)
    return _listed(lines)


def _listed(lines: Sequence[str], more: bool = False) -> str:
    note = ["[there are more: narrow the search]"] if more or len(lines) > MAX_RESULTS else []
    return "\n".join([*lines[:MAX_RESULTS], *note]) or "[nothing matches]"


def _matching(context: ToolContext, start: str, pattern: str) -> Iterator[str]:
    files = context.files
    top = files.readable(start)
    if not top.is_dir():
        if not top.exists():
            raise InputError(f"path: {start} does not exist")
        yield files.shown(top)
        return
    pattern = pattern.removeprefix(f"{top}/").removeprefix("./") or "*"
    choices = [(each if "/" in each else f"**/{each}").split("/") for each in _expanded(pattern)]
    for place, folders, names in os.walk(top):
        folder = Path(place)
        if context.cancellation.cancelled():
            return
        if files.is_hidden(folder) or (folder != top and _GENERATED.intersection(names)):
            folders.clear()
            continue
        folders[:] = sorted(set(folders) - _SKIPPED)
        parts = folder.relative_to(top).parts
        for name in sorted(names):
            if any(_fits((*parts, name), choice) for choice in choices):
                path = folder / name
                target = Path(os.path.realpath(path)) if path.is_symlink() else path
                if files.may_read(target):
                    yield files.shown(path)


def _expanded(pattern: str) -> list[str]:
    """One pair of braces, which is what people write."""
    if match := re.fullmatch(r"([^{]*)\{([^{}]*)\}(.*)", pattern):
        return [match[1] + choice + match[3] for choice in match[2].split(",")]
    return [pattern]


def _fits(parts: Sequence[str], pattern: Sequence[str]) -> bool:
    reached = {0}  # how many parts the pattern so far can have used
    for piece in pattern:
        if piece == "**" and reached:
            reached = set(range(min(reached), len(parts) + 1))
        else:
            reached = {n + 1 for n in reached if n < len(parts) and fnmatchcase(parts[n], piece)}
    return len(parts) in reached


TOOLSET = Toolset(lambda context: [] if context.files.obstacle else [glob, grep])
