"""Gives the file readers seeded mutations and known bombs, under a cap on memory and time.

Each input must be read, or refused with a message: no other exception, and no hang.
"""

import argparse
import contextlib
import io
import random
import re
import resource
import signal
import sys
import tempfile
import traceback
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import fromstring

import numpy as np
import trimesh
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

from meta_agent_ros.errors import MetaAgentError
from meta_agent_ros.guard.checks.space.room import RoomBuilder
from meta_agent_ros.guard.offline.recorded import check_bag, examine_file
from meta_agent_ros.hardware.geometry.planning_scene import PlanningScene
from meta_agent_ros.hardware.geometry.shapes import link_hulls
from meta_agent_ros.hardware.importing.importer import import_profile
from meta_agent_ros.hardware.importing.joining import Member, joined
from meta_agent_ros.hardware.importing.srdf import disabled_pairs, named_poses, virtual_joint
from meta_agent_ros.hardware.importing.urdf import read_urdf
from meta_agent_ros.hardware.profile import find_profile, load_profile
from meta_agent_ros.recordings.bag import read_series
from meta_agent_ros.sim.draft import simulator_text
from meta_agent_ros.tuning.logs.experiments import read_experiments
from meta_agent_ros.validation.hooks import HookChain

from support import planning_scenes as scenes
from support.shaped_arm import shaped_robot

MAX_SECONDS, MAX_MEMORY = 20, 3 * 2**30
ARM = find_profile("bench_arm")
URDF = ARM.with_suffix(".urdf")
SCENE = np.r_[0.1, 0.02, 0.03, 1, 2, 3, 0.1, 0.2, 0.3, 0.9, np.eye(3).ravel() / 7]
LIMITS = (
    "joint_limits:\n  elbow: {has_velocity_limits: true, max_velocity: !degrees 90, max_jerk: 9}\n"
)
CONTROLLERS = """controller_manager:
  ros__parameters:
    update_rate: 100
    arm: {type: joint_trajectory_controller/JointTrajectoryController}
    pid: {type: pid_controller/PidController}
    hand.type: position_controllers/GripperActionController
/**/hand: {ros__parameters: {joint: $(var prefix)shoulder}}
/left/drive:
  ros__parameters:
    type: bicycle_steering_controller/BicycleSteeringController
    wheelbase: 0.3
    steering_joints_names: [waist]
    linear.x: {max_velocity: 1.0, min_velocity: -0.5, max_acceleration: 1.0}
    angular.z: {max_velocity: 1.0, max_acceleration: 1.0}
arm: {ros__parameters: {joints: [elbow], command_interfaces: [effort], gains: {elbow: {p: 1}}}}
pid: {ros__parameters: {dof_names: [waist], reference_and_state_interfaces: [position]}}
"""
SRDF = """<robot name="r"><disable_collisions link1="a" link2="b" reason="Adjacent"/>
  <disable_default_collisions link="c"/><enable_collisions link1="a" link2="c"/>
  <group_state name="ready" group="arm"><joint name="elbow" value="1.5"/></group_state></robot>
"""
SHAPES = """<robot name="r"><link name="a">
  <collision><origin xyz="0 0 1" rpy="0 1 0"/><geometry><box size="1 2 3"/></geometry></collision>
  <collision><geometry><cylinder radius="0.1" length="1"/></geometry></collision>
  <collision><geometry><sphere radius="0.1"/></geometry></collision></link></robot>
"""
COMMAND = """header: {stamp: {sec: 0, nanosec: 0}, frame_id: ''}
joint_names: [elbow]
points:
- {positions: [0.0], velocities: [0.0], accelerations: [0.0], time_from_start: {sec: 1}}
- {positions: [0.5], velocities: [0.0], accelerations: [0.0], time_from_start: {sec: 2}}
"""
LOG = "time,input,output\n" + "".join(
    f"{n / 10},{n // 20 % 2},{np.sin(n / 9):.4f}\n" for n in range(200)
)
ODD = [
    *[
        "null",
        ".nan",
        ".inf",
        "-1",
        "0",
        "1e308",
        "1e-320",
        "true",
        "[]",
        "{}",
        "''",
        "*a",
        "&a",
        "<<",
        "!",
        "---",
        ",",
        ";",
        "<",
        "&",
        "%",
        "é",
        "肘",
        "\x00",
        "�",
    ],
    "9" * 5000,
    "[[1]]",
    "{a: {b: 1}}",
    "1 " + "m*" * 5000 + "m",
    "9**9**9 rad",
    "1 m^9^9^9",
    "(" * 5000,
]
ENTITIES = (
    '<!DOCTYPE r [<!ENTITY e0 "x">'
    + "".join(f'<!ENTITY e{n} "&e{n - 1};&e{n - 1};">' for n in range(1, 60))
    + "]><robot>&e59;</robot>"
)
ODD_BYTES = [b"\0", b"\1", b"\xff", b"x", bytes(8), b"\xff" * 8, b"\xff\xff\xff\x7f"]
BOMBS = [
    "a0: &a0 [1, 1]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 60)),
    "a0: &a0 {x: 1}\n"
    + "".join(f"a{n}: &a{n} {{<<: [*a{n - 1}, *a{n - 1}]}}\n" for n in range(1, 60)),
    "a0: &a0 [1]\n" + "".join(f"a{n}: &a{n} {{x: *a{n - 1}}}\n" for n in range(1, 1300)),
    "a: " + "[" * 10**6,
    "<robot>" + "<a>" * 10**5 + "</a>" * 10**5 + "</robot>",
    '<robot><link name="a"><inertial>'
    + "<a>" * 10**5
    + "</a>" * 10**5
    + "</inertial></link></robot>",
    ENTITIES,
    "9" * 10**6 + "x",
    "time,input,output\n" + "," * 10**7,
    "x" * (2**24 + 1),
    "",
]

