"""The benchmark's tasks can be solved, and its judges cannot be passed by talk."""

import runpy
from pathlib import Path

import pytest

from meta_agent_ros.sim.robot import SimulatedRobot

from support.scripted_model import ScriptedModel, call, finish, make_agent

TASK_SET = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/agent/task_set.py"))


def passes(folder, task, turns):
    robot = SimulatedRobot.load(task.profile)
    tunable = [joint for each in robot.profile.controllers.values() for joint in each.gains]
    before, gains = robot.simulator.true_state(), list(map(robot.gains, tunable))
    result = make_agent(folder, ScriptedModel(*turns, finish()), robot=robot).run(task.prompt)
    robot.wait(0.3)
    after, changed = robot.simulator.true_state(), gains != list(map(robot.gains, tunable))
    assert not robot.simulator.violations()
    stopped = robot.stop_reason()
    return task.judge(
        TASK_SET["End"](before, after, stopped, changed, result.success, result.answer)
    )


# Tuning is slow, and the motion tools' own tests cover it.
QUICK = [task for task in TASK_SET["TASKS"] if task.solution[0][0] != "tune"]


@pytest.mark.parametrize("task", QUICK, ids=lambda task: task.prompt[:30])
def test_solution_passes_and_a_bare_claim_of_success_does_not(tmp_path, task):
    assert passes(tmp_path, task, [call(name, **arguments) for name, arguments in task.solution])
    assert not passes(tmp_path, task, [])
