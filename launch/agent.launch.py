"""The guard and the agent, to run beside a robot's own bringup."""

from pathlib import Path

from launch.actions import DeclareLaunchArgument
from launch.conditions import IfCondition
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from launch import LaunchDescription

PARAMETERS = Path(__file__).resolve().parent.parent / "config" / "meta_agent.yaml"
ARGUMENTS = (
    ("profile", None, "The HardwareProfile: a file, or a shipped one's name."),
    ("urdf", "", "Your robot's URDF, in place of the profile's."),
    ("namespace", "", "The robot's namespace."),
    ("params_file", str(PARAMETERS), "The nodes' other parameters."),
    ("data_dir", "", "Where records go. Default: under ROS_HOME."),
    ("use_sim_time", "false", "Follow /clock."),
    ("shadow", "false", "Report verdicts, but send and stop nothing."),
    ("agent", "true", "False starts the guard alone."),
)


def node(executable: str, condition: IfCondition | None = None, **types: type) -> Node:
    values = {
        name: ParameterValue(LaunchConfiguration(name), value_type=kind)
        for name, kind in (types | {"use_sim_time": bool}).items()
    }
    return Node(
        package="meta_agent_ros",
        executable=executable,
        namespace=LaunchConfiguration("namespace"),
        parameters=[LaunchConfiguration("params_file"), values],
        additional_env={"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"},
        output="screen",
        condition=condition,
        # Meanwhile its backup holds the robot, and the new guard finds the latch.
        respawn=executable == "guard",
        respawn_delay=1.0,
    )


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription(
        [
            *(
                DeclareLaunchArgument(name, default_value=default, description=text)
                for name, default, text in ARGUMENTS
            ),
            node("guard", profile=str, urdf=str, shadow=bool, data_dir=str),
            node("agent", IfCondition(LaunchConfiguration("agent")), data_dir=str),
        ]
    )
