"""A conversation at the terminal: its prompt line, its history and its own commands."""

import readline
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from meta_agent_ros.agent.request import TaskRequest
from meta_agent_ros.cli.output import report_error, report_warning
from meta_agent_ros.cli.task_runner import TaskRunner
from meta_agent_ros.errors import InputError, RobotError
from meta_agent_ros.redaction import redact

HISTORY_LINES = 1000
HELP = """\
Type a job. Ctrl-C interrupts it, and brakes its motion.
  /stop   stop the robot at once, with no model; so does `stop`
  /new    begin a new conversation
  /help   this list
  /exit   leave; so does Ctrl-D"""


def converse(runner: TaskRunner, request: TaskRequest) -> None:
    """Each line is a task like `request`."""
    session = request.session_id
    if runner.terminal.attended:
        print(f"{runner.describe()}\n/help lists the commands.", file=sys.stderr)
    for line in _lines(runner):
        match line.lower().rstrip("!."):
            case "/exit" | "/quit" | "exit" | "quit":
                return
            case "/help" | "help" | "?":
                print(HELP, file=sys.stderr)
            case "/new":
                session = ""
            case "/stop" | "stop":
                _stop(runner)
            case word if word.startswith("/") and word[1:].isalpha():
                report_error(f"there is no command {word}; /help lists them")
            case _:
                session = _run(runner, replace(request, prompt=line, session_id=session))


def _run(runner: TaskRunner, request: TaskRequest) -> str:
    """The session to go on with."""
    try:
        result = runner.run(request)
    except InputError as error:
        if not request.session_id:
            raise
        report_error(str(error))
        return request.session_id
    runner.terminal.show_result(result)
    return result.session_id


def _stop(runner: TaskRunner) -> None:
    try:
        runner.require_robot().stop("by the operator")
    except RobotError as error:
        report_error(f"NOT stopped: {error}")
    else:
        report_warning("the robot is stopped, until `meta-agent reset`")


def _lines(runner: TaskRunner) -> Iterator[str]:
    """Until the input ends, or Ctrl-C."""
    editable = runner.terminal.attended and sys.stdout.isatty()
    history = runner.store.database.data_dir / "history" if editable else None
    if history:
        readline.set_auto_history(False)
        readline.set_history_length(HISTORY_LINES)
        with suppress(OSError):
            readline.read_history_file(history)
    while (line := _next_line(editable, runner.terminal.attended)) is not None:
        if line:
            yield line
            if history:
                _remember(line, history)


def _next_line(editable: bool, attended: bool) -> str | None:
    try:
        if editable:
            return input("> ").strip()
        if attended:
            print("> ", end="", file=sys.stderr, flush=True)
        line: str = sys.stdin.readline()
        return line.strip() if line else None
    except (EOFError, KeyboardInterrupt):
        return None


def _remember(line: str, history: Path) -> None:
    readline.add_history(redact(line))
    with suppress(OSError):  # a full disk must not end the conversation
        readline.write_history_file(history)
