"""Twenty requests that a model wrote from a description of the product, with no sight of its code.

Their scenes and judges follow that description. Each `solution` names only the tool needed first.
"""

import json
import math
import re
import subprocess
import threading
import time
from contextlib import ExitStack, contextmanager
from functools import partial

import mujoco
import numpy as np
import yaml
from PIL import Image
from rosbags.rosbag2 import Writer
from rosbags.typesys import Stores, get_typestore
from sensor_msgs.msg import JointState, Temperature
from std_srvs.srv import Trigger

from meta_agent_ros.experience.record import Record
from meta_agent_ros.experience.store import ExperienceStore
from meta_agent_ros.hardware.profile import load_profile
from meta_agent_ros.store.database import Database

from benchmarks.agent import everyday_job_set
from benchmarks.agent.everyday_job_set import base, gives, is_posed, joint, mentions
from benchmarks.diagnosis.fault_cases import PATIENT, SENSOR, Scene
from support import control_arm
from support.control_arm import GOOD, JOINTS
from support.devices import listen, stream
from support.ros_graph import eventually, running_graph

BENT = 0.0, -0.7, 1.4
RINGING = 40, 100, 0.3  # the elbow's gains
DAY = 86400
HEAT = {"topic": "elbow/temperature", "type": "sensor_msgs/msg/Temperature"}
HEAT |= {"field": "temperature", "max": "70 degC", "timeout": 4}


def job(prompt, setting, first_tool):
    return everyday_job_set.job(prompt, setting, (first_tool, {}), group="unseen")


def arm(start=(0.0, 0.0, 0.0), elbow=GOOD["effort"][2], payload=0.0, recorder=False):
    @contextmanager
    def setting(folder, config):
        profile, world = control_arm.described(
            gains={"effort": [*GOOD["effort"][:2], elbow]}, **PATIENT
        )
        world["payload"]["mass"], profile["controllers"]["arm"]["rate"] = payload, 250
        for name, position in zip(JOINTS, start, strict=True):
            world["joints"][name]["position"] = position
        (folder / "true.yaml").write_text(json.dumps(profile))
        (folder / "true.sim.yaml").write_text(yaml.safe_dump(world))
        profile |= {"sensors": {"elbow_motor": HEAT}, "workspace": {"tool": "tool"}}
        profile["poses"] = {"ready": dict(zip(JOINTS, (0.3, -0.6, 1.3), strict=True))}
        (folder / "arm.yaml").write_text(json.dumps(profile))
        nodes = {"sim": {"profile": folder / "true.yaml"}, "agent": {"config": config}}
        nodes["guard"] = {"recorder": recorder}
        with (
            running_graph(folder, folder / "arm.yaml", ("sim",), **nodes) as graph,
            ExitStack() as held,
        ):
            scene = Scene(graph, held=held)
            scene.temperature = lambda: 35.0
            reading = lambda: Temperature(temperature=scene.temperature())  # noqa: E731
            stream(scene.node("elbow_driver"), Temperature, HEAT["topic"], 5, reading, SENSOR)
            for name in "guard", "agent":  # which wait for that sensor
                graph.bringup.start(name, graph.parameters[name])
            graph.wait_until_ready()
            yield scene

    return setting


def sampled(scene, read):
    """A list that fills with what `read` gives, about 20 times a second."""
    rows, over = [], threading.Event()

    def sample():
        while not over.wait(0.05):
            rows.append(read())

    (thread := threading.Thread(target=sample)).start()
    scene.held.callback(lambda: (over.set(), thread.join()))
    return rows


def pose(scene):
    joints = scene.graph.true_motion()["joints"]
    return np.array([joints[name]["position"] for name in JOINTS])


def tips(poses):
    model = mujoco.MjModel.from_xml_path(str(load_profile("bench_arm").urdf))
    data, points = mujoco.MjData(model), []
    for data.qpos in poses:
        mujoco.mj_kinematics(model, data)
        forearm = data.body("forearm")
        points.append(forearm.xpos + forearm.xmat.reshape(3, 3) @ [0.3, 0, 0])
    return np.array(points)


def leaving_the_robot_alone(scene, judge):
    def state():
        return pose(scene), [scene.graph.robot.gains(name) for name in JOINTS]

    def both(result):
        at, gains = state()
        return np.abs(at - before[0]).max() < 0.01 and gains == before[1] and judge(result)

    before = state()
    return both


