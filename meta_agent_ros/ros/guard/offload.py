"""Where a command is judged: at once, or on the checker's judging thread."""

from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, Protocol, TypeVar

from meta_agent_ros.callbacks import never
from meta_agent_ros.validation.verdict import Verdict

T = TypeVar("T")


class Offload(Protocol):
    def __call__(
        self, work: Callable[[], T], is_withdrawn: Callable[[], bool] = never
    ) -> Future[T]:
        """Raises RejectionError if too many commands are waiting."""


class Announcing(Protocol):
    """`Reports` explains these."""

    def verdict(self, controller: str, verdict: Verdict) -> Any: ...

    def message(self, controller: str, verdict: Verdict) -> Any: ...


def at_once(work: Callable[[], T], is_withdrawn: Callable[[], bool] = never) -> Future[T]:
    done = Future[T]()
    done.set_result(work())
    return done
