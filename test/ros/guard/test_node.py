"""The guard process over real DDS, judged by the controller's topic and the true motion."""

import math
import signal
import time

import numpy as np
import pytest
import yaml

pytest.importorskip("rclpy")

from diagnostic_msgs.msg import DiagnosticArray
from std_msgs.msg import Bool, Float64MultiArray
from std_srvs.srv import Trigger
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from meta_agent_ros import msg, srv
from meta_agent_ros.errors import RobotError
from meta_agent_ros.hardware.profile import find_profile, load_profile
from meta_agent_ros.hardware.profile.controller import Gains
from meta_agent_ros.ros.client.robot import RosRobot

from support.ros_graph import eventually, running_graph

JOINTS = ["waist", "shoulder", "elbow"]
CONTROLLER = "arm_controller/joint_trajectory"
POSE = [0.0, -0.5, 1.0]


def edited_profile(folder, **sections):
    data = load_profile("bench_arm").model_dump(mode="json", exclude_defaults=True)
    data["safety"] |= sections.pop("safety", {})
    (folder / "arm.yaml").write_text(yaml.safe_dump(data | sections))
    return folder / "arm.yaml"


@pytest.fixture(scope="module")
def graph(tmp_path_factory):
    folder = tmp_path_factory.mktemp("guard")
    profile = edited_profile(folder, safety={"estop_topic": "estop"})
    settings = {"settings": find_profile("bench_arm").with_suffix(".sim.yaml")}
    with running_graph(folder, profile, ("sim", "guard"), estop="estop", sim=settings) as graph:
        graph.sent = graph.listen(JointTrajectory, CONTROLLER)
        graph.verdicts = graph.listen(msg.Verdict, "guard/verdicts")
        graph.commands = graph.publisher(JointTrajectory, "guard/arm/command")
        yield graph


def trajectory(*rows, joints=JOINTS, times=None):
    points = []
    for row, seconds in zip(rows, times or range(1, len(rows) + 1), strict=True):
        rest = [0.0] * len(row)
        points.append(JointTrajectoryPoint(positions=row, velocities=rest, accelerations=rest))
        points[-1].time_from_start.sec = seconds
    return JointTrajectory(joint_names=joints, points=points)


def verdict_on(graph, message):
    graph.verdicts.clear()
    graph.commands.publish(message)
    return eventually(lambda: graph.verdicts)[0]


def speed(graph, joint):
    return abs(graph.true_motion()["joints"][joint]["velocity"])


def wait_for_rest(graph):
    eventually(lambda: not graph.link.status.moving and speed(graph, "waist") < 0.005)
    time.sleep(0.3)  # the guard's own joint states may be a little behind


def begin_long_move(graph):
    goal = -2.5 if graph.robot.state()["waist"].position > 0 else 2.5
    # A topic loses what is sent before a restarted guard is discovered. A goal is sent again.
    graph.robot.move({"waist": graph.robot.state()["waist"].position})
    assert verdict_on(graph, trajectory([goal, -0.5, 1.0], times=[8])).accepted
    eventually(lambda: speed(graph, "waist") > 0.1)
    return goal


def assert_stopped_short_of(graph, goal):
    eventually(lambda: speed(graph, "waist") < 0.01)
    assert abs(graph.true_motion()["joints"]["waist"]["position"] - goal) > 0.3
    assert not graph.true_motion()["violations"]


def test_only_the_accepted_command_appears_on_the_controllers_topic(graph):
    graph.sent.clear()
    for cause, message in [
        ("elbow: position 3.1", trajectory([0.0, -0.5, 3.1], times=[9])),
        ("waist: velocity", trajectory([2.5, -0.5, 1.0])),
        ("nan", trajectory([0.0, math.nan, 1.0])),
        ("inf", trajectory([math.inf, -0.5, 1.0])),
        ("no points", trajectory()),
        ("2 positions", trajectory(POSE, [0.0, 0.0])),
        ("knee", trajectory([0.0], joints=["knee"])),
        ("repeated", trajectory(POSE, joints=["waist", "waist", "elbow"])),
        ("increase", trajectory(POSE, POSE, times=[2, 2])),
        ("bytes", JointTrajectory(joint_names=["x" * 2**20] * 9)),
    ]:
        verdict = verdict_on(graph, message)
        assert not verdict.accepted and cause in verdict.message, verdict.message
    assert verdict_on(graph, trajectory([0.2, -0.5, 1.0])).accepted
    eventually(lambda: graph.true_motion()["joints"]["waist"]["position"] > 0.19)
    wait_for_rest(graph)
    assert [list(sent.points[-1].positions) for sent in graph.sent] == [[0.2, -0.5, 1.0]]


def test_rejection_carries_joint_quantity_time_value_and_limit(graph):
    request = {"trajectory": trajectory([3.0], joints=["waist"], times=[9]), "hold_others": True}
    verdict = graph.call(srv.ValidateCommand, "guard/validate_command", **request).verdict
    (found,) = verdict.violations
    assert (found.joint, found.quantity) == ("waist", "position")
    assert (found.time, found.value, found.limit) == pytest.approx((9, 3, math.radians(170)), 1e-2)


def test_planned_move_arrives_and_is_recorded(graph):
    motion = graph.robot.move({"waist": -0.4})
    assert motion.completed, motion.reason
    assert motion.recording.reference[-1, 0] == pytest.approx(-0.4, abs=0.01)
    eventually(lambda: abs(graph.robot.state()["waist"].position + 0.4) < 0.01)


