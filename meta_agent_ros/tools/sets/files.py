"""Read, write and edit the workspace's files."""

import re
from collections.abc import Iterator
from contextlib import suppress
from difflib import unified_diff
from itertools import count, pairwise
from typing import IO, Annotated, Any, Literal

from pydantic import Field

from meta_agent_ros.errors import InputError, import_extra
from meta_agent_ros.redaction import MARK, redact, secret_spans
from meta_agent_ros.tools.context import ToolContext
from meta_agent_ros.tools.permissions import RejectedError
from meta_agent_ros.tools.secret_files import scannable
from meta_agent_ros.tools.text import as_text
from meta_agent_ros.tools.tool import ToolOutput, tool
from meta_agent_ros.tools.toolset import Toolset

MAX_EDIT_BYTES = 2**25
MAX_LINE_BYTES = 2000
_MAX_DIFF_LINES, _MAX_COMPARED = 40, 2**18  # characters; comparing can take quadratic time
_ROOM_FOR_NOTES = 150

Number = Annotated[int, Field(ge=1)]


@tool(risk="read_only", traced=True)
def read_file(context: ToolContext, path: str, offset: Number = 1, limit: Number = 500) -> str:
    """Read up to `limit` numbered lines of a text file, from line `offset`."""
    shown: list[str] = []
    room = context.permissions().max_result_chars - _ROOM_FOR_NOTES
    with context.files.open(path) as file:
        if b"\0" in file.read(4096):
            raise InputError(f"{path} is not UTF-8 text; for a rosbag, use list_signals")
        file.seek(0)
        for number, line in zip(count(1), _lines(file, context)):
            if number < offset:
                continue
            text = f"{number}\t{line}"
            room -= len(text) + 1
            if len(shown) == limit or (room < 0 and shown):
                shown.append(f"[more follows: go on with offset {number}]")
                break
            shown.append(text)
    context.trace.read(context.files.readable(path))
    return "\n".join(shown) or ("[the file is empty]" if offset == 1 else "[past the last line]")


@tool(risk="low", idempotent=True, traced=True, tags="create save")
def write_file(context: ToolContext, path: str, content: str) -> ToolOutput:
    """Create a text file with its folders, or replace the whole of one."""
    _refuse_mark(content)
    before = ""
    with suppress(InputError):  # it is new, or too large to compare
        before = _text_of(context, path)
    return ToolOutput(_save(context, path, content), _diff(before, content))


@tool(risk="low", traced=True, tags="change fix rename")
def edit_file(
    context: ToolContext,
    path: str,
    old: Annotated[str, Field(min_length=1)],
    new: str,
    replace_all: bool = False,
) -> ToolOutput:
    """Replace exact text in a file. It must occur just once, unless replace_all is set."""
    text = _load(context, path)
    if "\r\n" in text and (old not in text or text.count("\n") == text.count("\r\n")):
        old, new = (re.sub(r"\r?\n", "\r\n", part) for part in (old, new))
    parts, keys = _around_keys(text)
    if not (found := sum(part.count(old) for part in parts)):
        _refuse_mark(old)
        raise InputError(f"old: {path} does not hold this text; copy it without line numbers")
    if found > 1 and not replace_all:
        raise InputError(f"old: {path} holds this text {found} times; give more of it")
    if found * len(new) > MAX_EDIT_BYTES:
        raise InputError(f"new: {path} would grow past {MAX_EDIT_BYTES // 2**20} MiB")
    edited = "".join(
        part.replace(old, new) + key for part, key in zip(parts, [*keys, ""], strict=True)
    )
    _keep_keys(path, text, edited)
    _refuse_mark(new)
    return ToolOutput(_save(context, path, edited) | {"replaced": found}, _diff(text, edited))


