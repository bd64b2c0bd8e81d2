import pytest

from meta_agent_ros.errors import StoreError
from meta_agent_ros.sim.robot import SimulatedRobot
from meta_agent_ros.tools.tool import tool

from support.scripted_model import ScriptedModel, call, make_agent


@pytest.mark.parametrize("before", [[], ["get_state"], ["fill_disk"]])
def test_the_stop_tool_needs_no_store(tmp_path, before):
    robot = SimulatedRobot.load("bench_arm")

    def refuse_writes():
        agent.store.database.query(
            "CREATE TRIGGER full BEFORE INSERT ON task_events BEGIN SELECT RAISE(FAIL, 'full'); END"
        )

    def reply(request):
        if "fill_disk" not in before:
            refuse_writes()
        return [*map(call, before), call("stop", reason="asked to")]

    tools = [tool(risk="low", name="fill_disk")(refuse_writes)]
    agent = make_agent(tmp_path, ScriptedModel(reply), robot=robot, tools=tools)
    with pytest.raises(StoreError):
        agent.run("halt")
    assert "asked to" in robot.stop_reason()
