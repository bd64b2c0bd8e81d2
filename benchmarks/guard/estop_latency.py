"""From the e-stop message to the first braking command, over DDS, with a bare relay beside it.

A base drives, and for `--braked arm` an arm moves instead. Meanwhile the guard is left alone, or
is sent a trajectory of 20,000 points, or one on which a hook sleeps for 5 s. The press comes at a
random moment of that work. A process of its own sends the trajectory, so as not to delay this one.
"""

import argparse
import json
import multiprocessing
import random
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import yaml
from geometry_msgs.msg import Twist
from rclpy.serialization import serialize_message
from std_msgs.msg import Bool
from trajectory_msgs.msg import JointTrajectory

from meta_agent_ros.hardware.motion.trajectory import Trajectory
from meta_agent_ros.ros.bringup import private_domain
from meta_agent_ros.ros.client.session import ros_session
from meta_agent_ros.ros.convert import trajectory_message

from support.control_arm import HOME, JOINTS, described
from support.installed_hook import installed_hook
from support.ros_graph import eventually, running_graph
from support.stop_rig import BASE

SLEEPY = 7.0  # the duration of a trajectory on which the hook sleeps
HOOK = f"""
import time
from meta_agent_ros import Hook
def check(action):
    time.sleep(5 * (action.inputs["trajectory"].duration == {SLEEPY}))
HOOKS = [Hook("sleepy", check, kinds=("trajectory",))]
"""
RELAY = """
import sys, rclpy
from rclpy.experimental.events_executor import EventsExecutor
from std_msgs.msg import Bool
rclpy.init()
node, executor = rclpy.create_node("relay", namespace=sys.argv[1]), EventsExecutor()
out = node.create_publisher(Bool, "relayed", 10)
node.create_subscription(Bool, "to_relay", lambda message: out.publish(message), 10)
executor.add_node(node)
executor.spin_until_future_complete(rclpy.Future(), 1e5)
"""
LOADS = "alone", "20,000 points", "a hook of 5 s"
SPEED = 0.1


def send_loads(namespace: str, orders) -> None:
    def packed(times):
        still = np.zeros((len(times), 3))
        hold = Trajectory.from_arrays(JOINTS, times, still + HOME, still, still)
        return serialize_message(trajectory_message(hold))

    loads = {LOADS[1]: packed(4 + np.arange(20_000) * 0.002), LOADS[2]: packed([SLEEPY])}
    with ros_session(namespace) as node:
        publisher = node.create_publisher(JointTrajectory, "guard/arm/command", 1)
        eventually(publisher.get_subscription_count)
        orders.send("ready")
        while load := orders.recv():
            publisher.publish(loads[load])


class Presses:
    def __init__(self, graph, braked: str, orders) -> None:
        self.graph, self.braked, self.orders, self.chance = graph, braked, orders, random.Random(0)
        self._heard, self._heard_at, self._listens = threading.Event(), 0.0, ""
        node = graph.node
        self._drive = graph.publisher(Twist, "guard/base/command")
        self._arm = graph.publisher(JointTrajectory, "guard/arm/command")
        self._relay = graph.publisher(Bool, "to_relay")
        node.create_subscription(Bool, "relayed", lambda _: self._hear("relay"), 10)
        node.create_subscription(
            Twist, "cmd_vel", lambda m: m.linear.x < SPEED and self._hear("base"), 10
        )
        node.create_subscription(
            JointTrajectory, "arm/joint_trajectory", lambda _: self._hear("arm"), 10, raw=True
        )
        self._hook_ends = 0.0

    def measure(self, load: str) -> tuple[float, float]:
        graph = self.graph
        graph.reset()
        eventually(lambda: not graph.link.status.unready)
        if self.braked == "arm":
            goal = [-np.sign(graph.robot.state()["waist"].position + 1e-9), *HOME[1:]]
            way = Trajectory.from_arrays(JOINTS, [5.0], [goal], [[0, 0, 0]])
            self._arm.publish(trajectory_message(way))
            eventually(lambda: graph.link.status.moving)
        self._keep_moving(0.15)
        if load == LOADS[1] or (load == LOADS[2] and time.monotonic() > self._hook_ends - 0.5):
            self.orders.send(load)
            self._hook_ends = time.monotonic() + 5 * (load == LOADS[2])
        self._keep_moving(self.chance.uniform(0.02, 0.5))
        guard = self._time(graph.button, self.braked)
        relay = self._time(self._relay, "relay")
        graph.button.publish(Bool(data=False))
        assert "emergency" in eventually(graph.robot.stop_reason)
        time.sleep(0.6 * (load == LOADS[1]))  # until that check is over
        return guard, relay

    def _keep_moving(self, seconds: float) -> None:
        twist, until = Twist(), time.monotonic() + seconds
        twist.linear.x = SPEED
        while time.monotonic() < until:
            if self.braked == "base":
                self._drive.publish(twist)
            time.sleep(0.01)

    def _time(self, publisher, route: str) -> float:
        self._heard.clear()
        self._listens, began = route, time.perf_counter()
        publisher.publish(Bool(data=True))
        assert self._heard.wait(10), route
        return self._heard_at - began

    def _hear(self, route: str) -> None:
        if route == self._listens:
            self._listens, self._heard_at = "", time.perf_counter()
            self._heard.set()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=100, help="Presses under each load.")
    parser.add_argument("--braked", choices=("base", "arm"), default="base")
    parser.add_argument("--loads", type=int, nargs="+", default=[0, 1, 2], help=str(LOADS))
    parser.add_argument("--no-recorder", action="store_true", help="To compare with.")
    options = parser.parse_args()
    profile, settings = described("position", estop_topic="estop")
    base = {"kind": "base", "topic": "cmd_vel", "type": "geometry_msgs/msg/Twist", "ramp": True}
    profile |= {"base": BASE}
    profile["controllers"]["base"] = base | {"command_rate": 100}
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        (folder / "robot.yaml").write_text(json.dumps(profile))
        (folder / "robot.sim.yaml").write_text(yaml.safe_dump(settings))
        stack.enter_context(private_domain())
        stack.enter_context(installed_hook(folder, HOOK))
        nodes = running_graph(
            folder,
            folder / "robot.yaml",
            ("sim", "guard"),
            "estop",
            guard={"recorder": not options.no_recorder},
        )
        graph = stack.enter_context(nodes)
        stack.callback(subprocess.Popen([sys.executable, "-c", RELAY, graph.namespace]).kill)
        spawning = multiprocessing.get_context("spawn")
        orders, theirs = spawning.Pipe()
        spawning.Process(target=send_loads, args=(graph.namespace, theirs), daemon=True).start()
        orders.recv()
        presses = Presses(graph, options.braked, orders)
        for load in (LOADS[index] for index in options.loads):
            delays = 1e3 * np.array([presses.measure(load) for _ in range(options.count)])
            guard, relay = np.percentile(delays, (50, 99, 100), axis=0).round(1).T
            print(f"{load}: median, p99 and most in ms: guard {guard}, relay {relay}", flush=True)


if __name__ == "__main__":
    main()
