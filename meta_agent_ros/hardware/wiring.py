"""What to tell MoveIt, Servo, Nav2, teleop and ros2_control, so that they work with the guard."""

from collections.abc import Iterator
from typing import Any

import yaml

from meta_agent_ros.hardware.control.guarded import PLUGIN
from meta_agent_ros.hardware.profile import HardwareProfile
from meta_agent_ros.hardware.profile.controller import Controller

# MoveIt gives up on a trajectory that runs longer than this allows, and `adapt` may stretch it.
_EXECUTION = {"allowed_execution_duration_scaling": 1.5, "allowed_goal_duration_margin": 2.0}
_SERVO_TYPES = {"trajectory_msgs/msg/JointTrajectory", "std_msgs/msg/Float64MultiArray"}


def wiring(profile: HardwareProfile, namespace: str = "") -> dict[str, str]:
    """For each program that could command this robot, text to paste or to save."""
    guard = "/".join(["", *filter(None, namespace.split("/")), "guard"])
    parts = {
        "moveit": list(_moveit(profile, guard)),
        "servo": list(_servo(profile, guard)),
        "nav2": [_nav2(f"{guard}/{name}/command", c) for name, c in _bases(profile)],
        "teleop": [_teleop(f"{guard}/{name}/command", c) for name, c in _bases(profile)],
        "ros2_control": list(_ros2_control(profile, guard)),
    }
    return {program: "\n".join(texts) for program, texts in parts.items() if texts}


def _moveit(profile: HardwareProfile, guard: str) -> Iterator[str]:
    entries: dict[str, Any] = {}
    taken: set[str] = set()
    for name, controller in profile.controllers.items():
        if controller.kind == "trajectory":
            entry = {"type": "FollowJointTrajectory", "action_ns": "follow_joint_trajectory"}
        elif controller.kind == "gripper":
            entry = {"type": controller.message_type.rpartition("/")[2], "action_ns": "gripper_cmd"}
        else:
            continue
        own = {"default": taken.isdisjoint(controller.joints), "joints": list(controller.joints)}
        entries[f"{guard}/{name}"] = entry | own
        taken.update(controller.joints)
    if entries:
        manager = "moveit_simple_controller_manager"
        yield "# MoveIt: save this as your moveit_controllers.yaml.\n" + _dumped(
            {
                "moveit_controller_manager": f"{manager}/MoveItSimpleControllerManager",
                "trajectory_execution": _EXECUTION,
                manager: {"controller_names": list(entries), **entries},
            }
        )


def _servo(profile: HardwareProfile, guard: str) -> Iterator[str]:
    for name, controller in profile.controllers.items():
        if controller.message_type in _SERVO_TYPES and controller.kind != "effort":
            yield f"# Servo, through {name}: set these in its parameters.\n" + _dumped(
                {
                    "command_out_topic": f"{guard}/{name}/command",
                    "command_out_type": controller.message_type.replace("/msg/", "/"),
                    "publish_joint_positions": controller.kind != "velocity",
                    "publish_joint_velocities": controller.kind != "position",
                    "publish_joint_accelerations": False,
                }
            )


def _ros2_control(profile: HardwareProfile, guard: str) -> Iterator[str]:
    types: dict[str, Any] = {}
    nodes: dict[str, Any] = {}
    notes = ["# ros2_control: merge this into your controllers file.\n"]
    for name, controller in profile.controllers.items():
        if not controller.streams_to_joints:
            continue
        node, _, leaf = controller.topic.rpartition("/")
        own = {"joints": list(controller.joints), "interface_name": controller.kind, "guard": guard}
        if controller.message_type.endswith("MultiDOFCommand"):
            pid, node = node, f"{node}_guarded"
            own["command_joints"] = [f"{pid.rpartition('/')[2]}/{j}" for j in controller.joints]
            notes.append(
                f"# Activate {node} with {pid}. In the profile, give {name} the node {pid},\n"
                f"# the topic {node}/commands and no type.\n"
            )
        elif not node or leaf != "commands":
            notes.append(f"# {name} is not one of ros2_control's: it needs unprotected: true.\n")
            continue
        types[node.rpartition("/")[2]] = {"type": PLUGIN}
        nodes[node] = {"ros__parameters": own}
    if types:
        yield "".join(notes) + _dumped({"controller_manager": {"ros__parameters": types}, **nodes})


def _bases(profile: HardwareProfile) -> list[tuple[str, Controller]]:
    return [(name, c) for name, c in profile.controllers.items() if c.kind == "base"]


def _nav2(topic: str, controller: Controller) -> str:
    stamped = {"enable_stamped_cmd_vel": controller.message_type.endswith("Stamped")}
    sections = {
        "/**": {"ros__parameters": stamped},
        "collision_monitor": {"ros__parameters": {"cmd_vel_out_topic": topic}},
    }
    return (
        "# Nav2: merge this into its parameters. Nodes that publish cmd_vel themselves, such as\n"
        f"# docking_server, need the remapping  cmd_vel:={topic}\n{_dumped(sections)}"
    )


def _teleop(topic: str, controller: Controller) -> str:
    stamped = str(controller.message_type.endswith("Stamped")).lower()
    return "# Teleop:\n" + "".join(
        f"ros2 run {program} --ros-args -p {parameter}:={stamped} -r cmd_vel:={topic}\n"
        for program, parameter in (
            ("teleop_twist_keyboard teleop_twist_keyboard", "stamped"),
            ("teleop_twist_joy teleop_node", "publish_stamped_twist"),
        )
    )


def _dumped(data: Any) -> str:
    return yaml.safe_dump(data, sort_keys=False)
