"""What the LeRobot plug-in does, over DDS and without LeRobot."""

import math

import pytest

pytest.importorskip("rclpy")

from diagnostic_msgs.msg import DiagnosticArray

from meta_agent_ros import msg
from meta_agent_ros.errors import InputError, RobotError
from meta_agent_ros.hardware.motion.lerobot_mapping import MappingOptions
from meta_agent_ros.ros.client.policy_robot import PolicyRobot
from meta_agent_ros.ros.convert import verdict_of

from support.adapting import adapting_arm
from support.both_robots import running
from support.control_arm import HOME, JOINTS
from support.ros_graph import eventually

FEATURES = [f"{name}.pos" for name in reversed(JOINTS)]


def test_actions_in_degrees_move_the_joints_and_each_change_is_published_and_counted(tmp_path):
    profile, settings = adapting_arm("position")
    # Two nodes of this process hear the states, and on a busy machine fall behind faster ones.
    with running(tmp_path, "sim", (profile, settings | {"state_rate": 50})) as graph:
        verdicts = graph.listen(msg.Verdict, "guard/verdicts")
        diagnostics = graph.listen(DiagnosticArray, "/diagnostics")
        robot = PolicyRobot(FEATURES, MappingOptions("degrees"), graph.namespace)
        try:
            action = robot.observation()
            assert action["elbow.pos"] == pytest.approx(math.degrees(HOME[2]), abs=0.1)
            action["waist.pos"] = 15.0
            eventually(lambda: robot.send(action) and robot.observation()["waist.pos"] > 14.9)
            assert graph.robot.state()["waist"].position == pytest.approx(0.262, abs=0.01)
            far = eventually(lambda: [each for each in verdicts if each.interventions])[0]
            (change,) = verdict_of(far).interventions
            assert (change.cause, change.joints) == ("far", ("waist",))
            assert -0.27 < change.deviations[0] < -0.02

            def counts():
                statuses = (status for array in diagnostics for status in array.status)
                return {pair.key: pair.value for status in statuses for pair in status.values}

            eventually(lambda: int(counts().get("adapted", 0)))
            with pytest.raises(InputError, match="must have exactly"):
                robot.send({"waist.pos": 0.0})
            graph.robot.stop("test")
            with pytest.raises(RobotError, match="stopped until reset: test"):
                eventually(lambda: not robot.send(action))
        finally:
            robot.close()
