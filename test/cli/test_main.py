import os
import re
import subprocess
import sys

import pytest
import typer

from meta_agent_ros.cli.arguments import command_first
from meta_agent_ros.cli.main import build_app

from support.manual_pages import ROOT


def test_version(cli):
    stated = re.search("<version>(.*)</version>", (ROOT / "package.xml").read_text())[1]
    assert cli("--version")[:2] == (0, f"meta-agent {stated}\n")


def test_a_shell_can_complete_a_command():
    asked = {
        "_META_AGENT_COMPLETE": "complete_bash",
        "COMP_WORDS": "meta-agent wir",
        "COMP_CWORD": "1",
    }
    run = sys.executable, "-c", "from meta_agent_ros.cli.main import main; main()"
    assert subprocess.check_output(run, env=os.environ | asked, text=True).split() == ["wiring"]


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("--namespace left stop", "stop --namespace left"),
        ("--timeout 3 --namespace=left stop", "stop --timeout 3 --namespace=left"),
        ("--json --mode robotics STOP the arm --namespace left", "stop --namespace left"),
        ("--data-dir d experience list", "experience list --data-dir d"),
        ("--session stop go", "ask --session stop go"),
        ("ask stop", "ask stop"),
        ("turn left", "ask turn left"),
        ("help", "--help"),
        ("", "ask"),
    ],
)
def test_a_command_is_found_wherever_its_options_stand(typed, meant):
    assert command_first(typed.split(), typer.main.get_command(build_app())) == meant.split()


@pytest.mark.parametrize(
    ("typed", "meant"),
    [("stpo", "stop"), ("tnue elbow", "tune"), ("--json experiance search a belt", "experience")],
)
def test_a_mistyped_command_is_not_sent_to_a_model(cli, typed, meant):
    code, _, err = cli(*typed.split())
    assert code == 2 and f"did you mean `{meant}`" in err


def test_stop_reaches_the_guard_when_nothing_can_be_written(ros, arm_graph):
    run = sys.executable, "-m", "meta_agent_ros", "--namespace", arm_graph.namespace, "stop"
    subprocess.run(run, env=os.environ | {"ROS_HOME": f"{os.devnull}/home"}, check=False)
    assert "by the operator" in arm_graph.robot.stop_reason()


def test_help_lists_each_command_once_and_the_robot_s_first(cli):
    listed = re.findall(r"^  ([a-z][a-z-]+)  ", cli("--help")[1], re.MULTILINE)
    assert sorted(listed) == sorted(typer.main.get_command(build_app()).commands)
    assert listed.index("stop") < listed.index("ask") < listed.index("cron")
