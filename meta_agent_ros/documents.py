"""Reads YAML (and so JSON) files strictly, keeping line numbers for error messages."""

import difflib
import itertools
import json
import math
import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO, TextIO, TypeVar

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from meta_agent_ros.errors import InputError

MAX_BYTES = 16 * 2**20
MAX_DEPTH = 32
MAX_VALUES = 1_000_000  # counted with aliases expanded

Location = tuple[str | int, ...]
ModelT = TypeVar("ModelT", bound=BaseModel)

# YAML 1.2 scalars. In 1.1, 1e-3 is text, 010 is eight, 1:30 is ninety and a key `on` is True.
_INTEGER = re.compile(r"[-+]?\d{1,18}")
_FLOAT = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?")
_WORDS = {
    **dict.fromkeys(("", "~", "null")),
    "true": True,
    "false": False,
    ".nan": math.nan,
    ".inf": math.inf,
    "+.inf": math.inf,
    "-.inf": -math.inf,
}
# What a JSON string may hold but libyaml refuses or alters: surrogate pairs and odd characters.
_JSON_START = re.compile(rb'(\xef\xbb\xbf)?[\s\[]*\{\s*"')
_JSON_ONLY = re.compile(
    rb"(?i)\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|\x7f|\xc2[\x80-\x9f]|\xe2\x80[\xa8\xa9]"
)
# Universal Robots' limit files tag their angles.
_ANGLE_TAGS = {"!degrees": math.pi / 180, "!radians": 1.0}


class FieldError(ValueError):
    """Raised by a model's validator to point at one of its fields."""

    def __init__(self, location: Location, cause: str) -> None:
        super().__init__(cause)
        self.location = location


