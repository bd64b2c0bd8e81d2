"""A 30 Hz policy through the guard on the bench: to GuardedController, and to a forward one.

python -m benchmarks.controller.policy [--seconds 600]
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

import numpy as np

from meta_agent_ros.ros.bench.plugin import require_controller, require_plugin
from meta_agent_ros.ros.bringup import private_domain
from meta_agent_ros.ros.interfaces import require_interfaces

RATE = 30


def measure(unprotected: bool, seconds: float, folder: Path) -> str:
    from std_msgs.msg import Float64MultiArray

    from meta_agent_ros.ros.bench.record import Record

    from support.adapting import lag_of, wave
    from support.control_arm import JOINTS, guarded, running

    def policy(times):
        return wave(2 * times)

    def latch():
        return (
            "the backup ended the guard"
            if graph.bringup.exited()
            else graph.link.status.stop_reason
        )

    with running(folder, *guarded("position", adapt=True, unprotected=unprotected)) as graph:
        commands, clock = graph.publisher(Float64MultiArray, "guard/arm/command"), graph.node
        began, sent, loads = clock.get_clock().now().nanoseconds / 1e9, 0, []
        while (now := clock.get_clock().now().nanoseconds / 1e9 - began) < seconds:
            if latch():
                break
            if now * RATE >= sent:
                sent = int(now * RATE) + 1
                commands.publish(Float64MultiArray(data=policy(now).tolist()))
                loads.append(os.getloadavg()[0])
            time.sleep(0.003)
        truth, latched = graph.true_motion(), latch()
        cycles = Record(folder / "record", JOINTS).read()
    rows = np.column_stack([cycles.time - began, cycles.true[:, 0]])[::10]
    lag = lag_of(rows[(rows[:, 0] > 1) & (rows[:, 0] < now)], policy)
    peak = max(joint["max_acceleration"] for joint in truth["joints"].values())
    return (
        f"{now:.0f} s at a load of {np.mean(loads):.1f}; lag {lag * 1000:.0f} ms; peak {peak:.1f}"
        f" rad/s^2; limits passed: {truth['violations'] or 'none'}; latch: {latched or 'none'}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=600)
    options = parser.parse_args()
    require_interfaces()
    require_plugin()
    require_controller()
    for name, unprotected in ("GuardedController", False), ("forward controller", True):
        with tempfile.TemporaryDirectory() as folder, private_domain():
            print(f"{name}: {measure(unprotected, options.seconds, Path(folder))}", flush=True)


if __name__ == "__main__":
    main()