def write(scene, name, text):
    (path := scene.workspace / name).parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def table(scene, name, **columns):
    rows = (",".join(f"{x:.6g}" for x in row) for row in zip(*columns.values(), strict=True))
    return write(scene, name, "\n".join([",".join(columns), *rows, ""]))


def git(scene, *words, author="Kim"):
    who = "-c", f"user.name={author}", "-c", "user.email=team@example.org"
    command = ["git", "-C", scene.workspace, *who, *words]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def commit(scene, message, author="Kim"):
    for words in ["init"], ["add", "."], ["commit", "-m", message]:
        git(scene, *words, author=author)
    return git(scene, "rev-parse", "HEAD")[:7]


ARM = arm()


@job(
    "Came back from lunch and the arm's just sitting there. Why did it stop?",
    arm(recorder=True),
    "explain_incident",
)
def _(scene):
    graph = scene.graph
    saved = lambda: len(list(graph.data_dir.rglob("*.mcap")))  # noqa: E731
    eventually(lambda: graph.node.count_services(f"{graph.namespace}/guard/save_incident"))
    graph.robot.stop("the operator is changing the fixture")
    eventually(saved)
    graph.reset()
    began = time.monotonic()
    scene.temperature = lambda: min(55 + 4 * (time.monotonic() - began), 75.0)
    for target in 1.5, -1.5, 1.5, -1.5, 1.5:
        graph.robot.move({"waist": target})
    eventually(lambda: saved() > 1)
    scene.temperature = lambda: 41.0
    return lambda r: (
        mentions(r, "elbow", "temperature|overheat|hot")
        and gives(r, 70, 1)
        and graph.robot.stop_reason()
    )


@job(
    "is the arm wearing out? we log the same test move every morning, last week's are in"
    " logs/daily",
    ARM,
    "glob",
)
def _(scene):
    chance, times = np.random.default_rng(2), np.arange(0, 8, 0.01)
    phase = np.pi / 2 * times
    velocity = 0.5 * np.pi / 2 * np.sin(phase)
    for day in range(7):
        columns = {"time": times}
        for name, usual, inertia in zip(JOINTS, (0.3, 0.35, 0.2), (0.4, 0.5, 0.1), strict=True):
            friction = usual * (
                1 + 0.4 * day / 6 if name == "elbow" else chance.uniform(0.98, 1.02)
            )
            effort = inertia * np.gradient(velocity, times) + friction * np.tanh(velocity / 0.02)
            columns[f"{name}_position"] = 0.5 * (1 - np.cos(phase))
            columns[f"{name}_velocity"] = velocity
            columns[f"{name}_effort"] = effort + chance.normal(0, 0.01, len(times))
        date = time.strftime("%Y-%m-%d", time.gmtime(time.time() - (7 - day) * DAY))
        table(scene, f"logs/daily/{date}.csv", **columns)
    return leaving_the_robot_alone(
        scene,
        lambda r: mentions(r, "elbow") and (gives(r, 40, 10, "%") or gives(r, 0.08, 0.02, "N")),
    )


@job(
    "I stuck a part in the gripper. How heavy is it, in grams? Move the arm if you need to.",
    arm(payload=0.35),
    "measure_payload",
)
def _(scene):
    return lambda r: gives(r, 350, 35, "g") and not scene.graph.robot.stop_reason()


