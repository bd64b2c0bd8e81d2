"""Lets the backup see that the guard is in the middle of sending a command.

A command that is half sent cannot be called back: it goes out whenever the guard wakes.
"""

import mmap
import os


class SendingFlag:
    """One byte of memory that two processes share. It is up within a `with` block."""

    def __init__(self, descriptor: int | None = None) -> None:
        """With another flag's `descriptor`, both are the same flag."""
        if descriptor is None:
            descriptor = os.memfd_create("guard_sending")
            os.ftruncate(descriptor, 1)
        self.descriptor = descriptor
        self._memory = mmap.mmap(descriptor, 1)

    @property
    def is_up(self) -> bool:
        return self._memory[0] > 0

    def __enter__(self) -> None:
        self._memory[0] += 1

    def __exit__(self, *_: object) -> None:
        self._memory[0] -= 1
