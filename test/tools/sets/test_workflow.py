import json

import pytest

from meta_agent_ros.errors import InputError
from meta_agent_ros.sim.robot import SimulatedRobot

from support.scripted_model import call
from support.tool_bench import needs_sandbox

FILE = ".meta_agent/workflow.yaml"
WORKFLOW = """
name: demo
phases:
  - name: design
    allowed_tools: [write_file]
    gates:
      - {name: built, command: grep good state}
      - {name: read, evidence: read_file}
      - {name: signed, approval: It is safe.}
  - name: use
    approval_tools: sleep
"""


def gate(bench, name, **more):
    return bench("workflow_complete_gate", gate=name, **more).status


@needs_sandbox
def test_phase_is_left_only_through_its_gates(bench):
    bench.put(FILE, WORKFLOW)
    assert "not allowed in phase design" in bench("sleep", seconds=0.001).output
    assert [gate(bench, name) for name in ("built", "read", "signed")] == ["rejected"] * 3
    written = bench("write_file", path="state", content="good").provenance
    assert gate(bench, "read", evidence=written) == "rejected"
    bench("read_file", path="state")
    assert [gate(bench, "built"), gate(bench, "read")] == ["ok", "ok"]
    assert gate(bench, "signed", evidence="a person approved") == "rejected"
    assert "open gates: signed" in bench("workflow_advance").output
    bench.parts["person"] = lambda question, timeout: "yes" if "It is safe." in question else "no"
    assert gate(bench, "signed") == "ok"
    bench.put("state", "broken since")
    assert "gate built" in bench("workflow_advance").output
    assert not bench.value("workflow_status")["gates"][0]["passed"]
    bench.put("state", "good")
    assert bench.value("workflow_advance")["phase"] == "use"
    assert "needs approval" in bench("sleep", seconds=0.001).output
    assert "last phase" in bench("workflow_advance").output
    assert [phase["name"] for phase in bench.value("workflow_list_phases")] == ["design", "use"]


def test_old_evidence_and_a_reworded_or_reset_approval_do_not_count(bench, cli):
    def workflow(*words):
        where = "--workspace", bench.workspace, "--data-dir", bench.database.data_dir
        code, out, _ = cli("workflow", *words, *where, "--json")
        return [bool(each["passed"]) for each in json.loads(out)["gates"]] if code == 0 else code

    bench.put("state", "")
    bench("read_file", path="state")
    bench.put(FILE, WORKFLOW)
    assert workflow("complete", "read") == workflow("advance") == 1
    assert workflow("complete", "signed") == [False, False, True]
    assert workflow("reset") == [False] * 3 and workflow("complete", "signed")[2]
    bench.put(FILE, WORKFLOW.replace("It is safe", "It is insured"))
    assert workflow("status") == [False] * 3 and workflow("complete", "missing") == 2


def test_shipped_workflow_lets_only_a_simulated_robot_move_at_first(bench, cli):
    class Hardware:
        """The same robot, which does not say that it is simulated."""

        is_simulated = False

        def __getattr__(self, name):
            return getattr(robot, name)

    assert [cli("workflow", "init", "--workspace", bench.workspace)[0] for _ in "ab"] == [0, 2]
    robot, move = SimulatedRobot.load("bench_arm"), {"targets": {"waist": "2 deg"}}
    bench.parts["robot"] = Hardware()
    assert bench("move_joints", **move).status == "denied" and robot.sent == []
    bench.parts["robot"] = robot
    assert bench("move_joints", **move).status == gate(bench, "simulated_run") == "ok"


def test_empty_list_of_allowed_tools_allows_no_action(bench):
    bench.put(FILE, "name: x\nphases:\n- name: look\n  description:\n  allowed_tools:\n  gates:")
    assert [bench("glob").status, bench("sleep", seconds=0.001).status] == ["ok", "denied"]


def test_workflow_broken_in_mid_task_denies_all_but_stopping(bench):
    bench.put(FILE, WORKFLOW)
    robot = bench.parts["robot"] = SimulatedRobot.load("bench_arm")

    def break_it(request):
        bench.put(FILE, "phases: [")
        return [call("write_file", path="a", content=""), call("stop")]

    assert [each.status for each in bench.run(break_it).tool_calls] == ["denied", "ok"]
    assert robot.stop_reason()


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("allowed_tools", "alowed_tools", r"yaml:5: phases\.0\.alowed_tools: .*allowed_tools"),
        ("evidence: read_file", "evidence: a, command: b", "exactly one of"),
        ("name: use", "name: design", "design is used twice"),
    ],
)
def test_bad_workflow_stops_the_task_before_it_starts(bench, old, new, cause):
    bench.put(FILE, WORKFLOW.replace(old, new))
    with pytest.raises(InputError, match=cause):
        bench.run()
