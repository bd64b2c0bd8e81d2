"""The recorder beside a real guard: what it shows, what it saves, and that nothing needs it."""

import json

import psutil
import pytest

pytest.importorskip("rclpy")

from diagnostic_msgs.msg import DiagnosticArray
from sensor_msgs.msg import JointState

from meta_agent_ros.experience.store import ExperienceStore
from meta_agent_ros.recordings.bag import read_messages
from meta_agent_ros.store.database import Database

from support.patient_arm import patient_graph
from support.ros_graph import eventually

RECORDER = "meta_agent_ros.ros.guard.recorder"


def recorder_of(graph):
    children = psutil.Process(graph.bringup.processes["guard"].pid).children()
    return next((each for each in children if each.cmdline()[2:3] == [RECORDER]), None)


def test_recorder_is_replaceable_survives_a_bad_disk_and_outlives_a_killed_guard(cli, tmp_path):
    """One robot for all of these, since each start takes seconds."""
    with patient_graph(tmp_path, nodes=("sim", "guard"), guard={"recorder": True}) as graph:
        said, folder = graph.listen(DiagnosticArray, "/diagnostics"), graph.data_dir / "incidents"

        def warns_of(words):
            return any(words in each.status[0].message for each in said[-1:])

        alive = [first := eventually(lambda: recorder_of(graph))]
        motion = graph.robot.move({"shoulder": -0.3}, watch=lambda _: alive and alive.pop().kill())
        assert motion.completed and not graph.robot.stop_reason()
        eventually(lambda: "the guard's recorder died" in (tmp_path / "nodes.log").read_text())
        eventually(lambda: recorder_of(graph) not in (None, first))

        tables = graph.listen(JointState, "guard/margins")
        margins = eventually(lambda: [each for each in tables if each.name])[-1]
        assert margins.position[margins.name.index("waist")] == pytest.approx(2.967, abs=0.01)
        shown = cli("status", "--namespace", graph.namespace)[1]
        assert "bench_arm: ready" in shown and "2.97 rad" in shown and "(max 70)" in shown

        graph.data_dir.mkdir(exist_ok=True)
        folder.write_text("in the folder's place")
        graph.robot.stop("first")
        eventually(lambda: warns_of("the last incident was not saved"))
        folder.unlink()
        graph.reset()
        assert graph.robot.move({"waist": 0.3}).completed

        recorder = recorder_of(graph)
        graph.bringup.processes["guard"].kill()
        eventually(lambda: list(folder.glob("*.mcap")))
        with Database(graph.data_dir) as database:
            (record,) = eventually(lambda: ExperienceStore(database).recent(kind="incident"))
        eventually(lambda: not recorder.is_running() or recorder.status() == psutil.STATUS_ZOMBIE)

    told = json.loads(cli("explain", "--data-dir", graph.data_dir, "--json")[1])
    assert told["trigger"] == "death" and record.subject == told["cause"]["subject"] == "guard"
    read = list(read_messages(next(folder.glob("*.mcap"))))
    states = [each for each in read if each.topic.endswith("joint_states")]
    assert states[0].message.position[0] < 0.01 < 0.29 < states[-1].message.position[0]
    assert states[-1].time > told["time"]
    sent = [each.message for each in read if each.topic.endswith("guard/sent/arm")]
    assert any(each.points[-1].positions[0] == pytest.approx(0.3) for each in sent)
