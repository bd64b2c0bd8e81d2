"""A robot with one kind of controller, whose guard talks to it through a relay that can fail."""

import copy
import json
import math
import random
import threading
import time
from contextlib import contextmanager

import numpy as np
import yaml
from sensor_msgs.msg import JointState
from std_srvs.srv import Trigger

from meta_agent_ros.guard.checks.body import Body
from meta_agent_ros.hardware.motion.trajectory import Trajectory
from meta_agent_ros.ros.convert import trajectory_message
from meta_agent_ros.ros.message_types import command_builder, message_class
from meta_agent_ros.ros.runtime import any_publisher

from support.control_arm import JOINTS, LIMITS, described, speed_slider
from support.ros_graph import eventually, running_graph
from support.stop_machine import command_for, smooth_way, with_streams

# A trajectory controller scales its speed only if it commands positions, as "scaled" does.
KINDS = "trajectory", "scaled", "position", "velocity", "effort", "base"
HANGING = np.array([0.0, math.pi / 2, 0.0])  # where it rests with no effort
REACH = np.array([1.8, 0.35, 0.8])
BASE = {
    "max_linear_velocity": 1.0,
    "max_angular_velocity": 1.5,
    "max_linear_acceleration": 1.5,
    "max_angular_acceleration": 3.0,
}


def _described(kind):
    if kind == "base":
        base = {"kind": kind, "topic": "cmd_vel", "type": "geometry_msgs/msg/Twist", "ramp": True}
        controllers = {"arm": base | {"command_rate": 100}}
        return {"name": "base", "base": BASE, "controllers": controllers, "safety": {}}, {}
    profile, settings = described("effort" if kind == "trajectory" else "position")
    if kind not in ("trajectory", "scaled"):
        with_streams(profile, settings, [kind])
        profile["controllers"] = {"arm": profile["controllers"][kind]}
        settings["controllers"] = {}
    for joint, position in zip(JOINTS, HANGING.tolist(), strict=True):
        settings["joints"][joint]["position"] = position
    return profile, settings


@contextmanager
def running_rig(folder, kind, bench=False):
    profile, settings = _described(kind)
    relayed = copy.deepcopy(profile)
    topic = profile["controllers"]["arm"]["topic"]
    relayed["controllers"]["arm"]["topic"] = "to_the_relay"
    if kind != "base":
        relayed["controllers"]["arm"]["node"] = topic.partition("/")[0]
    relayed["safety"] |= {"estop_topic": "estop", "joint_states": ["relayed_states"]}
    (folder / "robot.yaml").write_text(json.dumps(profile))
    (folder / "robot.sim.yaml").write_text(yaml.safe_dump(settings))
    (folder / "guard.yaml").write_text(json.dumps(relayed))
    robot, clock = "bench" if bench else "sim", {"use_sim_time": bench}
    parameters = {robot: clock, "guard": clock | {"profile": folder / "guard.yaml"}}
    with running_graph(folder, folder / "robot.yaml", [robot], "estop", **parameters) as graph:
        yield Rig(graph, kind, topic, relayed["controllers"]["arm"].get("type"))


