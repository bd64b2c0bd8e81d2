"""The guard's side of its backup: it shows that it is alive, and says what is moving."""

from collections.abc import Callable

from meta_agent_ros.guard.core import Guard
from meta_agent_ros.guard.handover import ACTIVE, LATCH, Memory, memory_of
from meta_agent_ros.ros.guard.child import Child
from meta_agent_ros.ros.guard.messages import Beat


class Heartbeat:
    """A `Charge`: while the guard's process runs at all, it is the one in charge."""

    def __init__(self, backup: Child, guard: Callable[[], Guard]) -> None:
        self._backup, self._guard = backup, guard
        self._told: Memory = {}
        backup.on_ready = self._begin

    def beat(self) -> None:
        if self._backup.is_ready:
            memory, told = memory_of(self._guard()), self._told
            self._tell(
                {k: value for k, value in memory.items() if k not in told or told[k] != value}
            )

    def can_reach(self, controller: str) -> bool:
        """Discovery can take seconds, and until it is over the backup could not brake."""
        return controller in self._backup.news or not self._backup.is_ready

    def may_command(self) -> bool:
        """The backup is told first, since a freeze may come before the next beat."""
        is_unknown = self._told and not (self._told[ACTIVE] or self._told[LATCH])
        if is_unknown and self._backup.is_ready:
            self._tell({ACTIVE: True})
        return True

    def may_write_gains(self) -> bool:
        self.beat()
        return True

    def _tell(self, changes: Memory) -> None:
        self._told |= changes
        self._backup.rpc.tell(Beat(changes))

    def _begin(self, _: object) -> None:
        self._told = {}
        self._guard().interlocks.pop(self._backup.role, None)
