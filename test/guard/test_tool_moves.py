import json
import math

import numpy as np
import pytest
import yaml
from scipy.spatial.transform import Rotation

from meta_agent_ros.hardware.motion.tool_goal import ToolGoal, quaternion_of
from meta_agent_ros.sim.robot import SimulatedRobot

from support.shaped_arm import READY, shaped, shaped_robot, tool_pose, true_positions

START = tool_pose(READY)


@pytest.mark.parametrize("offset", [(0, 0, 0.05), (-0.1, 0.25, 0.1), (0, 0, 0)])
def test_the_tool_goes_straight_and_keeps_its_orientation(tmp_path, offset):
    robot = shaped_robot(tmp_path)
    motion = robot.move_tool(ToolGoal(offset, relative=True))
    robot.wait(0.3)
    end = tool_pose(true_positions(robot))
    assert motion.completed and end[:3, 3] - START[:3, 3] == pytest.approx(offset, abs=1e-4)
    assert end[:3, :3] == pytest.approx(START[:3, :3], abs=1e-3)
    ways = np.array([tool_pose(row)[:3, 3] for row in motion.recording.reference]) - START[:3, 3]
    assert np.linalg.norm(np.cross(ways, offset), axis=1).max() <= 5e-4 * np.linalg.norm(offset)


def way_of(motion):
    assert motion.completed, motion.reason
    return np.array([tool_pose(row)[:3, 3] for row in motion.recording.reference]) - START[:3, 3]


@pytest.mark.parametrize("as_points", [False, True])
def test_a_circle_is_one_round_move(tmp_path, as_points):
    robot, centre, angles = shaped_robot(tmp_path), [-0.05, 0, 0], np.linspace(0, math.tau, 25)
    goal = ToolGoal(centre, relative=True, arc=[0, 0, math.tau])
    if as_points:
        points = centre + 0.05 * np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])
        goal = ToolGoal(points[-1], relative=True, via=points[:-1].ravel())
    way = way_of(robot.move_tool(goal))
    assert np.linalg.norm(way - centre, axis=1) == pytest.approx(0.05, abs=5e-4)
    assert way[:, 1].argmax() < way[:, 1].argmin() and np.ptp(way[:, 0]) > 0.099
    steps = np.linalg.norm(np.diff(way, axis=0), axis=1)
    midway = (steps.cumsum() > 0.1 * steps.sum()) & (steps.cumsum() < 0.9 * steps.sum())
    assert steps[midway].min() > 0.3 * steps.max() and len(robot.sent) == 1


def test_a_square_keeps_its_corners_and_its_sides(tmp_path):
    corners = [0, 0.06, 0, 0, 0.06, 0.06, 0, 0, 0.06]
    way = way_of(shaped_robot(tmp_path).move_tool(ToolGoal([0, 0, 0], relative=True, via=corners)))
    assert np.abs(way[:, 1:] - 0.03).max(axis=1) == pytest.approx(0.03, abs=1e-3)
    assert np.linalg.norm(way - [0, 0.06, 0.06], axis=1).min() < 1e-3


def test_a_pose_is_reached_and_a_turn_is_about_the_root_s_axes(tmp_path):
    robot, goal = shaped_robot(tmp_path), tool_pose([0.4, 0.5, 1.2, 0.3, 0.8, -0.5])
    assert robot.move_tool(
        ToolGoal(goal[:3, 3], Rotation.from_matrix(goal[:3, :3]).as_quat())
    ).completed
    assert robot.move_tool(ToolGoal([0, 0, 0], quaternion_of([0, 0, 0.3]), relative=True)).completed
    robot.wait(0.3)
    goal[:3, :3] = Rotation.from_euler("z", 0.3).as_matrix() @ goal[:3, :3]
    assert tool_pose(true_positions(robot)) == pytest.approx(goal, abs=1e-3)


@pytest.mark.parametrize(
    ("goal", "cause"),
    [
        (ToolGoal([1, 0, 0], relative=True), "unreachable: the arm's reach ends"),
        (ToolGoal([0, 0, 50], relative=True), "is it given in metres?"),
        (ToolGoal([-0.9, 0.002, 0], relative=True), "singularity"),
        (ToolGoal([0.115, 0.11, 0.17]), "base would"),
        (ToolGoal([0, 0, math.nan]), "usable numbers"),
        (ToolGoal([0, 0, 0], [0, 0, 0, 0]), "unit quaternion"),
        (ToolGoal([0, 0, 0], via=[0, 1]), "x, y and z"),
        (ToolGoal([0.1, 0, 0], relative=True, arc=[0, 0, 360]), "given in radians?"),
        (ToolGoal([0, 0, 0], link="nose"), "no link nose"),
        (ToolGoal([0, 0, 0], link="base"), "no trajectory controller moves base"),
    ],
)
def test_a_refusal_gives_its_cause(tmp_path, goal, cause):
    robot = shaped_robot(tmp_path)
    assert cause in robot.move_tool(goal).reason and not robot.sent


def test_of_two_arms_the_link_must_be_named(tmp_path):
    robot = shaped_robot(tmp_path, ("trajectory", "trajectory"))
    assert "name the link" in robot.move_tool(ToolGoal([0, 0, 0.05], relative=True)).reason
    assert robot.move_tool(ToolGoal([0, 0, 0.05], relative=True, link="far_tool")).completed
    assert [name for name, _ in robot.sent] == ["far_arm"]


def test_an_arm_of_three_joints_moves_its_tool_point():
    robot = SimulatedRobot.load("bench_arm")
    body = robot.guard.body

    def place():
        positions = np.array([[robot.state()[name].position for name in body.joints]])
        return body.points_of(body.model.body("tool").id, np.zeros(3), positions)[0]

    before = place()
    assert robot.move_tool(ToolGoal([0, 0.03, 0.05], relative=True)).completed
    robot.wait(2)
    assert place() - before == pytest.approx([0, 0.03, 0.05], abs=0.005)


def test_from_the_command_line(tmp_path, cli):
    profile, settings = shaped(tmp_path)
    (tmp_path / "a.yaml").write_text(json.dumps(profile))
    (tmp_path / "a.sim.yaml").write_text(yaml.safe_dump(settings))
    assert cli("move-tool", "--by", "0", "-2cm", "5cm", "--simulate", tmp_path / "a.yaml")[:2] == (
        0,
        "arrived\n",
    )
    code, said, _ = cli("move-tool", "--to", "3", "0", "0", "--simulate", tmp_path / "a.yaml")
    assert code == 1 and "unreachable" in said
