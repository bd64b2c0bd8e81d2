"""Tells the publishers of one topic apart.

rclpy does not say who sent a message, but gives its number in its publisher's sequence. A sequence
gets a node's name by elimination, and otherwise the names of all that it could be.
"""

from collections.abc import Mapping
from dataclasses import dataclass

_MOST_LOST = 200  # messages in a row, from one sequence
_NEWCOMER = 1.5  # seconds between a publisher's appearing and its first message
_GRAPH_LAG = 0.5  # seconds by which a message may come before its publisher is listed
_MOST_SEQUENCES, _MOST_NAMES = 64, 5


@dataclass(eq=False)
class Sequence:
    last: int
    began: float
    heard: float
    publisher: bytes | None = None
    name: str = ""


class Senders:
    def __init__(self) -> None:
        self.publishers: dict[bytes, str] = {}  # their nodes, by their ids
        self._appeared: dict[bytes, float] = {}
        self._sequences: list[Sequence] = []

    def of(self, number: int, now: float) -> Sequence:
        """`now` is when the message is taken, as for `see`, and not when it came."""
        found = None
        for each in self._sequences:
            if 0 < number - each.last <= _MOST_LOST and (not found or each.last > found.last):
                found = each
        if not found:
            self._sequences.sort(key=lambda each: -each.heard)
            self._sequences[_MOST_SEQUENCES:] = []
            self._sequences.append(found := Sequence(number, now, now))
            self._name(now)
        found.last, found.heard = number, now
        return found

    def see(self, publishers: Mapping[bytes, str], now: float) -> None:
        """The topic's publishers, as the graph has them now."""
        self._appeared = {key: self._appeared.get(key, now) for key in publishers}
        self.publishers = dict(publishers)
        for each in self._sequences:
            if now - each.began < _GRAPH_LAG and each.publisher in publishers:
                each.publisher = None
        self._sequences = [s for s in self._sequences if s.publisher in (None, *publishers)]
        self._name(now)

    def _name(self, now: float) -> None:
        taken = {each.publisher for each in self._sequences}
        free = [key for key in self.publishers if key not in taken]
        unnamed = [each for each in self._sequences if not each.publisher]
        for place, each in enumerate(unnamed, 1):
            # A publisher that appeared well after a sequence began is not its own.
            possible = [key for key in free if self._appeared[key] < each.began + _GRAPH_LAG]
            new = [key for key in possible if self._appeared[key] > each.began - _NEWCOMER]
            if len(keys := new if len(new) == 1 else possible) == 1:
                each.publisher = keys[0]
                free.remove(keys[0])
            elif len(keys) > _MOST_NAMES:
                each.name = ""
            elif keys:
                names = " or ".join(sorted({self.publishers[key] for key in keys}))
                each.name = f"{names} (sender {place})" if len(unnamed) > 1 else names
            elif len(self.publishers) == 1:  # many were lost, or the graph is behind
                each.name = next(iter(self.publishers.values()))
        for each in self._sequences:
            each.name = self.publishers.get(each.publisher or b"", each.name)
