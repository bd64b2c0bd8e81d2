"""A robot with its guard and recorder, and the means to do it harm."""

import json
import sys
import threading
import time
import uuid
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil
import yaml
from geometry_msgs.msg import TwistStamped
from sensor_msgs.msg import JointState
from std_msgs.msg import Bool, String
from std_srvs.srv import Trigger
from trajectory_msgs.msg import JointTrajectory

from meta_agent_ros.errors import RobotError
from meta_agent_ros.hardware.motion.trajectory import Trajectory
from meta_agent_ros.ros.bringup import Bringup, start_process
from meta_agent_ros.ros.client.session import ros_session, wait_until
from meta_agent_ros.ros.convert import trajectory_message
from meta_agent_ros.ros.runtime import LATCHED

from support.control_arm import HOME, JOINTS, described
from support.devices import node_named, stream
from support.ros_graph import Graph, eventually
from support.stop_rig import BASE

SAFETY = {"state_timeout": 0.5, "commander_timeout": 1.5, "latency": 0.15, "estop_topic": "estop"}
SENSORS = {
    "motor": {
        "topic": "motor/temperature",
        "type": "sensor_msgs/msg/Temperature",
        "field": "temperature",
        "max": "70 degC",
    },
    "battery": {
        "topic": "battery",
        "type": "sensor_msgs/msg/BatteryState",
        "field": "voltage",
        "min": "21 V",
    },
}


def arm(profile=None, settings=None):
    if profile is None:
        profile, settings = described("effort")
    for joint in profile["joints"].values():
        joint["max_tracking_error"] = 0.15
    settings["sensors"] = {"motor": 45, "battery": 24}
    return profile | {"sensors": SENSORS}, settings


def base():
    kind = "geometry_msgs/msg/TwistStamped"
    wheels = {"kind": "base", "topic": "cmd_vel", "type": kind, "ramp": True, "command_rate": 50}
    return {"name": "base", "base": BASE, "controllers": {"base": wheels}, "safety": {}}, {}


@contextmanager
def running_rig(folder: Path, robot, bench: bool, sim_time: bool):
    profile, settings = robot
    profile["safety"] |= SAFETY
    folder.mkdir(parents=True)
    (path := folder / "robot.yaml").write_text(json.dumps(profile))
    (folder / "robot.sim.yaml").write_text(yaml.safe_dump(settings))
    namespace, shared = f"/r{uuid.uuid4().hex[:4]}", {"profile": path, "use_sim_time": sim_time}
    clock = ["-p", f"use_sim_time:={str(sim_time).lower()}"]
    with ExitStack() as stack:
        log = stack.enter_context((folder / "nodes.log").open("a"))
        bringup = stack.enter_context(Bringup(namespace, log=log))
        if bench:
            bringup.start("bench", shared)
        else:
            command = [sys.executable, str(Path(__file__).with_name("faulty_sim.py")), "--ros-args"]
            command += ["-r", f"__ns:={namespace}", "-p", f"profile:={path}", *clock]
            bringup.processes["sim"] = start_process(command, {}, log)
        bringup.start("guard", shared | {"data_dir": folder})
        node = stack.enter_context(ros_session(namespace, ["--ros-args", *clock]))
        graph = Graph(bringup, node, namespace, folder, {})
        rig = Rig(graph, stack, sim_time)
        graph.wait_until_ready()
        eventually(lambda: node.count_services(f"{namespace}/guard/save_incident"))
        rig.faults = None if bench else graph.publisher(String, "sim/fault")
        time.sleep(1.5)
        yield rig


class Rig:
    def __init__(self, graph, stack, sim_time: bool) -> None:
        self.graph, self.robot, self._stack, self._sim_time = graph, graph.robot, stack, sim_time
        self.pendant = self.node("pendant")
        self.button = self.pendant.create_publisher(Bool, "estop", LATCHED)

    def node(self, name: str):
        return self._stack.enter_context(node_named(self.graph.namespace, name, self._sim_time))

    def fault(self, *order) -> None:
        self.faults.publish(String(data=json.dumps(order)))

    def move(self, seconds: float = 6.0, wait: float = 1.5, **goal: float) -> None:
        """Begins a move, by default of the waist, and returns while it is under way."""
        target = dict(zip(JOINTS, HOME, strict=True)) | (goal or {"waist": 1.6})
        way = Trajectory.from_arrays(JOINTS, [seconds], [list(target.values())], [[0, 0, 0]])
        for _ in range(5):  # on a busy machine, a state may be stale
            self.meanwhile(lambda: self.robot.execute(way))
            if wait_until(lambda: self.graph.link.status.moving, 8):
                break
        else:
            raise RobotError("the move did not begin")
        time.sleep(wait)

    def meanwhile(self, work) -> None:
        def run() -> None:
            with suppress(Exception):  # the rig may end first
                work()

        threading.Thread(target=run, daemon=True).start()

    def process(self, name: str) -> psutil.Process:
        """One of those that this rig has started."""
        started = [psutil.Process(each.pid) for each in self.graph.bringup.processes.values()]
        family = [*started, *(child for each in started for child in each.children())]
        return next(each for each in family if name in " ".join(each.cmdline()[:3]))

    def freeze(self, name: str, seconds: float) -> None:
        (process := self.process(name)).suspend()
        time.sleep(seconds)
        with suppress(psutil.NoSuchProcess):
            process.resume()

    def intruder(self, name: str):
        """Gives a function that sends a trajectory straight to the controller."""
        publisher = self.node(name).create_publisher(JointTrajectory, "arm/joint_trajectory", 10)
        time.sleep(2)

        def send(seconds: float, *goal: float) -> None:
            way = Trajectory.from_arrays(JOINTS, [seconds], [goal], [[0, 0, 0]])
            publisher.publish(trajectory_message(way))

        return send

    def zero_states(self, name: str, rate: float) -> None:
        zeros = JointState(name=JOINTS, position=[0.0] * 3)
        stream(self.node(name), JointState, "joint_states", rate, lambda: zeros)

    def drive(self, name: str, speed: float, stamp=None):
        message = TwistStamped()
        message.twist.linear.x = speed
        node = self.node(name)
        stream(node, TwistStamped, "guard/base/command", 20, lambda: message, stamp=stamp)
        return message

    def saved(self) -> list[Path]:
        return sorted((self.graph.data_dir / "incidents").glob("*.mcap"))

    def request(self) -> None:
        self.graph.call(Trigger, "guard/save_incident")
