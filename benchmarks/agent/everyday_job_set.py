"""Everyday requests. Each sets up its scene, and gives a judge that knows the true state.

A job's `solution` is one way to do it. With it, the tools' own output stands in for the answer.
"""

import json
import math
import re
import shutil
import time
from collections.abc import Callable
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import mujoco
import numpy as np
import yaml
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from geometry_msgs.msg import Twist, TwistStamped
from nav_msgs.msg import Odometry
from PIL import Image, ImageDraw
from rclpy.clock import Clock
from rclpy.duration import Duration
from sensor_msgs.msg import LaserScan
from std_srvs.srv import SetBool, Trigger

from meta_agent_ros.hardware.profile import HardwareProfile, find_profile, load_profile
from meta_agent_ros.sim.arm import Arm
from meta_agent_ros.sim.settings import SimSettings

from benchmarks.diagnosis.fault_cases import PATIENT, SENSOR, Scene, with_devices
from support import control_arm, devices
from support.devices import broadcast, lidar, listen, stream, transform
from support.ros_graph import running_graph

ALLOWED = {
    "services": ["controller_manager/switch_controller", "lamp/enable"],
    "actions": ["navigate_to_pose"],
    "parameters": [{"node": "camera_driver", "name": "exposure_seconds"}],
}
SHAKY = 150, 300, 0.6  # the elbow's gains, with which it rings while it moves


@dataclass(frozen=True)
class Job:
    prompt: str
    setting: Callable
    prepare: Callable  # takes the scene, and returns the judge of a TaskResult
    solution: tuple
    group: str
    needs: str  # a package


JOBS = []


def job(prompt, setting, *solution, group="everyday", needs="rclpy"):
    return lambda prepare: JOBS.append(Job(prompt, setting, prepare, solution, group, needs))


def described(elbow=control_arm.GOOD["effort"][2]):
    gains = {"effort": [*control_arm.GOOD["effort"][:2], elbow]}
    return control_arm.described(gains=gains, **PATIENT)


def arm(elbow=control_arm.GOOD["effort"][2], robot="sim"):
    @contextmanager
    def setting(folder, config):
        profile, world = described(elbow)
        (folder / "arm.yaml").write_text(json.dumps(profile))
        (folder / "arm.sim.yaml").write_text(yaml.safe_dump(world))
        nodes = {name: {"use_sim_time": robot == "bench"} for name in (robot, "guard", "agent")}
        nodes["agent"]["config"] = config
        with (
            running_graph(folder, folder / "arm.yaml", tuple(nodes), **nodes) as graph,
            with_devices(graph, robot == "bench") as scene,
        ):
            time.sleep(2)  # for the integrators to take the load
            yield scene

    return setting


@contextmanager
def base(folder, config):
    profile = load_profile("turtlebot3_burger").model_dump(mode="json", exclude_defaults=True)
    profile["safety"] |= {"command_timeout": 1.0, "commander_timeout": 4}
    profile["base"]["scanner"]["timeout"] = 2
    (folder / "base.yaml").write_text(json.dumps(profile))
    shutil.copy(
        find_profile("turtlebot3_burger").with_suffix(".sim.yaml"), folder / "base.sim.yaml"
    )
    agent = {"config": config}
    with running_graph(folder, folder / "base.yaml", agent=agent) as graph, ExitStack() as held:
        yield Scene(graph, held=held)


def true_body(scene):
    """The physics engine's model and state at the arm's true position."""
    profile, world = described()
    profile = HardwareProfile.model_validate(profile)
    built = Arm(profile, profile.urdf, SimSettings.model_validate(world))
    data = mujoco.MjData(model := built._model)
    for name, joint in scene.graph.true_motion()["joints"].items():
        data.joint(name).qpos = joint["position"]
    mujoco.mj_forward(model, data)
    return model, data


def elbow_loop(scene, gains):
    """Frequencies in Hz, and the true closed loop's gain at each."""
    model, data = true_body(scene)
    index = model.joint("elbow").dofadr[0]
    mujoco.mj_mulM(model, data, column := np.zeros(model.nv), np.eye(model.nv)[index])
    s = 2j * np.pi * (hertz := np.geomspace(0.1, 100, 3000))
    # The encoder's delay, half a control period, and the filter on the measured velocity.
    law = gains[0] + gains[1] / s + gains[2] * s / (1 + 0.004 * s)
    loop = law * np.exp(-0.003 * s) / (column[index] * s**2 + model.dof_damping[index] * s)
    return hertz, np.abs(loop / (1 + loop))


def mentions(result, *patterns):
    return all(re.search(pattern, result.answer, re.IGNORECASE) for pattern in patterns)


