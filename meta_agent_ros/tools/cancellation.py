"""Stops waiting for work at once, and tells the work to stop."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from typing import TypeVar

T = TypeVar("T")


class Cancellation:
    """Any thread may cancel. The first reason given stands."""

    def __init__(self) -> None:
        self.reason = ""
        self.event = threading.Event()  # set with the reason, for code that waits on one
        self._lock = threading.RLock()
        self._callbacks: list[Callable[[str], object]] = []

    def cancelled(self) -> bool:
        return bool(self.reason)

    def cancel(self, reason: str = "interrupted") -> None:
        with self._lock:
            if self.reason:
                return
            self.reason = reason or "interrupted"
            self.event.set()
            callbacks = self._callbacks[::-1]  # the innermost, such as halting a motion, first
        for callback in callbacks:
            with suppress(Exception):  # one that fails must not keep the others from running
                callback(self.reason)

    @contextmanager
    def on_cancel(self, callback: Callable[[str], object]) -> Iterator[None]:
        """Within the block, cancelling calls `callback` with the reason; at once if it is late."""
        with self._lock:
            self._callbacks.append(callback)
            reason = self.reason
        try:
            if reason:
                callback(reason)
            yield
        finally:
            with self._lock:
                self._callbacks.remove(callback)


def start(work: Callable[[], T]) -> Future[T]:
    """Run on a thread of its own, which can be left behind if it hangs."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def finishes(future: Future[T], timeout: float | None, cancellation: Cancellation) -> bool:
    """Wait until the work is done, the time is up or it is cancelled. True if it is done."""
    woken = threading.Event()
    future.add_done_callback(lambda _: woken.set())
    with cancellation.on_cancel(lambda _: woken.set()):
        woken.wait(timeout)
    return future.done()
