"""Shows a task at the terminal, and puts its questions to whoever sits there."""

import os
import select
import sys
import termios
import threading
import time
from collections.abc import Callable

from meta_agent_ros.agent.result import TaskResult
from meta_agent_ros.cli.output import report_error, report_warning
from meta_agent_ros.events import Event

_POLL = 0.05


class Terminal:
    def __init__(self, as_json: bool) -> None:
        self.attended = sys.stdin is not None and sys.stdin.isatty()
        self._as_json = as_json
        self._streaming = False  # a line of the model's text is open
        self._streamed = ""
        self._finished = 0  # tasks; a question dies with its task
        self._printing, self._asking = threading.Lock(), threading.Lock()

    @property
    def person(self) -> Callable[[str, float], str | None] | None:
        """Whom a task can ask: nobody, unless stdin is a terminal."""
        return self.ask if self.attended else None

    def show(self, event: Event) -> None:
        with self._printing:
            if self._as_json:
                print(event.to_json(), flush=True)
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

    def next_prompt(self) -> str | None:
        """None ends the conversation."""
        try:
            while True:
                if self.attended:
                    print("> ", end="", file=sys.stderr, flush=True)
                line = sys.stdin.readline()
                if not line or line.strip().lower() in ("exit", "quit"):
                    return None
                if line.strip():
                    return line.strip()
        except KeyboardInterrupt:
            return None

    def _end_line(self) -> None:
        if self._streaming:
            self._streaming = False
            print(file=sys.stderr)
