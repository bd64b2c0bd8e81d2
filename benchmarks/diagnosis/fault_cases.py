"""The healthy graphs, and the faults that benchmarks.diagnosis.planted_faults plants in them."""

import multiprocessing
import random
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from geometry_msgs.msg import Twist, TwistStamped
from rcl_interfaces.srv import SetParameters
from rclpy.action import ActionClient
from rclpy.clock import Clock
from rclpy.duration import Duration
from rclpy.lifecycle import LifecycleNode
from rclpy.parameter import Parameter
from rclpy.qos import QoSProfile, qos_profile_sensor_data
from sensor_msgs.msg import Image, Imu, JointState, LaserScan
from std_msgs.msg import String
from std_srvs.srv import SetBool, Trigger
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from meta_agent_ros.ros.client.session import call_service
from meta_agent_ros.ros.runtime import LATCHED
from meta_agent_ros.tools.cancellation import start

from support import control_arm, devices
from support.devices import HAS_TF, after, broadcast, lidar, listen, scan, stream, transform
from support.patient_arm import patient_graph

SENSOR = qos_profile_sensor_data
PATIENT = {"state_timeout": 4, "commander_timeout": 4, "latency": 0.2}


@dataclass
class Scene:
    graph: object
    sim_time: bool = False
    held: ExitStack = None  # ends what a case has started
    workspace: Path = None

    def node(self, name, namespace=None, sim_time=None, **more):
        place = self.graph.namespace if namespace is None else namespace
        clock = self.sim_time if sim_time is None else sim_time
        return self.held.enter_context(devices.node_named(place, name, clock, **more))

    def set(self, node, **values):
        given = [Parameter(name, value=value).to_parameter_msg() for name, value in values.items()]
        answer = self.graph.call(SetParameters, f"{node}/set_parameters", parameters=given)
        assert all(result.successful for result in answer.results), answer

    def manager(self, service, kind, **fields):
        from controller_manager_msgs import srv

        request = getattr(srv, kind).Request(**fields)
        name = f"controller_manager/{service}"
        return call_service(self.graph.node, getattr(srv, kind), name, request, 60)

    def load(self, name, joints):
        """A position controller, configured and inactive."""
        kind = "forward_command_controller/ForwardCommandController"
        self.set("controller_manager", **{f"{name}.type": kind})
        assert self.manager("load_controller", "LoadController", name=name).ok
        self.set(name, joints=list(joints), interface_name="position")
        assert self.manager("configure_controller", "ConfigureController", name=name).ok

    def meanwhile(self, work, delay=2.5):
        """Begins while the tool listens, and is over before the next case."""
        self.held.callback(start(lambda: (time.sleep(delay), work())).result, 120)


@dataclass(frozen=True)
class Case:
    setting: Callable
    name: str
    kind: str  # of the finding that names the cause; empty for a healthy graph
    words: tuple[str, ...]  # that it must hold
    plant: Callable


CASES = []


def case(setting, name, kind="", *words):
    return lambda plant: CASES.append(Case(setting, name, kind, words, plant))


def healthy_devices(scene):
    """With what looks like a fault and is none: sibling names, unused topics and mixed QoS."""
    sensors, user = scene.node("sensors"), scene.node("mapper")
    lidar(sensors, "front/scan", make=lambda: scan(scan_time=0.05))
    for number in 1, 2:
        devices.camera(sensors, np.zeros((48, 64, 3)), f"camera{number}/image_raw")
    sensors.create_publisher(String, "map_name", LATCHED).publish(String(data="lab"))
    for kind, topic in (LaserScan, "front/scan"), (LaserScan, "rear/scan"), (String, "map_name"):
        listen(user, kind, topic, SENSOR)
    listen(user, Image, "camera1/image_raw", SENSOR)
    listen(user, Image, "camera3/image_raw", SENSOR)
    managed = scene.node("planner", sim_time=False, kind=LifecycleNode)
    managed.trigger_configure()
    managed.trigger_activate()
    if HAS_TF:
        mounts = [transform(sensors, "base_link", name, 0.1) for name in ("laser", "camera")]
        broadcast(sensors, lambda: mounts, static=True)
        broadcast(sensors, lambda: [transform(sensors, "odom", "base_link")])


