"""Listens to many topics at once for a while. Nothing is unpacked until it is over."""

import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from rclpy.serialization import deserialize_message

from meta_agent_ros.diagnosis.window import HEAVY, Window
from meta_agent_ros.errors import InputError
from meta_agent_ros.recordings.heard import HEAD_BYTES, Heard, header_alone
from meta_agent_ros.ros.introspection.taps import POLL_PERIOD, Tap, listening_node

_FIRST_MESSAGE = 1.5  # seconds for which the start waits until every topic is heard
_MAX_BYTES = 2**27  # then it ends early


def listen(
    node: Any, types: Mapping[str, str], seconds: float, cancelled: Callable[[], object]
) -> Window:
    """`types` gives each topic's. Those that are not installed here are left out."""
    rows, size = [], 0
    with listening_node(node) as listener:
        taps = [Tap(listener, topic) for topic in types]
        for tap in taps:
            tap.look()
            with suppress(InputError):
                tap.open(types[tap.topic], is_large=types[tap.topic] in HEAVY)
        taps = [tap for tap in taps if tap.type]
        start = end = time.time()
        began, unheard = time.monotonic(), set(taps)
        waited = _FIRST_MESSAGE
        while taps and time.monotonic() - began < waited + seconds and size < _MAX_BYTES:
            time.sleep(POLL_PERIOD)
            end = time.time()
            waited = waited if unheard else min(waited, time.monotonic() - began)
            for tap in taps:
                tap.look()
                for sender, heard, sent, raw in tap.take():
                    rows.append(
                        (heard, sent, tap, sender, raw[:HEAD_BYTES] if tap.type in HEAVY else raw)
                    )
                    size += len(rows[-1][-1])
                    unheard.discard(tap)
            if cancelled():
                break

    def unpacked(heard: int, sent: int, tap: Tap, sender: Any, raw: bytes) -> Heard:
        message = header_alone(raw) if tap.type in HEAVY else deserialize_message(raw, tap.kind)
        return Heard(tap.topic, tap.type, heard / 1e9, message, sender.name, sent / 1e9)

    publishers = {tap.topic: list(tap.senders.publishers.values()) for tap in taps}
    return Window([unpacked(*row) for row in rows], start, end, publishers=publishers)
