"""The guard's side of its backup: it keeps it told, and yields to it after a freeze."""

import math
import time

from meta_agent_ros.guard.core import Guard
from meta_agent_ros.guard.handover import ACTIVE, HOLDS, LATCH, Memory, memory_of, take_over
from meta_agent_ros.hardware.profile import HardwareProfile
from meta_agent_ros.ros.guard.child import Child
from meta_agent_ros.ros.guard.outputs import RosOutputs

FROZEN = "the guard was frozen"
_LEAST_PATIENCE = 0.1
_HANDBACK_TIMEOUT = 0.1


def patience_of(profile: HardwareProfile) -> float:
    """For so long the guard may be silent, before its backup takes over."""
    return max(profile.safety.state_timeout, _LEAST_PATIENCE)


class Standby:
    def __init__(self, guard: Guard, backup: Child, outputs: RosOutputs) -> None:
        self._guard, self._backup = guard, backup
        self._patience = patience_of(guard.profile)
        self._told: Memory = {}
        self._tells_all = False  # after a handback, the backup's copy is not what we hold
        self._is_needed = False  # by what the backup was told, it would take over with a stop
        self._beat_at = self._awaited_until = math.inf
        backup.on_ready = self._begin
        backup.handlers["handback"] = self._take_back
        outputs.is_muted, outputs.before_gains = self.is_overdue, self.beat
        # Discovery can take seconds, and until it is over the backup could not brake.
        outputs.backup_is_heard = lambda name: name in backup.news or not backup.is_ready
        outputs.after_command = self._tell_of_motion

    def is_overdue(self) -> bool:
        """The backup may be braking, so nothing that this process had in mind may go out."""
        return self._is_needed and time.monotonic() - self._beat_at > self._patience

    def regain_charge(self) -> None:
        """Call instead of a tick while overdue."""
        if self._awaited_until == math.inf:
            self._awaited_until = time.monotonic() + _HANDBACK_TIMEOUT
            self._backup.wire.tell("resume")
        elif time.monotonic() > self._awaited_until:
            self._take_back(None)

    def beat(self) -> None:
        if not self._backup.is_ready:
            self._is_needed = self.is_overdue()  # it may have braked before it was lost
            return
        memory, told = memory_of(self._guard), {} if self._tells_all else self._told
        changes = {k: value for k, value in memory.items() if k not in told or told[k] != value}
        # A freeze can begin on any line. Time is taken before the look and before the backup is
        # told, so that no beat covers one up.
        now = time.monotonic()
        if self.is_overdue():
            return
        self._told, self._tells_all, self._beat_at = memory, False, now
        self._is_needed = bool(memory[ACTIVE] or memory[LATCH])
        self._backup.wire.tell("beat", changes)

    def _begin(self, _: object) -> None:
        self._told = {}
        self._guard.holdups.pop(self._backup.role, None)

    def _tell_of_motion(self) -> None:
        """At once, since the freeze may come before the next tick."""
        if not self._is_needed and self._told and self._backup.is_ready:
            self._told[ACTIVE], self._is_needed, self._beat_at = True, True, time.monotonic()
            self._backup.wire.tell("beat", {ACTIVE: True})

    def _take_back(self, memory: Memory | None) -> None:
        """`memory` is None if the backup has not stopped the robot."""
        if memory or self.is_overdue():
            self._beat_at, self._awaited_until = time.monotonic(), math.inf
            self._told = memory or self._told
            take_over(self._guard, self._told, FROZEN, self._told.pop(HOLDS, None))
            self._tells_all = True
            self.beat()