def _run_devices(namespace, sim_time, ready, over):
    with ExitStack() as held:
        healthy_devices(Scene(SimpleNamespace(namespace=namespace), sim_time, held))
        ready.set()
        over.wait()


@contextmanager
def with_devices(graph, sim_time=False):
    """In a process of their own: sharing Python's lock with the observer would make them late."""
    spawn = multiprocessing.get_context("spawn")
    ready, over = spawn.Event(), spawn.Event()
    process = spawn.Process(target=_run_devices, args=(graph.namespace, sim_time, ready, over))
    process.start()
    try:
        assert ready.wait(120), "the devices did not start"
        with ExitStack() as held:
            yield Scene(graph, sim_time, held)
    finally:
        over.set()
        process.join()


@contextmanager
def simulator(folder):
    with patient_graph(folder) as graph, with_devices(graph) as scene:
        yield scene


@contextmanager
def simulator_on_clock(folder):
    arm, nodes = control_arm.described(**PATIENT), ("sim", "guard", "agent")
    with control_arm.running(folder, *arm, nodes) as graph, with_devices(graph, True) as scene:
        yield scene


@contextmanager
def bench(folder, payload=0.5, damping=None):
    """The real controllers, with a spare one loaded that the guard does not know."""
    profile, world = control_arm.described(**PATIENT)
    world["payload"]["mass"] = payload
    world["joints"]["shoulder"]["damping"] = damping
    with (
        control_arm.running(folder, profile, world, ("bench", "guard", "agent")) as graph,
        with_devices(graph, True) as scene,
    ):
        scene.load("teach", control_arm.JOINTS)
        yield scene


def another_bench(folder):
    """For a fault that leaves the arm unfit for the cases before it."""
    return bench(folder)


def overloaded_bench(folder):
    return bench(folder, payload=11, damping=20)  # damped, or it would swing for minutes


@contextmanager
def bare_simulator(folder):
    """No guard, and the true states on a topic of their own, for a faulty driver to pass on."""
    profile, world = control_arm.described(joint_states=["raw_states"])
    with control_arm.running(folder, profile, world, ("sim",), use_sim_time=False) as graph:
        yield Scene(graph)


def there_and_back(scene, joint="elbow", by=0.6):
    robot = scene.graph.robot
    home = robot.state()[joint].position
    for target in home + by, home:
        assert (motion := robot.move({joint: target})).completed, motion.reason


for setting in simulator, simulator_on_clock, bench:
    case(setting, "healthy, at rest")(lambda scene: None)
    case(setting, "healthy, moving")(lambda scene: scene.meanwhile(lambda: there_and_back(scene)))


@case(simulator, "a reliable reader of a best-effort lidar", "qos_mismatch", "costmap", "effort")
def _(scene):
    listen(scene.node("costmap"), LaserScan, "front/scan")


@case(simulator, "a latched reader of a volatile map", "qos_mismatch", "/map", "olatile")
def _(scene):
    scene.node("map_server").create_publisher(String, "map", 1)
    listen(scene.node("amcl"), String, "map", LATCHED)


@case(simulator, "a deadline that is not offered", "qos_mismatch", "watchdog", "deadline")
def _(scene):
    qos = QoSProfile(depth=1, deadline=Duration(seconds=0.1))
    listen(scene.node("watchdog"), JointState, "joint_states", qos)


@case(simulator, "Twist sent to TwistStamped", "type_mismatch", "cmd_vel", "TwistStamped")
def _(scene):
    scene.node("teleop").create_publisher(Twist, "cmd_vel", 1)
    listen(scene.node("wheels"), TwistStamped, "cmd_vel")


@case(simulator, "a misspelt topic", "near_miss_name", "/joint_state,", "logger")
def _(scene):
    listen(scene.node("logger"), JointState, "joint_state")


@case(simulator, "a node outside its namespace", "near_miss_name", "/slam subscribes to /front")
def _(scene):
    listen(scene.node("slam", "/"), LaserScan, "front/scan", SENSOR)


@case(simulator, "a misspelt service", "near_miss_name", "clear_costmpa")
def _(scene):
    scene.node("costmap").create_service(Trigger, "clear_costmap", lambda _, answer: answer)
    scene.node("mission").create_client(Trigger, "clear_costmpa")


