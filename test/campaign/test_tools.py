import json
from pathlib import Path

import pytest

from meta_agent_ros.sim.robot import SimulatedRobot

from support.scripted_model import ScriptedModel, call, finish, make_agent

SWEEP = "{name: s, factors: {x: [0, 10], y: [0, 5]}, objectives: {z: min}, evaluator: %s}"


def answer_to(folder, study, **parts):
    model = ScriptedModel(call("run_study", study=study), finish())
    make_agent(folder, model, **parts).run("sweep x=[0,10], y=[0,5]")
    return model.requests[1].messages[-1].text


def test_a_sweep_in_words_becomes_a_campaign_with_a_report(tmp_path):
    told = json.loads(answer_to(tmp_path, SWEEP % "{kind: formula, outputs: {z: (x-5)^2 + y}}"))
    assert told["front"][0]["point"] == {"x": 5, "y": 0} and told["sensitivity"]["x"]["z"] > 0.9
    assert told["all_points"] == Path(told["csv_path"]).read_text(encoding="utf-8-sig")
    assert "data:image/png" in Path(told["report_path"]).read_text()


@pytest.mark.parametrize(
    "evaluator",
    [
        "{kind: command, command: touch hit}",
        "{kind: python, function: 'f.py:f'}",
    ],
)
def test_a_model_runs_no_code_without_a_person(tmp_path, evaluator):
    (tmp_path / "f.py").write_text("open('hit', 'w')")
    assert "nobody approved" in answer_to(tmp_path, SWEEP % evaluator)
    assert not (tmp_path / "hit").exists()


def test_a_model_can_neither_move_the_robot_nor_confirm_claims_alone(tmp_path):
    robot = SimulatedRobot.load("bench_arm")
    moves = "{name: s, factors: {kp: [9, 90]}, objectives: {iae: min}, evaluator: %s}"
    moves %= "{kind: robot, joint: elbow, positions: [1, 0.9]}"
    assert json.loads(answer_to(tmp_path, moves, robot=robot))["status"] == "waiting"
    assert not robot.sent
    claims = "{name: c, drafted_by: '', experiments: {e: {kind: formula, outputs: {y: 1}}},"
    claims += " claims: [{statement: s, value: 1, tolerance: 0, experiment: e}]}"
    assert json.loads(answer_to(tmp_path, claims))["status"] == "waiting"