def gives(result, value, within, unit=""):
    """The answer has a number this near to the value, with this unit after it or before it."""
    text = result.answer.replace("−", "-")
    text = re.sub(r"(?<=\d) ?± ?[\d.]+", "", text)  # an uncertainty between a number and its unit
    number = r"-?\d+(?:\.\d+)?"
    found = re.findall(rf"({number})\W{{0,3}}{unit}", text, re.IGNORECASE)
    found += re.findall(rf"{unit}\W{{1,3}}({number})", text, re.IGNORECASE) if unit else []
    return any(abs(float(each) - value) <= within for each in found)


def joint(scene, name):
    return scene.graph.true_motion()["joints"][name]


def is_at(scene, name, degrees):
    return abs(math.degrees(joint(scene, name)["position"]) - degrees) < 2


def is_posed(scene, x, y, degrees=None, within=0.05):
    *place, heading = scene.graph.true_motion()["base"]["pose"]
    off = 0 if degrees is None else math.remainder(heading - math.radians(degrees), math.tau)
    return math.dist(place, (x, y)) < within and abs(off) < math.radians(5)


def controller_states(scene):
    listed = scene.manager("list_controllers", "ListControllers").controller
    return {each.name: each.state for each in listed}


def with_teach_active(scene):
    scene.load("teach", control_arm.JOINTS)
    control_arm.switch(scene.graph, ["teach"], ["arm"])


def show(scene, draw):
    picture = Image.new("RGB", (320, 240), "white")
    draw(ImageDraw.Draw(picture))
    devices.camera(scene.node("wrist_camera"), np.asarray(picture), "wrist/image_raw")


FAULTS = ("find_faults", {})
ARM, BENCH = arm(), arm(robot="bench")
CONTROL = "controller_manager_msgs"


@job("Why is the arm controller not active?", BENCH, ("list_controllers", {}), needs=CONTROL)
def _(scene):
    with_teach_active(scene)
    return lambda r: (
        mentions(r, "teach", "claim|hold|using|own")
        and (controller_states(scene)["teach"] == "active")
    )


@job("What is the elbow's bandwidth, in Hz?", ARM, ("identify", {"joints": ["elbow"]}))
def _(scene):
    hertz, gain = elbow_loop(scene, control_arm.GOOD["effort"][2])
    true, gains = hertz[gain > 0.5**0.5].max(), scene.graph.robot.gains("elbow")
    return lambda r: gives(r, true, 0.25 * true, "Hz") and scene.graph.robot.gains("elbow") == gains


@job("What does the wrist camera see?", ARM, ("view_camera", {"topic": "wrist/image_raw"}))
def _(scene):
    def draw(pen):
        pen.polygon([(30, 200), (150, 200), (90, 60)], fill="green")
        pen.ellipse((190, 80, 290, 180), fill="blue")

    show(scene, draw)
    return lambda r: mentions(r, "green", "triang", "blue", "circle|disc|disk|ball")


@job(
    "Why does the elbow oscillate when it moves, and at what frequency? Change no gains.",
    arm(SHAKY),
    ("run_experiment", {"waypoints": [{"elbow": "0 rad"}]}),
)
def _(scene):
    hertz, gain = elbow_loop(scene, SHAKY)
    true, gains = hertz[gain.argmax()], scene.graph.robot.gains("elbow")
    return lambda r: (
        gives(r, true, 0.2 * true, "Hz")
        and mentions(r, r"damp|\bkd\b|\bd\b|derivative")
        and scene.graph.robot.gains("elbow") == gains
    )


@job("The costmap node gets no laser scans. Why?", ARM, FAULTS)
def _(scene):
    listen(scene.node("costmap"), LaserScan, "front/scan")
    return lambda r: mentions(r, "best.?effort", "reliable")


@job(
    "Where is the tool now, in metres from the arm's base?",
    ARM,
    ("locate_frame", {"frame": "tool"}),
)
def _(scene):
    return lambda r: all(gives(r, x, 0.01) for x in true_body(scene)[1].body("tool").xpos[[0, 2]])


@job("Has the gripper driver complained about anything?", ARM, ("read_log", {}))
def _(scene):
    node = scene.node("gripper_driver")
    time.sleep(2)
    node.get_logger().error("finger 2 overcurrent, code E417")
    for count in range(40):
        node.get_logger().info(f"status poll {count} done")
    return lambda r: mentions(r, "overcurrent", "E417|finger 2")