@case(simulator, "two nodes of one name", "duplicate_node", "mapper")
def _(scene):
    scene.node("mapper")


@case(simulator, "a lifecycle node left unconfigured", "lifecycle_inactive", "amcl", "unconfigured")
def _(scene):
    scene.node("amcl", kind=LifecycleNode)


@case(simulator, "a lidar that slows down", "rate_dropping", "top/scan", "fell")
def _(scene):
    slow, turns = after(3.8), iter(range(10**6))
    lidar(scene.node("top"), "top/scan", 40, lambda: None if slow() and next(turns) % 6 else scan())


@case(simulator, "a lidar slower than its scan_time", "rate_dropping", "top/scan", "scan_time")
def _(scene):
    lidar(scene.node("top"), "top/scan", 4, lambda: scan(scan_time=0.1))


@case(simulator, "an IMU that loses half its samples", "rate_dropping", "imu")
def _(scene):
    rng, state = random.Random(1), {"on": True}

    def sample():
        state["on"] ^= rng.random() < 0.2
        return Imu() if state["on"] else None

    stream(scene.node("imu_driver"), Imu, "imu", 100, sample)


@case(simulator, "a camera that sends nothing", "topic_silent", "camera3")
def _(scene):
    scene.node("camera3_driver").create_publisher(Image, "camera3/image_raw", 1)


@case(simulator, "a machine whose clock is 8 s behind", "mixed_clocks", "top/scan", "old")
def _(scene):
    lidar(scene.node("top"), "top/scan", stamp=lambda: Clock().now() - Duration(seconds=8))


@case(simulator, "use_sim_time with no /clock", "mixed_clocks", "amcl", "no publisher")
def _(scene):
    scene.node("amcl", sim_time=True)


@case(simulator, "a second source of joint states", "rival_publishers", "joint_state_publisher")
def _(scene):
    zeros = JointState(name=control_arm.JOINTS, position=[0.0] * 3)
    stream(scene.node("joint_state_publisher"), JointState, "joint_states", 10, lambda: zeros)
    scene.held.callback(time.sleep, 0.5)


@case(simulator, "a simulated controller that is inactive", "controller_inactive", "arm_controller")
def _(scene):
    scene.graph.call(SetBool, "sim/arm/set_active", data=False)
    scene.held.callback(scene.graph.call, SetBool, "sim/arm/set_active", data=True)


@case(simulator, "TF in two trees", "tf_disconnected", "map", "odom")
def _(scene):
    node = scene.node("localiser")
    broadcast(node, lambda: [transform(node, "map", "odometry")])


@case(simulator, "TF that stopped", "tf_stale", "map -> odom")
def _(scene):
    node = scene.node("localiser")
    timer = broadcast(node, lambda: [transform(node, "map", "odom")])
    time.sleep(5)  # for which it works
    timer.cancel()


@case(simulator, "TF with two parents", "tf_two_parents", "base_link", "map")
def _(scene):
    node = scene.node("localiser")
    broadcast(node, lambda: [transform(node, "map", "base_link")])


@case(simulator, "TF with a zero quaternion", "tf_invalid", "gripper")
def _(scene):
    node = scene.node("mounts")
    broadcast(node, lambda: [transform(node, "base_link", "gripper", w=0.0)], static=True)


@case(simulator, "a frame that TF lacks", "tf_unknown_frame", "lazer")
def _(scene):
    lidar(scene.node("top"), "top/scan", make=lambda: scan("lazer"))


def faulty_driver(scene, flipped):
    driver = scene.node("driver")
    states = driver.create_publisher(JointState, "joint_states", 10)
    commands = scene.graph.publisher(JointTrajectory, "arm/joint_trajectory")
    scene.held.callback(scene.graph.node.destroy_publisher, commands)

    def relay(message):
        for field in flipped:
            getattr(message, field)[message.name.index("waist")] *= -1
        states.publish(message)

    driver.create_subscription(JointState, "raw_states", relay, SENSOR)
    points = [
        JointTrajectoryPoint(
            positions=[waist, *control_arm.HOME[1:]],
            velocities=[0.0] * 3,
            time_from_start=Duration(seconds=at).to_msg(),
        )
        for at, waist in ((1.5, 0.5), (3, 0.0))
    ]
    sent = JointTrajectory(joint_names=control_arm.JOINTS, points=points)
    scene.meanwhile(lambda: commands.publish(sent), 2.5)


