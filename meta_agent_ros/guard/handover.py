"""What one process must know to brake the robot in another's place."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from meta_agent_ros.guard.channels.stream import StreamChannel
from meta_agent_ros.guard.core import Guard
from meta_agent_ros.guard.gains.leases import Lease

# Each entry stays equal while it has nothing new, so that only the changes need to be sent.
Memory = dict[str, Any]
Holds = Mapping[str, Sequence[float]]  # by controller
LATCH, ACTIVE, HOLDS, _LEASES = "latch", "active", "holds", "leases"


def memory_of(guard: Guard) -> Memory:
    now, held = guard.clock(), guard.leases.held
    memory: Memory = {
        LATCH: guard.supervisor.stop_reason,
        ACTIVE: is_active(guard),
        _LEASES: {joint: (lease.controller, lease.fallback) for joint, lease in held.items()},
    }
    for name, channel in guard.channels.items():
        memory[f"channel {name}"] = channel.memory(now)
        memory[f"status {name}"] = channel.status.memory()
    return memory


def holds_of(guard: Guard) -> Holds:
    """Only for a process that takes over at once: unheld, the joints may go anywhere."""
    now = guard.clock()
    return {
        name: values
        for name, channel in guard.channels.items()
        if isinstance(channel, StreamChannel) and (values := channel.latched_hold(now))
    }


def is_active(guard: Guard) -> bool:
    """A motion, a hold or trial gains would be left unwatched without this guard."""
    now = guard.clock()
    return bool(guard.leases.held) or any(c.needs_the_guard(now) for c in guard.channels.values())


def take_over(
    guard: Guard, memory: Mapping[str, Any], reason: str, holds: Holds | None = None
) -> None:
    """Go on from another process's memory, and stop if there is a reason or it was latched."""
    supervisor = guard.supervisor
    supervisor.excuse(math.inf)
    reason = memory[LATCH] or supervisor.stop_reason or reason
    supervisor.latch.release()
    for name, channel in guard.channels.items():
        channel.status.recall(memory[f"status {name}"])
        # The other process may have changed the controller's course since any report so far.
        channel.status.forget_report(until=guard.clock())
        channel.recall(memory[f"channel {name}"])
        # Braking anew from a state that has queued would set a joint at rest moving again.
        if holds and name in holds and isinstance(channel, StreamChannel):
            channel.resume_hold(holds[name], guard.clock())
    for joint, (controller, fallback) in memory[_LEASES].items():
        guard.leases.held.setdefault(joint, Lease("", controller, math.inf, fallback))
    if reason:
        supervisor.stop(reason)
