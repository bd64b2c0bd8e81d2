"""The backup process: it sleeps beside the guard, and brakes if that dies or falls silent.

A takeover goes one way. A silent guard is killed first, since on waking it would send what it had
in mind, and so restart a robot that has been stopped.
"""

import gc
import math
import os
import signal
import time
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any

import psutil
from rclpy.executors import SingleThreadedExecutor

import meta_agent_ros.msg as msg
from meta_agent_ros.guard.core import Guard
from meta_agent_ros.guard.handover import ACTIVE, LATCH, Memory, is_active, take_over
from meta_agent_ros.guard.ports.port import TICK_PERIOD
from meta_agent_ros.guard.stop.latch_file import LatchFile
from meta_agent_ros.ros.guard.child import Parent
from meta_agent_ros.ros.guard.controllers import watch_controllers
from meta_agent_ros.ros.guard.messages import Beat, Ping
from meta_agent_ros.ros.guard.outputs import RosOutputs
from meta_agent_ros.ros.guard.topics import subscribe_to_robot
from meta_agent_ros.ros.runtime import any_publisher, clock_of, steady_timer

DIED, FROZEN = "the guard's process died", "the guard was frozen"
_LEAST_SILENCE = 0.1  # seconds, or `state_timeout` if that is longer
_CATCHING_UP = 0.02  # seconds, with the messages that have queued
_LEAST_WATCH = 1.0  # after a death, so that a slow motion is seen too
_SHUTDOWN_TIMEOUT = 4.0
_SIGNAL_MEMORY = 15.0  # a signal so long before the death was meant for us too


class Backup:
    """It spins its node only while the guard is silent, so at other times it costs little."""

    def __init__(self, parent: Parent, node: Any) -> None:
        profile = parent.setup.profile
        self._parent, self._node = parent, node
        self._in_charge = self._has_a_successor = False
        outputs = RosOutputs(
            node, profile, lambda joint: self._guard.tunable_controller(joint), self
        )
        self._guard: Guard = Guard(profile, clock_of(node), outputs, only_brakes=True)
        self._memory: Memory = {}
        self._beats: SimpleQueue[Memory] = SimpleQueue()
        subscribe_to_robot(node, self._guard)
        watch_controllers(node, self._guard)
        steady_timer(node, TICK_PERIOD, self._tick)
        self._executor = SingleThreadedExecutor(context=node.context)
        self._executor.add_node(node)
        # rclpy's first log line is slow.
        node.get_logger().info("standing by")
        gc.freeze()
        parent.on_end = lambda: self._beats.put({})
        reachable = profile.controllers
        parent.serve(
            {Beat: self._beats.put, Ping: lambda: tuple(filter(outputs.is_heard, reachable))}
        )

    def can_reach(self, controller: str) -> bool:
        return True

    def may_command(self) -> bool:
        return self._in_charge

    may_write_gains = may_command

    def run(self) -> None:
        parent = self._parent
        if self._waits_in_vain():
            if os.getppid() == parent.setup.guard:
                os.kill(parent.setup.guard, signal.SIGKILL)
            self._outlive(FROZEN)
        elif parent.has_died and self._memory:
            self._spin(_CATCHING_UP)
            self._outlive(DIED)

    def _tick(self) -> None:
        if self._in_charge:
            self._guard.supervisor.tick()

    def _waits_in_vain(self) -> bool:
        """Take beats until the guard ends, or is silent while the robot needs it."""
        timeout = usual = max(self._parent.setup.profile.safety.state_timeout, _LEAST_SILENCE)
        while not (self._parent.has_ended.is_set() and self._beats.empty()):
            asked_at = time.monotonic()
            with suppress(Empty):
                self._memory |= self._beats.get(timeout=timeout)
                timeout = usual
                continue
            # If we woke late too, the whole machine stood still, and the guard needs time to speak.
            self._spin(_CATCHING_UP + min(time.monotonic() - asked_at - timeout, usual))
            if self._beats.empty() and self._memory and self._is_needed():
                return True
            timeout = 0.0
        return False

    def _is_needed(self) -> bool:
        """An idle guard is left alone, unless there is something to stop."""
        supervisor = self._guard.supervisor
        has_to_stop = supervisor.seen_moving() if self._memory[LATCH] else supervisor.estop.pressed
        return bool(self._memory[ACTIVE] or has_to_stop)

    def _outlive(self, reason: str) -> None:
        """Hold the stop until a new guard does, or until nobody is left to start one."""
        died_at, self._in_charge = time.monotonic(), True
        take_over(self._guard, self._memory, reason)
        self._node.get_logger().error(f"{reason}: braking in its place")
        latch_file = LatchFile(self._parent.setup.latch_file)
        latch_file.keep(self._guard.supervisor.stop_reason)
        self._node.create_subscription(
            msg.GuardStatus, "guard/status", self._take_status, any_publisher(1)
        )
        while not self._may_leave(died_at):
            self._spin(5 * TICK_PERIOD)
        latch_file.close()

    def _take_status(self, status: Any) -> None:
        self._has_a_successor |= not status.shadow and not (status.unready and status.stop_reason)

    def _may_leave(self, died_at: float) -> bool:
        guard, parent, now = self._guard, self._parent, time.monotonic()
        if self._has_a_successor and not guard.leases.held:
            return True
        at_rest = guard.supervisor.is_still() and not guard.supervisor.seen_moving()
        at_rest &= now - died_at > _LEAST_WATCH
        signalled = parent.signalled_at > died_at - _SIGNAL_MEMORY
        asked_at = max(parent.signalled_at, died_at) if signalled else math.inf
        if now - asked_at > _SHUTDOWN_TIMEOUT or (signalled and at_rest):
            return True
        return at_rest and not is_active(guard) and not psutil.pid_exists(parent.setup.launcher)

    def _spin(self, seconds: float) -> None:
        until = time.monotonic() + seconds
        while (left := until - time.monotonic()) > 0:
            try:
                self._executor.spin_once(left)
            except Exception as error:
                self._guard.supervisor.stop(f"the guard's backup failed: {error!r}")


def main() -> None:
    parent = Parent()
    with parent.node("backup", parent.setup.use_sim_time) as node:
        Backup(parent, node).run()
        node.destroy_node()


if __name__ == "__main__":
    main()
