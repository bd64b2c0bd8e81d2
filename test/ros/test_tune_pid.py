import json
import subprocess
import sys
from pathlib import Path

import pytest

from meta_agent_ros.experience.store import ExperienceStore
from meta_agent_ros.hardware.motion.trajectory import Trajectory
from meta_agent_ros.hardware.profile.controller import Gains
from meta_agent_ros.store.database import Database
from meta_agent_ros.tuning.request import TuneRequest

from support.patient_arm import patient_graph

SLUGGISH = Gains(6, 3, 1.2)
ELBOW = TuneRequest(("elbow",))


@pytest.fixture(scope="module")
def arm_graph(ros, tmp_path_factory):
    with patient_graph(tmp_path_factory.mktemp("graph")) as graph:
        yield graph


@pytest.fixture(autouse=True)
def sluggish_elbow(arm_graph):
    """So that the gains or the stop that a failed test leaves behind do not fail the next."""
    robot = arm_graph.robot
    if robot.stop_reason():
        arm_graph.reset()
    if robot.gains("elbow") != SLUGGISH:
        assert robot.lease_gains("elbow", SLUGGISH).accepted
        assert robot.commit_gains("elbow").accepted


def command(graph, *arguments, typed="", verb="tune"):
    line = [sys.executable, "-m", "meta_agent_ros", verb, "--namespace", graph.namespace]
    return subprocess.run([*line, *arguments], input=typed, capture_output=True, text=True)


def test_another_process_gets_progress_and_a_result_and_can_undo_it(arm_graph):
    done = command(arm_graph, "--joint", "elbow", "--json")
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    (elbow,) = result["joints"]
    assert done.stderr.count("elbow: trial") == elbow["trials"]
    assert elbow["after"]["iae"] < 0.5 * elbow["before"]["iae"]
    assert arm_graph.robot.gains("elbow") == Gains(result["kp"], result["ki"], result["kd"])
    assert elbow["figures"]["inertia"]["value"] == pytest.approx(0.13, rel=0.2)
    measured = command(arm_graph, "--joint", "elbow", verb="identify")
    assert measured.returncode == 0 and "phase margin" in measured.stdout, measured
    assert Path(result["report_path"]).exists() and not arm_graph.true_motion()["violations"]
    undone = command(arm_graph, "--undo", "--require-approval", typed="y\n")
    assert "put back" in undone.stdout and arm_graph.robot.gains("elbow") == SLUGGISH


def test_the_released_action_still_answers(arm_graph):
    import meta_agent_ros.action as action
    from meta_agent_ros.ros.client.session import call_action

    goal = action.TunePid.Goal(joints=["elbow"], max_trials=1)
    result = call_action(arm_graph.node, action.TunePid, "agent/tune_pid", goal, bool, bool)
    assert not result.success and "max_trials is 1" in result.message


def test_the_commission_action_names_a_bad_goal_and_can_be_cancelled(arm_graph):
    from meta_agent_ros.action import Commission
    from meta_agent_ros.ros.client.session import call_action

    def send(**fields):
        goal, heard = Commission.Goal(**fields), []
        name = "agent/commission"
        return call_action(arm_graph.node, Commission, name, goal, heard.append, lambda: heard)

    assert "expected one of payload" in send(measurement="weight").message
    assert "no baseline" in send(measurement=Commission.Goal.CHECK).message
    result = send(measurement=Commission.Goal.LIMITS, joints=["waist"])
    assert not result.success and "cancel" in result.message


def test_stiff_gains_do_not_jolt_a_joint_that_lags_its_command(arm_graph):
    robot = arm_graph.robot
    target = robot.state()["elbow"].position + 0.5
    there = Trajectory.from_arrays(["elbow"], [1.2], [target], [0], [0])
    assert "did not arrive: elbow" in robot.execute(there, settle=0.05).reason
    assert abs(robot.state()["elbow"].position - target) > 0.02
    assert robot.lease_gains("elbow", Gains(500, 5000, 12)).accepted
    assert robot.move({"elbow": target - 0.5}, speed=0.3).completed
    robot.release_gains("elbow")
    assert robot.gains("elbow") == SLUGGISH and not arm_graph.true_motion()["violations"]


def test_a_declined_trial_and_an_unknown_joint_have_their_exit_codes(arm_graph):
    declined = command(arm_graph, "--joint", "elbow", "--require-approval", typed="n\n")
    assert declined.returncode == 1 and "not approved" in declined.stderr
    unknown = command(arm_graph, "--joint", "knee")
    assert unknown.returncode == 2 and "knee is not a joint" in unknown.stderr


def test_cancel_in_mid_trial_restores_the_gains(arm_graph):
    from meta_agent_ros.ros.client.tuning import request_tuning

    robot = arm_graph.robot
    result = request_tuning(
        arm_graph.node, ELBOW, should_cancel=lambda: robot.gains("elbow") != SLUGGISH
    )
    assert not result.success and "cancelled" in result.message
    assert robot.gains("elbow") == SLUGGISH


def test_a_guard_killed_in_mid_trial_does_not_leave_the_trial_gains(arm_graph):
    from meta_agent_ros.ros.client.tuning import request_tuning

    def replace_the_guard_once():
        if not replaced and arm_graph.link.status.leased and arm_graph.link.status.moving:
            replaced.append(arm_graph.robot.gains("elbow"))
            arm_graph.bringup.processes["guard"].kill()
            arm_graph.restart("guard")

    replaced = []
    result = request_tuning(arm_graph.node, ELBOW, should_cancel=replace_the_guard_once)
    assert not result.success and "the starting gains are in force" in result.message
    assert replaced[0] != arm_graph.robot.gains("elbow") == SLUGGISH
    assert "died" in arm_graph.robot.stop_reason()
    arm_graph.reset()


def test_killing_the_agent_in_mid_trial_stops_the_joint_and_restores_the_gains(arm_graph):
    from meta_agent_ros.errors import RobotError
    from meta_agent_ros.ros.client.tuning import request_tuning

    from support.ros_graph import eventually

    robot, heard, agent = arm_graph.robot, [], arm_graph.bringup.processes["agent"]

    def kill_once_new_gains_move_it():
        if robot.gains("elbow") != SLUGGISH and abs(robot.state()["elbow"].velocity) > 0.1:
            agent.kill()
            raise RobotError("killed")

    with pytest.raises(RobotError, match="killed"):
        request_tuning(
            arm_graph.node, ELBOW, heard.append, should_cancel=kill_once_new_gains_move_it
        )
    eventually(lambda: robot.gains("elbow") == SLUGGISH)
    eventually(lambda: abs(arm_graph.true_motion()["joints"]["elbow"]["velocity"]) < 0.01)
    with Database(arm_graph.data_dir) as database:
        store = ExperienceStore(database)
        (last,) = store.recent(limit=1)
        assert last.summary == heard[-1].message and store.trace(last.id)["time"]
