import pickle
from functools import reduce
from math import nan

import numpy as np
import pytest
import trimesh

from meta_agent_ros.errors import InputError
from meta_agent_ros.guard.checks.space.room import RoomBuilder
from meta_agent_ros.hardware.geometry.hulls import Hull
from meta_agent_ros.hardware.geometry.planning_scene import PlanningScene
from meta_agent_ros.hardware.motion.trajectory import Trajectory

from support.planning_scenes import (
    BOX,
    CONE,
    CYLINDER,
    SPHERE,
    held,
    mesh,
    plane,
    primitive,
    scene,
    thing,
)
from support.shaped_arm import READY, shaped_robot, tool_pose, true_positions

WALL = thing("wall", primitive(BOX, 2, 0.01, 2), (0, 0.305, 1))
CUBE = trimesh.creation.box((0.2, 0.2, 0.2))
QUARTER_TURN = 0, 0, 1, 1  # about z


def pan(angle, seconds=3.0):
    return Trajectory.from_arrays(["pan"], [seconds], [[angle]], [[0]], [[0]])


def after(*messages):
    return reduce(PlanningScene.after, messages, PlanningScene())


def show(robot, *messages):
    """The room is pickled, as on its way to the guard's process."""
    room = RoomBuilder(robot.profile, robot.guard.body).build(after(*messages))
    robot.guard.change_room(pickle.loads(pickle.dumps(room)))


@pytest.fixture(scope="module")
def robot(tmp_path_factory):
    post = {"post": {"radius": 0.002, "length": 1.0, "at": [0, -0.08, 0.5]}}
    collision = {"keep_out": post, "planning_scene": True, "ignore": [["cup", "post"]]}
    return shaped_robot(tmp_path_factory.mktemp("arm"), collision=collision)


def test_an_object_counts_from_when_it_is_added_until_it_is_removed(robot):
    history = [scene(), scene(WALL, is_diff=True), scene(is_diff=True)]
    show(robot, *history)
    assert "scene object wall" in robot.validate(pan(2)).message
    assert robot.validate(pan(0.3)).accepted
    for last in scene(thing("wall"), is_diff=True), scene():
        show(robot, *history, last)
        assert robot.validate(pan(2)).accepted


def test_a_scene_takes_nothing_from_the_profile(robot):
    links = [part.name for part in robot.guard.body.watched.scene.parts]
    twin = thing("post", primitive(SPHERE, 0.01), (5, 0, 0))
    show(robot, scene(twin, by_default=links), scene(thing("post"), WALL, is_diff=True))
    assert robot.validate(pan(2)).accepted
    assert "keep-out zone post" in robot.validate(pan(-2.9)).message


@pytest.mark.parametrize(
    ("shape", "low", "high"),
    [
        (primitive(BOX, 0.2, 0.4, 0.6), (0.8, 2.4, 2.7), (1.2, 2.6, 3.3)),
        (primitive(SPHERE, 0.1), (0.9, 2.4, 2.9), (1.1, 2.6, 3.1)),
        (primitive(CYLINDER, 0.6, 0.1), (0.9, 2.4, 2.7), (1.1, 2.6, 3.3)),
        (primitive(CONE, 0.6, 0.1), (0.9, 2.4, 2.7), (1.1, 2.6, 3.3)),
        (mesh(CUBE.vertices, CUBE.faces), (0.9, 2.4, 2.9), (1.1, 2.6, 3.1)),
        (plane(2, 0, 0, -1), (-20, 3, -20), (20, 3, 20)),
    ],
)
def test_a_shape_is_placed_by_its_own_pose_and_then_its_object_s(shape, low, high):
    placed = thing("it", shape, (1, 2, 3), QUARTER_TURN, within=[(0.5, 0, 0)])
    (obstacle,) = after(scene(placed)).obstacles("world", None, Hull.around)
    corners = obstacle.hull.vertices
    np.testing.assert_allclose([corners.min(axis=0), corners.max(axis=0)], [low, high], atol=2e-3)


def test_an_object_that_is_picked_up_moves_with_its_link(robot):
    rod, tip = primitive(CYLINDER, 0.3, 0.01), tool_pose([0.6, *READY[1:]]) @ [0, 0, 0.2, 1]
    ball = thing("ball", primitive(SPHERE, 0.02), tip[:3])
    start = scene(ball, thing("rod", rod, tool_pose(READY)[:3, 3]))
    picked = scene(attached=[held("tool", "rod", rod, (0, 0, 0.15))], is_diff=True)
    show(robot, start, picked)
    assert "attached rod would touch scene object ball" in robot.validate(pan(1.2)).message
    assert robot.validate(pan(0.3)).accepted
    show(robot, start, picked, scene(allowed=[("rod", "ball")], is_diff=True))
    assert robot.validate(pan(1.2)).accepted
    show(robot, start, picked, scene(attached=[held("tool", "rod")], is_diff=True))
    assert robot.validate(pan(1.2)).accepted


