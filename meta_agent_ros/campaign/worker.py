"""A process that evaluates one point at a time, and is killed with its children if it hangs."""

import math
import os
import random
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from meta_agent_ros.campaign.evaluators.base import EvaluationError, Evaluator
from meta_agent_ros.campaign.values import Point
from meta_agent_ros.errors import MetaAgentError

START_TIMEOUT = 120.0
MAX_OUTPUTS = 200
UNNAMED = "value"  # the name of an output that came as a bare number
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")


@dataclass(frozen=True)
class Job:
    evaluator: Evaluator
    folder: Path
    point: Point | None  # None only prepares the evaluator
    seed: int = 0


class Outcome(NamedTuple):
    outputs: Mapping[str, float | str]  # text is a quantity with its unit
    error: str = ""
    seconds: float = 0.0
    ran: bool = True  # or was refused, which says nothing about another time


class Worker:
    """One thread runs jobs on it. Any may kill it."""

    def __init__(self) -> None:
        self._link, theirs = Pipe()
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", f"import {__name__} as w; w.serve({theirs.fileno()})"],
            stdin=subprocess.PIPE,  # which closes however this process ends
            stdout=2,  # what an evaluator prints must not mix with --json
            pass_fds=[theirs.fileno()],
            env=_ONE_THREAD | dict(os.environ),
            start_new_session=True,
        )
        theirs.close()
        self._ready = False

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def run(self, job: Job) -> Outcome:
        """Raises only if the process cannot start, which is no fault of the point."""
        with suppress(EOFError, OSError):
            self._ready = self._ready or (self._link.poll(START_TIMEOUT) and self._link.recv())
        if not self._ready:
            self.kill()
            raise MetaAgentError("a worker process did not start")
        began, timeout = time.monotonic(), job.evaluator.timeout
        try:
            self._link.send(job)
            while (left := began + timeout - time.monotonic()) > 0:
                if self._link.poll(min(left, 1.0)):
                    return Outcome(*self._link.recv())
                if not self.alive:  # a child of the evaluator is holding the link open
                    raise EOFError
            cause = f"it took more than {timeout:g} s"
        except (EOFError, OSError):
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(1.0)
            code = self._process.returncode or 0
            cause = f"it crashed: {signal.strsignal(-code) if code < 0 else f'exit code {code}'}"
        self.kill()
        return Outcome({}, cause, time.monotonic() - began)

    def kill(self) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        if self._process.stdin:
            self._process.stdin.close()


def serve(descriptor: int) -> None:
    link, lifeline = Connection(descriptor), os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

    def end_with_parent() -> None:
        os.read(lifeline, 1)
        os.killpg(0, signal.SIGKILL)

    threading.Thread(target=end_with_parent, daemon=True).start()
    with suppress(EOFError, OSError):
        link.send(True)
        while True:
            job = link.recv()
            # Code that hangs in C can starve the thread above, but not the kernel's alarm.
            signal.alarm(math.ceil(job.evaluator.timeout) + 10)
            outcome = _attempt(job)
            signal.alarm(0)
            sys.stdout.flush()
            link.send(tuple(outcome))


def _attempt(job: Job) -> Outcome:
    began = time.monotonic()
    try:
        os.chdir(job.folder)
        job.evaluator.prepare(job.folder)
        if job.point is None:
            return Outcome({})
        random.seed(job.seed)
        np.random.seed(job.seed)
        began = time.monotonic()
        outputs = _named(job.evaluator.evaluate(job.point, job.seed, job.folder))
        return Outcome(outputs, "", time.monotonic() - began)
    except (Exception, SystemExit) as error:
        cause = str(error) if isinstance(error, MetaAgentError) else repr(error)
        return Outcome({}, cause[:1000] or repr(error), time.monotonic() - began)


def _named(returned: Any) -> dict[str, float | str]:
    returned = returned._asdict() if hasattr(returned, "_asdict") else returned
    given = returned if isinstance(returned, Mapping) else {UNNAMED: returned}
    if len(given) > MAX_OUTPUTS:
        raise EvaluationError(f"it returned more than {MAX_OUTPUTS} outputs")
    outputs: dict[str, float | str] = {}
    for name, value in given.items():
        try:
            outputs[str(name)] = value[:200] if isinstance(value, str) else float(value)
        except (TypeError, ValueError):
            raise EvaluationError(f"{name} is {repr(value)[:60]}, not a number") from None
    return outputs