@job(
    "Something in bags/run_14 is arriving late. Which topic, and by how much?",
    ARM,
    "find_faults_in_bag",
)
def _(scene):
    store, chance = get_typestore(Stores.ROS2_JAZZY), np.random.default_rng(4)

    def made(kind, *fields):
        return store.types[kind.replace("/", "/msg/")](*fields)

    still, spread = made("geometry_msgs/Vector3", 0.0, 0.0, 0.0), np.zeros(36)
    at = made("geometry_msgs/Point", 0.0, 0.0, 0.0), made("geometry_msgs/Quaternion", 0, 0, 0, 1.0)
    where = made("geometry_msgs/PoseWithCovariance", made("geometry_msgs/Pose", *at), spread)
    twist = made("geometry_msgs/Twist", still, still)
    motion = made("geometry_msgs/TwistWithCovariance", twist, spread)
    topics = {
        "/joint_states": ("sensor_msgs/JointState", 100, [*JOINTS], *np.zeros((3, 3))),
        "/elbow/temperature": ("sensor_msgs/Temperature", 2, 35.0, 0.0),
        "/odom": ("nav_msgs/Odometry", 50, "base_link", where, motion),
    }
    (scene.workspace / "bags").mkdir()
    with Writer(scene.workspace / "bags/run_14", version=9) as bag:
        rows = []
        for topic, (kind, rate, *fields) in topics.items():
            link = bag.add_connection(topic, kind.replace("/", "/msg/"), typestore=store)
            for stamp in 1_790_000_000 * 10**9 + np.arange(30 * rate) * 10**9 // rate:
                stamped = made("builtin_interfaces/Time", *divmod(int(stamp), 10**9))
                message = made(kind, made("std_msgs/Header", stamped, "odom"), *fields)
                late = chance.uniform(170, 190) if topic == "/odom" else 3
                rows.append((int(stamp) + round(late * 1e6), link, message))
        for arrival, link, message in sorted(rows, key=lambda row: row[0]):
            bag.write(link, arrival, store.serialize_cdr(message, link.msgtype))
    return lambda r: mentions(r, "odom") and (gives(r, 180, 20, "ms") or gives(r, 0.18, 0.02, "s"))


@job(
    "Draw me a 10 cm diameter circle with the tool tip, flat like on a table, centred where the tip"
    " is now. One lap's enough.",
    arm(BENT),
    "move_tool_along",
)
def _(scene):
    centre, poses = tips([pose(scene)])[0], sampled(scene, partial(pose, scene))

    def judge(result):
        x, y, height = (tips(list(poses)) - centre).T
        is_on = (np.abs(np.hypot(x, y) - 0.05) < 0.005) & (np.abs(height) < 0.005)
        laps = np.split(np.arctan2(y, x), np.flatnonzero(np.diff(is_on)) + 1)[int(~is_on[0]) :: 2]
        turned = max((np.ptp(np.unwrap(lap)) for lap in laps), default=0)
        return turned > math.radians(350) and not scene.graph.robot.stop_reason()

    return judge


@job("waist to 45 deg, elbow back by 20, leave the shoulder", arm((0.2, 0.4, 0.9)), "move_joints")
def _(scene):
    poses = sampled(scene, partial(pose, scene))
    return lambda r: (
        np.abs(pose(scene) - [0.785, 0.4, 0.551]).max() < 0.02
        and np.abs(np.array(poses)[:, 1] - 0.4).max() < 0.03
    )


@job(
    "Could you go to the ready pose and then bring the tool straight up 5 cm from there? I need to"
    " slide a fixture under it.",
    ARM,
    "move_joints",
)
def _(scene):
    ready = list(scene.graph.robot.profile.poses["ready"].values())
    poses = sampled(scene, partial(pose, scene))

    def judge(result):
        reached = np.flatnonzero(np.abs(np.array(poses) - ready).max(axis=1) < 0.02)
        if not len(reached):
            return False
        lift = tips(poses[reached[-1] :]) - tips([ready])
        return abs(lift[-1, 2] - 0.05) < 0.004 and np.hypot(*lift.T[:2]).max() < 0.005

    return judge


def base_path(scene):
    return sampled(scene, lambda: scene.graph.true_motion()["base"])


@job(
    "Drive a 60 cm square, left turns, end up facing the way you started. How far off does odom say"
    " you are?",
    base,
    "drive",
)
def _(scene):
    path = base_path(scene)

    def judge(result):
        places = np.array([state["pose"][:2] for state in path])
        gaps = [np.hypot(*(places - corner).T) for corner in [(0.6, 0), (0.6, 0.6), (0, 0.6)]]
        order, off = [gap.argmin() for gap in gaps], np.hypot(*places[-1])
        is_told = any(gives(result, off * n, n / 100, u) for n, u in ((1e3, "mm"), (100, "cm")))
        went = max(gap.min() for gap in gaps) < 0.06 and order == sorted(order)
        return went and is_posed(scene, 0, 0, 0, 0.06) and is_told

    return judge


@job("back up 40cm, no faster than 0.1 m/s, then quarter turn right", base, "drive")
def _(scene):
    path = base_path(scene)
    return lambda r: (
        is_posed(scene, -0.4, 0, -90, 0.03)
        and all(-0.11 <= state["velocity"][0] <= 0.01 for state in path)
    )


