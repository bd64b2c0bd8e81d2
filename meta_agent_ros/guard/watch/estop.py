"""The e-stop topic, which fails closed: a button that cannot be heard counts as pressed."""

import math

from meta_agent_ros.hardware.profile.model import Safety

GRACE = 1.0  # seconds after a publisher appears, in which its latched message arrives


class EmergencyStop:
    """Its times are a steady clock's, since a button is no part of a simulation.

    Where nobody calls `look`, as in one process with the simulator, only `pressed` counts.
    """

    def __init__(self, safety: Safety) -> None:
        self.pressed = False
        self.holdup = ""  # why nothing may move, other than a press
        self.is_lost = False
        self._safety = safety
        self._publishers = 0
        self._awaited_until: float | None = None
        self._heard_at = -math.inf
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
        if self._has_news:
            self._heard_at, self._has_news = now, False
        was_lost = self.is_lost
        silent = publishers > 0 and now - self._heard_at > (safety.estop_timeout or math.inf)
        self.is_lost = silent or (required and not publishers)
        if required and not publishers:
            self.holdup = (
                f"nothing publishes the e-stop topic {topic}: start its node, or set"
                " safety.estop_optional to allow a publisher that comes and goes"
            )
        elif silent:
            self.holdup = (
                f"the e-stop topic {topic} has been silent for longer than"
                f" safety.estop_timeout, {safety.estop_timeout:g} s"
            )
        elif now < self._awaited_until:
            self.holdup = f"waiting {GRACE:g} s for a latched message on the e-stop topic {topic}"
        else:
            self.holdup = ""
        if required and publishers < before:
            return f"a publisher of the e-stop topic {topic} has gone"
        return self.holdup if silent and before and not was_lost else ""
