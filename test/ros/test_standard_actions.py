"""The guard where MoveIt, Servo and a policy expect a controller. These need control_msgs."""

import threading
import time

import pytest

pytest.importorskip("rclpy")
pytest.importorskip("control_msgs")

import numpy as np
import yaml
from action_msgs.msg import GoalStatus
from control_msgs import action
from control_msgs.msg import JointTolerance
from rclpy.action import ActionClient
from std_msgs.msg import Float64MultiArray
from trajectory_msgs.msg import JointTrajectory

from meta_agent_ros import msg
from meta_agent_ros.hardware.motion.grip import GripGoal
from meta_agent_ros.hardware.motion.trajectory import Trajectory
from meta_agent_ros.hardware.profile import load_profile
from meta_agent_ros.hardware.wiring import wiring
from meta_agent_ros.ros.bench.plugin import package_prefix
from meta_agent_ros.ros.convert import trajectory_message
from meta_agent_ros.ros.grip_messages import goal_message, grip_of

from support.adapting import adapting_arm, arrivals, servo_point, wave
from support.both_robots import needs_bench, on_both, running, waist
from support.control_arm import HOME, JOINTS, described, with_gripper
from support.ros_graph import PATIENCE, eventually, wait_for

Result = action.FollowJointTrajectory.Result
SUCCEEDED, CANCELED, ABORTED = (
    getattr(GoalStatus, f"STATUS_{name}") for name in ("SUCCEEDED", "CANCELED", "ABORTED")
)


class MoveItHandle:
    """Finds its action as moveit_simple_controller_manager does, from the file that we print."""

    def __init__(self, graph, controller):
        printed = yaml.safe_load(wiring(graph.robot.profile, graph.namespace)["moveit"])
        entries = printed["moveit_simple_controller_manager"]
        (name,) = (name for name in entries["controller_names"] if name.endswith(controller))
        self.kind, self.joints = getattr(action, entries[name]["type"]), entries[name]["joints"]
        self.client = ActionClient(graph.node, self.kind, f"{name}/{entries[name]['action_ns']}")
        assert self.client.wait_for_server(PATIENCE)
        time.sleep(0.5)  # for the server's side of the match
        self.feedback = []

    def send(self, goal):
        sending = self.client.send_goal_async(goal, lambda m: self.feedback.append(m.feedback))
        assert wait_for(sending, PATIENCE) and sending.result().accepted
        return sending.result()

    def end(self, handle):
        ending = handle.get_result_async()
        assert wait_for(ending, PATIENCE)
        return ending.result().status, ending.result().result


def plan(graph, to, seconds=None, **fields):
    """From where the joints are, with accelerations that jump, as MoveIt's do."""
    state = graph.robot.state()
    start = np.array([state[name].position for name in JOINTS])
    way = np.array([to - start[0], 0, 0])
    seconds = seconds or 2 * np.sqrt(abs(way[0]) / 8)
    s = np.linspace(0, 1, 11)[:, None]
    shape = np.where(
        s < 0.5, [2 * s**2, 4 * s, 4 + 0 * s], [1 - 2 * (1 - s) ** 2, 4 - 4 * s, 0 * s - 4]
    )
    rows = [start + shape[0] * way, shape[1] * way / seconds, shape[2] * way / seconds**2]
    trajectory = Trajectory.from_arrays(JOINTS, s * seconds, *rows)
    return action.FollowJointTrajectory.Goal(trajectory=trajectory_message(trajectory), **fields)


def under_way(graph):
    eventually(lambda: abs(graph.robot.state()["waist"].velocity) > 0.2)


@on_both
def test_follow_joint_trajectory(robot, tmp_path):
    with running(tmp_path, robot, adapting_arm()) as graph:
        arm = MoveItHandle(graph, "arm")
        status, result = arm.end(arm.send(plan(graph, 0.5)))
        assert (status, result.error_code) == (SUCCEEDED, Result.SUCCESSFUL), result.error_string
        assert "adapted" in result.error_string
        assert waist(graph)["position"] == pytest.approx(0.5, abs=0.01)
        desired = [each.desired.positions[0] for each in arm.feedback]
        assert len(desired) > 3 and desired[0] < 0.25 < desired[-1]
        assert max(abs(each.error.positions[0]) for each in arm.feedback) < 0.05

        status, result = arm.end(arm.send(plan(graph, 2.5)))
        assert (status, result.error_code) == (ABORTED, Result.INVALID_GOAL)
        assert "waist: position 2.5" in result.error_string

        handle = arm.send(plan(graph, -1.5, 4))
        under_way(graph)
        handle.cancel_goal_async()
        assert arm.end(handle)[0] == CANCELED
        eventually(lambda: not graph.link.status.moving)
        assert waist(graph)["position"] > -0.5

        first = arm.send(plan(graph, -1.5, 4))
        under_way(graph)
        second = arm.send(plan(graph, 1.0))
        status, result = arm.end(first)
        assert (status, result.error_code) == (ABORTED, Result.INVALID_GOAL)
        assert "replaced" in result.error_string and arm.end(second)[0] == SUCCEEDED

        strict = [JointTolerance(name="waist", position=1e-4)]
        status, result = arm.end(arm.send(plan(graph, 0.0, path_tolerance=strict)))
        assert (status, result.error_code) == (ABORTED, Result.PATH_TOLERANCE_VIOLATED)
        eventually(lambda: not graph.link.status.moving)

        handle = arm.send(plan(graph, -1.5, 4))
        under_way(graph)
        graph.robot.stop("test")
        status, result = arm.end(handle)
        assert (status, result.error_string) == (ABORTED, "stopped: test") and result.error_code
        graph.reset()
        assert not graph.true_motion()["violations"]