def test_emergency_stop_brakes_and_latches_until_released_and_reset(graph):
    button = graph.button
    goal = begin_long_move(graph)
    button.publish(Bool(data=True))
    assert_stopped_short_of(graph, goal)
    assert "stopped until reset" in verdict_on(graph, trajectory(POSE, times=[5])).message
    assert "still pressed" in graph.call(Trigger, "guard/reset").message
    button.publish(Bool(data=False))
    graph.reset()


def test_silent_robot_stops_the_motion(graph):
    goal, simulator = begin_long_move(graph), graph.bringup.processes["sim"]
    simulator.send_signal(signal.SIGSTOP)
    try:
        assert "stale state" in eventually(graph.robot.stop_reason)
    finally:
        simulator.send_signal(signal.SIGCONT)
    assert_stopped_short_of(graph, goal)
    graph.reset()


def test_lease_of_a_commander_that_falls_silent_is_taken_back(graph):
    robot, before = RosRobot(graph.link), graph.robot.gains("elbow")
    assert "kp" in robot.lease_gains("elbow", Gains(601, 3, 2)).message
    assert robot.lease_gains("elbow", Gains(20, 3, 2)).accepted
    assert robot.gains("elbow") == Gains(20, 3, 2)
    robot.close()
    eventually(lambda: graph.robot.gains("elbow") == before)


def test_a_commander_takes_back_gains_that_a_lost_guard_left_in_mid_ramp(graph):
    robot, before = RosRobot(graph.link), graph.robot.gains("elbow")
    assert robot.lease_gains("elbow", Gains(20, 3, 2)).accepted
    graph.restart("guard")
    graph.wait_until_ready()
    eventually(lambda: graph.robot.lease_gains("elbow", Gains(12, 3, 1.5)).accepted)
    assert graph.robot.commit_gains("elbow").accepted
    robot.release_gains("elbow")
    robot.close()
    assert graph.robot.gains("elbow") == before


def test_diagnostics_name_a_node_that_publishes_around_the_guard(graph):
    heard = graph.listen(DiagnosticArray, "/diagnostics")
    rival = graph.node.create_publisher(JointTrajectory, CONTROLLER, 1)
    warning = f"{graph.node.get_name()} also publishes on"
    eventually(lambda: any(warning in array.status[0].message for array in heard))
    graph.node.destroy_publisher(rival)


def test_ctrl_c_on_the_guard_brakes_first_and_a_new_guard_takes_over(graph):
    goal, guard = begin_long_move(graph), graph.bringup.processes["guard"]
    graph.restart("guard")
    assert guard.returncode == 0
    assert_stopped_short_of(graph, goal)
    eventually(lambda: not graph.link.status.stop_reason and not graph.link.status.unready)
    assert graph.robot.move({"waist": 0.0}).completed


def test_commander_is_told_when_its_guard_is_replaced_in_mid_motion(graph, monkeypatch):
    # As if the new guard had come up before the old one was missed.
    monkeypatch.setattr("meta_agent_ros.ros.client.guard_link._GUARD_SILENCE", math.inf)
    monkeypatch.setattr("meta_agent_ros.ros.client.robot._FEEDBACK_SILENCE", 3.0)

    wait_for_rest(graph)

    def kill(recording):
        graph.bringup.processes["guard"].kill()

    with pytest.raises(RobotError, match="restarted"):
        pytest.fail(graph.robot.move({"waist": 1.0}, speed=0.2, watch=kill).reason)


def test_shadow_mode_reports_verdicts_and_publishes_nothing(tmp_path):
    with running_graph(tmp_path, nodes=("sim", "guard"), guard={"shadow": True}) as graph:
        graph.verdicts = graph.listen(msg.Verdict, "guard/verdicts")
        graph.commands = graph.publisher(JointTrajectory, "guard/arm/command")
        verdict = verdict_on(graph, trajectory([0.2, -0.5, 1.0]))
        assert verdict.accepted and verdict.shadow
        assert graph.node.count_publishers(f"{graph.namespace}/{CONTROLLER}") == 0


def test_motion_follows_simulated_time(tmp_path):
    clock = {"use_sim_time": True}
    with running_graph(tmp_path, nodes=("sim", "guard"), sim=clock, guard=clock) as graph:
        assert graph.robot.now() < 1000
        assert graph.robot.move({"waist": 0.3}).completed
        eventually(lambda: graph.true_motion()["joints"]["waist"]["position"] > 0.29)


def test_velocity_stream_that_falls_silent_is_stopped(tmp_path):
    stream = {"kind": "velocity", "topic": "waist/commands", "joints": ["waist"], "ramp": True}
    profile = edited_profile(tmp_path, controllers={"waist": stream | {"unprotected": True}})
    with running_graph(tmp_path, profile, ("sim", "guard")) as graph:
        sent = graph.listen(Float64MultiArray, "waist/commands")
        commands = graph.publisher(Float64MultiArray, "guard/waist/command")
        while speed(graph, "waist") < 0.2:
            commands.publish(Float64MultiArray(data=[0.3]))
            time.sleep(0.01)
        eventually(lambda: sent[-1].data[0] == 0 and speed(graph, "waist") < 0.01)
        assert graph.true_motion()["joints"]["waist"]["position"] < 1


def test_base_driven_at_a_wall_stops_short_of_it(tmp_path):
    (tmp_path / "room.yaml").write_text("obstacles: [{min: [0.5, -1], max: [0.6, 1]}]")
    room = {"settings": tmp_path / "room.yaml"}
    with running_graph(tmp_path, "turtlebot3_burger", ("sim", "guard"), sim=room) as graph:
        motion = graph.robot.stream("base", np.tile([0.2, 0.0], (200, 1)))
        assert "no room to brake" in motion.reason
        truth = graph.true_motion()
        assert not truth["violations"] and 0.05 < truth["base"]["pose"][0] < 0.4
