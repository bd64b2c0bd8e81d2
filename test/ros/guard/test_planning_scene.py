import json

import pytest

pytest.importorskip("rclpy")

import psutil
import trimesh

from meta_agent_ros.hardware.motion.trajectory import Trajectory
from meta_agent_ros.ros.bringup import Bringup

from support import control_arm
from support import planning_scenes as scenes
from support.planning_scenes import BOX, HAS_MOVEIT, MoveGroup, primitive, scene, thing
from support.ros_graph import eventually
from support.shaped_arm import shaped

WALL = thing("wall", primitive(BOX, 2, 0.01, 2), (0, 0.305, 1))
SECTIONS = {"collision": {"planning_scene": True}, "safety": {"state_timeout": 1.0}}


@pytest.mark.skipif(HAS_MOVEIT, reason="moveit_msgs is installed")
def test_no_guard_starts_if_it_cannot_hear_the_scene(tmp_path):
    (profile := tmp_path / "arm.yaml").write_text(json.dumps(shaped(tmp_path, **SECTIONS)[0]))
    with (tmp_path / "log").open("w") as log, Bringup("/deaf", log=log) as bringup:
        bringup.start("guard", {"profile": profile, "recorder": False, "shadow": True})
        eventually(bringup.exited)
    assert "collision.planning_scene: the message type" in (tmp_path / "log").read_text()


@pytest.mark.skipif(not HAS_MOVEIT, reason="needs moveit_msgs, which the ROS wheels lack")
def test_the_guard_follows_move_group(tmp_path):
    with control_arm.running(tmp_path, *shaped(tmp_path, **SECTIONS), ("sim",), False) as graph:
        graph.restart("guard")
        robot, link = graph.robot, graph.link

        def says(words):
            return eventually(lambda: link.connected and words in " ".join(link.status.unready))

        def finding():
            return robot.validate(Trajectory.from_arrays(["pan"], [9], [[2]], [[0]])).message

        def change(*things):
            move_group.whole = scene(*[each for each in things if each.operation == b"\0"])
            move_group.publish(scene(*things, is_diff=True))

        says("no planning scene has come")
        move_group = MoveGroup(graph.node, scene(WALL))
        robot.wait_until_ready(60)
        assert "scene object wall" in finding()

        guard = psutil.Process(graph.bringup.processes["guard"].pid)
        checker = next(c for c in guard.children() if c.cmdline()[-2].endswith("checker"))
        checker.kill()
        says("checker")
        robot.wait_until_ready(60)
        assert "scene object wall" in finding()

        change(thing("wall", primitive(BOX, 1, 1, 1), frame="camera"))
        says("object wall: its frame camera")
        # Two plates, with the robot between them: one hull round both would hold it fast.
        plates = [
            trimesh.creation.box(bounds=[(-0.1, -0.1, z), (0.1, 0.1, z + 0.1)]) for z in (-0.5, 1.5)
        ]
        both = trimesh.util.concatenate(plates)
        change(thing("wall"), thing("plates", scenes.mesh(both.vertices, both.faces)))
        robot.wait_until_ready(60)
        eventually(lambda: "plates" not in finding())

        shown = []

        def show_the_wall(_):
            if link.status.moving and not shown:
                shown.append(change(WALL))

        motion = robot.move({"pan": 2.0}, speed=0.01, watch=show_the_wall)
        assert "scene object wall" in motion.reason and not robot.stop_reason()