@on_both
@pytest.mark.parametrize("kind", ["GripperCommand", "ParallelGripperCommand"])
def test_gripper(robot, kind, tmp_path, cli):
    if (robot, kind) == ("bench", "GripperCommand") and not package_prefix("gripper_controllers"):
        pytest.skip("Kilted and later have only the parallel gripper controller")
    arm = with_gripper(*described("position"), type=f"control_msgs/action/{kind}")
    with running(tmp_path, robot, arm) as graph:
        hand = MoveItHandle(graph, "hand")
        status, result = hand.end(hand.send(goal_message(hand.kind, "elbow", GripGoal(0.9))))
        assert status == SUCCEEDED and result.reached_goal and hand.feedback
        assert grip_of(result, "").position == pytest.approx(0.9, abs=0.011)
        assert hand.end(hand.send(goal_message(hand.kind, "elbow", GripGoal(3.0))))[0] == ABORTED
        assert graph.robot.grip("hand", GripGoal(1.0)).reached_goal
        where = "--namespace", graph.namespace, "--profile", graph.robot.profile_path
        assert "hand: 1 serving" in cli("doctor", *where, "--use-sim-time", "--seconds", 0.5)[1]
        assert "effort 99" in graph.robot.grip("hand", GripGoal(0.5, 99)).failure

        def stop_once_it_moves():
            eventually(lambda: "hand" in graph.link.status.moving)
            graph.robot.stop("test")

        threading.Thread(target=stop_once_it_moves).start()
        assert graph.robot.grip("hand", GripGoal(-2.0)).failure == "stopped: test"
        graph.reset()
        assert graph.true_motion()["joints"]["elbow"]["position"] > -1.5


@on_both
@pytest.mark.parametrize("kind", ["trajectory", "position"])
def test_a_jittery_stream_of_targets(robot, kind, tmp_path):
    with running(tmp_path, robot, adapting_arm(kind)) as graph:
        verdicts = graph.listen(msg.Verdict, "guard/verdicts")
        is_point = kind == "trajectory"
        message_type = JointTrajectory if is_point else Float64MultiArray
        publisher, began = graph.publisher(message_type, "guard/arm/command"), graph.robot.now()
        for due, target in (stream := arrivals(wave, 2.8, 50, jitter=0.02)):
            while graph.robot.now() < began + due:  # its clock slows on a busy machine
                time.sleep(0.002)
            point = trajectory_message(servo_point(target, 50))
            publisher.publish(point if is_point else Float64MultiArray(data=target))
        eventually(lambda: abs(waist(graph)["position"] - stream[-1][1][0]) < 0.01)
        assert verdicts and [each.message for each in verdicts if not each.accepted] == []
        assert not graph.robot.stop_reason() and abs(stream[-1][1][0] - HOME[0]) > 1


@needs_bench
def test_a_profile_is_drafted_from_the_running_robot(tmp_path, cli):
    arm = with_gripper(*described("position"), type="control_msgs/action/ParallelGripperCommand")
    with running(tmp_path, "bench", arm) as graph:
        output = tmp_path / "live.yaml"
        code, _, said = cli(
            "profile", "import", "--live", "--namespace", graph.namespace, "-o", output
        )
        assert code == 0, said
        drafted, stated = load_profile(output), graph.robot.profile
    fields = {"kind", "topic", "joints", "rate"}
    assert {name: c.model_dump(include=fields) for name, c in drafted.controllers.items()} == {
        name: c.model_dump(include=fields) for name, c in stated.controllers.items()
    }
    assert drafted.urdf and drafted.joints.keys() == stated.joints.keys()
