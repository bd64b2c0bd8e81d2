"""The guard process."""

import gc
import time
from collections.abc import Callable
from typing import Any

from meta_agent_ros.errors import InputError
from meta_agent_ros.guard.core import Guard
from meta_agent_ros.guard.watch.supervisor import TICK_PERIOD
from meta_agent_ros.hardware.profile import find_profile, load_profile
from meta_agent_ros.ros.guard.actions import MotionActions
from meta_agent_ros.ros.guard.controllers import watch_controllers
from meta_agent_ros.ros.guard.outputs import RosOutputs
from meta_agent_ros.ros.guard.reports import Reports
from meta_agent_ros.ros.guard.services import Services
from meta_agent_ros.ros.guard.topics import subscribe_to_commands, subscribe_to_robot
from meta_agent_ros.ros.runtime import clock_of, declare, run_node, spinning, steady_timer
from meta_agent_ros.validation.hooks import HookChain

STATUS_PERIOD = 0.1
_SHUTDOWN_TIMEOUT = 4.0


def serve(node: Any, wait: Callable[[], object]) -> None:
    name = declare(node, "profile", "", "The HardwareProfile: a file, or a shipped one's name.")
    shadow = declare(node, "shadow", False, "Report verdicts, but send and stop nothing.")
    if not name:
        raise InputError("the guard needs the parameter `profile`")
    path = find_profile(name).absolute()
    profile = load_profile(path)
    outputs = None if shadow else RosOutputs(node, profile, lambda j: guard.tunable_controller(j))
    guard: Guard = Guard(
        profile,
        clock_of(node),
        outputs,
        HookChain.installed(),
        lambda controller, verdict: reports.verdict(controller, verdict),
    )
    reports = Reports(node, guard)
    subscribe_to_robot(node, guard)
    watch_controllers(node, guard)
    subscribe_to_commands(node, guard, reports)
    actions = MotionActions(node, guard, reports)
    Services(node, guard, reports, path)

    def report() -> None:
        reports.status(even_if_unchanged=True)
        actions.publish_feedback()

    steady_timer(node, TICK_PERIOD, guard.supervisor.tick)
    steady_timer(node, STATUS_PERIOD, report)
    steady_timer(node, 1.0, reports.diagnostics)
    # rclpy's first log line inspects every module, which must not happen while the guard is on.
    node.get_logger().info(f"guarding {profile.name} ({profile.hash})")
    # What is loaded by now stays for good. Left unfrozen, it makes each full collection a stall.
    gc.freeze()

    stop = guard.supervisor.stop
    with spinning(node, on_error=lambda error: stop(f"the guard failed: {error!r}")) as executor:
        wait()
        stopping = executor.create_task(lambda: stop("the guard is shutting down"))
        deadline = time.monotonic() + _SHUTDOWN_TIMEOUT
        while time.monotonic() < deadline:
            time.sleep(5 * TICK_PERIOD)
            if stopping.done() and guard.supervisor.is_still():
                break


def main() -> None:
    run_node("guard", serve)


if __name__ == "__main__":
    main()
