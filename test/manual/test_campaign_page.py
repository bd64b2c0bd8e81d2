"""docs/guides/campaigns.md. test/ros/test_run_campaign.py runs its `--on-agent`."""

import json
import os
import re
import threading
import tomllib
from pathlib import Path

import pytest
import yaml

from meta_agent_ros.agent.config import AgentConfig
from meta_agent_ros.campaign.doe.study import DoeStudy
from meta_agent_ros.campaign.plugins import read_study, shipped_studies
from meta_agent_ros.documents import Document

from support.manual_pages import blocks, commands, page
from support.scripted_model import ScriptedModel, call, finish

PAGE = page("campaigns")
SIMULATED, PUBLISHED, IN_WORDS = (words[1:] for words in commands(PAGE))
FACTORS, PAPER = blocks(PAGE, "yaml")
MODEL = """
def grasp(speed, kp, pads, material, mesh):
    return {"slip": speed / kp / pads, "rate": speed}

def evaluate(x, y):
    return (x - 5) ** 2 + y
"""
SOLVER = '#!/bin/sh\necho "{\\"slip\\": $2, \\"rate\\": $4}"\n'


@pytest.fixture(autouse=True)
def _in_a_users_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ROS_HOME", str(tmp_path))
    Path("model.py").write_text(MODEL)


@pytest.fixture
def _no_charts(monkeypatch):
    monkeypatch.setattr(DoeStudy, "report", lambda *_: ())


@pytest.fixture
def _person_who_agrees(monkeypatch):
    keyboard, terminal = os.openpty()
    done = threading.Event()

    def agree():  # again and again, because what is typed before a question does not count
        while not done.wait(0.1):
            os.write(keyboard, b"y\n")

    os.set_blocking(keyboard, False)
    (typist := threading.Thread(target=agree)).start()
    with os.fdopen(terminal) as stdin:
        monkeypatch.setattr("sys.stdin", stdin)
        yield
        done.set()
        typist.join()
    os.close(keyboard)


def answer_with(monkeypatch, *turns):
    model = ScriptedModel(*turns)
    monkeypatch.setattr(AgentConfig, "model_client", lambda *_: model)
    return model


def test_the_shipped_study_of_gains_runs_at_fewer_points(cli):
    study = yaml.safe_load(shipped_studies()[SIMULATED[-1]].read_text())
    for stage, points in zip(study["stages"], (3, 1), strict=True):
        stage["points"] = points
    Path(SIMULATED[-1]).write_text(json.dumps(study))  # a file goes before a shipped study
    code, out, err = cli(*SIMULATED, "--workers", 1)
    assert code == 0 and "1 of 1 points at fidelity long are on the Pareto front" in out, err
    assert "data:image/png" in Path(re.search("Report: (.*)", out)[1]).read_text()


def test_the_published_figures_and_the_pages_own_claim_are_reproduced(cli):
    assert "4 reproduced, 0 not reproduced" in cli(*PUBLISHED)[1]
    Path("paper.yaml").write_text(PAPER)
    assert "1 reproduced, 0 not reproduced" in cli("campaign", "run", "paper.yaml")[1]


@pytest.mark.usefixtures("_no_charts", "_person_who_agrees")
def test_a_sweep_in_words_runs_the_users_function_once_a_person_agrees(cli, monkeypatch):
    study = {"name": "sweep", "factors": {"x": [0, 10], "y": [0, 5]}, "objectives": {"z": "min"}}
    study["evaluator"] = {"kind": "python", "function": IN_WORDS[-1].split()[-1]}
    model = answer_with(monkeypatch, call("run_study", study=json.dumps(study)), finish())
    monkeypatch.setattr("meta_agent_ros.cli.task_runner.DISCOVERY", 0)  # no robot will turn up
    assert cli(*IN_WORDS)[0] == 0
    assert "has z 0, at x=5, y=0" in model.requests[1].messages[-1].text


@pytest.mark.usefixtures("_no_charts")
def test_each_command_of_the_table_does_its_part_in_the_study_of_factors(cli, monkeypatch):
    forms = {
        form.split()[0]: form
        for form in re.findall(r"^\| `(\w+ \[?[A-Z].*?)` \|", PAGE.read_text(), re.MULTILINE)
    }
    ran = set()

    def run(name, *more, **values):
        ran.add(name)
        words = [values.get(word.strip("[]"), word) for word in forms[name].split()]
        code, out, err = cli("campaign", *filter(None, words), *more)
        return code, out + err

    Path("gripper.yaml").write_text(FACTORS)
    Path("solver").write_text(SOLVER)
    Path("solver").chmod(0o755)
    code, said = run("run", "--fresh", STUDY="gripper.yaml")
    assert code == 1 and "Is the front plausible?" in said
    start = re.search(r"campaign approve (\w{4})", said)[1]
    assert re.search(rf"{start}.*gripper +waiting", run("status", ID="")[1])
    assert "(gripper): cancelled" in run("cancel", ID=start)[1]
    assert "(gripper): waiting" in run("resume", ID="last")[1]
    code, said = run("approve", ID=start)
    assert code == 0 and "of 8 points at fidelity fine" in said
    (table := Path(re.search("Results: (.*)", said)[1])).unlink()
    assert run("report", ID="")[0] == 0
    assert len(table.read_text().splitlines()) == 1 + 32 + 16 + 8

    Path("paper.txt").write_text("The margin is 2.96.")
    claim = {"statement": "Margin", "value": 2.96, "tolerance": 0.01, "page": 1, "quote": "2.96"}
    answer_with(monkeypatch, call("submit_claims", claims=[claim]))
    assert run("claims", PAPER="paper.txt", STUDY="drafted.yaml")[0] == 0
    assert yaml.safe_load(Path("drafted.yaml").read_text())["claims"] == [claim]
    assert ran == forms.keys()


def test_the_entry_point_names_a_plugin(tmp_path, monkeypatch):
    ((group, entries),) = tomllib.loads(*blocks(PAGE, "toml"))["project"]["entry-points"].items()
    ((name, target),) = entries.items()
    module, plugin = target.split(":")
    Path(f"{module}.py").write_text(
        f"from {DoeStudy.__module__} import DoeStudy\nclass {plugin}(DoeStudy): pass"
    )
    (info := tmp_path / "mine-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: mine\nVersion: 1\n")
    (info / "entry_points.txt").write_text(f"[{group}]\n{name} = {target}\n")
    monkeypatch.syspath_prepend(tmp_path)
    study = read_study(Document("study", yaml.safe_load(FACTORS) | {"plugin": name}))
    assert type(study).__name__ == plugin
