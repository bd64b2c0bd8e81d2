"""Shows a task at the terminal, and puts its questions to whoever sits there."""

import os
import select
import sys
import termios
import threading
import time
from collections.abc import Callable, Mapping
from functools import partial
from textwrap import shorten
from typing import Any

from meta_agent_ros.agent.result import TaskResult
from meta_agent_ros.cli.output import report_error, report_warning
from meta_agent_ros.events import Event
from meta_agent_ros.tools.text import as_text

PROGRESS_PERIOD = 5.0
_MAX_VALUE, _MAX_OUTPUT = 80, 400  # characters
_SHOWN_AS_A_DIFF = "content", "old", "new"
_POLL = 0.05


class Terminal:
    def __init__(self, as_json: bool) -> None:
        self.attended = sys.stdin is not None and sys.stdin.isatty()
        self._as_json = as_json
        self._streaming = False  # a line of the model's text is open
        self._streamed = ""
        self._finished = 0  # tasks; a question dies with its task
        self._call_ended = threading.Event()
        self._printing, self._asking = threading.Lock(), threading.Lock()

    @property
    def person(self) -> Callable[[str, float], str | None] | None:
        """Whom a task can ask: nobody, unless stdin is a terminal."""
        return self.ask if self.attended else None

    def show(self, event: Event) -> None:
        with self._printing:
            if not self._as_json:
                self._watch(event)
            if self._as_json:
                print(event.to_json(), flush=True)
            elif event.kind == "tool_finished":
                self._end_line()
                print(_call_in_words(event.data), file=sys.stderr, flush=True)
            elif event.kind == "text" and sys.stderr.isatty():
                self._streamed = self._streamed * self._streaming + event.data["text"]
                self._streaming = True
                print(event.data["text"], end="", file=sys.stderr, flush=True)
            elif event.message and not (event.kind == "question" and self.attended):
                self._end_line()
                prefix = "warning: " if event.kind in ("error", "warning") else ""
                print(prefix + event.message, file=sys.stderr, flush=True)

    def show_result(self, result: TaskResult) -> None:
        self._finished += 1
        self._end_line()
        if self._as_json:
            self.show(Event("result", result.answer, result.to_dict(), result.task_id))
        elif not (sys.stdout.isatty() and self._streamed == result.answer):
            print(result.answer, flush=True)
        self._streamed = ""
        if not self._as_json:
            print(_spent(result), file=sys.stderr)
        if result.status == "interrupted":
            report_warning(f"to go on: meta-agent --resume {result.task_id}")
        elif not result.success:
            report_error(f"task {result.task_id} {result.status}: {result.exit_reason}")

    def ask(self, question: str, timeout: float) -> str | None:
        deadline, task = time.monotonic() + timeout, self._finished
        with self._asking:
            self._end_line()
            termios.tcflush(sys.stdin, termios.TCIFLUSH)  # what was typed before is no answer
            print(f"{question} ", end="", file=sys.stderr, flush=True)
            while time.monotonic() < deadline and task == self._finished:
                if select.select([sys.stdin], [], [], _POLL)[0] and task == self._finished:
                    return os.read(sys.stdin.fileno(), 4096).decode(errors="replace").strip()
        print("(no answer)", file=sys.stderr)
        return None

    def _watch(self, event: Event) -> None:
        """While an action runs, says every few seconds that it still does."""
        if event.kind in ("tool_started", "tool_finished", "task_finished"):
            self._call_ended.set()
        if event.kind == "tool_started" and sys.stderr.isatty():
            self._call_ended = threading.Event()
            tick = partial(self._tick, event.data["tool"], self._call_ended)
            threading.Thread(target=tick, daemon=True).start()

    def _tick(self, tool: str, ended: threading.Event) -> None:
        began = time.monotonic()
        while not ended.wait(PROGRESS_PERIOD):
            if not self._asking.locked():
                seconds = time.monotonic() - began
                print(f"  {_spaced(tool)}: {seconds:.0f} s so far", file=sys.stderr, flush=True)

    def _end_line(self) -> None:
        if self._streaming:
            self._streaming = False
            print(file=sys.stderr)


def _call_in_words(call: Mapping[str, Any]) -> str:
    given = call["arguments"]
    if isinstance(given, Mapping) and call.get("summary"):
        given = {name: value for name, value in given.items() if name not in _SHOWN_AS_A_DIFF}
    told = call.get("summary", "") if call["status"] == "ok" else call["output"][:_MAX_OUTPUT]
    head = f"{_spaced(call['tool'][:64])} ({_in_words(given)})".removesuffix(" ()")
    return "\n  ".join([f"{head}: {call['status']}", *told.splitlines()])


def _in_words(value: Any) -> str:
    if isinstance(value, Mapping):
        return ", ".join(f"{name} {_in_words(each)}" for name, each in value.items())
    text = ", ".join(map(_in_words, value)) if isinstance(value, list) else as_text(value)
    return shorten(text, _MAX_VALUE, placeholder=" ...") if " " in text else text[:_MAX_VALUE]


def _spaced(name: str) -> str:
    return name.replace("_", " ")


def _spent(result: TaskResult) -> str:
    spent = result.metrics
    read = spent.input_tokens + spent.cache_read_tokens + spent.cache_write_tokens
    cost = "cost unknown" if spent.cost is None else f"${spent.cost:.4f}"
    return f"{read:,} tokens in, {spent.output_tokens:,} out, {cost}, {result.duration:.0f} s"
