"""MoveIt's planning scene in the guard: how right it is, how soon in force, and what it delays.

PROFILE has a `collision` section with an SRDF. PROBLEMS is MotionBenchMaker's problems.tar.bz2 for
that robot, from KavrakiLab/vamp; with it, moves are judged against coal (`pip install pin`).
Without it, scenes of 50 objects are timed over DDS, which needs moveit_msgs.
"""

import argparse
import json
import pickle
import random
import sys
import tarfile
import tempfile
import time
from itertools import islice, pairwise
from pathlib import Path
from queue import SimpleQueue

import numpy as np
import yaml

from meta_agent_ros.guard.checks.body import Body
from meta_agent_ros.guard.checks.limits import Limits
from meta_agent_ros.guard.checks.space.room import RoomBuilder
from meta_agent_ros.hardware.geometry.planning_scene import PlanningScene
from meta_agent_ros.hardware.importing.srdf import virtual_joint
from meta_agent_ros.hardware.motion.curve import Curve
from meta_agent_ros.hardware.motion.trajectory import Trajectory
from meta_agent_ros.hardware.profile import load_profile

from support.planning_scenes import BOX, CYLINDER, SPHERE, MoveGroup, primitive, scene, thing

KINDS = {"box": BOX, "sphere": SPHERE, "cylinder": CYLINDER}
UNMOVED = {"position": [0, 0, 0], "orientation": [0, 0, 0, 1]}


def problems(path, every):
    """Each one's shapes, as (name, primitive, object's pose, own pose), its start and its goal."""
    with tarfile.open(path) as archive:
        files = {each.name: archive.extractfile(each).read() for each in archive if each.isfile()}
    for name in islice(sorted(n for n in files if "/scene" in n), 0, None, every):
        room, request = (
            yaml.load(files[n], yaml.CSafeLoader)
            for n in (name, name.replace("/scene", "/request"))
        )
        shapes = [
            (f"{each['id']}.{index}", shape, each.get("pose", UNMOVED), pose)
            for each in room["world"]["collision_objects"]
            for index, (shape, pose) in enumerate(
                zip(each["primitives"], each["primitive_poses"], strict=True)
            )
        ]
        start, goal = request["start_state"]["joint_state"], request["goal_constraints"][0]
        start = dict(zip(start["name"], start["position"], strict=True))
        yield shapes, start, {c["joint_name"]: c["position"] for c in goal["joint_constraints"]}


def furnish(oracle, bare, shapes):
    import coal
    import pinocchio as pin

    oracle.shapes, oracle.results = bare.copy(), {}
    moving = [at for at, each in enumerate(bare.geometryObjects) if each.parentJoint]
    for name, shape, *poses in shapes:
        outer, inner = (
            pin.XYZQUATToSE3(np.r_[p["position"], p["orientation"]] * 1.0) for p in poses
        )
        kind, sizes = shape["type"], shape["dimensions"]
        solid = getattr(coal, kind.title())(*(sizes[::-1] if kind == "cylinder" else sizes))
        added = oracle.shapes.addGeometryObject(pin.GeometryObject(name, 0, outer * inner, solid))
        for link in moving:
            oracle.shapes.addCollisionPair(pin.CollisionPair(link, added))


def judge(profile, path, every):
    """From each start to its goal, and four shorter moves among the objects round that goal."""
    from benchmarks.collisions.oracle import BEYOND, Oracle, accepts, densely

    oracle, body = Oracle(profile), Body(profile, profile.urdf)
    builder, bare, count = RoomBuilder(profile, body), oracle.shapes, 0
    mount = virtual_joint(profile.collision.srdf)
    limits, clearance = Limits.of(profile, oracle.joints), profile.collision.clearance
    margins = {"near it": clearance + BEYOND, "within the clearance": clearance, "colliding": 0.0}
    kinds = {name: [0, 0] for name in ("clear", *margins)}
    for count, (shapes, *ends) in enumerate(problems(path, every), 1):
        things = [
            thing(
                name,
                primitive(KINDS[shape["type"]], *shape["dimensions"]),
                *(outer[key] for key in UNMOVED),
                frame="",
                within=[inner[key] for key in UNMOVED],
            )
            for name, shape, outer, inner in shapes
        ]
        message = scene(*things, base=[(0, 0, 0)], mount=mount.name if mount else "")
        body.room = builder.build(PlanningScene().after(message))
        furnish(oracle, bare, shapes)
        chance = np.random.default_rng(count)
        start, goal = (np.array([end[name] for name in oracle.joints]) for end in ends)
        tried = goal + chance.normal(size=(200, len(goal))) * chance.uniform(0.03, 0.4, (200, 1))
        tried = np.clip(tried, limits.low, limits.high)
        free = list(islice((p for p in tried if not oracle.comes_within(margins["near it"], p)), 5))
        for points in (start, goal), *pairwise(free):
            move = Trajectory.from_arrays(oracle.joints, [0, 1], points, np.zeros((2, len(goal))))
            curve, kind = Curve.through(move, move.values[:, :, 0]), "clear"
            for name, margin in margins.items():
                if not oracle.comes_within(margin, densely(curve)):
                    break
                kind = name
            kinds[kind][0] += 1
            kinds[kind][1] += accepts(body, profile, curve)
    for name, (total, accepted) in kinds.items():
        print(f"{profile.name}, {count} problems: {name}: {total}, of which accepted {accepted}")
    return bool(kinds["colliding"][1] or kinds["clear"][1] < 0.99 * kinds["clear"][0])


