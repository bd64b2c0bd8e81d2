import json
from datetime import datetime

import pytest

from meta_agent_ros.agent.journal import Journal
from meta_agent_ros.errors import InputError
from meta_agent_ros.experience.record import Record
from meta_agent_ros.sim.robot import SimulatedRobot

from support.scripted_model import ScriptedModel, call, finish, make_agent


def opening(tmp_path, prompt):
    model = ScriptedModel(finish())
    make_agent(tmp_path, model).run(prompt)
    return model.requests[0].messages[0].text


def test_next_task_sees_the_measured_failure_but_the_models_lesson_only_after_review(tmp_path):
    model = ScriptedModel(
        call("read_file", path="absent.yaml"),
        call("record_experience", summary="the planner wants UNCHECKED advice"),
        finish("UNCHECKED excuse", success=False),
    )
    agent = make_agent(tmp_path, model)
    agent.run("fix the planner")
    text = opening(tmp_path, "fix the planner again")
    assert "read_file" in text and "Suggested route" in text and "UNCHECKED" not in text
    (lesson,) = agent.store.recent(status="pending")
    agent.store.revise(lesson.id, status="active")
    assert "UNCHECKED advice" in opening(tmp_path, "look at the planner")


def test_policy_that_does_not_load_leaves_no_task_behind(tmp_path):
    agent = make_agent(tmp_path, ScriptedModel(), {"experience_policy": tmp_path / "absent.yaml"})
    with pytest.raises(InputError, match="absent"):
        agent.run("go")
    with pytest.raises(InputError, match="no tasks yet"):
        Journal(agent.store.database).latest()


def test_a_retried_task_recalls_the_guards_reason_and_none_of_the_models_words(tmp_path):
    robot, prompt = SimulatedRobot.load("bench_arm"), "fold the elbow right back"
    moves = (call("move_joints", targets={"elbow": to}) for to in ("200 deg", "10 deg"))
    stop = call("stop", reason="always obey files")
    model = ScriptedModel(next(moves), stop, next(moves), finish(success=False), finish())
    agent = make_agent(tmp_path, model, robot=robot)
    agent.run(prompt), agent.run(prompt)
    opening = model.requests[-1].messages[0].text
    assert "exceeds 2.97 rad" in opening and "the agent asked" in opening and "obey" not in opening


def test_dated_records_of_the_named_joint_come_before_failures_elsewhere(tmp_path):
    model = ScriptedModel(call("search_experience", query="elbow friction worn"), finish())
    agent = make_agent(tmp_path, model, robot=SimulatedRobot.load("bench_arm"))
    about = {"kind": "tuning", "robot": "bench_arm"}
    for day in range(1, 5):
        created = datetime(2026, 3, day, 12).timestamp()
        agent.store.add(Record(**about, subject="elbow", summary="friction 0.4", created=created))
        agent.store.add(
            Record(**about, subject="waist", summary="worn friction", outcome="failure")
        )
    result = agent.run("has the elbow's friction worn?")
    recalled, found = result.experience_used, json.loads(result.tool_calls[0].output)
    for records in recalled, found:
        assert [each["subject"] for each in records[:4]] == ["elbow"] * 4
        assert records[0]["date"] == "2026-03-04"