def test_only_the_links_that_may_touch_an_object_do(robot):
    bend = Trajectory.from_arrays(["bend"], [2], [[1.9]], [[0]], [[0]])
    bar = primitive(BOX, 0.02, 0.02, 0.02)
    target = np.linalg.inv(tool_pose([*READY[:4], 1.9, 0])) @ tool_pose(READY[:4]) @ [0, 0, -0.1, 1]
    for touching in (), ("roll_link",):
        show(robot, scene(attached=[held("tool", "bar", bar, target[:3], touching)]))
        assert robot.validate(bend).accepted == bool(touching)
    cup = thing("cup", bar, (tool_pose([0.5, *READY[1:]]) @ [0, 0, -0.03, 1])[:3])
    for link in "base", "twist_link":
        show(robot, scene(cup, allowed=[("cup", link)]))
        assert robot.validate(pan(1)).accepted == (link == "twist_link")


def test_the_planning_frame_is_where_the_virtual_joint_says(tmp_path):
    joint = '<virtual_joint name="mount" type="planar" parent_frame="map" child_link="world"/>'
    (srdf := tmp_path / "arm.srdf").write_text(f'<robot name="shaped">{joint}</robot>')
    robot = shaped_robot(tmp_path, collision={"srdf": str(srdf)})
    wall = thing("wall", primitive(BOX, 0.01, 2, 2), (4.695, 0, 1), frame="map")
    show(robot, scene(wall, base=[(5, 0, 0), QUARTER_TURN]))
    assert not robot.validate(pan(2)).accepted and robot.validate(pan(-2)).accepted
    with pytest.raises(InputError, match="does not place the virtual joint mount"):
        show(robot, scene(wall))


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        (scene(thing("a", primitive(SPHERE, 1), frame="camera")), "its frame camera is neither"),
        (scene(thing("a", primitive(5, 1))), "primitive type 5"),
        (scene(thing("a", primitive(BOX, 1, 1))), "a box needs 3"),
        (scene(thing("a", primitive(SPHERE, nan))), "a sphere needs"),
        (scene(thing("a", primitive(SPHERE, 1), (0, nan, 0))), "the pose"),
        (scene(thing("a", plane(0, 0, 0, 1))), "no usable normal"),
        (scene(thing("a", mesh(CUBE.vertices[:7], CUBE.faces))), "names vertex 7"),
        (scene(thing("a", mesh(CUBE.vertices * 1000, CUBE.faces))), "is it in mm"),
        (scene(attached=[held("claw", "a", primitive(SPHERE, 1))]), "no link claw"),
    ],
)
def test_an_object_that_cannot_be_placed_is_named(robot, message, cause):
    with pytest.raises(InputError, match=f"object a: .*{cause}"):
        show(robot, message)


def test_changes_alone_or_an_unknown_one_leave_the_scene_incomplete():
    moved = scene(thing("wall", primitive(SPHERE, 1), operation=3), is_diff=True)
    assert after(scene(WALL)).is_whole
    assert not after(scene(WALL, is_diff=True)).is_whole and not after(scene(WALL), moved).is_whole


def test_an_object_brakes_only_the_move_that_it_lies_ahead_of(tmp_path):
    robot = shaped_robot(tmp_path, start=[-1.5, *READY[1:]])
    run = robot.guard.submit(pan(1.5), hold_others=True)
    robot.wait(1.2)
    behind = thing("ball", primitive(SPHERE, 0.05), tool_pose([-1.5, *READY[1:]])[:3, 3])
    show(robot, scene(behind))
    assert run.outcome is None
    show(robot, scene(WALL))
    robot.wait(1)
    assert "scene object wall" in run.reason and tool_pose(true_positions(robot))[1, 3] < 0.2
    assert not robot.stop_reason() and not robot.simulator.violations()


def test_an_object_that_comes_during_a_stream_halts_it_short(tmp_path):
    robot = shaped_robot(tmp_path, ("velocity",), adapt=True)
    for step in range(90):
        if step in (0, 3):
            show(robot, scene(WALL if step else thing("far", primitive(SPHERE, 0.1), (0, 3, 0))))
        verdict = robot.guard.stream("arm", [1.0, 0, 0, 0, 0, 0])
        robot.wait(0.02)
    assert "object wall" in verdict.message and 0.24 < tool_pose(true_positions(robot))[1, 3] < 0.28


def test_a_scene_that_cannot_be_used_brakes_and_holds_until_the_next(tmp_path):
    robot = shaped_robot(tmp_path)
    run = robot.guard.submit(pan(1), hold_others=True)
    robot.wait(0.3)
    robot.guard.change_room(None, "unreadable")
    robot.wait(0.5)
    assert "unreadable" in run.reason and "unreadable" in robot.validate(pan(0)).message
    show(robot, scene())
    assert robot.validate(pan(0)).accepted
