"""Moving the tool over DDS, and what RViz is shown."""

import math

import pytest

pytest.importorskip("rclpy")

from std_srvs.srv import Trigger
from visualization_msgs.msg import MarkerArray

from meta_agent_ros.hardware.motion.tool_goal import ToolGoal
from meta_agent_ros.ros.runtime import LATCHED

from support.both_robots import on_both, running
from support.ros_graph import eventually
from support.shaped_arm import LINKS, shaped, tool_pose


def place_at_rest(graph):
    eventually(lambda: graph.read(Trigger, "guard/at_rest").success)
    joints = graph.true_motion()["joints"]
    return tool_pose([joints[name]["position"] for name in LINKS])[:3, 3]


@on_both
def test_the_tool_goes_up_but_not_into_the_robot(robot, tmp_path, cli):
    arm = shaped(tmp_path, safety={}, collision={"floor": -0.1})
    with running(tmp_path, robot, arm) as graph:
        drawings = graph.listen(MarkerArray, "guard/markers", LATCHED)
        before = place_at_rest(graph)
        # The robot is on /clock, which the command has to find out for itself.
        assert cli("move-tool", "--by", 0, 0, "5cm", "--namespace", graph.namespace)[0] == 0
        way = place_at_rest(graph) - before
        print(f"the tool ends {math.dist(way, [0, 0, 0.05]) * 1e3:.3f} mm from its goal")
        assert way == pytest.approx([0, 0, 0.05], abs=1e-3)
        assert "base would" in graph.robot.move_tool(ToolGoal([0.115, 0.11, 0.17])).reason
        eventually(lambda: drawings and any(m.ns == "rejected path" for m in drawings[-1].markers))
    frames = {(m.ns, m.text): m.header.frame_id for m in drawings[-1].markers if m.points}
    assert frames["shapes", "lift_link"] == "lift_link" and frames["zones", "the floor"] == "world"
    assert len([m for m in drawings[-1].markers if m.color.r > 0.8 and m.color.g < 0.2]) == 2
