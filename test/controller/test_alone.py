"""GuardedController with no guard before it, on the real controller_manager and in our model."""

import math
import time
from contextlib import contextmanager

import pytest

pytest.importorskip("rclpy")

from std_msgs.msg import Bool, Float64MultiArray
from trajectory_msgs.msg import JointTrajectory

from meta_agent_ros import msg
from meta_agent_ros.hardware.control.guarded import GuardedStep, Limited, Mode
from meta_agent_ros.hardware.motion.trajectory import Trajectory
from meta_agent_ros.ros.bench.plugin import require_controller, require_plugin
from meta_agent_ros.ros.convert import trajectory_message

from support import control_arm
from support.both_robots import needs_bench, waist
from support.control_arm import HOME, JOINTS, described, guarded
from support.guard_stand_in import GuardStandIn
from support.ros_graph import eventually

TOO_MUCH = {"position": [2.6, -3, 3], "velocity": [5, -5, 5], "effort": [90, -90, 90]}


@contextmanager
def alone(folder, robot, arm, controller="arm"):
    """The graph, and the controller's reports."""
    if robot == "bench":
        require_plugin()
        require_controller()
    with control_arm.running(folder, *arm, nodes=(robot,)) as graph:
        yield graph, graph.listen(msg.GuardedState, f"{controller}/guarded_state")
        assert not graph.true_motion()["violations"]


def rests(graph):
    return all(abs(joint["velocity"]) < 0.01 for joint in graph.true_motion()["joints"].values())


def limited(states):
    return {flag for state in states[:] for flag in Limited(state.limited[0])}


def command(graph, values):
    """A function that sends them, and returns None."""
    publisher = graph.publisher(Float64MultiArray, "arm/commands")
    return lambda: publisher.publish(Float64MultiArray(data=list(map(float, values))))


@pytest.mark.parametrize(
    ("robot", "kind"),
    [("sim", "velocity"), *(pytest.param("bench", kind, marks=needs_bench) for kind in TOO_MUCH)],
)
def test_commander_that_asks_too_much_is_limited_and_stopped(robot, kind, tmp_path):
    arm = guarded(kind, safety={"estop_topic": "estop"})
    with alone(tmp_path, robot, arm) as (graph, states):
        send = command(graph, TOO_MUCH[kind])
        eventually(lambda: send() or len(states) > 30)
        assert states[-1].mode == Mode.NO_LIMITS and abs(waist(graph)["position"]) < 1e-3

        guard = GuardStandIn(graph, arm[0])
        button = graph.publisher(Bool, "estop")
        eventually(lambda: send() or states[-1].positions[0] > 1.95)
        assert limited(states) >= {Limited.RANGE, Limited.VELOCITY, Limited.ACCELERATION}

        send = command(graph, [-value for value in TOO_MUCH[kind]])
        for stop in guard.latch, lambda pressed: button.publish(Bool(data=pressed)):
            eventually(lambda: send() or states[-1].velocities[0] < -0.3)
            stop(True)
            eventually(lambda: send() or (states[-1].mode == Mode.RESTING and rests(graph)))
            assert states[-1].stopped
            stop(False)
        command(graph, [math.nan, 0, 0])()
        eventually(lambda: Limited.NOT_FINITE in limited(states))


@needs_bench
@pytest.mark.parametrize("kind", ["position", "velocity"])
def test_stream_that_ceases_at_speed_ends_at_rest(kind, tmp_path):
    arm = guarded(kind)
    with alone(tmp_path, "bench", arm) as (graph, states):
        guard = GuardStandIn(graph, arm[0])

        def send(stamp, seconds):
            speeds, places = [3.0 * seconds, 0.0, 0.0], [1.5 * seconds**2, *HOME[1:]]
            values = places if kind == "position" else speeds
            guard.send(GuardedStep(stamp, 0.01, values, speeds, speeds[0] / 5.6))

        eventually(lambda: send(time.monotonic(), 0) or states[-1].mode == Mode.PLAYING)
        began = time.monotonic()
        for index in range(1, 40):
            send(began + index * 0.01, index * 0.01)
            time.sleep(0.01)
        eventually(lambda: states[-1].mode == Mode.RESTING and rests(graph))
        modes = [state.mode for state in states]
        assert Mode.BRAKING in modes[modes.index(Mode.PLAYING) :]
        assert waist(graph)["position"] > 0.01


@needs_bench
@pytest.mark.parametrize("interface", TOO_MUCH)
def test_trajectory_controller_ahead_of_it_passes_no_limit(interface, tmp_path):
    profile, settings = described(interface)
    settings["controllers"]["arm"]["guarded"] = True
    profile["controllers"]["arm"]["hold"] = control_arm.HOLD
    with alone(tmp_path, "bench", (profile, settings), "arm_guarded") as (graph, states):
        GuardStandIn(graph, profile, "arm_guarded")
        eventually(lambda: states[-1].mode == Mode.FOLLOWING)
        goal = Trajectory.from_arrays(JOINTS, [0.9], [[2.6, *HOME[1:]]], [[0] * 3])
        publisher = graph.publisher(JointTrajectory, "arm/joint_trajectory")
        publisher.publish(trajectory_message(goal))
        eventually(lambda: waist(graph)["position"] > 1.95 and rests(graph))
        assert limited(states) >= {Limited.RANGE, Limited.VELOCITY}


@needs_bench
def test_pid_controller_behind_it_is_given_a_limited_reference(tmp_path):
    profile, settings = described("velocity")
    profile["controllers"]["arm"] |= {"kind": "position", "topic": "arm/commands"}
    settings["controllers"]["arm"] = {"parameters": {"command_interface": "velocity"}}
    settings["controllers"]["arm"]["guarded"] = True
    with alone(tmp_path, "bench", (profile, settings)) as (graph, _):
        GuardStandIn(graph, profile)
        send = command(graph, [2.6, *HOME[1:]])
        eventually(lambda: send() or (waist(graph)["position"] > 1.99 and rests(graph)))
