"""Unpacks a bag's joint states quickly. They are most of its messages, and repeat their names."""

import struct
from collections.abc import Callable
from typing import Any

import numpy as np

from meta_agent_ros.recordings.heard import read_string

_LITTLE_ENDIAN = b"\x00\x01"
_FRAME = 12  # where the header's frame begins


class JointStateReader:
    """For one topic of a ROS 2 bag. A message that is laid out like the last is read by offsets."""

    def __init__(self, unpack: Callable[[bytes], Any]) -> None:
        self._unpack = unpack
        self._last: Any = None
        self._size = 0
        self._fixed: list[tuple[slice, bytes]] = []  # all but the stamp and the numbers
        self._tables: list[tuple[int, int]] = []  # each one's length and offset

    def __call__(self, raw: bytes) -> Any:
        if len(raw) != self._size or any(raw[part] != same for part, same in self._fixed):
            self._last = self._unpack(raw)
            self._learn(raw)
            return self._last
        last = self._last
        stamp = type(last.header.stamp)(*struct.unpack_from("<iI", raw, 4))
        tables = [np.frombuffer(raw, "<f8", count, offset) for count, offset in self._tables]
        return type(last)(type(last.header)(stamp, last.header.frame_id), last.name, *tables)

    def _learn(self, raw: bytes) -> None:
        self._size, self._tables, parts = 0, [], [slice(0, 2)]
        if raw[:2] != _LITTLE_ENDIAN:
            return
        offset = read_string(raw, _FRAME)[1] + 4
        for _ in self._last.name:
            offset = read_string(raw, offset)[1]
        start = _FRAME
        for table in self._last.position, self._last.velocity, self._last.effort:
            parts.append(slice(start, offset := offset + 4))
            offset += (4 - offset) % 8 if len(table) else 0  # aligned after the first four bytes
            self._tables.append((len(table), offset))
            start = offset = offset + 8 * len(table)
        self._size, self._fixed = len(raw), [(part, bytes(raw[part])) for part in parts]