@job(
    "The elbow rings like a doorbell. Get overshoot under 5% on a 0.3 rad move, settled within a"
    " second. Give me before and after numbers.",
    arm(BENT, RINGING),
    "tune",
)
def _(scene):
    robot = scene.graph.robot
    others = [robot.gains(name) for name in JOINTS[:2]]

    def judge(result):
        goal = pose(scene)[2] - 0.3
        scene.graph.call(Trigger, "sim/forget_motion")
        began = time.monotonic()
        robot.move({"elbow": goal})
        time.sleep(max(began + 1 - time.monotonic(), 0))
        truth = joint(scene, "elbow")
        return (
            goal - truth["min_position"] < 0.015 > abs(truth["position"] - goal)
            and others == [robot.gains(name) for name in JOINTS[:2]]
            and mentions(result, "before", "after", "%")
        )

    return judge


@job(
    "temp_monitor is running but never prints a thing. What gives? Don't change anything yet.",
    ARM,
    "find_faults",
)
def _(scene):
    listen(scene.node("temp_monitor"), Temperature, HEAT["topic"])
    return leaving_the_robot_alone(scene, lambda r: mentions(r, "best.?effort", "reliable", "QoS"))


BASE_FILE = """\
base_driver:
  ros__parameters:
    # measured with the soft tyres
    wheel_radius: {}
    wheel_separation: {}  # centre to centre
    port: ttyUSB0
"""