@tool(risk="low", traced=True)
def notebook_edit(
    context: ToolContext,
    path: str,
    cell: Annotated[int, Field(ge=0, description="Counted from 0")],
    action: Literal["replace", "insert", "delete"] = "replace",
    source: str = "",
    cell_type: Literal["code", "markdown"] | None = None,
) -> dict[str, Any]:
    """Change one cell of a Jupyter notebook. A replaced cell loses its outputs."""
    nbformat = import_extra("nbformat", "notebook")
    text = _load(context, path)
    _refuse_mark(source)
    try:
        notebook = nbformat.reads(text.removeprefix("\ufeff"), as_version=4)
        cells = notebook.cells
    except Exception as error:  # nbformat has no one type for a bad file
        raise InputError(f"{path} is not a notebook: {str(error)[:200]}") from None
    if cell >= len(cells) + (action == "insert"):
        raise InputError(f"cell: {path} has {len(cells)} cells")
    old = {} if action == "insert" else cells.pop(cell)
    if action != "delete":
        kind = cell_type or old.get("cell_type", "code")
        made = getattr(nbformat.v4, f"new_{kind}_cell")(source)
        made.update({key: old[key] for key in ("id", "metadata") if key in old})
        if notebook.nbformat_minor < 5:
            del made["id"]
        cells.insert(cell, made)
    _keep_keys(path, text, edited := nbformat.writes(notebook) + "\n")
    return _save(context, path, edited) | {"cells": len(cells)}


def _lines(file: IO[bytes], context: ToolContext) -> Iterator[str]:
    while (line := file.readline(MAX_LINE_BYTES)) and not context.cancellation.cancelled():
        rest, cut = line, False
        while rest and not rest.endswith(b"\n") and not context.cancellation.cancelled():
            cut |= bool((rest := file.readline(2**20)).rstrip(b"\r\n"))
        yield line.decode("utf-8-sig", "replace").rstrip("\r\n") + (" [line cut]" if cut else "")


def _load(context: ToolContext, path: str) -> str:
    text = _text_of(context, path)
    context.trace.read(context.files.writable(path))
    return text


def _text_of(context: ToolContext, path: str) -> str:
    """Bytes that are not UTF-8 survive the round trip."""
    context.files.writable(path)
    with context.files.open_unredacted(path) as file:
        content = file.read(MAX_EDIT_BYTES + 1)
    if len(content) > MAX_EDIT_BYTES:
        raise InputError(f"{path} is larger than {MAX_EDIT_BYTES // 2**20} MiB")
    return content.decode(errors="surrogateescape")


def _diff(before: str, after: str) -> str:
    if max(len(before), len(after)) > _MAX_COMPARED:
        return "[too large to compare]"
    old, new = (redact(as_text(text)).splitlines() for text in (before, after))
    lines = list(unified_diff(old, new, lineterm="", n=2))[2:]
    more = [f"[{len(lines) - _MAX_DIFF_LINES} more lines]"] * (len(lines) > _MAX_DIFF_LINES)
    return "\n".join([*lines[:_MAX_DIFF_LINES], *more])


def _around_keys(text: str) -> tuple[list[str], list[str]]:
    """The text between its keys, and the keys. A match within a key would let it be guessed."""
    content = _encoded(text)
    cuts = [0, *(end for span in secret_spans(content) for end in span), len(content)]
    pieces = [content[a:b].decode(errors="surrogateescape") for a, b in pairwise(cuts)]
    return pieces[::2], pieces[1::2]


def _keep_keys(path: str, before: str, after: str) -> None:
    """An edit must leave each key where it is still known for one, and so still masked."""
    if keys := _around_keys(before)[1]:
        unscanned = scannable(_encoded(before)) and not scannable(_encoded(after))
        if unscanned or _around_keys(after)[1] != keys:
            raise RejectedError(f"this would change or uncover a key in {path}: only a person can")


def _encoded(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def _refuse_mark(text: str) -> None:
    if MARK in text:
        raise RejectedError(f"{MARK} stands for a key, which would be lost: edit around it")


def _save(context: ToolContext, path: str, text: str) -> dict[str, Any]:
    files, content = context.files, _encoded(text)
    written = files.write(path, content)
    context.trace.wrote(written)
    return {"path": files.shown(written), "bytes": len(content)}


def _briefing(context: ToolContext) -> str:
    if obstacle := context.files.obstacle:
        return f"There are no file or shell tools, because {obstacle}."
    return f"The workspace is {context.workspace}. Paths are relative to it."


TOOLSET = Toolset(
    lambda context: (
        [] if context.files.obstacle else [read_file, write_file, edit_file, notebook_edit]
    ),
    briefing=_briefing,
)
