"""FollowJointTrajectory's tolerances and codes, and grippers. test/ros has them over DDS."""

import math
from types import SimpleNamespace as Fields

import pytest

from meta_agent_ros.guard.standard_goals import ResultCode, follow, result_code
from meta_agent_ros.hardware.motion.command_files import JointTrajectory, Stamp
from meta_agent_ros.hardware.motion.grip import GripGoal

from support.control_arm import described, simulated, with_gripper
from support.guard_bench import START, Bench


def send(bench, to=0.5, joints=("a", "b"), stamp=0, path=(), goal=(), goal_time=0):
    point = {"positions": [to, 0], "velocities": [0, 0], "time_from_start": {"sec": 1}}
    header = {"stamp": {"sec": stamp}}
    request = Fields(
        trajectory=JointTrajectory(header=header, joint_names=list(joints), points=[point]),
        multi_dof_trajectory=Fields(points=[]),
        path_tolerance=[Fields(name=n, position=p, velocity=v) for n, p, v in path],
        goal_tolerance=[Fields(name=n, position=p, velocity=v) for n, p, v in goal],
        goal_time_tolerance=Stamp(sec=goal_time),
    )
    return follow(bench.guard, "arm", request)


@pytest.mark.parametrize(
    ("goal", "seconds", "code"),
    [
        ({"to": 0.005}, 1.1, "SUCCESSFUL"),
        ({"to": 5}, 0, "INVALID_GOAL"),
        ({"joints": "ac"}, 0, "INVALID_JOINTS"),
        ({"path": [("c", 1, 0)]}, 0, "INVALID_JOINTS"),
        ({"path": [("a", math.nan, 0)]}, 0, "INVALID_GOAL"),
        ({"stamp": 50}, 0, "OLD_HEADER_TIMESTAMP"),
        ({"path": [("a", 0.1, 0)]}, 0.4, "PATH_TOLERANCE_VIOLATED"),
        ({"path": [("a", -1, 0.2)]}, 0.12, "PATH_TOLERANCE_VIOLATED"),
        ({}, 4.1, "GOAL_TOLERANCE_VIOLATED"),
        ({"goal_time": 1}, 2.1, "GOAL_TOLERANCE_VIOLATED"),
        ({"goal": [("a", 0.6, 0)]}, 1.1, "SUCCESSFUL"),
        ({"goal": [("a", -1, -1)]}, 1.1, "SUCCESSFUL"),
        ({"to": 0.005, "goal": [("a", 0.001, 0)], "goal_time": 1}, 2.1, "GOAL_TOLERANCE_VIOLATED"),
    ],
)
def test_result_codes_for_joints_that_do_not_move(goal, seconds, code):
    bench = Bench()
    run = send(bench, **goal)
    if seconds:
        bench.wait(START + seconds * 0.5)
        assert run.outcome is None
        bench.wait(seconds * 0.5)
    assert run.outcome is not None and result_code(run).name == code


def test_codes_of_goals_that_are_cut_short():
    bench = Bench()
    first, second = send(bench), send(bench, 0.4)
    bench.wait(0.5 + bench.sent[1].times[0])
    assert second.feedback.error[0, 0] == pytest.approx(0.2, abs=0.01)
    bench.supervisor.stop("test")
    assert result_code(first) == ResultCode.INVALID_GOAL
    assert result_code(second) == ResultCode.PATH_TOLERANCE_VIOLATED


def gripping(**controller):
    return simulated(*with_gripper(*described("position"), **controller))


def test_a_gripper_moves_within_its_limits():
    robot = gripping()
    grip = robot.grip("hand", GripGoal(0.5))
    assert grip.reached_goal and not grip.failure and grip.effort == 40
    assert robot.state()["elbow"].position == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize(
    ("goal", "said"),
    [
        (GripGoal(2.5), "position 2.5 rad exceeds 2 rad"),
        (GripGoal(0.5, 50), "effort 50 N*m exceeds 40 N*m"),
        (GripGoal(0.5, 5, 3), "velocity 3 rad/s exceeds 2 rad/s"),
    ],
)
def test_a_goal_past_a_limit_is_rejected_or_adapted(goal, said):
    assert said in gripping().grip("hand", goal).failure
    run = gripping(adapt=True).guard.grip("hand", goal)
    assert run.verdict.accepted and f"{said}, so the limit is sent" in run.verdict.message
    assert "usable" in gripping(adapt=True).grip("hand", goal._replace(position=math.nan)).failure


def test_a_stop_ends_a_grip_under_way_and_refuses_the_next():
    robot = gripping()
    run = robot.guard.grip("hand", GripGoal(-1.5))
    robot.wait(0.3)
    robot.stop("test")
    robot.wait(1)
    assert run.reason == "stopped: test" and 0.5 < robot.state()["elbow"].position < 0.9
    assert "stopped until reset" in robot.grip("hand", GripGoal(0)).failure
