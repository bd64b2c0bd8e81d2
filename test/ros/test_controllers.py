"""The guard over DDS, before the real ros2_control on the bench and before our model of it."""

import json
import subprocess
import sys
import time

import numpy as np
import pytest

pytest.importorskip("rclpy")

from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from std_srvs.srv import SetBool

from meta_agent_ros.hardware.motion.trajectory import Trajectory
from meta_agent_ros.ros.client.session import list_parameters

from support import control_arm
from support.both_robots import PATIENT, needs_bench, on_both, running, waist
from support.control_arm import (
    HOME,
    JOINTS,
    SLUGGISH,
    described,
    each_joint,
    guarded,
    speed_slider,
    switch,
)
from support.ros_graph import eventually


def once_moving(act):
    done = []

    def watch(recording):
        if not done and abs(recording.velocity[-1:, 0]).sum() > 0.3:
            done.append(act())

    return watch


def set_active(graph, active):
    if "sim" in graph.bringup.processes:
        graph.call(SetBool, "sim/arm/set_active", data=active)
    else:
        switch(graph, **{"activate" if active else "deactivate": ["arm"]})


def doctor(cli, graph):
    """What it finds to be errors, and everything that it says."""
    options = "--namespace", graph.namespace, "--profile", graph.robot.profile_path
    checks = json.loads(cli("doctor", *options, "--use-sim-time", "--seconds", 2, "--json")[1])[
        "checks"
    ]
    errors = [c["finding"] for c in checks if c["essential"] and not c["passed"]]
    return errors, "\n".join(check["finding"] for check in checks)


@on_both
def test_loaded_arm_on_effort_is_held_moved_and_stopped_with_no_kick(robot, tmp_path):
    with running(tmp_path, robot, described("effort")) as graph:
        assert graph.robot.execute(
            Trajectory.from_arrays(JOINTS, [0.5], [HOME], [[0] * 3])
        ).completed
        shoulder = graph.true_motion()["joints"]["shoulder"]
        assert shoulder["max_effort"] < 11 and shoulder["max_velocity"] < 0.01
        far = {"waist": 1.8, "shoulder": 0.3}
        motion = graph.robot.move(far, watch=once_moving(lambda: graph.robot.stop("test")))
        assert motion.reason == "stopped: test"
        graph.reset()
        assert waist(graph)["position"] < 1 and graph.robot.move(far).completed
        assert not graph.true_motion()["violations"]


@on_both
@pytest.mark.parametrize("unprotected", [False, True])
def test_stop_moves_no_resting_arm_whose_drives_carry_its_weight(robot, unprotected, tmp_path):
    profile, settings = guarded("effort", gravity_compensated=True, unprotected=unprotected)
    with running(tmp_path, robot, (profile, settings | {"gravity_compensation": True})) as graph:
        assert graph.robot.stream("arm", np.zeros((20, 3))).completed
        graph.robot.stop("test")
        time.sleep(2)
        for name, home in zip(JOINTS, HOME, strict=True):
            assert graph.true_motion()["joints"][name]["position"] == pytest.approx(home, abs=0.02)


@needs_bench
def test_client_of_the_controller_itself_is_not_told_that_its_stopped_goal_succeeded(tmp_path):
    from action_msgs.msg import GoalStatus
    from control_msgs.action import FollowJointTrajectory
    from rclpy.action import ActionClient
    from trajectory_msgs.msg import JointTrajectoryPoint

    with running(tmp_path, "bench", described("position")) as graph:
        client = ActionClient(graph.node, FollowJointTrajectory, "arm/follow_joint_trajectory")
        eventually(client.server_is_ready)
        goal, point = FollowJointTrajectory.Goal(), JointTrajectoryPoint()
        point.positions, point.velocities, point.time_from_start.sec = (
            [1.8, *HOME[1:]],
            [0.0] * 3,
            4,
        )
        goal.trajectory.joint_names, goal.trajectory.points = JOINTS, [point]
        answer = client.send_goal_async(goal)
        eventually(lambda: answer.done() and waist(graph)["velocity"] > 0.3)
        result = answer.result().get_result_async()
        graph.robot.stop("test")
        eventually(result.done)
        assert result.result().status != GoalStatus.STATUS_SUCCEEDED
        graph.reset()
        assert waist(graph)["position"] < 1 and not graph.true_motion()["violations"]


