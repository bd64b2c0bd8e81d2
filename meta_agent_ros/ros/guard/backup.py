"""The backup process: it sleeps beside the guard, and brakes if that dies or falls silent."""

import gc
import math
import os
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any

import psutil
from rclpy.executors import SingleThreadedExecutor

import meta_agent_ros.msg as msg
from meta_agent_ros.callbacks import ignore
from meta_agent_ros.guard.channels.channel import TICK_PERIOD
from meta_agent_ros.guard.core import Guard
from meta_agent_ros.guard.handover import (
    ACTIVE,
    HOLDS,
    Memory,
    holds_of,
    is_active,
    memory_of,
    take_over,
)
from meta_agent_ros.guard.watch.latch_file import LatchFile
from meta_agent_ros.ros.guard.child import Parent
from meta_agent_ros.ros.guard.controllers import watch_controllers
from meta_agent_ros.ros.guard.outputs import RosOutputs
from meta_agent_ros.ros.guard.sending_flag import SendingFlag
from meta_agent_ros.ros.guard.standby import FROZEN, patience_of
from meta_agent_ros.ros.guard.topics import subscribe_to_robot
from meta_agent_ros.ros.runtime import any_publisher, clock_of, steady_timer

DIED = "the guard's process died"
_CATCHING_UP = 0.02  # seconds, with the messages that have queued
_LEAST_WATCH = 1.0  # after a death, so that a slow motion is seen too
_SHUTDOWN_TIMEOUT = 4.0
_SIGNAL_MEMORY = 15.0  # a signal so long before the death was meant for us too


class Backup:
    """It spins its node only while it is in charge, so at other times it costs little."""

    def __init__(self, parent: Parent, node: Any) -> None:
        profile = parent.setup.profile
        self._parent, self._node = parent, node
        outputs = RosOutputs(
            node, profile, lambda joint: self._guard.tunable_controller(joint), listened_to=True
        )
        outputs.is_muted = lambda: not self._in_charge
        self._guard: Guard = Guard(profile, clock_of(node), outputs, only_brakes=True)
        self._memory: Memory = {}
        self._guard_sends = SendingFlag(parent.setup.sending_flag)
        self._in_charge = self._has_a_successor = self._has_killed = False
        self._news: SimpleQueue[Callable[[], object]] = SimpleQueue()
        subscribe_to_robot(node, self._guard)
        watch_controllers(node, self._guard)
        steady_timer(node, TICK_PERIOD, self._tick)
        self._executor = SingleThreadedExecutor(context=node.context)
        self._executor.add_node(node)
        # rclpy's first log line is slow.
        node.get_logger().info("standing by")
        gc.freeze()
        parent.on_end = lambda: self._news.put(ignore)
        parent.serve(
            {
                "beat": lambda changes: self._news.put(partial(self._take_beat, changes)),
                "ping": lambda: tuple(filter(outputs.is_heard, profile.controllers)),
                "resume": lambda: self._news.put(self._hand_back),
            }
        )

    def run(self) -> None:
        patience = patience_of(self._parent.setup.profile)
        while not self._parent.has_ended.is_set():
            try:
                self._news.get(timeout=0 if self._in_charge else patience)()
            except Empty:
                if self._in_charge:
                    self._spin(TICK_PERIOD / 2)
                elif self._memory:
                    self._spin(_CATCHING_UP)
                    # If the whole machine stood still, the guard has spoken by now.
                    if self._news.empty():
                        self._take_charge(FROZEN if self._memory[ACTIVE] else "")
        if self._parent.has_died and self._memory:
            self._outlive()

    def _tick(self) -> None:
        if self._in_charge:
            self._guard.supervisor.tick()
            self._forestall_old_command()

    def _take_beat(self, changes: Memory) -> None:
        if self._in_charge:
            self._hand_back()
        self._memory |= changes

    def _take_charge(self, reason: str) -> None:
        guard = self._guard
        # What has queued may be long past, such as a press that was released and reset.
        guard.supervisor.latch.release()
        guard.leases.held.clear()
        self._in_charge = True
        take_over(guard, self._memory, reason)
        if guard.supervisor.estop.pressed:
            guard.supervisor.set_estop(True)
        self._forestall_old_command()
        if reason:
            self._node.get_logger().error(f"{reason}: braking in its place")

    def _forestall_old_command(self) -> None:
        """Kill a guard that would undo our stop with the command that it froze on."""
        guard_process = self._parent.setup.guard
        is_alive = os.getppid() == guard_process and not self._has_killed
        if is_alive and self._guard_sends.is_up and self._guard.supervisor.stop_reason:
            os.kill(guard_process, signal.SIGKILL)
            self._has_killed = True
            self._node.get_logger().error("the guard froze while it sent a command: killing it")

    def _hand_back(self) -> None:
        has_stopped = self._in_charge and self._guard.supervisor.stop_reason
        self._in_charge = False
        memory = memory_of(self._guard) | {HOLDS: holds_of(self._guard)} if has_stopped else None
        self._parent.wire.tell("handback", memory)

    def _outlive(self) -> None:
        """Hold the stop until a new guard does, or until nobody is left to start one."""
        setup, supervisor, died_at = self._parent.setup, self._guard.supervisor, time.monotonic()
        if not self._in_charge:
            with suppress(Empty):
                while True:
                    self._news.get_nowait()()
            self._spin(_CATCHING_UP)
            self._take_charge(DIED)
        supervisor.stop(DIED)
        latch_file = LatchFile(setup.latch_file)
        latch_file.keep(supervisor.stop_reason)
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
