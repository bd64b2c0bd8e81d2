"""What feed-forward gains over a tuned PID, on the real controllers. It needs ros2_control.

python -m benchmarks.tuning.feedforward [velocity] [effort]

Three joints are tuned with no feed-forward. Then, under those gains, they make one fast move with
and without what the tuner found. The error is between the reference that the controller reports
and the true position. The encoders are late, so even a joint that is measured exactly on its
reference is truly ahead of it: the error is also given with that delay taken out.
"""

import argparse
import re
import tempfile
import time
from pathlib import Path

import numpy as np
import yaml

from meta_agent_ros.hardware.motion.messages import seconds_of
from meta_agent_ros.hardware.motion.trajectory import Trajectory
from meta_agent_ros.ros.bringup import private_domain
from meta_agent_ros.ros.interfaces import require_interfaces
from meta_agent_ros.tuning.request import TuneRequest

from support.control_arm import JOINTS, SLUGGISH, described, running
from support.ros_graph import eventually

TRAVEL, SECONDS = 0.6, 0.75  # 1.5 of the limit's 2 rad/s, and 6.2 of its 8 rad/s²
PATIENT = {"state_timeout": 4, "commander_timeout": 4}  # for a busy machine


def fast_move(graph, folder: Path, delay: float) -> np.ndarray:
    """(4, joints): IAE and peak error, out and back; then both with the encoders' delay out."""
    from meta_agent_ros.ros.bench.record import Record
    from meta_agent_ros.ros.message_types import message_class

    kind = message_class("control_msgs/msg/JointTrajectoryControllerState")
    graph.true_motion()  # it answers once the arm has settled
    time.sleep(4)
    states = graph.listen(kind, "arm/controller_state", 50)
    eventually(lambda: states)
    here, first, rest = np.array(states[-1].reference.positions), len(states), np.zeros((1, 3))
    for goal in here + TRAVEL, here:
        move = Trajectory.from_arrays(JOINTS, [SECONDS], [goal], rest, rest)
        motion = graph.robot.execute(move, settle=1.0)
        assert motion.ran_to_end, motion.reason
    states = states[first:]
    times = np.array([seconds_of(state.header.stamp) for state in states])
    cycles = Record(folder / "record", JOINTS).read()
    figures = []
    for at in times, times - delay:
        true = np.array([np.interp(at, cycles.time, joint) for joint in cycles.true[:, 0].T]).T
        errors = np.abs([state.reference.positions for state in states] - true)
        figures += [np.diff(times) @ errors[1:], errors.max(axis=0)]
    violations = graph.true_motion()["violations"]
    print(f"  {'; '.join(violations) or 'no limit passed'}", flush=True)
    return np.array(figures)


def run(interface: str, folder: Path) -> None:
    from meta_agent_ros.ros.client.tuning import request_tuning

    profile, settings = described(interface, SLUGGISH, 20, **PATIENT)
    arm = profile["controllers"]["arm"]
    if interface == "velocity":
        arm["gains"] = {j: b | {"ff_velocity_scale": [0, 1.2]} for j, b in arm["gains"].items()}
    nodes = "bench", "guard", "agent"
    with private_domain(), running(folder / "tune", profile, settings, nodes) as graph:
        result = request_tuning(graph.node, TuneRequest(JOINTS))
        print(f"{interface}: {result.message}", flush=True)
        assert result.success
        scales = {
            j: graph.robot.tunable_controller(j)[1].law(j).velocity_feedforward for j in JOINTS
        }
    for joint in result.joints:
        settings["joints"][joint.joint]["gains"] = vars(joint.after.gains)
    with private_domain(), running(folder / "alone", profile, settings) as graph:
        alone = fast_move(graph, folder / "alone", settings["delay"])
    if interface == "effort":  # as a user would, paste what the result says into the profile
        arm["feedforward"] = yaml.safe_load("\n".join(re.findall("`(.*?)`", result.message)))
    parameters = settings["controllers"]["arm"]["parameters"]
    parameters |= {f"gains.{joint}.ff_velocity_scale": scale for joint, scale in scales.items()}
    with private_domain(), running(folder / "fed", profile, settings) as graph:
        fed = fast_move(graph, folder / "fed", settings["delay"])
    names = "IAE", "peak", "IAE less the delay", "peak less the delay"
    for joint, before, after in zip(JOINTS, 1e3 * alone.T, 1e3 * fed.T, strict=True):
        changes = zip(names, before, after, strict=True)
        print(
            f"  {joint}:", "; ".join(f"{n} {b:.3g} to {a:.3g} ({a / b:.2f})" for n, b, a in changes)
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("interfaces", nargs="*", default=["velocity", "effort"])
    options = parser.parse_args()
    require_interfaces()
    for name in options.interfaces:
        with tempfile.TemporaryDirectory() as scratch:
            run(name, Path(scratch))