@on_both
def test_position_arm_is_followed_through_scaling_and_deactivation(robot, tmp_path, cli):
    with running(tmp_path, robot, described("position")) as graph:
        slider = speed_slider(graph)
        slider(0.3)
        assert graph.robot.move({"waist": 0.4}).completed
        assert waist(graph)["position"] == pytest.approx(0.4, abs=0.01)
        errors, said = doctor(cli, graph)
        assert not errors and "speed scaling is 0.3" in said
        graph.robot.move(
            {"waist": -1.8}, speed=0.9, watch=once_moving(lambda: graph.robot.stop("x"))
        )
        graph.reset()
        slider(1.0)
        time.sleep(0.5)
        assert waist(graph)["position"] > -0.2 and not graph.true_motion()["violations"]

        motion = graph.robot.move(
            {"waist": 1.8}, watch=once_moving(lambda: set_active(graph, False))
        )
        assert not motion.completed and "not active" in motion.reason
        assert "not active" in eventually(lambda: graph.link.status.unready)[0]
        assert not graph.robot.move({"waist": 0.0}).verdict.accepted
        assert ["not active" in error for error in doctor(cli, graph)[0]] == [True]
        set_active(graph, True)
        graph.robot.wait_until_ready()
        assert graph.robot.move({"waist": 0.0}).completed


@on_both
def test_controller_that_aborts_is_named_in_the_result_the_status_and_the_doctor(
    robot, tmp_path, cli
):
    settings = each_joint(i_clamp_min=-1.0, i_clamp_max=1.0)
    settings["constraints.waist.trajectory"] = 0.05
    with running(tmp_path, robot, described("velocity", SLUGGISH, parameters=settings)) as graph:
        assert "aborted the trajectory" in graph.robot.move({"waist": 1.0}).reason
        assert "aborted" in eventually(lambda: graph.link.status.unready)[0]
        errors, said = doctor(cli, graph)
        assert ["aborted" in error for error in errors] == [True]
        for setting in (
            "constraints.waist.trajectory",
            "i_clamp",
            "ff_velocity_scale",
            "interpolate",
        ):
            assert setting in said


@needs_bench
def test_switch_to_another_controller_fails_the_move_and_the_next_goes_to_that(tmp_path):
    profile, settings = described("velocity")
    other = {"kind": "trajectory", "topic": "other/joint_trajectory", "joints": JOINTS, "rate": 500}
    profile["controllers"]["other"] = other
    position = {"command_interfaces": ["position"]}
    settings["controllers"]["other"] = {"active": False, "parameters": position}
    with running(tmp_path, "bench", (profile, settings)) as graph:
        watch = once_moving(lambda: switch(graph, ["other"], ["arm"]))
        assert "other has its joints" in graph.robot.move({"waist": 1.8}, watch=watch).reason
        assert graph.robot.move({"waist": 0.0}).completed and not graph.link.status.unready


@needs_bench
def test_controller_that_would_replay_a_stop_moves_only_once_that_is_turned_off(tmp_path):
    setting = "allow_trajectory_replacement"
    arm = described("position", parameters={setting: True}, **PATIENT)
    with control_arm.running(tmp_path, *arm, nodes=("bench",)) as graph:
        if setting not in list_parameters(graph.node, "arm"):
            pytest.skip(f"only a trajectory controller after 6.9.0 has {setting}")
        graph.restart("guard")
        eventually(lambda: graph.link.connected and setting in " ".join(graph.link.status.unready))
        assert f"set its {setting} to false" in graph.robot.move({"waist": 0.2}).reason
        off = Parameter(setting, value=False).to_parameter_msg()
        graph.call(SetParameters, "arm/set_parameters", parameters=[off])
        eventually(lambda: not graph.link.status.unready)
        motion = graph.robot.move({"waist": 1.8}, watch=once_moving(lambda: graph.robot.stop("x")))
        assert motion.reason == "stopped: x"
        graph.reset()
        assert waist(graph)["position"] < 1 and not graph.true_motion()["violations"]


@needs_bench
def test_continuous_joint_gets_no_step_of_a_turn(tmp_path):
    arm = control_arm.with_continuous_waist(*described("position"), tmp_path, position=6.0)
    with running(tmp_path, "bench", arm) as graph:
        assert graph.robot.execute(Trajectory.from_arrays(["waist"], [1], [0], [0])).completed
        assert waist(graph)["min_position"] > 5.99 and not graph.true_motion()["violations"]


@needs_bench
@pytest.mark.parametrize("interface", ["effort", "velocity"])
def test_loaded_joint_is_tuned_as_its_user_left_it(interface, tmp_path):
    with running(tmp_path, "bench", described(interface, SLUGGISH, bits=14), "agent") as graph:
        line = [sys.executable, "-m", "meta_agent_ros", "tune", "--namespace", graph.namespace]
        done = subprocess.run(
            [*line, "--joint", "shoulder", "--json"], capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        (shoulder,) = json.loads(done.stdout)["joints"]
        assert shoulder["after"]["iae"] < 0.5 * shoulder["before"]["iae"]
        assert not graph.true_motion()["violations"]


@needs_bench
def test_demo_runs_on_the_bench(cli, tmp_path):
    code, out, err = cli("demo", "--bench", "--json", "--data-dir", tmp_path)
    assert code == 0 and json.loads(out)["true_violations"] == [], err


def test_bench_says_what_to_install_where_ros2_control_is_missing(cli, monkeypatch):
    monkeypatch.setenv("AMENT_PREFIX_PATH", "")
    code, _, err = cli("demo", "--bench")
    assert code == 1 and "install the ros2-control" in err
