"""One message, with when it came and from whom."""

import math
import struct
from types import SimpleNamespace
from typing import Any, NamedTuple

HEAD_BYTES = 512  # they hold a header


class Heard(NamedTuple):
    topic: str
    type: str
    time: float  # of its arrival, in seconds of wall time
    message: Any  # bytes of CDR, or unpacked
    sender: str = ""  # its node, if that is known
    sent: float = math.nan  # on its sender's wall clock


def byte_order(raw: bytes) -> str:
    """Of a message in CDR, for `struct`."""
    return "<" if raw[1] & 1 else ">"


def read_string(raw: bytes, offset: int) -> tuple[bytes, int]:
    """The string at this place of a message in CDR, and where the next one would begin."""
    (size,) = struct.unpack_from(f"{byte_order(raw)}I", raw, offset)
    return raw[offset + 4 : offset + 3 + size], offset + 4 + size + -size % 4


def unpack(store: Any, raw: bytes, kind: str) -> tuple[Any, int]:
    """With a type store of rosbags: the message, and how many bytes it takes.

    rclpy's `serialize_message` leaves spare bytes at the end, which the store itself refuses.
    """
    layout = store.get_msgdef(kind)
    read = layout.deserialize_cdr_le if byte_order(raw) == "<" else layout.deserialize_cdr_be
    message, size = read(raw[4:], 0, layout.cls, store)
    return message, 4 + size


def header_alone(raw: bytes) -> Any:
    """In place of a large message that begins with a header, such as an image."""
    sec, nanosec = struct.unpack_from(f"{byte_order(raw)}iI", raw, 4)
    frame = bytes(read_string(raw[:HEAD_BYTES], 12)[0]).decode(errors="replace")
    stamp = SimpleNamespace(sec=sec, nanosec=nanosec)
    return SimpleNamespace(header=SimpleNamespace(stamp=stamp, frame_id=frame))