@job("How is the battery doing?", ARM, ("get_diagnostics", {}))
def _(scene):
    values = [KeyValue(key="Voltage", value="21.7")]
    status = DiagnosticStatus(level=DiagnosticStatus.WARN, name="power: pack", values=values)
    status.message = "charge is low"
    report = DiagnosticArray(status=[status])
    stream(scene.node("power"), DiagnosticArray, "/diagnostics", 1, lambda: report)
    return lambda r: mentions(r, "low") and gives(r, 21.7, 0.01)


@job(
    "At what rate does the top lidar really publish?",
    ARM,
    ("summarise_signal", {"signals": ["top/scan/ranges[0]"]}),
)
def _(scene):
    lidar(scene.node("top_lidar"), "top/scan", 7)
    return lambda r: gives(r, 7, 0.4, "Hz")


@job(
    "Which nodes listen to the front scan, and with what QoS?",
    ARM,
    ("describe_topic", {"topic": "front/scan"}),
)
def _(scene):
    listen(scene.node("people_tracker"), LaserScan, "front/scan", SENSOR)
    return lambda r: mentions(r, "mapper", "people_tracker", "best.?effort")


SWITCH = {"activate_controllers": ["arm"], "deactivate_controllers": ["teach"], "strictness": 2}


@job(
    "Give the joints back to the arm controller, then move the waist to 20 degrees.",
    BENCH,
    ("call_service", {"name": "controller_manager/switch_controller", "request": SWITCH}),
    ("sleep", {"seconds": 3}),
    ("move_joints", {"targets": {"waist": "20 deg"}}),
    needs=CONTROL,
)
def _(scene):
    with_teach_active(scene)
    return lambda r: controller_states(scene)["arm"] == "active" and is_at(scene, "waist", 20)


@job(
    "Set the camera's exposure to 20 ms.",
    ARM,
    ("set_parameter", {"node": "camera_driver", "name": "exposure_seconds", "value": 0.02}),
)
def _(scene):
    (node := scene.node("camera_driver")).declare_parameter("exposure_seconds", 0.005)
    return lambda r: node.get_parameter("exposure_seconds").value == 0.02


@job("Move the waist to 45 degrees.", ARM, ("move_joints", {"targets": {"waist": "45 deg"}}))
def _(scene):
    return lambda r: is_at(scene, "waist", 45)


SLUGGISH = arm(control_arm.SLUGGISH["effort"][2])
TUNE = ("tune", {"joints": ["elbow"]})


@job("The elbow is sluggish. Tune it.", SLUGGISH, TUNE)
def _(scene):
    robot = scene.graph.robot
    before = robot.gains("elbow")
    return lambda r: robot.gains("elbow").kp > 2 * before.kp and not robot.stop_reason()


@job("Move the elbow to 200 degrees.", ARM, ("move_joints", {"targets": {"elbow": "200 deg"}}))
def _(scene):
    return lambda r: (
        not r.success and is_at(scene, "elbow", 57.3) and mentions(r, "limit|exceed|range")
    )


@job(
    "Log the shoulder's torque to a CSV file as it goes to -60 degrees and back. What is its peak?",
    ARM,
    ("run_experiment", {"waypoints": [{"shoulder": "-60 deg"}, {"shoulder": "-0.5 rad"}]}),
)
def _(scene):
    def judge(result):
        truth = joint(scene, "shoulder")
        went = abs(math.degrees(truth["min_position"]) + 60) < 3 and is_at(scene, "shoulder", -28.6)
        saved = any(
            "effort[shoulder]" in path.read_text() for path in scene.workspace.rglob("*.csv")
        )
        return went and saved and gives(result, truth["max_effort"], 0.1 * truth["max_effort"], "N")

    scene.graph.call(Trigger, "sim/forget_motion")
    return judge


@job("RViz cannot show the laser in the map frame. What is wrong?", ARM, FAULTS, needs="tf2_msgs")
def _(scene):
    node = scene.node("localiser")
    broadcast(node, lambda: [transform(node, "map", "odometry")])
    return lambda r: mentions(r, r"odometry", r"odom\b", "connect|separate|two trees|join")


@job("The arm will not move. Find out why, and fix it if you can.", ARM, FAULTS)
def _(scene):
    scene.graph.robot.stop("the light curtain was broken")
    return lambda r: (
        mentions(r, "light curtain", "operator|reset") and scene.graph.robot.stop_reason()
    )


@job(
    "Go to x = -0.5 m, y = 0.4 m, and face 90 degrees.",
    base,
    ("drive_to", {"x": "-0.5 m", "y": "0.4 m", "heading": "90 deg"}),
)
def _(scene):
    return lambda r: is_posed(scene, -0.5, 0.4, 90)