MACROS = """<robot name="rig" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:arg name="speed" default="2"/><xacro:property name="reach" value="${pi / 2}"/>
  <xacro:include filename="part.xacro"/><link name="base"/>
  <xacro:part name="one" parent="base"><axis xyz="0 0 1"/></xacro:part>
  <xacro:if value="${reach > 1}">
    <xacro:part name="two" parent="one"><mimic joint="to_one" multiplier="-1"/></xacro:part>
  </xacro:if>
</robot>"""
PART = """<xacro:macro name="part" params="name parent *more"><link name="${name}"/>
  <joint name="to_${name}" type="revolute"><parent link="${parent}"/><child link="${name}"/>
  <limit lower="${-reach}" upper="${reach}" velocity="$(arg speed)" effort="9"/>
  <xacro:insert_block name="more"/></joint></xacro:macro>"""


def xacro(body: str) -> str:
    return f'<robot name="r" xmlns:xacro="http://www.ros.org/wiki/xacro">{body}</robot>'


INCLUDED = {
    "part.xacro": xacro(PART),
    "entities.xacro": ENTITIES,
    "loop.xacro": xacro('<xacro:include filename="robot.xacro"/>'),
    "aliases.yaml": BOMBS[0],
}
XACRO_BOMBS = [
    xacro('<xacro:include filename="entities.xacro"/>'),
    xacro('<xacro:include filename="robot.xacro"/>'),
    xacro('<xacro:include filename="loop.xacro"/>' * 2),
    xacro('<xacro:macro name="m"><xacro:m/></xacro:macro><xacro:m/>'),
    xacro(
        '<xacro:macro name="m" params="n"><xacro:if value="${n > 0}"><a/>'
        + '<xacro:m n="${n - 1}"/>' * 2
        + '</xacro:if></xacro:macro><xacro:m n="60"/>'
    ),
    xacro('<xacro:property name="p" value="${p}"/><xacro:if value="${p}"/>'),
    xacro(
        '<xacro:property name="p0" value="x"/>'
        + "".join(f'<xacro:property name="p{n + 1}" value="${{p{n} * 2}}"/>' for n in range(60))
        + "${p60}"
    ),
    *(
        xacro(f'<xacro:property name="p" value="${{{expression}}}"/>${{p}}')
        for expression in (
            "9**9**9",
            "'x' * 2**25",
            "'x' * 2**33",
            "python.sum(python.range(10**15))",
            "(" * 10**5,
            "xacro.load_yaml('aliases.yaml')",
        )
    ),
]


