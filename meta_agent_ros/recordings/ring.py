"""The last seconds of many topics, compressed in memory."""

import pickle
import zlib
from collections import deque
from collections.abc import Iterator

Row = tuple[int, int, int, bytes]  # its source's number, nanoseconds heard and sent, and CDR
_BLOCK_SECONDS, _BLOCK_BYTES = 1.0, 2**20


class Ring:
    def __init__(self, seconds: float, max_bytes: int) -> None:
        self._seconds, self._max_bytes = seconds, max_bytes
        self._blocks: deque[tuple[float, bytes]] = deque()
        self._open: list[Row] = []
        self._open_bytes, self._closed_at = 0, 0.0

    def add(self, row: Row) -> None:
        self._open.append(row)
        self._open_bytes += len(row[3])

    def advance(self, now: float) -> None:
        """Call often, with a steady time. Past `max_bytes`, it keeps fewer seconds."""
        if now - self._closed_at >= _BLOCK_SECONDS or self._open_bytes > _BLOCK_BYTES:
            self._close(now)

    def snapshot(self, now: float) -> "Ring":
        self._close(now)
        copy = Ring(self._seconds, self._max_bytes)
        copy._blocks = self._blocks.copy()
        return copy

    def __iter__(self) -> Iterator[Row]:
        for _, block in self._blocks:
            yield from pickle.loads(zlib.decompress(block))

    def _close(self, now: float) -> None:
        blocks = self._blocks
        blocks.append((now, zlib.compress(pickle.dumps(self._open), 1)))
        self._open, self._open_bytes, self._closed_at = [], 0, now
        size = sum(len(block) for _, block in blocks)
        while len(blocks) > 1 and (size > self._max_bytes or now - blocks[0][0] > self._seconds):
            size -= len(blocks.popleft()[1])
