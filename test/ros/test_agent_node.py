import json
import signal
import subprocess
import sys
import time

import psutil
import pytest

pytest.importorskip("rclpy")

from meta_agent_ros import srv
from meta_agent_ros.experience.record import Record
from meta_agent_ros.experience.store import ExperienceStore
from meta_agent_ros.ros.client.session import call_service, ros_session
from meta_agent_ros.store.database import Database

from support.ros_graph import eventually

META_AGENT = [sys.executable, "-m", "meta_agent_ros"]


def meta_agent(*arguments):
    return subprocess.run([*META_AGENT, *map(str, arguments)], capture_output=True, text=True)


def test_experience_that_another_process_wrote_is_served(arm_graph):
    with Database(arm_graph.data_dir) as database:
        for summary in "the belt slipped", "the cable snagged":
            ExperienceStore(database).add(Record(kind="note", summary=summary))

    def query(**fields):
        found = arm_graph.call(srv.QueryExperience, "agent/query_experience", **fields)
        return [record.summary for record in found.records]

    assert query() == ["the cable snagged", "the belt slipped"]
    assert query(text="belt")[0] == "the belt slipped"
    assert query(kind="trial") == []


def test_operator_can_stop_and_reset_and_the_status_shows_it(arm_graph):
    def reason():
        return arm_graph.call(srv.GetStatus, "agent/get_status").guard.stop_reason

    assert meta_agent("stop", "--namespace", arm_graph.namespace).returncode == 0
    assert eventually(reason) == "by the operator"
    assert meta_agent("reset", "--namespace", arm_graph.namespace).stdout == "ready\n"
    eventually(lambda: not reason())


def test_second_robot_beside_the_first_is_apart_and_ctrl_c_leaves_no_process(arm_graph, tmp_path):
    options = ["--profile", "turtlebot3_burger", "--namespace", "second", "--data-dir", tmp_path]
    with subprocess.Popen([*META_AGENT, "bringup", "--sim", "--no-recorder", *options]) as bringup:
        try:
            with ros_session("second") as node:
                profile = call_service(node, srv.GetProfile, "guard/get_profile", timeout=60)
                call_service(node, srv.GetStatus, "agent/get_status", timeout=60)
                call_service(node, srv.Stop, "guard/stop", srv.Stop.Request(reason="first"))
                time.sleep(0.5)  # for the latch to reach the disk
                started = psutil.Process(bringup.pid).children()
                next(p for p in started if p.cmdline()[2].endswith("guard.node")).kill()
                again = call_service(node, srv.Stop, "guard/stop", timeout=60, repeatable=True)
            children = psutil.Process(bringup.pid).children(recursive=True)
        finally:
            bringup.send_signal(signal.SIGINT)
    assert again.stop_reason == "first"
    assert profile.name == "turtlebot3_burger" and not arm_graph.robot.stop_reason()
    assert bringup.returncode == 0 and len(children) == 5
    assert not any(child.is_running() for child in children)


def test_demo_refuses_the_unsafe_command_halves_the_error_and_leaves_records(tmp_path):
    done = meta_agent("demo", "--json", "--data-dir", tmp_path)
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    (elbow,) = result["joints"]
    assert "Refused: elbow" in done.stderr and result["true_violations"] == []
    assert elbow["after"]["iae"] <= elbow["before"]["iae"] / 2
    listed = meta_agent("experience", "list", "--kind", "trial", "--json", "--data-dir", tmp_path)
    trials = json.loads(listed.stdout)["records"]
    assert len(trials) == elbow["trials"]
    shown = meta_agent("experience", "show", trials[0]["id"][:8], "--json", "--data-dir", tmp_path)
    assert json.loads(shown.stdout)["trace"]["time"]
