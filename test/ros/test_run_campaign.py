import json
import re
from pathlib import Path

import pytest

from meta_agent_ros.errors import MetaAgentError
from meta_agent_ros.hardware.profile.controller import Gains

from support.manual_pages import ROOT, blocks, page
from support.patient_arm import patient_graph

START = Gains(6, 3, 1.2)
MOVE = {"kind": "robot", "joint": "elbow", "positions": [1.0, 0.8], "inputs": {"ki": 300, "kd": 5}}


@pytest.fixture(scope="module")
def arm_graph(ros, tmp_path_factory):
    config = (folder := tmp_path_factory.mktemp("graph")) / "agent.yaml"
    config.write_text(json.dumps({"workspaces": str(tmp_path_factory.getbasetemp())}))
    with patient_graph(folder, agent={"config": config}) as graph:
        yield graph


def write_study(folder, *gains):
    study = {"name": "stiffness", "factors": {"kp": {"values": gains}}, "evaluator": MOVE}
    (folder / "study.yaml").write_text(json.dumps(study | {"objectives": {"iae": "minimize"}}))
    return str(folder / "study.yaml")


def test_a_goal_waits_at_its_checkpoint_then_runs_on_the_robot(arm_graph, tmp_path):
    from meta_agent_ros.ros.client.campaign import request_campaign

    node, heard = arm_graph.node, []
    waiting = request_campaign(node, write_study(tmp_path, 40, 200), approve=lambda _: False)
    assert waiting["status"] == "waiting" and waiting["progress"]["done"] == 0
    done = request_campaign(node, resume=waiting["id"], approve=bool, emit=heard.append)
    assert done["success"] and done["front"][0]["point"] == {"kp": 200}, done
    assert heard[-1].data["total"] == 2 and heard[-1].data["campaign_id"] == waiting["id"]
    assert arm_graph.robot.gains("elbow") == START and not arm_graph.true_motion()["violations"]
    with pytest.raises(MetaAgentError, match="No such file"):
        request_campaign(node, str(tmp_path / "none.yaml"))


def test_a_goal_reads_no_other_folder_and_runs_no_code(arm_graph, tmp_path):
    from meta_agent_ros.ros.client.campaign import request_campaign

    with pytest.raises(MetaAgentError, match="may not work in"):
        request_campaign(arm_graph.node, str(ROOT / "config/models.yaml"))
    path = Path(write_study(tmp_path, 40))
    code = {"evaluator": {"kind": "command", "command": f"touch {tmp_path}/ran"}}
    path.write_text(json.dumps(json.loads(path.read_text()) | code))
    with pytest.raises(MetaAgentError, match="trust_network"):
        request_campaign(arm_graph.node, str(path), approve=bool)
    assert not (tmp_path / "ran").exists()


def test_cancel_amid_a_point_restores_the_gains_and_does_not_fail_the_point(arm_graph, tmp_path):
    from meta_agent_ros.ros.client.campaign import request_campaign

    robot = arm_graph.robot
    ended = request_campaign(
        arm_graph.node,
        write_study(tmp_path, 50, 60, 70),
        approve=bool,
        should_cancel=lambda: robot.gains("elbow") != START,
    )
    assert ended["status"] == "cancelled" and not ended["progress"]["failed"], ended
    assert robot.gains("elbow") == START


def test_the_manuals_claim_is_reproduced_on_the_agent(arm_graph, cli, tmp_path, monkeypatch):
    guide = page("campaigns")
    flag = re.search(r"`(--[\w-]+)` runs it on the agent node", guide.read_text())[1]
    monkeypatch.chdir(tmp_path)  # which is not the agent's folder
    Path("paper.yaml").write_text(blocks(guide, "yaml")[1])
    code, out, err = cli("campaign", "run", "paper.yaml", flag, "--namespace", arm_graph.namespace)
    assert code == 0 and "claims: 1 reproduced" in out, err
    assert Path(re.search("Report: (.*)", out)[1]).is_relative_to(arm_graph.data_dir)


def test_a_campaign_in_the_terminal_reaches_the_robot_once_approved(arm_graph, cli, tmp_path):
    options = "--namespace", arm_graph.namespace, "--data-dir", tmp_path
    assert "real robot" in cli("campaign", "run", write_study(tmp_path, 9000), *options)[2]
    assert "the guard refused the gains" in cli("campaign", "approve", "last", *options)[2]
