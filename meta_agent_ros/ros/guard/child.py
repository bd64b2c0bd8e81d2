"""The guard's other processes: starting one, noticing its death, and starting another."""

import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from queue import SimpleQueue
from typing import Any

import psutil

from meta_agent_ros.callbacks import ignore
from meta_agent_ros.errors import InputError, MetaAgentError
from meta_agent_ros.ros.guard.child_setup import Setup
from meta_agent_ros.ros.guard.messages import End, Ping, Start
from meta_agent_ros.ros.guard.rpc import NO_ANSWER, Handlers, Rpc
from meta_agent_ros.ros.runtime import ending_signals
from meta_agent_ros.ros.transport import replaceable_transport
from meta_agent_ros.validation.verdict import Verdict

_PING_PERIOD = 0.1
_FROZEN_AFTER = 4  # pings' periods with no answer and no work done
_RESTART_DELAY = 0.5
_EXIT_TIMEOUT = 2.0


class Child:
    """The guard's side. All but `wait_until_ready` and `end` is for the spinning thread."""

    def __init__(self, node: Any, role: str, setup: Setup) -> None:
        self.role = role
        self.handlers: Handlers = {}
        self.on_ready: Callable[[Any], object] = ignore  # with what the child said of itself
        self.on_lost: Callable[[str], object] = ignore
        self.on_late: Callable[[float], object] = ignore  # with the seconds that a ping has waited
        self.is_ready = False
        self.news: Any = ()  # its answer to the last ping
        self._node, self._setup = node, setup
        self._restart: threading.Timer | None = None
        self._ping: Future[Any] | None = None
        self._pinged_at, self._work_done, self._idle_periods = 0.0, 0.0, 0
        self._asked_at = 0.0
        self._start()

    def wait_until_ready(self) -> None:
        answer = self._greeting.result()
        if answer is NO_ANSWER:
            raise MetaAgentError(f"the guard's {self.role} did not start")
        if isinstance(answer, Verdict):
            raise InputError(answer.message)

    def schedule(self, job: Callable[[], object]) -> None:
        """From any thread to the spinning one."""
        if executor := self._node.executor:
            executor.create_task(job)

    def look(self) -> None:
        """Call on every tick."""
        if self._restart and self._restart.is_alive():
            return
        if self.rpc.is_closed:
            self._replace("died")
        elif self.is_ready:
            if self._is_frozen():
                self._replace("was frozen")
        elif self._greeting.done():
            if isinstance(answer := self._greeting.result(), Verdict):
                self._replace(f"did not start: {answer.message}")
            else:
                self.is_ready = True
                self.on_ready(answer)

    def end(self) -> None:
        if self._restart:
            self._restart.cancel()
            self._restart.join()
        self.rpc.tell(End())
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_EXIT_TIMEOUT * self._greeting.done())
        self._process.kill()
        self._process.wait()

    def _start(self) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            module, number = f"{__package__}.{self.role}", theirs.fileno()
            self._process = subprocess.Popen(
                [sys.executable, "-m", module, str(number)],
                stdin=subprocess.DEVNULL,
                pass_fds=[number],
            )
        self.rpc, self._ping = Rpc(ours, self.handlers, self.schedule), None
        self._greeting = self.rpc.ask(Start(self._setup))

    def _replace(self, what_happened: str) -> None:
        self.is_ready, self.news = False, ()
        self.on_lost(f"the guard's {self.role} {what_happened}")
        self._process.kill()

        def restart() -> None:
            self._process.wait()
            self._start()

        self._restart = threading.Timer(_RESTART_DELAY, restart)
        self._restart.start()

    def _is_frozen(self) -> bool:
        """A process that unpacks a big message does not answer either, but it works."""
        if time.monotonic() - self._pinged_at < _PING_PERIOD:
            return False
        self._pinged_at = time.monotonic()
        if self._ping is None or self._ping.done():
            answer = self._ping.result() if self._ping else ()
            self.news = () if isinstance(answer, Verdict) else answer
            self._ping, self._idle_periods = self.rpc.ask(Ping()), 0
            self._asked_at = self._pinged_at
            return False
        self.on_late(self._pinged_at - self._asked_at)
        process = psutil.Process(self._process.pid)
        before, self._work_done = self._work_done, sum(process.cpu_times()[:2])
        idle = self._work_done == before and process.status() != psutil.STATUS_RUNNING
        self._idle_periods = self._idle_periods + 1 if idle else 0
        return self._idle_periods >= _FROZEN_AFTER


class Parent:
    """The child's side. Its handlers run on the rpc's own thread, so they must not wait."""

    def __init__(self) -> None:
        self.signalled_at = -float("inf")
        self.has_ended = threading.Event()  # in good order or not
        self.has_died = False
        self.on_end: Callable[[], object] = ignore
        self.greeting = Future[Any]()  # the guard waits for this
        # A terminal signals its whole group, and the guard needs us until it has stopped.
        for number in ending_signals():
            signal.signal(number, self._note_signal)
        setups: SimpleQueue[Setup | None] = SimpleQueue()

        def take_setup(setup: Setup) -> Future[Any]:
            setups.put(setup)
            return self.greeting

        def closed() -> None:
            self.has_died = not self.has_ended.is_set()
            setups.put(None)
            self._end()

        self._handlers: Handlers = {Start: take_setup, Ping: tuple, End: self._end}
        connection = socket.socket(fileno=int(sys.argv[1]))
        connection.set_inheritable(False)
        self.rpc = Rpc(connection, self._handlers, on_close=closed)
        self.setup = setups.get() or sys.exit()

    def serve(self, handlers: Handlers, greeting: Any = None) -> None:
        self._handlers.update(handlers)
        self.greeting.set_result(greeting)

    @contextmanager
    def node(self, role: str, use_sim_time: bool) -> Iterator[Any]:
        with replaceable_transport() as joined, self.setup.node(role, use_sim_time) as node:
            joined()
            yield node

    def _end(self) -> None:
        self.has_ended.set()
        self.on_end()

    def _note_signal(self, *_: object) -> None:
        self.signalled_at = time.monotonic()