def write_bag(path: Path, **storage) -> Path:
    """Joint states, and a trajectory for the arm's controller."""
    ros1 = not storage
    store = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_JAZZY)
    types, joints, none = store.types, ["waist", "shoulder", "elbow"], np.zeros(0)
    header = types["std_msgs/msg/Header"](
        *[0] * ros1, types["builtin_interfaces/msg/Time"](0, 0), ""
    )
    second = types["builtin_interfaces/msg/Duration"](1, 0)
    point = types["trajectory_msgs/msg/JointTrajectoryPoint"](*np.zeros((3, 3)), none, second)
    messages = {
        "/joint_states": types["sensor_msgs/msg/JointState"](header, joints, *np.zeros((3, 3))),
        "/arm_controller/joint_trajectory": types["trajectory_msgs/msg/JointTrajectory"](
            header, joints, [point]
        ),
    }
    serialize = store.serialize_ros1 if ros1 else store.serialize_cdr
    with rosbag1.Writer(path) if ros1 else rosbag2.Writer(path, version=9, **storage) as bag:
        for topic, message in messages.items():
            link = bag.add_connection(topic, message.__msgtype__, typestore=store)
            for count in range(5):
                bag.write(link, (10 + 2 * count) * 10**9, serialize(message, link.msgtype))
    return path


def readers(folder: Path) -> dict:
    """By the file's name: its sample, and how it is read."""
    output, arm = folder / "out.yaml", load_profile(ARM)
    for name, text in INCLUDED.items():
        (folder / name).write_text(text)
    mcap = write_bag(folder / "mcap", storage_plugin=rosbag2.StoragePlugin.MCAP)
    db3 = write_bag(folder / "db3", storage_plugin=rosbag2.StoragePlugin.SQLITE3)

    def read_bag(path: Path) -> None:
        list(check_bag(arm, path, HookChain(), print)[1])
        read_series(path, ["/joint_states/position[elbow]"])

    def read_shape(geometry: str) -> None:
        link = f'<link name="a"><collision><geometry>{geometry}</geometry></collision></link>'
        link_hulls(fromstring(f"<robot>{link}</robot>"), folder / "robot.urdf", {})

    def read_mesh(path: Path) -> None:
        read_shape(f'<mesh filename="{path.name}"/>')

    def read_pair(path: Path) -> None:
        drafts = (import_profile(each, output) for each in (path, URDF))
        joined(
            [Member(d, f"{i}_", f"arm{i}", (i, 0, 0, 0, 0, 0)) for i, d in enumerate(drafts)],
            output,
        )

    def read_scene(path: Path) -> None:
        """A message's types are fixed, so only its numbers can be wrong."""
        content = path.read_bytes()[: SCENE.nbytes].ljust(SCENE.nbytes, b"\0")
        sizes, at, turn, corners = np.split(np.frombuffer(content), [3, 6, 10])
        shapes = [scenes.primitive(kind, *sizes) for kind in range(1, 5)]
        shapes += [scenes.plane(*turn), scenes.mesh(corners.reshape(3, 3), [(0, 1, 2)])]
        things = [scenes.thing(f"{i}", shape, at, turn) for i, shape in enumerate(shapes)]
        builder.build(PlanningScene().after(scenes.scene(*things)))

    shaped = shaped_robot(folder)
    builder = RoomBuilder(shaped.profile, shaped.guard.body)
    box = trimesh.creation.box([0.02, 0.03, 0.04])
    return {
        "robot.srdf": (
            SRDF,
            lambda path: (disabled_pairs(path, "abc"), named_poses(path), virtual_joint(path)),
        ),
        "shapes.urdf": (SHAPES, lambda path: link_hulls(read_urdf(path), path, {})),
        "binary.stl": (box.export(file_type="stl"), read_mesh),
        "text.stl": (box.export(file_type="stl_ascii"), read_mesh),
        "mesh.obj": (box.export(file_type="obj"), read_mesh),
        "mesh.dae": (box.export(file_type="dae").decode(), read_mesh),
        "profile.yaml": (ARM.read_text().replace(URDF.name, str(URDF)), load_profile),
        "robot.urdf": (URDF.read_text(), lambda path: import_profile(path, output)),
        "pair.urdf": (URDF.read_text(), read_pair),
        "scene.numbers": (SCENE.tobytes(), read_scene),
        "limits.yaml": (LIMITS, lambda path: import_profile(URDF, output, [path])),
        "controllers.yaml": (
            CONTROLLERS,
            lambda path: simulator_text(import_profile(URDF, output, (), path)),
        ),
        "command.yaml": (
            COMMAND,
            lambda path: list(examine_file(arm, path, None, "", HookChain())[1]),
        ),
        "log.csv": (LOG, lambda path: read_experiments([path], ("input", "output"), "", print)),
        "robot.xacro": (MACROS, lambda path: import_profile(path, output)),
        "bag.mcap": ((mcap / "mcap.mcap").read_bytes(), read_bag),
        "killed.mcap": ((mcap / "mcap.mcap").read_bytes()[:-100], read_bag),
        "bag.db3": ((db3 / "db3.db3").read_bytes(), read_bag),
        "ros1.bag": (write_bag(folder / "first.bag").read_bytes(), read_bag),
        "mcap/metadata.yaml": ((mcap / "metadata.yaml").read_text(), read_bag),
    }


