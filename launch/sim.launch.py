"""A simulated robot with its guard and the agent. It takes agent.launch.py's arguments."""

from pathlib import Path

from launch.actions import DeclareLaunchArgument, IncludeLaunchDescription
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from launch import LaunchDescription


def generate_launch_description() -> LaunchDescription:
    parameters = {
        name: ParameterValue(LaunchConfiguration(name), value_type=kind)
        for name, kind in (("profile", str), ("use_sim_time", bool))
    }
    return LaunchDescription(
        [
            DeclareLaunchArgument("profile", default_value="bench_arm", description="The robot."),
            IncludeLaunchDescription(
                str(Path(__file__).with_name("agent.launch.py")),
                launch_arguments=[("profile", LaunchConfiguration("profile"))],
            ),
            Node(
                package="meta_agent_ros",
                executable="sim",
                namespace=LaunchConfiguration("namespace"),
                parameters=[parameters],
                additional_env={"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"},
                output="screen",
            ),
        ]
    )
