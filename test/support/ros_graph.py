"""Real nodes in their own processes, and a client node in this one."""

import json
import threading
import time
import uuid
from contextlib import contextmanager

from std_msgs.msg import Bool
from std_srvs.srv import Trigger

from meta_agent_ros import srv
from meta_agent_ros.ros.bringup import Bringup
from meta_agent_ros.ros.client.guard_link import GuardLink
from meta_agent_ros.ros.client.robot import RosRobot
from meta_agent_ros.ros.client.session import call_service, ros_session

PATIENCE = 60


def eventually(condition, timeout=PATIENCE):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition did not come true in time"
        time.sleep(0.02)
    return value


def wait_for(future, timeout):
    done = threading.Event()
    future.add_done_callback(lambda _: done.set())
    return future.done() or done.wait(timeout) or future.done()


class Graph:
    def __init__(self, bringup, node, namespace, data_dir, parameters):
        self.bringup, self.node, self.namespace = bringup, node, namespace
        self.data_dir, self.parameters = data_dir, parameters
        self.link = GuardLink(node)
        self.robot = RosRobot(self.link)

    def call(self, service_type, name, **fields):
        return call_service(self.node, service_type, name, service_type.Request(**fields), PATIENCE)

    def read(self, service_type, name):
        return call_service(self.node, service_type, name, timeout=PATIENCE, repeatable=True)

    def listen(self, message_type, topic, qos=100):
        """A list that fills with the topic's messages, once its publisher is matched."""
        heard = []
        subscription = self.node.create_subscription(message_type, topic, heard.append, qos)
        eventually(subscription.get_publisher_count)
        time.sleep(0.3)  # the publisher's side of the match cannot be seen from here
        return heard

    def publisher(self, message_type, topic):
        publisher = self.node.create_publisher(message_type, topic, 10)
        eventually(publisher.get_subscription_count)
        time.sleep(0.3)  # as above, for the subscriber's side
        return publisher

    def true_motion(self):
        """{"violations": [...], "joints": {name: {position, velocity, max_velocity, ...}}}"""
        return json.loads(self.read(Trigger, "sim/true_motion").message)

    def reset(self):
        eventually(lambda: self.call(Trigger, "guard/reset").success)
        eventually(lambda: not self.robot.stop_reason())

    def restart(self, name):
        self.bringup.stop(name)
        if name == "guard":
            time.sleep(0.2)  # for its last status
            self.link._heard_at = -1e9
        self.bringup.start(name, self.parameters[name])

    def wait_until_ready(self):
        def running():
            assert not self.bringup.exited(), f"see the log in {self.data_dir.parent}"
            robots = {"sim", "bench"} & self.bringup.processes.keys()
            moves = not robots or self.node.count_services(f"{self.namespace}/sim/true_motion")
            return moves and (self.link.connected or "guard" not in self.bringup.processes)

        eventually(running)
        if {"sim", "bench"} & self.bringup.processes.keys():
            self.true_motion()
            if "guard" in self.bringup.processes:
                self.robot.wait_until_ready(PATIENCE)
        if "agent" in self.bringup.processes:
            eventually(lambda: self.read(srv.GetStatus, "agent/get_status").guard_connected)


@contextmanager
def running_graph(
    folder, profile="bench_arm", nodes=("sim", "guard", "agent"), estop=None, **parameters
):
    """Give a node's further parameters by its name: `agent={"answer_timeout": 1.0}`."""
    namespace, data_dir = f"/test_{uuid.uuid4().hex[:8]}", folder / "data"
    needed = {
        "sim": {"profile": profile},
        "bench": {"profile": profile, "record": folder / "record"},
        "guard": {"profile": profile, "recorder": False, "data_dir": data_dir},
        "agent": {"data_dir": data_dir},
    }
    parameters = {name: values | parameters.get(name, {}) for name, values in needed.items()}
    sim_time = ["--ros-args", "-p", "use_sim_time:=true"] * bool(
        parameters["guard"].get("use_sim_time")
    )
    with (folder / "nodes.log").open("a") as log, Bringup(namespace, log=log) as bringup:
        for name in nodes:
            bringup.start(name, parameters[name])
        with ros_session(namespace, sim_time) as node:
            graph = Graph(bringup, node, namespace, data_dir, parameters)
            graph.button = estop and node.create_publisher(Bool, estop, 10)
            graph.wait_until_ready()
            yield graph
