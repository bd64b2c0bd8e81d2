"""How a command ended. Code goes by the `Ending`; the reason is only for people."""

from enum import IntEnum
from typing import NamedTuple


class Ending(IntEnum):
    """The numbers are those of the Progress message."""

    ARRIVED = 1
    FELL_SHORT = 2  # the whole command was carried out, but the joints did not arrive
    REJECTED = 3
    UNSENT = 4  # it passed, in a dry run or in shadow mode
    CANCELLED = 5
    REPLACED = 6
    INTERRUPTED = 7  # by a stop, a halt, a path tolerance or the controller
    GUARD_DIED = 8


class Outcome(NamedTuple):
    ending: Ending
    reason: str


ARRIVED = Outcome(Ending.ARRIVED, "")
CANCELLED = Outcome(Ending.CANCELLED, "cancelled")
GUARD_DIED = Outcome(Ending.GUARD_DIED, "the guard has died; was it restarted?")


def interrupted(reason: str) -> Outcome:
    return Outcome(Ending.INTERRUPTED, reason)
