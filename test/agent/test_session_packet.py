import pytest
from scripted_model import ScriptedModel, call, finish, make_agent

from meta_agent_ros.agent.journal import Journal
from meta_agent_ros.errors import InputError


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
