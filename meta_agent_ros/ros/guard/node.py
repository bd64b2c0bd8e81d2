"""The guard's process, which watches and brakes. It starts a checker, a backup and a recorder."""

import gc
import os
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

from meta_agent_ros.errors import InputError
from meta_agent_ros.guard.checks.derived import completed
from meta_agent_ros.guard.core import Guard
from meta_agent_ros.guard.handover import is_active
from meta_agent_ros.guard.ports.port import TICK_PERIOD
from meta_agent_ros.guard.stop.latch_file import LatchFile
from meta_agent_ros.hardware.importing.importer import load_with_urdf
from meta_agent_ros.hardware.profile import HardwareProfile, find_profile
from meta_agent_ros.ros.guard.checker_server import CheckerServer
from meta_agent_ros.ros.guard.child import Child
from meta_agent_ros.ros.guard.child_setup import Setup
from meta_agent_ros.ros.guard.controllers import watch_controllers
from meta_agent_ros.ros.guard.guarded import serve_guarded_controllers
from meta_agent_ros.ros.guard.heartbeat import Heartbeat
from meta_agent_ros.ros.guard.outputs import RosOutputs
from meta_agent_ros.ros.guard.recorder_link import RecorderLink
from meta_agent_ros.ros.guard.reports import Reports
from meta_agent_ros.ros.guard.services import Services
from meta_agent_ros.ros.guard.topics import (
    subscribe_to_commands,
    subscribe_to_other_commanders,
    subscribe_to_robot,
)
from meta_agent_ros.ros.runtime import clock_of, declare, run_node, spinning, steady_timer
from meta_agent_ros.validation.verdict import Verdict

STATUS_PERIOD = 0.1
_SHUTTING_DOWN = "the guard is shutting down"
_ENDED_IN_MOTION = "the last guard ended while it moved or held the robot"
_SHUTDOWN_TIMEOUT = 4.0
_SWITCH_INTERVAL = 0.001  # for which another thread may keep the spinning one waiting


class _Watcher:
    def __init__(
        self,
        node: Any,
        setup: Setup,
        children: list[Child],
        path: Path,
        sender: Any,
        recorder: RecorderLink,
    ) -> None:
        profile, self._node, self._children = setup.profile, node, children
        outputs, self._recorder = None, recorder
        self._heartbeat = None if setup.shadow else Heartbeat(children[1], lambda: self.guard)
        if self._heartbeat:
            outputs = RosOutputs(
                node,
                profile,
                lambda joint: guard.tunable_controller(joint),
                self._heartbeat,
                sender,
            )
        guard: Guard = Guard(profile, clock_of(node), outputs, report=self._tell)
        for note in guard.judge.notes:
            node.get_logger().warning(note)
        self.guard: Guard = guard
        self.latch_file = LatchFile(setup.latch_file)
        self._reports = reports = Reports(node, guard, self.latch_file, recorder)
        self._checker = CheckerServer(guard, reports, children[0], outputs)
        estop = profile.safety.estop_topic
        self._estop_topic = estop and node.resolve_topic_name(estop)
        subscribe_to_robot(node, guard)
        if outputs:
            subscribe_to_other_commanders(node, guard, outputs)
            serve_guarded_controllers(node, guard)
        watch_controllers(node, guard)
        for child in children:
            child.on_lost = partial(self._lose, child.role)
            child.on_late = partial(recorder.note_stall, child.role)
            child.wait_until_ready()
            child.look()
        subscribe_to_commands(node, guard, reports, self._checker)
        Services(node, guard, reports, path, self._checker)
        guard.supervisor.skip_clock_check(float("inf"))
        if not setup.shadow:
            guard.supervisor.stop_reason = self.latch_file.read()
        self._look_at_the_estop()
        steady_timer(node, TICK_PERIOD, self._tick)
        period = guard.streams.period
        self._smoothing: Any = period and steady_timer(node, period, self._smooth)
        steady_timer(node, STATUS_PERIOD, self._report)
        steady_timer(node, 1.0, reports.diagnostics)

    def _tell(self, controller: str, verdict: Verdict) -> None:
        self._reports.verdict(controller, verdict)
        if self.guard.supervisor.stop_reason != _SHUTTING_DOWN:
            self._recorder.note_verdict(controller, verdict)

    def _tick(self) -> None:
        supervisor = self.guard.supervisor
        supervisor.tick()
        if self._smoothing and self._smoothing.is_canceled() and self.guard.streams.smooth():
            self._smoothing.reset()
        self._look_at_the_estop()
        for child in self._children:
            child.look()
        self._recorder.look()
        if self._heartbeat:
            self._heartbeat.beat()
            self.latch_file.keep(self._reason_for_a_successor())

    def _reason_for_a_successor(self) -> str:
        """Why a new guard must start latched, if all of this one's processes died now."""
        supervisor = self.guard.supervisor
        if supervisor.stop_reason == _SHUTTING_DOWN:
            return "" if supervisor.is_still() else _ENDED_IN_MOTION
        return supervisor.stop_reason or _ENDED_IN_MOTION * is_active(self.guard)

    def _smooth(self) -> None:
        if not self.guard.streams.smooth():
            self._smoothing.cancel()  # up to 1,000 idle calls a second would cost a tenth of a core

    def _look_at_the_estop(self) -> None:
        if self._estop_topic:
            supervisor, count = (
                self.guard.supervisor,
                self._node.count_publishers(self._estop_topic),
            )
            if reason := supervisor.estop.look(count, time.monotonic()):
                supervisor.stop(reason)

    def _report(self) -> None:
        self._reports.status(even_if_unchanged=True)
        self._checker.report_progress()

    def _lose(self, role: str, cause: str) -> None:
        if is_active(self.guard) and not self.guard.shadow:
            self.guard.supervisor.stop(cause)
        self.guard.interlocks[role] = f"{cause}; another is being started"
        self._node.get_logger().error(self.guard.interlocks[role])


