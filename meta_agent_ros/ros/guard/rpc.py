"""Calls between the guard's own processes, over a socket pair that nobody else holds."""

import itertools
import pickle
import socket
import struct
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from queue import SimpleQueue
from typing import Any, NamedTuple

import numpy as np

from meta_agent_ros.callbacks import ignore
from meta_agent_ros.guard.run import verdict_of
from meta_agent_ros.validation.verdict import Finding, Verdict

NO_ANSWER = Verdict((Finding("one of the guard's processes has ended", quantity="guard"),))
_SIZE = struct.Struct("Q")
Message = tuple[Any, ...]  # one of those in messages.py
Handlers = dict[type, Callable[..., Any]]


class _Answer(NamedTuple):
    content: Any


class Rpc:
    """No call waits for the other side, and no array is copied while the interpreter is locked.

    A question's answer is its handler's result, or a rejecting Verdict if that raised or is gone.
    """

    def __init__(
        self,
        connection: socket.socket,
        handlers: Handlers,
        schedule: Callable[[Callable[[], None]], object] = lambda job: job(),
        on_close: Callable[[], object] = ignore,
    ) -> None:
        """`schedule` takes a handler from the reading thread to the one that should run it."""
        self.is_closed = False
        self._connection, self._handlers = connection, handlers
        self._schedule, self._on_close = schedule, on_close
        self._numbers = itertools.count(1)
        self._questions: dict[int, Future[Any]] = {}
        self._outbox: SimpleQueue[list[Any] | None] = SimpleQueue()
        self._writer = threading.Thread(target=self._write, name="rpc out", daemon=True)
        self._writer.start()
        threading.Thread(target=self._read, name="rpc in", daemon=True).start()

    def tell(self, message: Message) -> None:
        self._post(0, message)

    def ask(self, message: Message) -> Future[Any]:
        number, answer = next(self._numbers), Future[Any]()
        self._questions[number] = answer
        self._post(number, message)
        if self.is_closed:
            self._resolve(number, NO_ANSWER)
        return answer

    def _post(self, number: int, message: Message) -> None:
        arrays: list[pickle.PickleBuffer] = []
        head = pickle.dumps((number, message), protocol=5, buffer_callback=arrays.append)
        if not self.is_closed:
            self._outbox.put([head, *(array.raw() for array in arrays)])

    def _write(self) -> None:
        with suppress(OSError):
            while parts := self._outbox.get():
                sizes = struct.pack(f"{len(parts) + 1}Q", len(parts), *map(len, parts))
                for part in sizes + parts[0], *parts[1:]:
                    self._connection.sendall(part)

    def _read(self) -> None:
        try:
            with suppress(OSError, EOFError):
                while True:
                    (count,) = _SIZE.unpack(self._receive(_SIZE.size))
                    sizes = struct.unpack(f"{count}Q", self._receive(count * _SIZE.size))
                    head, *arrays = map(self._receive, sizes)
                    number, message = pickle.loads(head, buffers=arrays)
                    if isinstance(message, _Answer):
                        self._resolve(number, message.content)
                    else:
                        self._schedule(partial(self._handle, number, message))
        finally:
            self.is_closed = True
            self._outbox.put(None)
            self._connection.close()
            self._on_close()
            for number in list(self._questions):
                self._resolve(number, NO_ANSWER)

    def _receive(self, size: int) -> memoryview:
        whole = rest = np.empty(size, np.uint8).data
        while len(rest):
            if not (count := self._connection.recv_into(rest, 0, socket.MSG_WAITALL)):
                raise EOFError
            rest = rest[count:]
        return whole

    def _resolve(self, number: int, content: Any) -> None:
        if answer := self._questions.pop(number, None):
            answer.set_result(content)

    def _handle(self, number: int, message: Message) -> None:
        if not number:
            self._handlers[type(message)](*message)
            return
        try:
            result = self._handlers[type(message)](*message)
        except Exception as error:
            result = verdict_of(error)
        if isinstance(result, Future):
            result.add_done_callback(lambda done: self._post(number, _Answer(_outcome(done))))
        else:
            self._post(number, _Answer(result))


def _outcome(done: Future[Any]) -> Any:
    error = done.exception()
    return verdict_of(RuntimeError(repr(error))) if error else done.result()
