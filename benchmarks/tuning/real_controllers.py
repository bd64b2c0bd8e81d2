"""`meta-agent tune` on the real controllers, judged by the true motion. It needs ros2_control.

python -m benchmarks.tuning.real_controllers [SETUP...]

Before and after, each set-up makes a move that the tuner never saw. Its IAE is between the
reference that the controller reports and the true position.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from meta_agent_ros.hardware.motion.messages import seconds_of
from meta_agent_ros.hardware.motion.trajectory import Trajectory
from meta_agent_ros.ros.bringup import private_domain
from meta_agent_ros.ros.interfaces import require_interfaces
from meta_agent_ros.tuning.live.excitation import blend

from support.control_arm import (
    JOINTS,
    SLUGGISH,
    described,
    each_joint,
    running,
    with_pid_controller,
)

TRAVEL, SECONDS = 0.5, 1.2


def unfiltered(profile, settings):
    for joint in settings["joints"].values():
        joint["velocity_filter"] = 0
    return profile, settings


SETUPS = {
    **{
        f"{interface}-{bits}": described(interface, SLUGGISH, bits)
        for interface in ("effort", "velocity")
        for bits in (14, 17, 20)
    },
    "effort-14-unfiltered": unfiltered(*described("effort", SLUGGISH, 14)),
    "effort-i_clamp": described("effort", SLUGGISH, 17, each_joint(i_clamp=1.0)),
    "velocity-feed-forward": described("velocity", SLUGGISH, 20, each_joint(ff_velocity_scale=1.0)),
    "pid_controller": with_pid_controller(*described("velocity", SLUGGISH)),
}


def true_iae(graph, folder: Path) -> np.ndarray:
    from meta_agent_ros.ros.bench.record import Record
    from meta_agent_ros.ros.message_types import message_class

    robot, streamed = graph.robot, graph.robot.profile.controllers["arm"].kind != "trajectory"
    kind = "MultiDOFStateStamped" if streamed else "JointTrajectoryControllerState"
    states = graph.listen(message_class(f"control_msgs/msg/{kind}"), "arm/controller_state", 5000)
    time.sleep(2)

    def reference(state):
        return [d.reference for d in state.dof_states] if streamed else state.reference.positions

    here, first = np.array(reference(states[-1])), len(states)
    if streamed:
        out = blend(np.linspace(0, 1, round(SECONDS * 100)))
        way = np.concatenate([out, out[::-1]])
        motion = robot.stream("arm", here + TRAVEL * way[:, None], settle=0.5)
    else:
        ends, rest = [here + TRAVEL, here], np.zeros((2, 3))
        move = Trajectory.from_arrays(JOINTS, [SECONDS, 2 * SECONDS], ends, rest, rest)
        motion = robot.execute(move, settle=0.5)
    assert motion.ran_to_end, motion.reason
    for subscription in list(graph.node.subscriptions):
        if subscription.topic_name.endswith("controller_state"):
            graph.node.destroy_subscription(subscription)
    states = states[first:]
    times = np.array([seconds_of(state.header.stamp) for state in states])
    cycles = Record(folder / "record", JOINTS).read()
    true = np.array([np.interp(times, cycles.time, joint) for joint in cycles.true[:, 0].T]).T
    errors = np.abs([reference(state) for state in states] - true)
    time.sleep(2)
    return np.diff(times) @ errors[1:]


def run(name: str, folder: Path, wall_clock: bool) -> None:
    nodes = "bench", "guard", "agent"
    with private_domain(), running(folder, *SETUPS[name], nodes, not wall_clock) as graph:
        before, began = true_iae(graph, folder), time.monotonic()
        line = [sys.executable, "-m", "meta_agent_ros", "tune", "--namespace", graph.namespace]
        line += ["--json", *(f"--joint={joint}" for joint in JOINTS)]
        done = subprocess.run(line, capture_output=True, text=True)
        took, result = time.monotonic() - began, json.loads(done.stdout)
        if done.returncode:
            print(done.stderr)
        ratios, truth = true_iae(graph, folder) / before, graph.true_motion()
    peak = max(joint["max_acceleration"] for joint in truth["joints"].values())
    print(f"{name}: exit {done.returncode} in {took:.0f} s, peak {peak:.1f} rad/s²,", end=" ")
    print("; ".join(truth["violations"]) or "no limit passed")
    for joint, ratio in zip(result["joints"], ratios, strict=False):
        print(f"  true IAE x {ratio:.3f}, {joint['trials']} trials, {joint['message']}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("setups", nargs="*", default=list(SETUPS), help=", ".join(SETUPS))
    parser.add_argument("--wall-clock", action="store_true", help="Instead of the stepped /clock.")
    options = parser.parse_args()
    require_interfaces()
    for setup in options.setups:
        with tempfile.TemporaryDirectory() as scratch:
            run(setup, Path(scratch), options.wall_clock)