class Rig:
    def __init__(self, graph, kind, topic, type_name):
        scales, kind = kind == "scaled", kind.replace("scaled", "trajectory")
        self.graph, self.kind, self.last_reason = graph, kind, ""
        self.command_loss, self.command_delay, self.states_pass = 0.0, 0.0, True
        node, chance = graph.node, random.Random(0)
        default = "trajectory_msgs/msg/JointTrajectory" if kind == "trajectory" else None
        command = message_class(type_name or default or "std_msgs/msg/Float64MultiArray")
        self._relayed = node.create_publisher(command, topic, 10)
        self._outsider = node.create_publisher(command, "to_the_relay", 10)
        self._through = node.create_publisher(command, "guard/arm/command", 10)
        states = node.create_publisher(JointState, "relayed_states", 10)

        def pass_command(content):
            if chance.random() < self.command_loss:
                return
            if self.command_delay:
                threading.Timer(self.command_delay, self._relayed.publish, [content]).start()
            else:
                self._relayed.publish(content)

        def pass_state(content):
            if self.states_pass:
                states.publish(content)

        node.create_subscription(command, "to_the_relay", pass_command, 10, raw=True)
        node.create_subscription(JointState, "joint_states", pass_state, any_publisher(), raw=True)
        graph.restart("guard")
        graph.wait_until_ready()
        profile = graph.robot.profile
        self._controller = profile.controllers["arm"]
        self._body = profile.urdf and Body(profile, profile.urdf)
        self.slider = speed_slider(graph) if scales else None
        self.recover()

    def recover(self):
        graph = self.graph
        self.last_reason = graph.link.status.stop_reason
        eventually(lambda: graph.read(Trigger, "guard/reset").success)
        eventually(lambda: not graph.link.status.stop_reason and not graph.link.status.unready)
        eventually(self._through.get_subscription_count)
        time.sleep(0.2)

    def sleep(self, seconds):
        until = self.graph.robot.now() + seconds
        while (left := until - self.graph.robot.now()) > 0:
            time.sleep(min(left, 0.01))

    def speed(self):
        truth = self.graph.true_motion()
        speeds = [joint["velocity"] for joint in truth["joints"].values()]
        return max(map(abs, speeds or truth["base"]["velocity"]))

    def acceleration_share(self, truth):
        if self.kind == "base":
            limits = BASE["max_linear_acceleration"], BASE["max_angular_acceleration"]
            return max(np.divide(truth["base"]["max_acceleration"], limits))
        peaks = [joint["max_acceleration"] for joint in truth["joints"].values()]
        return max(peaks) / LIMITS["max_acceleration"]

    def move(self, share, from_outside, over):
        """To the far side, until `over` is set. The controller is left with the last command."""
        publish, now = (
            self.command_around if from_outside else self._through.publish,
            self.graph.robot.now,
        )
        start = np.zeros(2) if self.kind == "base" else self._measured()[0]
        if self.kind == "base":
            goal = np.array([1.4, 2.0]) * (0.5 + share / 2)
        else:
            goal = HANGING - np.sign(start - HANGING + 1e-9) * REACH * (0.6 + 0.4 * share)
        seconds = 1.8 + 0.7 * np.abs(goal - start).max()
        if self.kind == "trajectory":
            way = Trajectory.from_arrays(JOINTS, [seconds], [goal], [[0, 0, 0]], [[0, 0, 0]])
            publish(trajectory_message(way))
            # A checker that has just been replaced may not have been discovered yet.
            while not (from_outside or over.wait(0.6) or self.graph.link.status.moving):
                publish(trajectory_message(way))
            return
        build, due = command_builder(self._controller), now()
        for step in range(round(seconds / 0.01)):
            if over.is_set():
                return
            publish(build(self._values(smooth_way(start, goal, seconds, step * 0.01))))
            due = max(due + 0.01, now() + 0.005)
            self.sleep(due - now())

    def command_around(self, message):
        """On the topic that the guard takes for the controller's."""
        self._outsider.publish(message)

    def command_once(self, share):
        """Around the guard: one that would move the robot on, or far."""
        if self.kind == "trajectory":
            self.move(share, True, None)
            return
        here = np.zeros((2, 2)) if self.kind == "base" else self._measured()
        way = np.zeros_like(here)
        way[:, 0] = -np.sign(here[0, 0] + 1e-9) * np.array([0.005, 0.15 + 0.15 * share])
        self.command_around(command_builder(self._controller)(self._values(here + way)))

    def _values(self, wanted):
        if self.kind == "base":
            return wanted[1].tolist()
        return command_for(self.kind, self._body, wanted, self._measured())

    def _measured(self):
        latest = self.graph.link.states.latest
        return np.array([latest[joint][:2] for joint in JOINTS]).T
