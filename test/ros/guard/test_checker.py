"""Checks and hooks run in their own process, so none of them holds up a brake."""

import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

pytest.importorskip("rclpy")

from std_msgs.msg import Float64MultiArray

from meta_agent_ros import msg, srv
from meta_agent_ros.hardware.motion.trajectory import Trajectory
from meta_agent_ros.hardware.profile.controller import Gains
from meta_agent_ros.ros.bringup import Bringup

from support.control_arm import JOINTS, described, running
from support.installed_hook import installed_hook
from support.ros_graph import eventually
from support.stop_machine import with_streams

# Each waits while the file `hold` exists, and objects to what `forbid` names.
HOOKS = """
import pathlib, time
from meta_agent_ros import Finding, Hook, Severity
from meta_agent_ros.validation.hooks import Stage

def check(action):
    folder = pathlib.Path({folder!r})
    while (folder / "hold").exists():
        (folder / "held").touch()
        time.sleep(0.01)
    if (folder / ("forbid " + action.kind + " after" * bool(action.outputs))).exists():
        yield Finding("forbidden", Severity.CRITICAL)

HOOKS = [Hook("before", check), Hook("after", check, Stage.AFTER)]
"""


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("checker")
    profile, settings = with_streams(*described("velocity", state_timeout=0.5), ["velocity"])
    profile["controllers"]["arm"]["joints"] = JOINTS[:2]
    del profile["controllers"]["arm"]["gains"]["elbow"]
    profile["controllers"]["velocity"]["joints"] = ["elbow"]
    settings["controllers"]["velocity"]["active"] = True
    parameters = settings["controllers"]["arm"]["parameters"]
    for name in [name for name in parameters if "elbow" in name]:
        del parameters[name]
    with (
        installed_hook(folder, HOOKS.format(folder=str(folder))),
        running(folder, profile, settings, ("sim", "guard"), use_sim_time=False) as graph,
    ):
        graph.folder = folder
        yield graph


@pytest.fixture
def graph(shared):
    yield shared
    for pattern in "hold", "held", "forbid *":
        for path in shared.folder.glob(pattern):
            path.unlink()
    shared.reset()


def speed(graph, joint="waist"):
    return abs(graph.true_motion()["joints"][joint]["velocity"])


def far_side(graph):
    return {"waist": -1.8 * np.sign(graph.robot.state()["waist"].position + 1e-9)}


def test_stop_does_not_wait_for_a_hook_and_ends_what_that_was_checking(graph):
    with ThreadPoolExecutor() as threads:
        threads.submit(graph.robot.move, goal := far_side(graph), speed=0.1)
        eventually(lambda: speed(graph) > 0.1)
        (graph.folder / "hold").touch()
        try:
            second = threads.submit(type(graph.robot)(graph.link).move, goal)
            eventually((graph.folder / "held").exists)
            graph.robot.stop("test")
            eventually(lambda: speed(graph) < 0.01)
            graph.reset()
        finally:
            (graph.folder / "hold").unlink()
        assert "ended while it was checked: stopped: test" in second.result().reason
    assert speed(graph) < 0.01


def test_slow_check_still_joins_a_motion_under_way(graph):
    with ThreadPoolExecutor() as threads:
        first = threads.submit(graph.robot.move, far_side(graph), speed=0.1)
        eventually(lambda: speed(graph) > 0.1)
        (graph.folder / "hold").touch()
        second = threads.submit(type(graph.robot)(graph.link).move, {"waist": 0.2})
        eventually((graph.folder / "held").exists)
        time.sleep(0.3)
        (graph.folder / "hold").unlink()
        assert second.result().completed and "replaced" in first.result().reason


def test_longest_trajectory_is_judged_while_a_stream_runs(graph):
    here = np.array([graph.robot.state()[joint].position for joint in JOINTS[:2]])
    times = 0.5 + np.arange(20_000) * 0.002
    still = np.zeros((len(times), 2))
    longest = Trajectory.from_arrays(JOINTS[:2], times, here + still, still, still)
    commands = graph.publisher(Float64MultiArray, "guard/velocity/command")
    with ThreadPoolExecutor() as threads:
        verdict = threads.submit(graph.robot.validate, longest)
        while not verdict.done():
            commands.publish(Float64MultiArray(data=[-0.05]))
            time.sleep(0.01)
    assert verdict.result().accepted and not graph.robot.stop_reason()
    assert graph.true_motion()["joints"]["elbow"]["position"] < 0.99


def test_hooks_judge_streams_gains_and_what_has_ended(graph):
    for name in "stream", "gains", "trajectory after":
        (graph.folder / f"forbid {name}").touch()
    eventually(lambda: not graph.link.status.moving)
    assert "forbidden" in graph.robot.stream("velocity", np.zeros((50, 1))).reason
    asked = {"controller": "velocity", "values": [0.0]}
    assert not graph.call(srv.ValidateCommand, "guard/validate_command", **asked).verdict.accepted
    assert "forbidden" in graph.robot.lease_gains("waist", Gains(16, 0, 0)).message
    graph.robot.move({"waist": 0.0})
    assert "forbidden" in eventually(graph.robot.stop_reason)


def test_huge_streamed_command_is_refused_unread(graph):
    verdicts = graph.listen(msg.Verdict, "guard/verdicts")
    commands = graph.publisher(Float64MultiArray, "guard/velocity/command")
    commands.publish(Float64MultiArray(data=[0.0] * 5000))
    assert "bytes" in eventually(lambda: verdicts)[0].message


def test_hook_that_does_not_load_ends_the_guard_with_its_name(tmp_path):
    hook = installed_hook(tmp_path, "HOOKS = [1]")
    with hook, (tmp_path / "log").open("w") as log, Bringup(log=log) as nodes:
        nodes.start("guard", {"profile": "bench_arm"})
        assert eventually(nodes.exited) == {"guard": 2}
    assert "own_hooks:HOOK_0) is not a Hook" in (tmp_path / "log").read_text()
