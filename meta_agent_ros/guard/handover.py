"""What the backup must know to brake the robot in the guard's place."""

import math
from collections.abc import Mapping
from typing import Any

from meta_agent_ros.guard.core import Guard
from meta_agent_ros.guard.gains.leases import Lease

# Each entry stays equal while it has nothing new, so that only the changes need to be sent.
Memory = dict[str, Any]
LATCH, ACTIVE, _LEASES = "latch", "active", "leases"


def memory_of(guard: Guard) -> Memory:
    now, held = guard.clock(), guard.leases.held
    memory: Memory = {
        LATCH: guard.supervisor.stop_reason,
        ACTIVE: bool(held) or any(port.suffers_a_stall(now) for port in guard.ports.values()),
        _LEASES: {joint: (lease.controller, lease.fallback) for joint, lease in held.items()},
    }
    for name, port in guard.ports.items():
        memory[f"port {name}"] = port.commanded_at, port.memory(now)
        memory[f"status {name}"] = port.status.memory()
    return memory


def is_active(guard: Guard) -> bool:
    """A motion, a hold or trial gains would be left unwatched without this guard."""
    now = guard.clock()
    return bool(guard.leases.held) or any(p.needs_the_guard(now) for p in guard.ports.values())


def take_over(guard: Guard, memory: Mapping[str, Any], reason: str) -> None:
    """Stop the robot, going on from the memory of a guard that has ended."""
    supervisor = guard.supervisor
    supervisor.skip_clock_check(math.inf)
    supervisor.latch.release()
    for name, port in guard.ports.items():
        port.status.recall(memory[f"status {name}"])
        # The other process may have sent a trajectory since any report so far.
        port.status.forget_report(until=guard.clock())
        port.commanded_at, own = memory[f"port {name}"]
        port.recall(own)
    for joint, (controller, fallback) in memory[_LEASES].items():
        guard.leases.held[joint] = Lease("", controller, math.inf, fallback)
    supervisor.stop(memory[LATCH] or reason)
