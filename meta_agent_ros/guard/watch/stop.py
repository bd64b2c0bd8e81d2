"""The latched stop. It rests on what is measured, so it brakes a motion whoever commanded it.

CLEAR --begin--> BRAKING <--> AT_REST
  ^                 |            |
  +-----release-----+------------+   (never while anything is seen to move)
"""

from collections.abc import Callable, Iterable
from enum import Enum, auto

from meta_agent_ros.guard.channels.channel import Channel
from meta_agent_ros.guard.watch.senses import Senses

# Of several controllers for the same joints, the next is tried if these move on for so long.
_NEXT_RIVAL_AFTER = 0.5


class Phase(Enum):
    CLEAR = auto()
    BRAKING = auto()  # until rest is seen, and again whenever something moves
    AT_REST = auto()


class Stop:
    def __init__(
        self, channels: Iterable[Channel], senses: Senses, on_failure: Callable[[str, str], None]
    ) -> None:
        """`on_failure` is told the controller and the cause, once, if a brake raises."""
        self.reason = ""
        # A stream's brake takes microseconds and a trajectory's a millisecond or two.
        self._channels = sorted(channels, key=lambda c: c.controller.kind == "trajectory")
        self._senses = senses
        self._on_failure = on_failure
        self._failed: set[str] = set()
        self._unbraked_since: dict[str, float] = {}

    def phase(self, now: float) -> Phase:
        if not self.reason:
            return Phase.CLEAR
        return Phase.BRAKING if self.unrest(now) else Phase.AT_REST

    def unrest(self, now: float) -> str:
        """Why the robot cannot be said to be at rest, or an empty string."""
        if commanded := [channel.name for channel in self._channels if channel.moving(now)]:
            return f"still under way: {', '.join(commanded)}"
        return self._senses.unrest(now)

    def brake(self, now: float, reason: str, channels: Iterable[Channel] | None = None) -> None:
        """End the guard's own commands, on all channels or on these."""
        for channel in self._channels if channels is None else channels:
            self._attempt(channel, channel.brake, now, reason)

    def enforce(self, now: float) -> None:
        """On every tick while latched: brake whatever is seen to move, and keep the rest still."""
        usable = [channel for channel in self._channels if not channel.is_switched_off]
        ranks = {
            channel: (channel.reports_motion(now), channel.is_active(now), channel.commanded_at)
            for channel in usable
            if channel.rivals
        }
        for channel in usable:
            rivals = [rival for rival in channel.rivals if rival in ranks]
            if not rivals or max([channel, *rivals], key=ranks.__getitem__) is channel:
                # Among equals, the first takes the joints, and so outranks the others.
                if any(ranks[rival] == ranks[channel] for rival in rivals):
                    channel.commanded_at = now
                    ranks[channel] = (*ranks[channel][:2], now)
                self._attempt(channel, channel.enforce_stop, now)
            elif self._is_next(channel, rivals, now):
                channel.take_joints(now)
                self._unbraked_since.clear()
                self._attempt(channel, channel.enforce_stop, now)

    def release(self) -> None:
        self.reason = ""
        self._failed.clear()
        self._unbraked_since.clear()
        for channel in self._channels:
            channel.release()

    def _is_next(self, channel: Channel, rivals: list[Channel], now: float) -> bool:
        """The likelier controller has been braked in vain, and this was tried longest ago."""
        if not channel.seen_moving(now) or any(each.moving(now) for each in (channel, *rivals)):
            self._unbraked_since.pop(channel.name, None)
            return False
        waited = now - self._unbraked_since.setdefault(channel.name, now)
        oldest = all(channel.commanded_at <= rival.commanded_at for rival in rivals)
        return oldest and waited >= _NEXT_RIVAL_AFTER

    def _attempt(self, channel: Channel, action: Callable[..., None], *arguments: object) -> None:
        """One controller's failure must hold up no other's brake."""
        try:
            action(*arguments)
        except Exception as error:
            if channel.name not in self._failed:
                self._failed.add(channel.name)
                self._on_failure(channel.name, f"{channel.name} could not be braked: {error!r}")