def serve(node: Any, wait: Callable[[], object]) -> None:
    name = declare(node, "profile", "", "The HardwareProfile: a file, or a shipped one's name.")
    urdf = declare(node, "urdf", "", "Your robot's URDF, in place of the profile's.")
    shadow = declare(node, "shadow", False, "Report verdicts, but send and stop nothing.")
    latch = declare(node, "latch_file", "", "Keeps a stop over a restart. Default: in ROS_HOME.")
    if not name:
        raise InputError("the guard needs the parameter `profile`")
    path = find_profile(name).absolute()
    profile = completed(load_with_urdf(path, Path(urdf) if urdf else None))
    latch_file = Path(latch) if latch else _latch_path(node, profile)
    setup = Setup.of(node, profile, shadow, latch_file)
    with ExitStack() as cleanup:
        roles = ["checker"] if shadow else ["checker", "backup"]
        children = [Child(node, role, setup) for role in roles]
        for child in children:
            cleanup.callback(child.end)
        recorder = RecorderLink(node, setup)
        cleanup.callback(recorder.end)
        # rclpy's first log line inspects every module, which must not happen while the guard is on.
        node.get_logger().info(f"guarding {profile.name} ({profile.hash})")
        sender = None
        if not shadow and any(c.kind == "trajectory" for c in profile.controllers.values()):
            # Over UDP, a long trajectory overflows the controller's socket. This node keeps shared
            # memory, which is safe for one that only publishes. See transport.py.
            sender = cleanup.enter_context(setup.node("sender"))
        watcher = _Watcher(node, setup, children, path, sender, recorder)
        cleanup.callback(watcher.latch_file.close)
        # What is loaded by now stays for good. Left unfrozen, it makes each collection a stall.
        gc.freeze()
        sys.setswitchinterval(_SWITCH_INTERVAL)
        _watch_until_stopped(node, watcher.guard, wait)


def _watch_until_stopped(node: Any, guard: Guard, wait: Callable[[], object]) -> None:
    stop = guard.supervisor.stop
    with spinning(node, on_error=lambda error: stop(f"the guard failed: {error!r}")) as executor:
        wait()
        stopping = executor.create_task(lambda: stop(_SHUTTING_DOWN))
        deadline = time.monotonic() + _SHUTDOWN_TIMEOUT
        while time.monotonic() < deadline:
            time.sleep(5 * TICK_PERIOD)
            # An effort controller keeps its last command, which must be one that holds at rest.
            if (
                stopping.done()
                and guard.supervisor.is_still()
                and not guard.supervisor.seen_moving()
            ):
                time.sleep(2 * TICK_PERIOD)  # for the tick that clears the latch file
                break


def _latch_path(node: Any, profile: HardwareProfile) -> Path:
    home = Path(os.environ.get("ROS_HOME") or "~/.ros").expanduser()
    robot = f"{node.context.get_domain_id()}{node.get_namespace().rstrip('/')}/{profile.name}"
    return home / "meta_agent_latches" / quote(robot.replace("/", "."), safe="")[:200]


def main() -> None:
    run_node("guard", serve)


if __name__ == "__main__":
    main()
