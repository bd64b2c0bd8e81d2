"""The recorder's processor time and memory, with seven joints' states and reports at 1 kHz.

The values are random to the last digit, so they hardly compress. With control_msgs installed, the
reports are ros2_control's own, which are four times as large.
"""

import json
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
from rclpy.serialization import serialize_message
from sensor_msgs.msg import JointState
from std_srvs.srv import Trigger

from meta_agent_ros.recordings.incident import incident_messages
from meta_agent_ros.ros.bringup import private_domain
from meta_agent_ros.ros.control_types import controller_state_class

from support.control_arm import LIMITS
from support.ros_graph import eventually, running_graph

JOINTS, SECONDS = [f"panda_joint{n}" for n in range(1, 8)], 45


def messages(count: int):
    chance = np.random.default_rng(0)
    for _ in range(count):
        state, report = JointState(name=JOINTS), controller_state_class()(joint_names=JOINTS)
        state.position, state.velocity, state.effort = chance.normal(0, 1e-4, (3, 7)).tolist()
        for part in "reference", "feedback", "error", "output":
            if point := getattr(report, part, None):
                point.positions, point.velocities, point.accelerations = chance.normal(
                    0, 1e-4, (3, 7)
                ).tolist()
        yield serialize_message(state), serialize_message(report)


def main() -> None:
    arm = {"kind": "trajectory", "topic": "arm/joint_trajectory", "joints": JOINTS, "rate": 1000}
    profile = {
        "name": "seven",
        "joints": dict.fromkeys(JOINTS, LIMITS),
        "controllers": {"arm": arm},
    }
    packed = list(messages(2000))
    with tempfile.TemporaryDirectory() as scratch, private_domain():
        (path := Path(scratch, "seven.yaml")).write_text(json.dumps(profile))
        with running_graph(Path(scratch), path, ["guard"], guard={"recorder": True}) as graph:
            node, guard = graph.node, psutil.Process(graph.bringup.processes["guard"].pid)
            states = node.create_publisher(JointState, "joint_states", 10)
            reports = node.create_publisher(controller_state_class(), "arm/controller_state", 10)
            eventually(lambda: node.count_services(f"{graph.namespace}/guard/save_incident"))
            recorder = next(p for p in guard.children() if p.cmdline()[2].endswith("recorder"))
            time.sleep(3)
            before, began, memory, saver = sum(recorder.cpu_times()[:2]), time.monotonic(), 0, 0
            for count in range(1000 * SECONDS):
                time.sleep(max(0, began + count / 1000 - time.monotonic()))
                for publisher, content in zip((states, reports), packed[count % 2000], strict=True):
                    publisher.publish(content)
                if count == 1000 * (SECONDS - 4):
                    node.create_client(Trigger, "guard/save_incident").call_async(Trigger.Request())
                if count % 200 == 0:
                    memory = max(memory, recorder.memory_info().rss)
            rate = 1000 * SECONDS / (time.monotonic() - began)
            share = (sum(recorder.cpu_times()[:2]) - before) / (time.monotonic() - began)
            if not recorder.children():
                graph.call(Trigger, "guard/save_incident")
            for child in eventually(recorder.children):
                with suppress(psutil.Error):
                    while True:
                        saver, spent = (
                            max(saver, child.memory_info().rss),
                            sum(child.cpu_times()[:2]),
                        )
                        time.sleep(0.05)
            file = min((graph.data_dir / "incidents").glob("*.mcap"))
            kept = Counter(each.topic.rpartition("/")[2] for each in incident_messages(file))
            print(f"recorder, at {rate:.0f} Hz: {share:.1%} of a core, {memory / 1e6:.0f} MB")
            print(f"saving and explaining, once: {spent:.1f} s of a core, {saver / 1e6:.0f} MB")
            print(f"file: {file.stat().st_size / 1e6:.1f} MB, with {dict(kept)}")


if __name__ == "__main__":
    main()
