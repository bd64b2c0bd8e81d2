"""The e-stop topic, which fails closed: a button that cannot be heard counts as pressed."""

import math

from meta_agent_ros.hardware.profile.model import Safety

GRACE = 1.0  # seconds after a publisher appears, in which its latched message arrives
# A button repeats its message once it has said "released" so often, and for so many seconds.
_LEAST_REPEATS, _LEAST_REPEATING = 5, 2.0
_MISSED_REPEATS = 3.5  # periods of silence that are a stop, within these bounds in seconds:
_SHORTEST_SILENCE, _LONGEST_SILENCE = 0.5, 8.0


class _Repeats:
    """Learns how long a button that repeats its message may be silent."""

    def __init__(self) -> None:
        self.timeout = math.inf
        self._first = self._last = -math.inf
        self._count = 0

    def hear(self, pressed: bool, now: float) -> None:
        """Presses do not count: some buttons repeat only those."""
        if self.timeout < math.inf:
            return
        if pressed or now - self._last > self._usual_silence():
            self._first, self._count = now, 0
        self._last, self._count = now, self._count + 1
        if self._count >= _LEAST_REPEATS and now - self._first >= _LEAST_REPEATING:
            silence = self._usual_silence()
            self.timeout = silence if silence < _LONGEST_SILENCE else math.inf

    def _usual_silence(self) -> float:
        period = (self._last - self._first) / (self._count - 1) if self._count > 1 else math.inf
        return min(max(_MISSED_REPEATS * period, _SHORTEST_SILENCE), _LONGEST_SILENCE)


class EmergencyStop:
    """Its times are a steady clock's, since a button is no part of a simulation.

    Where nobody calls `look`, as in one process with the simulator, only `pressed` counts.
    """

    def __init__(self, safety: Safety) -> None:
        self.pressed = False
        self.interlock = ""  # why nothing may move, other than a press
        self.is_lost = False
        self._safety = safety
        self._publishers = 0
        self._awaited_until: float | None = None
        self._heard_at = self._looked_at = -math.inf
        self._repeats = _Repeats()
        self._has_news = False

    def hear(self, pressed: bool) -> None:
        self.pressed, self._has_news = pressed, True

    def look(self, publishers: int, now: float) -> str:
        """Call on every tick. Returns why the robot must stop, if it must."""
        safety, topic = self._safety, self._safety.estop_topic
        before, self._publishers = self._publishers, publishers
        required = not safety.estop_optional
        if self._awaited_until is None or (required and publishers and not before):
            self._awaited_until = now + GRACE
        if publishers != before:
            self._repeats = _Repeats()
        if self._has_news:
            self._heard_at, self._has_news = now, False
            self._repeats.hear(self.pressed, now)
        was_lost, silent = self.is_lost, publishers > 0 and self._is_silent(now)
        self._looked_at = now
        self.is_lost = silent or (required and not publishers)
        if required and not publishers:
            self.interlock = (
                f"nothing publishes the e-stop topic {topic}: start its node, or set"
                " safety.estop_optional to allow a publisher that comes and goes"
            )
        elif silent and not safety.estop_timeout:
            self.interlock = (
                f"the e-stop topic {topic} used to repeat its message, but has been silent for"
                f" {self._repeats.timeout:.2g} s; safety.estop_timeout sets another time"
            )
        elif silent:
            self.interlock = (
                f"the e-stop topic {topic} has been silent for longer than"
                f" safety.estop_timeout, {safety.estop_timeout:g} s"
            )
        elif now < self._awaited_until:
            self.interlock = (
                f"waiting {GRACE:g} s for a latched message on the e-stop topic {topic}"
            )
        else:
            self.interlock = ""
        if required and publishers < before:
            return f"a publisher of the e-stop topic {topic} has gone"
        return self.interlock if silent and before and not was_lost else ""

    def _is_silent(self, now: float) -> bool:
        if timeout := self._safety.estop_timeout:
            return now - self._heard_at > timeout
        # By the last look, since after a stall of our own the messages may still be queued.
        silence = self._looked_at - self._heard_at
        return not self._safety.estop_optional and silence > self._repeats.timeout