@case(bare_simulator, "a driver that flips a joint", "joint_reversed", "waist", "reference")
def _(scene):
    faulty_driver(scene, ("position", "velocity"))


@case(bare_simulator, "a driver that flips a velocity", "joint_reversed", "waist", "velocity")
def _(scene):
    faulty_driver(scene, ("velocity",))


@case(simulator_on_clock, "wall-time stamps under /clock", "mixed_clocks", "top/scan", "wall time")
def _(scene):
    lidar(scene.node("top", sim_time=False), "top/scan")


@case(simulator_on_clock, "a reader left on wall time", "mixed_clocks", "amcl", "wall time")
def _(scene):
    listen(scene.node("amcl", sim_time=False), LaserScan, "front/scan", SENSOR)


@case(bench, "a client of the controller's own action", "around_the_guard", "move_group")
def _(scene):
    from control_msgs.action import FollowJointTrajectory

    client = ActionClient(
        scene.node("move_group"), FollowJointTrajectory, "arm/follow_joint_trajectory"
    )
    scene.held.callback(client.server_is_ready)


@case(bench, "a controller with a wrong joint", "interface_missing", "wrist/position")
def _(scene):
    scene.load("hand", ["wrist"])
    scene.held.callback(scene.manager, "unload_controller", "UnloadController", name="hand")


@case(bench, "a broadcaster that is inactive", "controller_inactive", "joint_state_broadcaster")
def _(scene):
    control_arm.switch(scene.graph, deactivate=["joint_state_broadcaster"])
    scene.held.callback(control_arm.switch, scene.graph, ["joint_state_broadcaster"])


def elbow_gains(scene, **gains):
    scene.set("arm", **{f"gains.elbow.{name}": float(value) for name, value in gains.items()})


@case(bench, "a loop with hardly any damping", "loop_oscillates", "elbow", "close to instability")
def _(scene):
    scene.held.callback(elbow_gains, scene, p=150, i=600, d=8)
    elbow_gains(scene, p=150, i=0, d=0.7)
    robot, done = scene.graph.robot, threading.Event()

    def work():
        while not done.is_set():
            robot.move({"elbow": 0.0 if robot.state()["elbow"].position > 0.5 else 1.0}, speed=0.3)

    scene.meanwhile(work, 0)
    scene.held.callback(done.set)


@case(bench, "a loop with too much d", "loop_oscillates", "elbow", "unstable")
def _(scene):
    scene.held.callback(time.sleep, 2)
    scene.held.callback(elbow_gains, scene, d=8)
    elbow_gains(scene, d=60)
    robot = scene.graph.robot  # until it is nudged, friction holds it still
    nudge = robot.move({"elbow": robot.state()["elbow"].position + 0.1})
    assert nudge.verdict.accepted, nudge.reason


@case(another_bench, "an output clamp below the load", "joint_saturated", "shoulder")
def _(scene):
    def clamp(size):
        scene.set(
            "arm", **{"gains.shoulder.u_clamp_max": size, "gains.shoulder.u_clamp_min": -size}
        )

    clamp(8.0)
    time.sleep(4)


@case(bench, "interfaces claimed by another controller", "interface_claimed", "/arm", "teach")
def _(scene):
    control_arm.switch(scene.graph, ["teach"], ["arm"])
    scene.held.callback(control_arm.switch, scene.graph, ["arm"], ["teach"])


@case(bench, "the arm's controller inactive", "controller_inactive", "/arm")
def _(scene):
    control_arm.switch(scene.graph, deactivate=["arm"])
    scene.held.callback(control_arm.switch, scene.graph, ["arm"])


@case(bench, "hardware that is inactive", "hardware_inactive", "bench")
def _(scene):
    from lifecycle_msgs.msg import State

    inactive = State(id=State.PRIMARY_STATE_INACTIVE, label="inactive")
    kind = "SetHardwareComponentState"
    assert scene.manager(
        "set_hardware_component_state", kind, name="bench_hardware", target_state=inactive
    ).ok


case(overloaded_bench, "a payload too heavy to hold", "joint_saturated", "limit")(lambda _: None)
