"""Committing files, and checking launch and parameter files."""

import pytest

from meta_agent_ros.sim.robot import SimulatedRobot
from meta_agent_ros.tools.ros_files import differences

from support.manual_pages import ROOT


def test_a_commit_needs_approval_and_leaves_the_checkout_as_it_is(bench):
    repo = bench.commit(a="one", b="one", gone="one")
    head, asked = repo.head.commit, {"branch": "fix", "message": "Change a"}
    bench.put("a", "two"), bench.put("b", "two"), (bench.workspace / "gone").unlink()
    status = repo.git.status("--porcelain")
    assert bench("commit_files", paths=["a"], **asked).status == "denied"
    bench.parts["person"] = lambda question, timeout: "yes"
    for paths in ["a"], ["gone"]:
        made = repo.commit(bench.value("commit_files", paths=paths, **asked)["commit"])
    assert repo.git.diff("--name-status", head, "meta-agent/fix").split() == ["M", "a", "D", "gone"]
    assert made.parents[0].parents == (head,) and repo.head.commit == head
    assert repo.git.status("--porcelain") == status
    bench.put("c", "password: " + "x7" * 6), bench.put(".env", "A=1")
    for path in "a", "c", ".env", "../outside", ".":
        assert bench("commit_files", paths=[path], **asked).status != "ok"
    assert repo.commit("meta-agent/fix") == made


@pytest.fixture
def problems(bench):
    bench.parts["robot"] = SimulatedRobot.load("bench_arm")

    def problems(name, text):
        bench.put(name, text)
        return bench.value("check_ros_file", path=name)["problems"]

    return problems


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("p.yaml", "amcl: {ros_parameters: {a: 1}}", "should be ros__parameters"),
        ("p.yaml", "amcl: {a: 1}", "outside any node's"),
        ("p.yaml", "ns: {amcl: {ros__parameters: {pid: {p: [1, 2.5]}}}}", "ns/amcl: pid.p mixes"),
        ("p.yaml", "amcl: {ros__parameters: {a: [1}}", "p.yaml"),
        ("a.launch.py", "def generate_launch_description():\n  Node(package='a')", "line 2: Node"),
        ("a.launch.py", "def generate(): ...", "no generate_launch_description"),
        ("a.launch", '<launch><node pkg="a" type="b"/></launch>', "write exec="),
        ("a.launch", '<launch><rosparam file="a.yaml"/></launch>', "write <param from"),
        ("a.yaml", "launch:\n- group:\n  - node: {pkg: a, type: b}", "write exec="),
        ("a.yaml", "launch:\n- node: {exec: a, param: [{value: $(var b)}]}", "$(var b) has no"),
        ("a.xml", '<launch><node pkg="a" exec="$(var b)"/></launch>', "$(var b) has no <arg>"),
    ],
)
def test_a_mistake_is_named(problems, name, text, cause):
    (problem,) = problems(name, text)
    assert cause in problem


def test_our_own_files_have_no_problems(problems):
    for path in ROOT / "config/meta_agent.yaml", *ROOT.glob("launch/*.py"):
        assert problems(path.name, path.read_text()) == []


def test_parameters_are_held_to_the_running_nodes_names_and_types():
    found = list(
        differences(
            "n", {"rate": 5, "frme": "a", "on": True}, {"rate": 1.0, "frame": "", "on": False}
        )
    )
    assert found == [
        "n: rate is a double, so write 5.0",
        "n: the running node has no parameter frme; it has frame",
    ]
