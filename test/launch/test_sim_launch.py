import pytest

pytest.importorskip("launch_pytest", reason="launch_pytest comes with a ROS install only")

import launch_pytest
from launch.actions import IncludeLaunchDescription

from launch import LaunchDescription
from meta_agent_ros import srv
from meta_agent_ros.ros.client.guard_link import GuardLink
from meta_agent_ros.ros.client.robot import RosRobot
from meta_agent_ros.ros.client.session import call_service, ros_session
from meta_agent_ros.share import share_dir

from support.ros_graph import PATIENCE, eventually


@launch_pytest.fixture
def simulated_arm(tmp_path):
    arguments = {"namespace": "launched", "data_dir": str(tmp_path)}
    source = str(share_dir() / "launch" / "sim.launch.py")
    return LaunchDescription([IncludeLaunchDescription(source, launch_arguments=arguments.items())])


@pytest.mark.launch(fixture=simulated_arm)
def test_launched_arm_moves_within_its_limits_only(tmp_path):
    with ros_session("launched") as node:
        robot = RosRobot(GuardLink(node))
        robot.wait_until_ready(PATIENCE)
        assert robot.move({"waist": 0.3}).completed
        eventually(lambda: robot.state()["waist"].position > 0.29)
        assert "position" in robot.move({"waist": 3.1}).reason
        status = call_service(node, srv.GetStatus, "agent/get_status", timeout=PATIENCE)
        assert status.data_dir == str(tmp_path)
