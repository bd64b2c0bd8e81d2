"""docs/guides/experience.md"""

import io
import json
import re
from pathlib import Path

import pytest
import yaml

from meta_agent_ros.experience.query import Weights
from meta_agent_ros.experience.record import Record
from meta_agent_ros.experience.store import ExperienceStore
from meta_agent_ros.harness.policy import load_policy
from meta_agent_ros.store.database import Database

from support.manual_pages import blocks, commands, page

PAGE = page("experience")


@pytest.fixture(autouse=True)
def _in_a_users_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "ROS_HOME", "XDG_CONFIG_HOME":
        monkeypatch.setenv(name, str(tmp_path))


def test_the_commands_run_in_order(cli):
    with Database() as database:
        lesson = Record(kind="memory", summary="the elbow oscillates", author="model")
        ExperienceStore(database).add(lesson)
    said = {}
    for _, *words in commands(PAGE):
        code, said[words[1]], err = cli(*words)
        assert code == 0, err
    assert lesson.summary in said["list"] and lesson.summary in said["search"]
    assert (said["export"], said["import"]) == ("exported: 1\n", "imported: 0\n")
    assert "the belt slipped" in yaml.safe_load(said["prepare-session"])["text"]
    winner = yaml.safe_load(said["run-candidate-search"])["winner"]
    assert load_policy(Path("policy.json")).name == winner
    assert "opencode" in said["install"] and not Path("opencode").exists()


def test_the_policy_shapes_a_packet(cli):
    Path("mine.yaml").write_text(*blocks(PAGE, "yaml"))
    cli("harness", "log-artifact", "--input", "{summary: the belt slipped}")
    out = cli("harness", "prepare-session", "--input", "{text: belt, policy: mine.yaml}")[1]
    assert yaml.safe_load(out)["evidence"][0]["parts"]["text"] == 24


def test_the_weights_are_those_in_force():
    stated = re.findall(r"^\| `(\w+)` \| (\d+) \|", PAGE.read_text(), re.MULTILINE)
    assert {n: int(w) for n, w in stated} == Weights().model_dump(exclude={"half_life_days"})


def test_another_hosts_event_is_taken_and_listed(cli, monkeypatch):
    send, show = re.findall(r"`(?:meta-agent )?(host events?)`", PAGE.read_text())
    event = {"host": "mine", "session": "s", "kind": "task_end"}
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(json.dumps(event).encode())))
    answer = json.loads(cli(*send.split())[1])
    assert json.loads(cli(*show.split())[1]).items() >= (event | answer).items()