class Section(BaseModel):
    """A part of a file that people write: immutable, with no unknown keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        known = [info.alias or name for name, info in cls.model_fields.items()]
        folded = {}
        for key, value in data.items():
            name = key if key in known else str(key).lower()
            if name not in known:
                close = difflib.get_close_matches(name, known, n=1)
                hint = f"did you mean {close[0]}?" if close else f"expected {', '.join(known)}"
                raise FieldError((key,), f"unknown key; {hint}")
            if name in folded:
                raise FieldError((key,), "repeated key")
            folded[name] = value
        return folded


@dataclass(frozen=True)
class Document:
    source: str
    data: Any
    lines: dict[Location, int] = field(default_factory=dict)
    stored: bool = False  # accepted by an earlier release, so checks added since must let it pass

    def error(self, location: Sequence[str | int], cause: str) -> InputError:
        """An error that names the file, the nearest known line and the field."""
        path = tuple(location)
        known = [path[:size] for size in range(len(path), -1, -1) if path[:size] in self.lines]
        line = f":{self.lines[known[0]]}" if known else ""
        name = ".".join(map(str, path))
        return InputError(f"{self.source}{line}: {name}{': ' if name else ''}{cause}")

    def validate(self, model: type[ModelT]) -> ModelT:
        if not isinstance(self.data, dict):
            raise self.error((), "expected keys and values at the top level")
        try:
            return model.model_validate(self.data, context={"stored": self.stored})
        except ValidationError as error:
            messages, problems = [], error.errors()[:10]
            # A list whose only item is invalid is called too short as well.
            parents = {p["loc"][:size] for p in problems for size in range(len(p["loc"]))}
            for problem in problems:
                if problem["type"] == "too_short" and problem["loc"] in parents:
                    continue
                cause = problem.get("ctx", {}).get("error", problem["msg"])
                location = (*problem["loc"], *getattr(cause, "location", ()))
                messages.append(str(self.error(location, str(cause))))
            raise InputError("\n".join(messages)) from None


def lower_keys(data: Any) -> dict[str, Any]:
    """For a look at a section before its model is known. What is no section has no keys."""
    return {str(k).lower(): v for k, v in data.items()} if isinstance(data, dict) else {}


def read_bytes(path: Path, max_bytes: int = MAX_BYTES) -> bytes:
    try:
        with path.open("rb") as file:
            return _read_at_most(file, max_bytes, str(path))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error


def _read_at_most(file: BinaryIO, max_bytes: int, source: str) -> bytes:
    if len(content := file.read(max_bytes + 1)) > max_bytes:
        raise InputError(f"{source}: larger than the limit of {max_bytes / 2**20:g} MiB")
    return content


@contextmanager
def write_whole(path: Path) -> Iterator[TextIO]:
    """A file that takes the place of `path` only once it is complete."""
    partial = path.parent / f".{path.name}.{os.getpid()}.partial"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("w", encoding="utf-8") as file:
                yield file
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error


def write_keeping_old(path: Path, text: str) -> Path | None:
    """Returns where the file that was there has gone, if it held anything else."""
    kept = None
    with write_whole(path) as file:
        file.write(text)
        if path.is_file() and (old := path.read_bytes()) not in (b"", text.encode()):
            names = (path.with_name(f"{path.name}.bak{n or ''}") for n in itertools.count())
            kept = next(name for name in names if not name.exists())
            kept.write_bytes(old)
    return kept


def load_document(path: Path) -> Document:
    return parse_document(read_bytes(path), str(path))


def load_stdin() -> Document:
    return parse_document(_read_at_most(sys.stdin.buffer, MAX_BYTES, "stdin"), "stdin")


def parse_document(content: bytes | str, source: str) -> Document:
    documents = parse_documents(content, source)
    if len(documents) > 1:
        raise documents[1].error((), "a second document starts here; expected one")
    return documents[0]


def parse_documents(
    content: bytes | str, source: str, merge_repeats: bool = False
) -> list[Document]:
    """Every document that is not empty, and at least one.

    With `merge_repeats`, a repeated key adds to the first or replaces it, as in a parameter file.
    """
    try:
        documents = list(_Builder(_as_yaml(content), source, merge_repeats).documents())
    except yaml.MarkedYAMLError as error:
        line = f":{error.problem_mark.line + 1}" if error.problem_mark else ""
        tabs = " (a tab? Indent with spaces)" if "cannot start any" in str(error.problem) else ""
        form = "JSON" if source.lower().endswith(".json") else "YAML"
        raise InputError(f"{source}{line}: not valid {form}: {error.problem}{tabs}") from None
    except (yaml.YAMLError, UnicodeError) as error:
        raise InputError(f"{source}: not UTF-8 text: {str(error).splitlines()[0]}") from None
    if not documents:
        raise InputError(f"{source}: the file is empty")
    return documents


def _as_yaml(content: bytes | str) -> bytes:
    def escaped(found: re.Match[bytes]) -> bytes:
        if found[0] == rb"\\":  # matched only so that what follows it is not taken for an escape
            return found[0]
        return b"\\U%08x" % ord(json.loads(b'"%b"' % found[0]))

    raw = content.encode() if isinstance(content, str) else content
    return _JSON_ONLY.sub(escaped, raw) if _JSON_START.match(raw) else raw


def _merged(old: Any, new: Any) -> Any:
    if isinstance(old, dict) and isinstance(new, dict):
        return old | {key: _merged(old.get(key), value) for key, value in new.items()}
    return new


class _Builder:
    """Builds values from parser events, so that limits apply before memory is spent."""

    def __init__(self, content: bytes, source: str, merge_repeats: bool) -> None:
        self._merge_repeats = merge_repeats
        self._events = yaml.parse(content, Loader=yaml.CSafeLoader)
        self._document = Document(source, None)
        self._anchors: dict[str, tuple[Any, int, int]] = {}  # value, size, height
        self._deepest = 0
        self._count = 0

    def documents(self) -> Iterator[Document]:
        source = self._document.source
        for event in self._events:
            if isinstance(event, yaml.NodeEvent):
                self._document = Document(source, None)
                if (data := self._value(event, ())) is not None:
                    yield Document(source, data, self._document.lines)

    def _value(self, event: Any, at: Location) -> Any:
        self._document.lines.setdefault(at, event.start_mark.line + 1)
        before, outer = self._count, self._deepest
        self._reach(len(at), at)
        self._count += 1
        value: Any
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise self._document.error(at, f"unknown alias *{event.anchor}")
            value, size, height = self._anchors[event.anchor]
            self._reach(len(at) + height, at)
            self._count += size
        elif isinstance(event, yaml.ScalarEvent):
            value = self._scalar(event, at)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self._value(item, (*at, index)) for index, item in enumerate(self._items())]
        else:
            value = self._mapping(at)
        if self._count > MAX_VALUES:
            raise self._document.error(at, f"more than {MAX_VALUES:,} values")
        if event.anchor and not isinstance(event, yaml.AliasEvent):
            self._anchors[event.anchor] = value, self._count - before, self._deepest - len(at)
        self._deepest = max(outer, self._deepest)
        return value

    def _reach(self, depth: int, at: Location) -> None:
        self._deepest = depth
        if depth > MAX_DEPTH:
            raise self._document.error(at[:3], f"nested deeper than {MAX_DEPTH} levels")

    def _items(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _mapping(self, at: Location) -> dict[str, Any]:
        own: dict[str, Any] = {}
        lines = self._document.lines
        for event in self._items():
            if not isinstance(event, yaml.ScalarEvent):
                raise self._document.error(at, "a key must be plain text")
            here, first = (*at, event.value), lines.get((*at, event.value))
            lines[here] = event.start_mark.line + 1 if event.start_mark else 0
            if event.value in own and not self._merge_repeats:
                raise self._document.error(here, f"repeated key, first on line {first}")
            own[event.value] = _merged(own.get(event.value), self._value(next(self._events), here))
        merged = own.pop("<<", [])
        for parent in merged if isinstance(merged, list) else [merged]:
            if not isinstance(parent, dict):
                raise self._document.error((*at, "<<"), "only keys and values can be merged")
            own = parent | own
        return own

    def _scalar(self, event: Any, at: Location) -> Any:
        text: str = event.value
        if event.tag in _ANGLE_TAGS and _FLOAT.fullmatch(text):
            return float(text) * _ANGLE_TAGS[event.tag]
        if event.tag and not event.tag.startswith("tag:yaml.org,2002:"):
            raise self._document.error(at, f"cannot read {event.tag} {text[:40]}")
        if event.style or event.tag == "tag:yaml.org,2002:str":
            return text
        if _INTEGER.fullmatch(text):
            return int(text)
        return float(text) if _FLOAT.fullmatch(text) else _WORDS.get(text.lower(), text)