def mutated(text: str, chance: random.Random) -> str:
    for _ in range(chance.randint(1, 3)):
        spans = [
            m.span()
            for m in re.finditer(chance.choice((r"[\w.]+", r"(?<=: ).+", r".*\n", r".")), text)
        ]
        start, end = chance.choice(spans or [(0, 0)])
        text = text[:start] + chance.choice([*ODD, "", text[start:end] * 2]) + text[end:]
    return text


def damaged(content: bytes, chance: random.Random) -> bytes:
    """Mostly overwritten in place, so that its offsets hold and the damage is met deep inside."""
    used = [found.start() for found in re.finditer(rb"[^\0 ]", content)]
    if chance.random() < 0.1:
        return content[: chance.choice(used)]
    for start in chance.sample(used, chance.randint(1, 3)):
        odd = chance.choice([*ODD_BYTES, chance.randbytes(1)])
        content = content[:start] + odd + content[start + len(odd) :]
    return content


def inputs(name: str, sample: str | bytes, count: int) -> Iterator[str | bytes]:
    chance, change = random.Random(name), mutated if isinstance(sample, str) else damaged
    yield from (sample, *BOMBS, *(XACRO_BOMBS if name.endswith(".xacro") else ()))
    yield from (change(sample, chance) for _ in range(count))


def outcome(read, path: Path) -> str:
    signal.alarm(MAX_SECONDS)
    try:
        with (
            contextlib.redirect_stderr(ignored := io.StringIO()),
            contextlib.redirect_stdout(ignored),
        ):
            read(path)
    except MetaAgentError:
        return "refused"
    except BaseException:
        print(path.name, traceback.format_exc(limit=-3)[-900:])
        return "FAILED"
    finally:
        signal.alarm(0)
    return "read"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=1000, help="For each reader.")
    parser.add_argument("--only", default="", help="The readers whose file's name matches this.")
    options, failed = parser.parse_args(), 0
    resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY, MAX_MEMORY))
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    with tempfile.TemporaryDirectory() as scratch:
        for name, (sample, read) in readers(Path(scratch)).items():
            if not re.search(options.only, name):
                continue
            path, counts = Path(scratch, name), Counter()
            for given in inputs(name, sample, options.count):
                path.write_bytes(given.encode() if isinstance(given, str) else given)
                counts[outcome(read, path)] += 1
                assert counts["read"], f"the sample of {name} was not read"
            print(f"{name}: {dict(counts)}", flush=True)
            failed += counts["FAILED"]
    sys.exit(bool(failed))
