"""Runs a command within limits of time and output, and leaves none of its children behind."""

import os
import secrets
import select
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import psutil

from meta_agent_ros.callbacks import ignore, never
from meta_agent_ros.errors import MetaAgentError

KEPT_BYTES = 2**16  # of each end of the output
MAX_OUTPUT = 2**28
_MARK = "META_AGENT_COMMAND"
_POLL = 0.05
_WEIGH = 0.25  # seconds between looks at its memory


@dataclass(frozen=True)
class Command:
    argv: Sequence[str]
    cwd: str
    env: Mapping[str, str]
    contained: bool = False  # its children end with it, as in a sandbox
    max_memory: int | None = None  # bytes, of it and its children together


@dataclass(frozen=True)
class Exit:
    code: int | None  # None if it was cut off
    output: str  # stdout and stderr together; if long, its two ends
    size: int  # of all the output, in bytes
    cut_off: str = ""  # why


def run(
    command: Command,
    timeout: float,
    cancelled: Callable[[], object] = never,
    on_output: Callable[[bytes], object] = ignore,
    max_output: int = MAX_OUTPUT,
) -> Exit:
    mark, deadline, kept = secrets.token_hex(8), time.monotonic() + timeout, _Ends()
    try:
        process = subprocess.Popen(
            command.argv,
            cwd=command.cwd,
            env={**command.env, _MARK: mark},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
    except (OSError, ValueError) as error:
        raise MetaAgentError(f"{command.argv[0]} did not start: {error}") from error
    assert process.stdout
    pipe, reason = select.poll(), ""
    weighed = time.monotonic()
    pipe.register(process.stdout, select.POLLIN)
    with process:
        try:
            while not reason:
                ended = _has_ended(process.pid)
                if pipe.poll(0 if ended else _POLL * 1e3):
                    if chunk := os.read(process.stdout.fileno(), KEPT_BYTES):
                        kept.add(chunk)
                        on_output(chunk)
                    elif ended:
                        break
                    else:
                        time.sleep(_POLL / 10)
                elif ended:  # a child may hold the pipe open for ever
                    break
                if kept.size > max_output:
                    reason = f"it printed more than {max_output / 2**20:g} MiB"
                elif time.monotonic() > deadline:
                    reason = f"it took more than {timeout:g} s"
                elif cancelled():
                    reason = "it was cancelled"
                elif command.max_memory and time.monotonic() > weighed + _WEIGH:
                    weighed = time.monotonic()
                    if _memory(process.pid) > command.max_memory:
                        reason = f"it used more than {command.max_memory / 2**20:.0f} MiB of memory"
        finally:
            _kill(process.pid, "" if command.contained else mark)
    return Exit(None if reason else process.returncode, kept.text(), kept.size, reason)


class _Ends:
    def __init__(self) -> None:
        self.size, self._head, self._tail = 0, b"", b""

    def add(self, chunk: bytes) -> None:
        room = KEPT_BYTES - len(self._head)
        self._head += chunk[:room]
        self._tail = (self._tail + chunk[room:])[-KEPT_BYTES:]
        self.size += len(chunk)

    def text(self) -> str:
        missing = self.size - len(self._head) - len(self._tail)
        gap = f"\n[{missing:,} bytes left out]\n".encode() if missing else b""
        return (self._head + gap + self._tail).decode(errors="replace")


def _has_ended(pid: int) -> bool:
    """It is not reaped here, so its number cannot pass to another process before the kill."""
    return os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is not None


def _memory(pid: int) -> int:
    """Without shared libraries and mapped files, which would be counted for each process."""
    total, first = 0, psutil.Process(pid)
    for process in first, *first.children(recursive=True):
        with suppress(psutil.Error):
            usage = process.memory_info()
            total += usage.rss - usage.shared
    return total


def _kill(group: int, mark: str) -> None:
    """A child that left the process group is known by the mark in its environment."""
    with suppress(ProcessLookupError):
        os.killpg(group, signal.SIGKILL)
    for process in psutil.process_iter() if mark else ():
        with suppress(psutil.Error):
            if process.environ().get(_MARK) == mark:
                process.kill()