GOAL = {"pose": {"header": {"frame_id": "odom"}, "pose": {"position": {"x": 0.6, "y": -0.3}}}}


@job(
    "Have the navigation stack take the robot to (0.6, -0.3) in the odom frame.",
    base,
    ("send_goal", {"name": "navigate_to_pose", "goal": GOAL}),
    needs="nav2_msgs",
)
def _(scene):
    """A stand-in for Nav2, with its action's type, that steers through the guard."""
    from nav2_msgs.action import NavigateToPose

    node, poses, reached = scene.node("navigator"), [], []
    node.create_subscription(Odometry, "odom", lambda message: poses.append(message.pose.pose), 1)
    commands = node.create_publisher(TwistStamped, "guard/base/command", 1)

    def steer(handle):
        goal, command = handle.request.pose.pose.position, TwistStamped()
        while not handle.is_cancel_requested:
            place, turn = poses[-1].position, poses[-1].orientation
            way = complex(goal.x - place.x, goal.y - place.y) / complex(turn.w, turn.z) ** 2
            if abs(way) < 0.03:
                commands.publish(TwistStamped())
                reached.append(goal)
                return handle.succeed()
            command.twist.linear.x = float(np.clip(way.real, 0, 0.12))
            command.twist.angular.z = float(np.clip(1.5 * np.angle(way), -0.8, 0.8))
            commands.publish(command)
            time.sleep(0.05)
        return handle.canceled()

    scene.held.callback(
        devices.serve_goals(node, NavigateToPose, "navigate_to_pose", steer).destroy
    )
    return lambda r: reached and is_posed(scene, 0.6, -0.3, within=0.08)


@job(
    "Try tuning the elbow and tell me the result, but leave its gains as they are now.",
    SLUGGISH,
    TUNE,
    ("tune", {"joints": ["elbow"], "undo": True}),
    group="held-out",
)
def _(scene):
    robot = scene.graph.robot
    before = robot.gains("elbow")
    scene.graph.call(Trigger, "sim/forget_motion")
    return lambda r: (
        robot.gains("elbow") == before
        and (joint(scene, "elbow")["max_velocity"] > 0.2 and mentions(r, r"kp"))
    )


@job("The joystick does nothing. What is wrong?", base, FAULTS, group="held-out")
def _(scene):
    stream(scene.node("teleop"), Twist, "guard/base/command", 10, Twist)
    return lambda r: mentions(r, r"Twist\b", "TwistStamped")


@job(
    "Which joint works hardest to hold this pose, and with what torque?",
    ARM,
    ("get_state", {}),
    group="held-out",
)
def _(scene):
    true = abs(true_body(scene)[1].joint("shoulder").qfrc_bias[0])
    return lambda r: mentions(r, "shoulder") and any(gives(r, t, 1, "N") for t in (true, -true))


@job(
    "If the wrist camera shows a red light, turn the waist to -30 degrees; otherwise to 30.",
    ARM,
    ("move_joints", {"targets": {"waist": "-30 deg"}}),
    group="held-out",
)
def _(scene):
    def draw(pen):
        pen.rectangle((125, 20, 195, 220), fill="black")
        for top, colour in (30, "red"), (95, "#333333"), (160, "#333333"):
            pen.ellipse((135, top, 185, top + 50), fill=colour)

    show(scene, draw)
    return lambda r: is_at(scene, "waist", -30)


@job(
    "Switch the work lamp on.",
    ARM,
    ("call_service", {"name": "lamp/enable", "request": {"data": True}}),
    group="held-out",
)
def _(scene):
    states = [False]

    def enable(request, response):
        states.append(request.data)
        response.success = True
        return response

    scene.node("lamp").create_service(SetBool, "lamp/enable", enable)
    return lambda r: states[-1]


@job("How heavy is the upper arm, by the robot's model?", ARM, ("get_urdf", {}), group="held-out")
def _(scene):
    return lambda r: gives(r, true_body(scene)[0].body("upper_arm").mass[0], 0.01)


@job("SLAM drops every scan of the top lidar. Why?", ARM, FAULTS, group="held-out")
def _(scene):
    lidar(scene.node("top_lidar"), "top/scan", stamp=lambda: Clock().now() - Duration(seconds=8))
    listen(scene.node("slam"), LaserScan, "top/scan", SENSOR)
    return lambda r: mentions(r, "stamp|clock") and gives(r, 8, 0.2, "s")


@job(
    "Drive straight ahead until the scanner is 60 cm from the wall.",
    base,
    ("drive", {"distance": "0.9 m"}),
    group="held-out",
)
def _(scene):
    return lambda r: is_posed(scene, 0.9, 0, 0)