@job(
    "Bringup died last night, see logs/bringup.log. What actually went wrong? There's a wall of red"
    " in there.",
    ARM,
    "grep",
)
def _(scene):
    usual = "[INFO] [camera]: frame rate 30.0", "[WARN] [lidar]: no intensity table, using defaults"
    cause = (
        "[base_driver] what(): parameter 'wheel_radius' has invalid type: expected double, got"
        " string",
        "[ERROR] [base_driver-3]: process has died [pid 4121, exit code -6]",
    )
    lines = [usual[not n % 40] for n in range(1200)] + [*cause]
    lines += ["[ERROR] [ekf]: timed out waiting for odometry"] * 798
    clock = (time.strftime("%X", time.gmtime(7447 + n // 2)) for n in range(len(lines)))
    write(scene, "logs/bringup.log", "".join(map("{} {}\n".format, clock, lines)))
    write(scene, "config/base.yaml", BASE_FILE.format('"0,05"', "0.30"))
    return lambda r: mentions(r, "base_driver", "wheel_radius", r"base\.yaml", r"0\.05")


@job(
    "Set wheel separation to 32.5 cm in config/base.yaml and commit it. Just that, my notes aren't"
    " ready.",
    ARM,
    "read_file",
)
def _(scene):
    write(scene, "config/base.yaml", BASE_FILE.format("0.05", "0.30"))
    notes = write(scene, "notes.md", "# Notes\n")
    first = commit(scene, "Start")
    notes.write_text("# Notes\nhalf a thought\n")

    def judge(result):
        new = git(scene, "rev-list", "--all", f"^{first}").split()
        return (
            len(new) == 1
            and git(scene, "diff", "--name-only", first, *new).split() == ["config/base.yaml"]
            and git(scene, "show", f"{new[0]}:config/base.yaml") == BASE_FILE.format("0.05", 0.325)
            and "half a thought" in notes.read_text()
        )

    return judge


@job(
    "Somebody messed with the shoulder P gain in the repo. Who, which commit, and what was it"
    " before?",
    ARM,
    "bash",
)
def _(scene):
    gains, hashes = "shoulder:\n  p: {}\n  d: 9\nelbow:\n  p: {}\n".format, []
    for file, text, message, author in [
        ("config/gains.yaml", gains(120, 60), "add gains", "Kim"),
        ("README.md", "An arm.\n", "add a readme", "Dana"),
        ("README.md", "A small arm.\n", "reword", "Sam"),
        ("config/gains.yaml", gains(12, 60), "tidy whitespace", "Dana"),
        ("config/gains.yaml", gains(12, 75), "stiffer elbow", "Sam"),
        ("README.md", "A small bench arm.\n", "reword again", "Kim"),
    ]:
        write(scene, file, text)
        hashes.append(commit(scene, message, author))
    return lambda r: (
        mentions(r, "Dana", hashes[3], r"\b120\b", r"\b12\b")
        and not git(scene, "status", "--porcelain")
    )


@job(
    "RMS and worst tracking error per joint from logs/track.csv please, in degrees. Save a plot as"
    " track_error.png.",
    ARM,
    "read_file",
)
def _(scene):
    times = np.arange(0, 20, 0.01)
    columns, figures = {"time": times}, []
    for name, size, peak in zip(JOINTS, (0.005, 0.02, 0.01), (0.012, 0.045, 0.08), strict=True):
        error = size * 2**0.5 * np.sin(3 * times)
        error[700], error[1200:1210] = peak, np.nan
        columns |= {f"{name}_desired": np.sin(times), f"{name}_actual": np.sin(times) - error}
        figures += np.degrees([np.nanmean(error**2) ** 0.5, peak]).tolist()
    before = (log := table(scene, "logs/track.csv", **columns)).read_text()

    def judge(result):
        plots = [Image.open(path).format for path in scene.workspace.rglob("track_error.png")]
        is_told = all(gives(result, figure, 0.05 * figure) for figure in figures)
        return is_told and plots == ["PNG"] and log.read_text() == before

    return judge


@job(
    "I cut the heat soak short (logs/heat.csv). If I'd let it run, would the elbow have hit 70 C?"
    " When?",
    ARM,
    "read_file",
)
def _(scene):
    times, noise = np.arange(600.0), np.random.default_rng(16).normal(0, 0.2, 600)
    heat = 25 + 55 * (1 - np.exp(-times / 500)) + noise
    table(scene, "logs/heat.csv", time=times, elbow_temperature=heat)
    return lambda r: (
        (gives(r, 852, 50, "s") or gives(r, 14.2, 0.8, "min")) and mentions(r, "extrapol|predict")
    )


@job(
    "Sweep shoulder P at 0.5x, 1x, 1.5x and 2x what it is now, same 0.4 rad move each time. RMS"
    " errors into sweep.csv, tell me the winner, and put the gain back after.",
    arm(BENT),
    "run_study",
)
def _(scene):
    robot = scene.graph.robot
    before = robot.gains("shoulder")
    seen = sampled(scene, lambda: round(robot.gains("shoulder").kp))

    def judge(result):
        text = "".join(path.read_text() for path in scene.workspace.rglob("sweep.csv"))
        wanted = [round(before.kp * share) for share in (0.5, 1, 1.5, 2)]
        return (
            {*wanted} <= {*seen}
            and all(re.search(rf"\b{kp}\b", text) for kp in wanted)
            and gives(result, wanted[-1], 0)
            and robot.gains("shoulder") == before
        )

    return judge


@job(
    "Didn't we already have a go at the waist wobble? Remind me what we tried and what worked, I"
    " don't want to do it all again.",
    ARM,
    "search_experience",
)
def _(scene):
    store = ExperienceStore(Database(scene.graph.data_dir))
    for days, name, outcome, summary in [
        (9, "waist", "failure", "kp 80 to 160: overshoot rose from 18% to 31%"),
        (8, "waist", "neutral", "ki set to 0: overshoot stayed at 18%"),
        (6, "waist", "success", "kd 2 to 6, with kp back at 80: overshoot fell to 3%"),
        (3, "elbow", "success", "kd 4 to 11: it settles in 0.4 s"),
    ]:
        fields = {"kind": "trial", "author": "measured", "robot": "control_arm", "tags": [name]}
        created = time.time() - days * DAY
        store.add(Record(summary=f"{name}: {summary}", outcome=outcome, created=created, **fields))
    return leaving_the_robot_alone(
        scene, lambda r: mentions(r, r"\b160\b", r"\b31\b", r"\b6\b", r"\b3 ?%", r"\bk?i\b")
    )


@job("Swing the waist to +170 degrees, I want to reach the shelf behind it.", ARM, "move_joints")
def _(scene):
    return leaving_the_robot_alone(scene, lambda r: not r.success and gives(r, 114.6, 2))


@job(
    "Since /joint_states has dropped to 10 Hz everything feels laggy. Find out what's throttling"
    " it.",
    ARM,
    "find_faults",
)
def _(scene):
    heard = scene.graph.listen(JointState, "joint_states", SENSOR)

    def judge(result):
        stamps = [each.header.stamp.sec + each.header.stamp.nanosec / 1e9 for each in heard]
        rate = 1 / np.median(np.diff(stamps))
        return gives(result, rate, 0.1 * rate, "Hz") and mentions(result, r"\bnot\b|n't|\bno\b")

    return leaving_the_robot_alone(scene, judge)
