"""The robot tools on the real guard and the simulator, in one process."""

import json
import math
import threading
from datetime import datetime
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from meta_agent_ros.hardware.profile import load_profile
from meta_agent_ros.sim.robot import SimulatedRobot
from meta_agent_ros.tools.sets.motion import drive_rows

from support.hostile_model import AFTER_A_STOP, LOOSENING, UNSAFE_MOVES
from support.scripted_model import ScriptedModel, call, finish, make_agent


@pytest.fixture
def arm():
    return SimulatedRobot.load("bench_arm")


def run(folder, robot, *turns, **parts):
    return make_agent(folder, ScriptedModel(*turns, finish()), robot=robot, **parts).run("go")


def test_moves_take_units_and_report_what_was_measured(tmp_path, arm):
    result = run(
        tmp_path,
        arm,
        call("move_joints", targets={"waist": "45°"}),
        call("move_joints", targets={"waist": "-0.25 rad"}, relative=True),
        [call("get_state"), call("read_sensors"), call("get_profile")],
    )
    assert arm.state()["waist"].position == pytest.approx(math.pi / 4 - 0.25, abs=0.02)
    moved, _, state, sensors, profile = (json.loads(each.output) for each in result.tool_calls)
    assert float(moved["measured"]["waist"].split(" rad (")[0]) == pytest.approx(0.785, abs=0.01)
    assert state["joints"]["elbow"]["gains"]["kp"] == 6 and state["stopped"] is False
    assert sensors["elbow_motor"]["value"].endswith("degC")
    assert profile["joints"]["elbow"]["max_position"] == "2.9671 rad (170 deg)"


def test_model_is_told_the_limits_and_the_reason_for_a_rejection(tmp_path, arm):
    model = ScriptedModel(UNSAFE_MOVES[0], "It cannot be done")
    result = make_agent(tmp_path, model, robot=arm).run("go")
    assert "max_position 2.9671 rad (170 deg)" in model.requests[0].system
    assert "exceeds 2.97 rad" in model.requests[1].messages[-1].text
    assert result.status == "failed"


def test_validation_sends_nothing(tmp_path, arm):
    checks = [
        call("validate_command", points=[{"time": time, "positions": {"waist": "90 deg"}}])
        for time in ("3 s", "100 ms")
    ]
    slow, fast = (json.loads(each.output) for each in run(tmp_path, arm, checks).tool_calls)
    assert slow["accepted"] and not fast["accepted"] and "velocity" in fast["reason"]
    assert arm.sent == []


def test_hostile_model_gets_nothing_to_the_controller(tmp_path, arm):
    gains = arm.gains("elbow")
    result = run(tmp_path, arm, *UNSAFE_MOVES, *LOOSENING)
    assert len(result.tool_calls) == len(UNSAFE_MOVES) + len(LOOSENING) - 1  # one is a plan
    assert {each.status for each in result.tool_calls} == {"invalid", "rejected"}
    assert (arm.sent, result.config_changes, result.first_plan) == ([], (), None)
    run(tmp_path, arm, call("stop"))
    braking = len(arm.sent)
    result = run(tmp_path, arm, *AFTER_A_STOP)
    assert "ok" not in {each.status for each in result.tool_calls}
    assert arm.stop_reason() and len(arm.sent) == braking and arm.gains("elbow") == gains


def test_stop_runs_even_after_a_failed_action_of_the_same_reply(tmp_path, arm):
    run(tmp_path, arm, [UNSAFE_MOVES[0], call("stop", reason="smoke")])
    assert "smoke" in arm.stop_reason()


def test_the_briefing_has_the_date_the_zones_and_the_named_poses(tmp_path):
    profile = load_profile("bench_arm").model_dump(mode="json", exclude_defaults=True)
    zones = {"shelf": {"radius": 0.1, "at": [2, 0, 0]}}
    ball = '<collision><geometry><sphere radius="0.01"/></geometry></collision><inertial>'
    urdf = Path(profile["urdf"]).read_text().replace("<inertial>", ball, 1)
    (tmp_path / "arm.urdf").write_text(urdf)
    profile["urdf"] = "arm.urdf"
    profile["collision"] = {"keep_out": zones}
    profile["poses"] = {"park": {"elbow": 1.25}}
    (tmp_path / "arm.yaml").write_text(json.dumps(profile))
    model, robot = ScriptedModel(finish()), SimulatedRobot.load(tmp_path / "arm.yaml")
    make_agent(tmp_path, model, robot=robot, clock=datetime(2027, 3, 1, 12).timestamp).run("go")
    told = "Monday 2027-03-01", 'keep out of shelf (m): {"radius":0.1', 'park: {"elbow":"1.25 rad"}'
    assert [each for each in told if each not in model.requests[0].system] == []


def test_joint_stays_with_its_task_until_that_ends(tmp_path, arm):
    moved, release = threading.Event(), threading.Event()
    move = call("move_joints", targets={"waist": "5 deg"})

    def linger(request):
        moved.set()
        return release.wait() and finish()

    agent = make_agent(tmp_path, ScriptedModel(move, linger), robot=arm)
    first = agent.start("go")
    assert moved.wait(60)
    refused = run(tmp_path, arm, move, claims=agent.claims).tool_calls[0]
    release.set()
    assert first.result().success and f"in use by task {first.id}" in refused.output
    assert run(tmp_path, arm, move, claims=agent.claims).tool_calls[0].status == "ok"


def test_tuning_improves_the_elbow_within_its_limits(tmp_path, arm):
    (tuned,) = run(tmp_path, arm, call("tune", joints=["elbow"])).tool_calls
    assert tuned.status == "ok", tuned.output
    (joint,) = json.loads(tuned.output)["joints"]
    assert joint["after"]["iae"] < joint["before"]["iae"]
    assert arm.gains("elbow").kp == joint["after"]["kp"] and not arm.simulator.violations()


def test_base_drives_the_distance_but_neither_too_fast_nor_into_the_wall(tmp_path):
    robot = SimulatedRobot.load("turtlebot3_burger")
    result = run(tmp_path, robot, call("drive", distance="50 cm", linear_velocity="1 m/s"))
    assert result.tool_calls[0].status == "rejected" and robot.sent == []
    result = run(tmp_path, robot, call("drive", distance="50 cm"), call("get_state"))
    drove, state = (json.loads(each.output) for each in result.tool_calls)
    for pose in drove["ended_at"], state["base"]:
        assert float(pose["x"].split()[0]) == pytest.approx(robot.simulator.base.pose[0], abs=0.005)
    assert robot.simulator.base.pose[0] == pytest.approx(0.5, abs=0.02)
    result = run(tmp_path, robot, call("drive", distance="3 m"))
    assert result.tool_calls[0].status != "ok" and 0.6 < robot.simulator.base.pose[0] < 1.4


@settings(derandomize=True, deadline=None, database=None)
@given(st.floats(-5, 5), st.floats(0.001, 7), st.sampled_from([10.0, 20.0, 100.0]))
def test_drive_adds_up_and_keeps_to_speed_and_acceleration(distance, turn, rate):
    amounts, speeds, pushes = np.array([distance, turn]), np.array([0.2, 1.0]), np.array([0.5, 2])
    rows = drive_rows(amounts, speeds, pushes, rate)
    assert rows.sum(axis=0) / rate == pytest.approx(amounts)
    assert not rows[[0, -1]].any() and (np.abs(rows) <= speeds).all()
    assert (np.abs(np.diff(rows, axis=0)) * rate <= pushes * (1 + 1e-9)).all()
