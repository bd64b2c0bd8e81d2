"""ros2_control's messages come with the user's ROS. Where they are absent, ours stand in."""

from typing import Any

from meta_agent_ros.errors import InputError
from meta_agent_ros.ros.message_types import message_class

CONTROLLER_STATE = "control_msgs/msg/JointTrajectoryControllerState"


def controller_state_class() -> Any:
    return _installed_or(CONTROLLER_STATE, "meta_agent_ros/msg/ControllerState")


def reports_are_readable(node: Any, controller_node: str) -> bool:
    """Not if the controller publishes them as a type that is not installed here."""
    if controller_state_class().__module__.startswith("control_msgs"):
        return True
    topic = node.resolve_topic_name(f"{controller_node}/controller_state")
    return all(i.topic_type != CONTROLLER_STATE for i in node.get_publishers_info_by_topic(topic))


def speed_scaling_class() -> Any:
    return _installed_or("control_msgs/msg/SpeedScalingFactor", "meta_agent_ros/msg/SpeedScaling")


def list_controllers_class() -> Any | None:
    """Nothing stands in for it: the simulator has no controller_manager."""
    try:
        from controller_manager_msgs.srv import ListControllers
    except ImportError:
        return None
    return ListControllers


def planning_scene_classes() -> tuple[Any, Any]:
    """MoveIt's message and service. Nothing stands in for them."""
    try:
        names = "moveit_msgs/msg/PlanningScene", "moveit_msgs/srv/GetPlanningScene"
        return message_class(names[0]), message_class(names[1])
    except InputError as error:
        raise InputError(f"collision.planning_scene: {error}; source MoveIt") from None


def _installed_or(name: str, stand_in: str) -> Any:
    try:
        return message_class(name)
    except InputError:
        return message_class(stand_in)
