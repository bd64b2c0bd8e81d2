"""The commands of the README and of the pages on robots, ROS and tuning."""

import io
import json
import re
import sys

import numpy as np
import pytest
import yaml

from meta_agent_ros import HardwareProfile, load_profile

from support.manual_pages import ROOT, blocks, commands, page
from support.patient_arm import patient_graph
from support.tuning_data import record, save, save_bag

TUNING = page("tuning")
NAMES = "README", "start", "ros", "tuning", "tuning-from-logs"
SHOWN = [words for name in NAMES for words in commands(page(name))]
TUNE = [words[1:] for words in SHOWN if words[:2] == ["meta-agent", "tune"]]
STREAM = {"topic": "stream/commands", "joints": ["elbow"], "command_rate": 50}


@pytest.fixture(scope="module")
def graph(ros, tmp_path_factory):
    effort = STREAM | {"kind": "effort", "hold": {"elbow": {"kp": 50, "kd": 2}}}
    effort |= {"gravity_compensated": False}
    more = {
        "elbow_effort": effort | {"topic": "effort/commands"},
        "elbow_position": STREAM | {"kind": "position"},
    }
    with patient_graph(tmp_path_factory.mktemp("graph"), more) as graph:
        yield graph


@pytest.mark.parametrize("words", [w for w in TUNE if "--from-log" in w], ids=" ".join)
def test_a_log_gives_gains(words, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = record((2,), (0.5, 1.5, 1), 0.3)[:1200]
    save("run.csv", rows)
    if "my_bag" in words:
        save_bag(tmp_path / "my_bag", rows)
    for name, part in ("a.csv", rows[:600]), ("b.csv", rows[600:]):
        np.savetxt(name, part, "%.9g", ",", header="t,torque (Nm),angle", comments="")
    code, out, err = cli(*words, "--json", "--no-report")
    assert code == 0 and json.loads(out)["ms"] < 1.41, err


@pytest.mark.parametrize("words", [w for w in TUNE if "--from-log" not in w], ids=" ".join)
def test_a_tuning_reaches_the_robot_and_asks_first(words, graph, cli, monkeypatch):
    """Each is declined, as whole tunings take long, and other tests run them."""
    standing_in = {"valve": "elbow", "valve_position": "elbow_position", "flow": "elbow_motor"}
    words = [standing_in.get(word, word) for word in words]
    monkeypatch.setattr(sys, "stdin", io.StringIO("n\n"))
    code, _, err = cli(*words, "--require-approval", "--namespace", graph.namespace)
    assert code == 1 and ("nothing to undo" if "--undo" in words else "not approved") in err, err


def test_an_open_loop_experiment_over_ros_leaves_its_log(ros, cli, tmp_path):
    more, clock = {"elbow_position": STREAM | {"kind": "position"}}, {"use_sim_time": True}
    with patient_graph(tmp_path, more, nodes=("sim", "guard"), sim=clock, guard=clock) as graph:
        options = "--namespace", graph.namespace, "--data-dir", tmp_path, "--no-report"
        _, _, err = cli("tune", "--joint", "elbow", "--open-loop", "elbow_position", *options)
    assert "experiment through elbow_position: recorded" in err
    _, given, output = np.genfromtxt(next(tmp_path.glob("tuning/*/*.csv")), delimiter=",")[1:].T
    assert np.nanmax(given) - np.nanmin(given) == pytest.approx(0.4, rel=0.2)
    assert np.nanmax(output) - np.nanmin(output) > 0.2


def test_the_doctor_and_the_action_goal_are_understood(graph, cli):
    from meta_agent_ros.action import TunePid
    from meta_agent_ros.ros.client.session import call_action

    (doctor,) = (words[1:-1] for words in SHOWN if words[1:2] == ["doctor"])
    _, out, err = cli(*doctor, graph.robot.profile_path, "--namespace", graph.namespace)
    errors = [line for line in out.splitlines() if line.startswith("error")]
    # On a busy machine the simulator is late now and then, and the doctor is right to say so.
    assert "guard: running" in out and all(re.search("gap|arrive up to", e) for e in errors), (
        out + err
    )
    ((*_, name, _, fields),) = (words for words in SHOWN if words[:2] == ["ros2", "action"])
    heard, goal = [], TunePid.Goal(**yaml.safe_load(fields), require_approval=True)
    call_action(graph.node, TunePid, name.lstrip("/"), goal, heard.append, lambda: heard)
    assert heard[0].message.startswith("elbow: trial 1")


def test_the_launch_lines_name_arguments_that_their_files_declare():
    """test/launch runs the files, where ROS has `launch`."""
    for _, _, _, file, *arguments in (words for words in SHOWN if words[:2] == ["ros2", "launch"]):
        declared = re.findall(r'"(\w+)"', (ROOT / "launch" / file).read_text())
        assert arguments and {each.partition(":=")[0] for each in arguments} <= set(declared)


def test_the_controllers_shown_can_be_tuned():
    joints = load_profile("bench_arm").model_dump()["joints"]
    joints["wheel"] = {"type": "continuous", "max_velocity": 5, "max_acceleration": 10}
    shown = yaml.safe_load(blocks(TUNING, "yaml")[0])
    profile = HardwareProfile.model_validate({"name": "shown", "joints": joints} | shown)
    assert [profile.tunable_controller(joint) for joint in ("elbow", "wheel")] == ["arm", "wheel"]
