"""What commands print: results on stdout, everything else on stderr."""

import json
import math
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import asdict, replace
from typing import Any, TextIO, cast

from meta_agent_ros.answers import is_yes
from meta_agent_ros.checkup import Check
from meta_agent_ros.events import Event

# Control codes, and the marks that reorder a line. A carriage return may only end a line.
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]|\r(?!\n)")


def inert(text: str) -> str:
    """With control codes as escapes, which inside JSON still mean the same."""
    return _CONTROL.sub(lambda code: f"\\u{ord(code[0]):04x}", text)


class _Inert:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        self._stream.write(inert(text))
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


@contextmanager
def inert_output() -> Iterator[None]:
    """Within it, no text from a record, a log, a topic or a model can drive the terminal."""
    out, err = (cast(TextIO, _Inert(stream)) for stream in (sys.stdout, sys.stderr))
    with redirect_stdout(out), redirect_stderr(err):
        yield


def report_error(message: str) -> None:
    print(f"error: {message}", file=sys.stderr)


def report_warning(message: str) -> None:
    print(f"warning: {message}", file=sys.stderr)


def report_progress(event: Event) -> None:
    if event.message:
        print(event.message, file=sys.stderr, flush=True)


def confirm(question: str) -> bool:
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    return is_yes(sys.stdin.readline())


def print_json(value: object) -> None:
    print(json.dumps(_without_nan(value), ensure_ascii=False, default=str), flush=True)


def print_checks(checks: Iterable[Check], as_json: bool) -> bool:
    """Returns whether all that are essential have passed."""
    found = [replace(check, remedy="") if check.passed else check for check in checks]
    healthy = all(check.passed for check in found if check.essential)
    if as_json:
        print_json({"healthy": healthy, "checks": list(map(asdict, found))})
    for check in () if as_json else found:
        level = "ok" if check.passed else "error" if check.essential else "warning"
        print(f"{level:8}{check.subject}: {check.finding}")
        if check.remedy:
            print(f"{'':8}remedy: {check.remedy}")
    return healthy


def print_yaml(value: object) -> None:
    import yaml

    plain = json.loads(json.dumps(value, default=str))
    print(yaml.safe_dump(plain, sort_keys=False, allow_unicode=True), end="")


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], title: str = "") -> None:
    """Cells are shown as plain text, floats to four digits and None as a dash."""
    from rich import box
    from rich.console import Console
    from rich.table import Table

    table = Table(title=title or None, box=box.SIMPLE_HEAD, title_justify="left")
    for name in header:
        table.add_column(name, overflow="fold")
    for row in rows:
        table.add_row(*map(_cell, row))
    width = None if sys.stdout.isatty() else 200
    Console(color_system=None, markup=False, highlight=False, emoji=False, width=width).print(table)


def _cell(value: object) -> str:
    if value is None:
        return "-"
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def _without_nan(value: object) -> object:
    """JSON has no NaN or infinity, so they become null."""
    if isinstance(value, float) and not math.isfinite(value):
        return None
    if isinstance(value, Mapping):
        return {key: _without_nan(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_without_nan(item) for item in value]
    return value
