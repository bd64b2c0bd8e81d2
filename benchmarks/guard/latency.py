"""Latency of 7-joint commands at 500 Hz over DDS: through the guard, and through bare relays.

The three routes take turns for `--seconds` in all. Then the guard alone runs for `--soak` seconds,
while drops are counted and its memory is watched. Joint states reach the guard at 500 Hz too.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from array import array
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import psutil
import yaml
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray

from meta_agent_ros.ros.bringup import Bringup, private_domain
from meta_agent_ros.ros.client.session import ros_session, wait_until
from meta_agent_ros.ros.runtime import any_publisher

from benchmarks.guard.speed import MIDDLE, NAMES, RATE, streamed_profile

RELAY = """
import sys, rclpy
from rclpy.experimental.events_executor import EventsExecutor
from rclpy.qos import QoSProfile, ReliabilityPolicy
from std_msgs.msg import Float64MultiArray as Array
name = sys.argv[1]
rclpy.init()
node = rclpy.create_node(name)
out = node.create_publisher(Array, name + "/out", 10)
qos = QoSProfile(depth=50, reliability=ReliabilityPolicy.BEST_EFFORT)
node.create_subscription(Array, name + "/in", lambda message: out.publish(message), qos)
executor = EventsExecutor() if name == "events_relay" else rclpy.get_global_executor()
executor.add_node(node)
if name == "events_relay":
    executor.spin_until_future_complete(rclpy.Future(), 1e5)
executor.spin()
"""
ROUTES = {
    "relay": ("relay/in", "relay/out"),
    "events_relay": ("events_relay/in", "events_relay/out"),
    "guard": ("guard/arm/command", "arm/commands"),
}
TURN = 2.0
UNIT = 1e-10  # rad/s; a command's number is its tiny velocity


class Sender:
    def __init__(self, node) -> None:
        self._sent_at: dict[int, float] = {}
        self._latencies: list[float] = []
        self._count = 0
        self._states = node.create_publisher(JointState, "joint_states", 10)
        self._state = JointState(name=NAMES, position=MIDDLE.tolist(), velocity=[0.0] * len(NAMES))
        self.publishers = {}
        for name, (way_in, way_out) in ROUTES.items():
            self.publishers[name] = node.create_publisher(Float64MultiArray, way_in, 10)
            node.create_subscription(Float64MultiArray, way_out, self._hear, any_publisher(200))

    def _hear(self, message) -> None:
        now = time.perf_counter()
        if sent_at := self._sent_at.pop(round(message.data[0] / UNIT), None):
            self._latencies.append(now - sent_at)

    def run(self, route: str, seconds: float) -> tuple[list[float], int]:
        """The latencies, and how many commands never arrived."""
        self._sent_at, self._latencies = {}, []
        message, due = Float64MultiArray(), time.perf_counter()
        for step in range(2 * round(seconds * RATE)):
            if step % 2:
                self._count += 1
                message.data = array("d", [self._count * UNIT] * len(NAMES))
                self._sent_at[self._count] = time.perf_counter()
                self.publishers[route].publish(message)
            elif route == "guard":
                self._states.publish(self._state)
            due = max(due + 0.5 / RATE, time.perf_counter())
            time.sleep(max(due - time.perf_counter(), 0))
        wait_until(lambda: not self._sent_at, 0.2)
        return self._latencies, len(self._sent_at)


def compare(sender: Sender, seconds: float) -> None:
    latencies, dropped = {name: [] for name in ROUTES}, dict.fromkeys(ROUTES, 0)
    for turn in range(round(seconds / TURN / len(ROUTES)) + 1):
        for name in ROUTES:
            measured, lost = sender.run(name, TURN)
            if turn:
                latencies[name] += measured
                dropped[name] += lost
    figures = {name: np.percentile(latencies[name], (50, 99)) * 1e6 for name in ROUTES}
    for name, (median, p99) in figures.items():
        ratios = figures["guard"] / figures[name]
        print(
            f"{name}: median {median:.0f} µs, p99 {p99:.0f} µs, {dropped[name]} dropped;"
            f" the guard takes {ratios[0]:.2f} and {ratios[1]:.2f} times that",
            flush=True,
        )


def soak(sender: Sender, guard: psutil.Process, seconds: float) -> None:
    arrived, dropped, memory, busy = 0, 0, [], sum(guard.cpu_times()[:2])
    for _ in range(10):
        measured, lost = sender.run("guard", seconds / 10)
        arrived, dropped = arrived + len(measured), dropped + lost
        memory.append(f"{guard.memory_info().rss / 1e6:.1f}")
    share = (sum(guard.cpu_times()[:2]) - busy) / seconds
    print(f"{arrived} arrived, {dropped} dropped, {share:.0%} of a core; MB: {' '.join(memory)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--soak", type=float, default=600)
    options = parser.parse_args()
    with ExitStack() as stack:
        stack.enter_context(private_domain())
        path = Path(stack.enter_context(tempfile.TemporaryDirectory()), "panda.yaml")
        profile = streamed_profile("velocity").model_dump(mode="json", exclude_defaults=True)
        # The states pause between the guard's turns, which must not latch a stop.
        path.write_text(yaml.safe_dump(profile | {"safety": {"state_timeout": 2.0}}))
        nodes = stack.enter_context(Bringup())
        nodes.start("guard", {"profile": path})
        for name in "relay", "events_relay":
            stack.callback(subprocess.Popen([sys.executable, "-c", RELAY, name]).kill)
        sender = Sender(stack.enter_context(ros_session()))
        wait_until(lambda: all(p.get_subscription_count() for p in sender.publishers.values()), 60)
        compare(sender, options.seconds)
        if options.soak:
            soak(sender, psutil.Process(nodes.processes["guard"].pid), options.soak)