def fifty(chance, root, *last):
    """Out of reach, and each of a size of its own, so that nothing is built already."""
    shapes = [
        primitive(kind, *(chance.uniform(0.02, 0.2) for _ in range(3 if kind == BOX else 2)))
        for kind in [BOX, CYLINDER] * 25
    ]
    things = [thing(f"{i}", s, (2, i / 25 - 1, 0.5), frame=root) for i, s in enumerate(shapes)]
    return scene(*things[len(last) :], *last)


def measure(profile, count):
    """The profile's joints are simulated, on one trajectory controller."""
    from rclpy.serialization import deserialize_message, serialize_message
    from std_msgs.msg import Bool
    from trajectory_msgs.msg import JointTrajectory

    from meta_agent_ros.hardware.importing.urdf import root_link
    from meta_agent_ros.ros.bringup import private_domain
    from meta_agent_ros.ros.convert import trajectory_message

    from support.ros_graph import eventually, running_graph

    body, chance, heard = Body(profile, profile.urdf), random.Random(0), SimpleQueue()
    root, joints = root_link(body.robot), body.joints
    home = {name: profile.limits[name].home() for name in joints}
    home |= next(iter(profile.poses.values()), {})
    builder, costs = RoomBuilder(profile, body), []
    for content in [serialize_message(fifty(chance, root)) for _ in range(count)]:
        began = time.process_time()
        room = builder.build(PlanningScene().after(deserialize_message(content, type(scene()))))
        packed, built = pickle.dumps(room), time.process_time()
        pickle.loads(packed)
        costs.append([built - began, time.process_time() - built])
    print(
        f"median CPU time in ms, of the checker and the guard: {np.median(costs, 0).round(4) * 1e3}"
    )
    data = profile.model_dump(mode="json", exclude_defaults=True)
    data["controllers"] = {
        "arm": {"kind": "trajectory", "topic": "arm/joint_trajectory", "joints": joints}
    }
    data["collision"]["planning_scene"] = True
    data["safety"] = {"estop_topic": "estop", "state_timeout": 0.5}
    with tempfile.TemporaryDirectory() as name, private_domain():
        (file := Path(name, "arm.yaml")).write_text(json.dumps(data))
        placed = {"joints": {joint: {"position": at} for joint, at in home.items()}}
        file.with_suffix(".sim.yaml").write_text(json.dumps(placed))
        with running_graph(Path(name), file, ("sim",), "estop") as graph:
            move_group = MoveGroup(graph.node, scene())
            graph.restart("guard")
            graph.wait_until_ready()
            arm = graph.publisher(JointTrajectory, "guard/arm/command")
            graph.node.create_subscription(
                JointTrajectory,
                "arm/joint_trajectory",
                lambda _: heard.put(time.perf_counter()),
                9,
                raw=True,
            )

            def delay(load):
                """Until the brake is on the controller's topic."""
                graph.reset()
                eventually(lambda: not graph.link.status.unready and not graph.link.status.moving)
                goal = home | {joints[0]: -np.sign(graph.robot.state()[joints[0]].position + 1e-9)}
                row = np.array([[goal[name] for name in joints]])
                tip = body.points_of(body.model.nbody - 1, np.zeros(3), row)[0]
                block = [thing("block", primitive(BOX, 0.2, 0.2, 0.2), tip, frame=root)]
                content = serialize_message(fifty(chance, root, *block * (load == "in force")))
                arm.publish(trajectory_message(Trajectory.from_arrays(joints, [9], row, 0 * row)))
                eventually(lambda: graph.link.status.moving)
                time.sleep(0.2)
                while not heard.empty():
                    heard.get()
                began = time.perf_counter()
                if load != "e-stop alone":
                    move_group.publish(content)
                if load != "in force":
                    time.sleep(chance.uniform(0, 0.1))
                    began = time.perf_counter()
                    graph.button.publish(Bool(data=True))
                seconds = heard.get(timeout=10) - began
                graph.button.publish(Bool(data=False))
                move_group.publish(scene())
                time.sleep(0.2)
                return 1e3 * seconds

            loads = "in force", "e-stop alone", "e-stop as a scene comes"
            delays = np.array([[delay(load) for load in loads] for _ in range(count)])
    for load, figures in zip(loads, np.percentile(delays, (50, 90, 100), axis=0).T, strict=True):
        print(f"{profile.name}: {load}: median, p90 and most in ms: {figures.round(1)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("profile")
    parser.add_argument("problems", nargs="?", type=Path)
    parser.add_argument("--every", type=int, default=1, help="Take every so many problems.")
    parser.add_argument("--count", type=int, default=30, help="Timed scenes.")
    options = parser.parse_args()
    loaded = load_profile(options.profile)
    if options.problems:
        sys.exit(judge(loaded, options.problems, options.every))
    measure(loaded, options.count)
