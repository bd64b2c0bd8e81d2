from contextlib import nullcontext

import pytest

from meta_agent_ros.hardware.profile.controller import Gains
from meta_agent_ros.sim.robot import SimulatedRobot

START = Gains(6, 3, 1.2)
TEST = {"joint": "elbow", "positions": ["1 rad", "0.8 rad"], "move_time": 0.7, "hold_time": 0.1}
STUDY = {
    "objectives": {"tracking_error": "minimize"},
    "factors": {"kp": {"values": [30, 200, 9000]}},
}
ON_ROBOT = STUDY | {"evaluator": TEST | {"kind": "robot", "inputs": {"kd": 5}}}


@pytest.fixture
def robot():
    return SimulatedRobot.load("bench_arm")


def attached(robot, answer=True):
    return {"connect": lambda joints: nullcontext(robot), "approve": lambda question: answer}


def test_the_simulated_robot_has_a_guard_too(campaign):
    simulation = TEST | {"kind": "simulation", "profile": "bench_arm", "inputs": {"kd": 5}}
    (run := campaign(**STUDY, evaluator=simulation)).run()
    soft, stiff, beyond = run.results()["factorial"]
    assert stiff.outputs["tracking_error"] < soft.outputs["tracking_error"] / 3
    assert "the guard refused the gains" in beyond.error


def test_a_robot_moves_only_after_a_checkpoint_and_gets_its_gains_back(campaign, robot):
    run = campaign(attached(robot, answer=False), **ON_ROBOT)
    assert "real robot" in run.run().message and not robot.sent
    assert run.run(approved=True).conclusion["front"][0]["point"] == {"kp": 200}
    assert robot.gains("elbow") == START and not robot.simulator.violations()


def test_gains_that_shook_the_robot_never_run_on_it_again(campaign, robot, store):
    shaky = ON_ROBOT | {"factors": {"kp": {"values": [500]}, "kd": {"values": [0.3]}}}
    shaky["evaluator"] = TEST | {"kind": "robot"}
    assert "oscillates" in campaign(attached(robot), **shaky).run().message
    (failure,), sent = store.recent(robot="bench_arm", subject="elbow"), len(robot.sent)
    assert failure.config == {"kp": 500, "kd": 0.3} and robot.gains("elbow") == START
    assert "oscillates" in campaign(attached(robot), **shaky).run().message
    assert len(robot.sent) == sent


def test_a_stop_ends_the_campaign_and_going_on_needs_a_new_approval(campaign, robot):
    run = campaign(attached(robot, answer=False), **ON_ROBOT)
    run.run()
    robot.stop("a person")
    assert "guard has stopped" in run.run(approved=True).message and not run.results()["factorial"]
    assert run.run().status == "waiting"
