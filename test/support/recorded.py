"""Made-up messages as a bag's reader gives them, in a window or in an incident's file."""

import json

import numpy as np
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from meta_agent_ros.diagnosis.window import Window
from meta_agent_ros.hardware.profile import load_profile
from meta_agent_ros.recordings.heard import Heard
from meta_agent_ros.recordings.incident import Capture, Incident, Note, Source
from meta_agent_ros.recordings.ring import Ring
from meta_agent_ros.share import share_dir

START, JOINTS, HOME = 1.8e9, ["waist", "shoulder", "elbow"], np.array([0.0, -0.5, 1.0])
PROFILE, STORE = load_profile("bench_arm"), get_typestore(Stores.ROS2_JAZZY)
for name in "GuardStatus", "ControllerState":
    text = (share_dir() / "interfaces" / "msg" / f"{name}.msg").read_text()
    STORE.register(get_types_from_msg(text, f"meta_agent_ros/msg/{name}"))


def make(kind, *fields):
    return STORE.types[kind.replace("/", "/msg/")](*fields)


def header(time):
    sec, nanosec = divmod(round((START + time) * 1e9), 10**9)
    return make("std_msgs/Header", make("builtin_interfaces/Time", sec, nanosec), "")


def heard(topic, time, message, sender="/driver", sent=None):
    sent = time if sent is None else sent
    return Heard(topic, message.__msgtype__, START + time, message, sender, START + sent)


def every(period, start=0.0, end=6.0):
    return np.arange(start, end, period).tolist()


def state(time, position=HOME, velocity=(0, 0, 0), effort=(), age=0.0, **how):
    tables = (np.array(each, float) for each in (position, velocity, effort))
    message = make("sensor_msgs/JointState", header(time - age), JOINTS, *tables)
    return heard("/joint_states", time, message, **how)


def report(time, position, velocity=(0, 0, 0)):
    tables = (np.array(each, float) for each in (position, velocity, (), ()))
    since = make("builtin_interfaces/Duration", 0, 0)
    point = make("trajectory_msgs/JointTrajectoryPoint", *tables, since)
    message = make("meta_agent_ros/ControllerState", header(time), JOINTS, point, 1.0)
    return heard("/arm_controller/controller_state", time, message)


def temperature(time, value):
    message = make("sensor_msgs/Temperature", header(time), float(value), 0.0)
    return heard("/elbow/temperature", time, message)


def twist(speed, turn=0.0):
    parts = (speed, 0.0, 0.0), (0.0, 0.0, turn)
    return make("geometry_msgs/Twist", *(make("geometry_msgs/Vector3", *each) for each in parts))


def command(time, speed, stamp=None, sender="/planner", turn=0.0):
    stamped = header(time if stamp is None else stamp)
    return heard(
        "/cmd_vel", time, make("geometry_msgs/TwistStamped", stamped, twist(speed, turn)), sender
    )


def odometry(time, turn, age=0.0):
    level = make("geometry_msgs/Quaternion", 0.0, 0.0, 0.0, 1.0)
    pose = make("geometry_msgs/Pose", make("geometry_msgs/Point", 0.0, 0.0, 0.0), level)
    pose = make("geometry_msgs/PoseWithCovariance", pose, np.zeros(36))
    moving = make("geometry_msgs/TwistWithCovariance", twist(0.2, turn), np.zeros(36))
    return heard("/odom", time, make("nav_msgs/Odometry", header(time - age), "base", pose, moving))


def logged(time, node, text, level=30):
    message = make("rcl_interfaces/Log", header(time).stamp, level, node, text, "a.cpp", "run", 1)
    return heard("/rosout", time, message)


def status(time, moving=(), reason=""):
    message = make("meta_agent_ros/GuardStatus", "", reason, False, [], [], list(moving), [])
    return heard("/guard/status", time, message, "/guard")


def note(kind, subject, time, seconds=0.0):
    text = json.dumps(Note(kind, subject, START + time, seconds)._asdict())
    return heard("/guard/notes", time + seconds, make("std_msgs/String", text), "")


def window(messages, profile=PROFILE):
    ordered = sorted(messages, key=lambda each: each.time)
    return Window(ordered, ordered[0].time, ordered[-1].time, profile)


def incident(reason, time=4.0, trigger="stop"):
    robot = "/", PROFILE.name, PROFILE.hash, PROFILE.model_dump_json()
    return Incident(trigger, reason, START + time, *robot)


def capture(messages, about, data_dir, max_bytes=2**30):
    ring, numbers = Ring(60, 2**30), {}
    for each in sorted(messages, key=lambda each: each.time):
        number = numbers.setdefault(Source(each.topic, each.type, each.sender), len(numbers))
        raw = bytes(STORE.serialize_cdr(each.message, each.type))
        ring.add((number, round(each.time * 1e9), round(each.sent * 1e9), raw))
    types = {each.type: STORE.generate_msgdef(each.type, ros_version=2)[0] for each in numbers}
    sources = {number: source for source, number in numbers.items()}
    return Capture(about, ring.snapshot(0), sources, types, str(data_dir), max_bytes)
