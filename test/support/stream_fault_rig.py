"""Faults in a stream, on its way from a sender through the real guard to a GuardedController."""

import copy
import json
import os
import signal
import time
from collections import deque
from contextlib import contextmanager, suppress

import numpy as np
import yaml
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray
from std_srvs.srv import Trigger

from meta_agent_ros import msg
from meta_agent_ros.errors import RobotError
from meta_agent_ros.ros.client.session import call_service
from meta_agent_ros.ros.guarded_messages import STEPS_QOS

from support.control_arm import HOME, JOINTS, guarded
from support.ros_graph import eventually, running_graph

KINDS = "position", "velocity", "effort"
FAULTS = "sender stalls", "guard stalls", "steps lost", "steps bunched", "all killed"
REACH = np.array([1.9, 0.6, 0.8])  # from HOME
AT_REST, MOVING = 0.02, 0.3


class Relay:
    """Between the guard and the controller. It can drop the steps, or keep them for later."""

    def __init__(self, node):
        self.fault, self._kept = "", []
        self._steps = node.create_publisher(msg.GuardedStep, "arm/steps", STEPS_QOS)
        states = node.create_publisher(msg.GuardedState, "relay/guarded_state", 10)
        node.create_subscription(msg.GuardedStep, "relay/steps", self._take, STEPS_QOS, raw=True)
        node.create_subscription(
            msg.GuardedState, "arm/guarded_state", lambda raw: states.publish(raw), 10, raw=True
        )

    def _take(self, step):
        self._kept += [step] * (self.fault != "steps lost")
        while self._kept and self.fault != "steps bunched":
            self._steps.publish(self._kept.pop(0))


@contextmanager
def running_rig(folder, kind, robot="bench", safety=None, steps_clock=True):
    profile, settings = guarded(kind, safety=safety, adapt=True)
    relayed = copy.deepcopy(profile)
    relayed["controllers"]["arm"] |= {"topic": "relay/commands", "node": "arm"}
    (folder / "arm.yaml").write_text(json.dumps(profile))
    (folder / "arm.sim.yaml").write_text(yaml.safe_dump(settings))
    (folder / "relayed.yaml").write_text(json.dumps(relayed))
    clocks = {name: {"use_sim_time": steps_clock} for name in (robot, "guard")}
    clocks["guard"]["profile"] = folder / "relayed.yaml"
    with running_graph(folder, folder / "arm.yaml", (robot,), **clocks) as graph:
        yield Rig(graph, kind)


class Rig:
    def __init__(self, graph, kind):
        self.graph, self.kind, self.relay = graph, kind, Relay(graph.node)
        self._commands = graph.node.create_publisher(Float64MultiArray, "guard/arm/command", 10)
        self._states = deque(maxlen=1)
        graph.node.create_subscription(
            JointState, "joint_states", lambda raw: self._states.append(raw), 1, raw=True
        )
        graph.restart("guard")

    def run(self, fault, seconds, chance, tries=5):
        """The fastest joint's speed at the fault, and the limits that the true motion passed.

        On a loaded machine a stream can be too late to be played, and is then begun again.
        """
        eventually(self._is_ready)
        graph, start = self.graph, self._measured()[0]
        way = HOME - np.sign(start - HOME + 1e-9) * REACH * chance.uniform(0.6, 1, 3) - start
        lasting = np.pi / 2 * np.abs(way).max() / chance.uniform(1.0, 1.7)
        began = self._now()

        def stream(until):
            while (elapsed := self._now() - began) < until:
                phase = np.pi * min(elapsed / lasting, 1)
                velocity = way * np.sin(phase) * np.pi / lasting / 2
                self._send(start + way * (1 - np.cos(phase)) / 2, velocity)
                time.sleep(1 / 30 if self.kind == "position" else 0.01)

        stream(moment := lasting * chance.uniform(0.15, 0.7))
        speed = np.abs(self._measured()[1]).max()
        if speed < MOVING and tries > 1:
            eventually(self._rests, timeout=20)
            return self.run(fault, seconds, chance, tries - 1)
        if fault == "all killed":
            self._signal(signal.SIGKILL)
        elif fault == "guard stalls":
            self._signal(signal.SIGSTOP)
            stream(moment + seconds)
            self._signal(signal.SIGCONT)
        elif fault == "sender stalls":
            time.sleep(seconds)
        else:
            self.relay.fault = fault
            stream(moment + seconds)
            self.relay.fault = ""
        stream(moment + seconds + 0.3)
        eventually(self._rests, timeout=20)
        return speed, graph.true_motion()["violations"]

    def _signal(self, number):
        """To the guard, its checker and its backup."""
        with suppress(ProcessLookupError):
            os.killpg(self.graph.bringup.processes["guard"].pid, number)

    def _now(self):
        return self.graph.node.get_clock().now().nanoseconds / 1e9

    def _measured(self):
        state = deserialize_message(eventually(lambda: self._states)[0], JointState)
        return np.array([state.position, state.velocity])[:, [*map(state.name.index, JOINTS)]]

    def _send(self, position, velocity):
        values = position if self.kind == "position" else velocity
        if self.kind == "effort":
            gains = np.array([[60, 150, 40], [8, 14, 3]])
            values = (gains * ([position, velocity] - self._measured())).sum(axis=0)
        self._commands.publish(Float64MultiArray(data=values.tolist()))

    def _rests(self):
        """Twice, since a joint that turns back rests for a moment too."""
        for _ in range(2):
            time.sleep(0.2)
            joints = self.graph.true_motion()["joints"].values()
            if max(abs(joint["velocity"]) for joint in joints) > AT_REST:
                return False
        return True

    def _is_ready(self):
        """On a loaded machine the backup may kill a guard at any time, for falling silent."""
        graph = self.graph
        if "guard" in graph.bringup.exited():
            graph.restart("guard")
        if not (graph.link.connected and self._commands.get_subscription_count()):
            return False
        if graph.link.status.stop_reason:
            with suppress(RobotError):
                call_service(graph.node, Trigger, "guard/reset", timeout=2)
            return False
        return not graph.link.status.unready and not graph.link.status.moving
