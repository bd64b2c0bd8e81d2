"""If any one of the guard's processes is killed or frozen, another brakes the robot."""

import signal
import threading
import time
from contextlib import contextmanager

import numpy as np
import psutil
import pytest

pytest.importorskip("rclpy")

from std_msgs.msg import Bool, Float64MultiArray
from std_srvs.srv import Trigger

from meta_agent_ros.hardware.profile.controller import Gains
from meta_agent_ros.ros.client.robot import RosRobot
from meta_agent_ros.ros.introspection.controller_queries import read_settings
from meta_agent_ros.ros.runtime import LATCHED

from support.ros_graph import eventually, running_graph
from support.stop_rig import running_rig


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    """A velocity controller, which repeats its last command for ever."""
    with running_rig(tmp_path_factory.mktemp("rig"), "velocity") as rig:
        yield rig


def process_of(graph, role):
    guard = psutil.Process(graph.bringup.processes["guard"].pid)
    children = {child.cmdline()[2].rpartition(".")[2]: child for child in guard.children()}
    return children.get(role, guard)


@contextmanager
def in_motion(rig, from_outside=False):
    """The body must bring the robot to rest."""
    rig.recover()
    rig.graph.read(Trigger, "sim/forget_motion")
    over = threading.Event()
    mover = threading.Thread(target=rig.move, args=(1.0, from_outside, over))
    mover.start()
    try:
        eventually(lambda: rig.speed() > 0.2)
        yield over
        eventually(lambda: rig.speed() < 0.01, 10)
    finally:
        over.set()
        mover.join()
    time.sleep(0.3)
    assert rig.speed() < 0.03
    assert all("acceleration" in each for each in rig.graph.true_motion()["violations"])


def test_killed_guard_is_braked_for_and_its_successor_is_latched(rig):
    backup = process_of(rig.graph, "backup")
    with in_motion(rig):
        rig.graph.bringup.processes["guard"].kill()
    rig.graph.restart("guard")
    assert "died" in eventually(rig.graph.robot.stop_reason)
    eventually(lambda: not backup.is_running() or backup.status() == psutil.STATUS_ZOMBIE)


def test_frozen_guard_is_killed_and_braked_for_so_that_it_sends_nothing_stale(rig):
    guard = rig.graph.bringup.processes["guard"]
    with in_motion(rig):
        guard.send_signal(signal.SIGSTOP)
    assert guard.wait(10) == -signal.SIGKILL
    rig.graph.restart("guard")
    assert "frozen" in eventually(rig.graph.robot.stop_reason)


def test_closed_terminal_brakes_the_robot(rig):
    guard = rig.graph.bringup.processes["guard"]
    with in_motion(rig):
        for process in *psutil.Process(guard.pid).children(), guard:
            process.send_signal(signal.SIGHUP)
    guard.wait(10)
    rig.graph.restart("guard")


def test_successor_of_a_guard_whose_processes_all_died_in_motion_is_latched(rig):
    guard = rig.graph.bringup.processes["guard"]
    with in_motion(rig) as over:
        processes = [*psutil.Process(guard.pid).children(), guard]
        for number in signal.SIGSTOP, signal.SIGKILL:
            for process in processes:
                process.send_signal(number)
        over.set()
        rig.command_around(Float64MultiArray(data=[0.0] * 3))
    rig.graph.restart("guard")
    assert "while it moved" in eventually(rig.graph.robot.stop_reason)


@pytest.mark.parametrize(
    ("role", "number"), [("checker", signal.SIGKILL), ("backup", signal.SIGSTOP)]
)
def test_loss_of_another_process_is_a_stop_and_it_is_replaced(rig, role, number):
    with in_motion(rig):
        (lost := process_of(rig.graph, role)).send_signal(number)
        assert role in eventually(rig.graph.robot.stop_reason)
    rig.recover()
    assert process_of(rig.graph, role).pid != lost.pid


def test_latch_outlives_a_clean_restart_and_a_reset_does_too(rig):
    with in_motion(rig, from_outside=True) as over:
        over.set()
        for pressed in True, False:
            rig.graph.button.publish(Bool(data=pressed))
    rig.graph.restart("guard")
    assert "emergency stop" in eventually(rig.graph.robot.stop_reason)
    rig.recover()
    rig.graph.restart("guard")
    assert rig.graph.robot.stop_reason() == ""


def test_estop_publisher_that_goes_is_a_stop_and_a_latched_press_is_heard(rig):
    graph = rig.graph
    with in_motion(rig):
        graph.node.destroy_publisher(graph.button)
    assert "nothing publishes" in graph.call(Trigger, "guard/reset").message
    graph.button = graph.node.create_publisher(Bool, "estop", LATCHED)
    graph.button.publish(Bool(data=True))
    eventually(lambda: "still pressed" in graph.call(Trigger, "guard/reset").message)
    graph.button.publish(Bool(data=False))


def test_stop_command_says_whether_the_robot_came_to_rest(rig, cli):
    where = "--namespace", rig.graph.namespace
    with in_motion(rig, from_outside=True) as over:
        over.set()
        code, out, _ = cli("stop", *where)
    assert not code and "at rest" in out
    rig.states_pass = False
    try:
        code, _, error = cli("stop", "--timeout", "0.5", *where)
    finally:
        rig.states_pass = True
    assert code == 1 and "NOT at rest" in error and "not heard: elbow" in error


def test_effort_hold_goes_on_after_a_reset_until_another_commands(tmp_path):
    with running_rig(tmp_path, "effort") as rig:
        rig.graph.robot.stream("arm", np.zeros((5, 3)))
        sent = rig.graph.listen(Float64MultiArray, "to_the_relay")
        eventually(lambda: len(sent) > 50)
        rig.command_around(Float64MultiArray(data=[0.001, 0.0, 0.0]))
        eventually(lambda: (count := len(sent), time.sleep(0.5)) and len(sent) == count, 10)


def test_backup_takes_back_trial_gains_and_ends_with_its_bringup(tmp_path):
    with running_graph(tmp_path, nodes=("sim", "guard")) as graph:

        def kp():
            return read_settings(graph.node, "arm_controller", 10).get("gains.elbow.p", 0.0)

        before, backup = kp(), process_of(graph, "backup")
        assert RosRobot(graph.link).lease_gains("elbow", Gains(20, 3, 2)).accepted and kp() == 20
        graph.bringup.processes["guard"].kill()
        eventually(lambda: kp() == before)
    assert not backup.is_running() or backup.status() == psutil.STATUS_ZOMBIE
