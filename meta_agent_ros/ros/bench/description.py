"""The robot description and the controllers.yaml that a user of this arm would have."""

from collections.abc import Container, Mapping
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element, SubElement, tostring

from meta_agent_ros.errors import InputError
from meta_agent_ros.hardware.control.guarded import PLUGIN
from meta_agent_ros.hardware.control.settings import UNKNOWN_BEHAVIOURS, ControllerSettings
from meta_agent_ros.hardware.importing import urdf
from meta_agent_ros.hardware.profile import HardwareProfile
from meta_agent_ros.hardware.profile.controller import Controller
from meta_agent_ros.ros.bench.plugin import package_prefix
from meta_agent_ros.sim.arm import Arm
from meta_agent_ros.sim.parameters import controller_settings, is_guarded
from meta_agent_ros.sim.settings import SimController, SimSettings

BROADCASTER = "joint_state_broadcaster"
_PID_CONTROLLER = "pid_controller/PidController"


def robot_description(path: Path, arm: Arm, hardware: Mapping[str, object]) -> str:
    """The URDF, with our plugin as its only hardware."""
    robot = urdf.read_urdf(path)
    for element in robot.findall("ros2_control"):
        robot.remove(element)
    control = SubElement(robot, "ros2_control", name="bench_hardware", type="system")
    plugin = SubElement(control, "hardware")
    SubElement(plugin, "plugin").text = "meta_agent_bench/BenchArm"
    _add_parameters(plugin, hardware)
    own = "backlash", "encoder_count", "velocity_filter", "position_noise", "velocity_noise"
    for name, joint, position, max_effort in zip(
        arm.names, arm.joints, arm.motor_state()[0].tolist(), arm.max_effort.tolist(), strict=True
    ):
        element = SubElement(control, "joint", name=name)
        _add_parameters(element, {"position": position, "max_effort": max_effort})
        _add_parameters(element, {key: getattr(joint, key) for key in own})
        for kind in "command_interface", "state_interface":
            for interface in "position", "velocity", "effort":
                SubElement(element, kind, name=interface)
    return tostring(robot, encoding="unicode")


class Loaded(NamedTuple):
    """One of the controller_manager's controllers."""

    node: str
    plugin: str
    parameters: dict[str, Any]


def chain(name: str, controller: Controller, world: SimSettings) -> list[Loaded]:
    """What stands for one of the profile's controllers, beginning at the hardware."""
    settings, node = controller_settings(name, controller, world), controller.node_name
    stated = world.controllers.get(name, SimController()).parameters
    parameters, joints = _for_any_release(settings, stated), list(controller.joints)
    if not is_guarded(name, controller, world):
        return [Loaded(node, _plugin(name, controller, settings), parameters)]
    if controller.kind == "trajectory" and len(settings.command_interfaces) == 1:
        behind = {"joints": joints, "interface_name": settings.command_interfaces[0]}
        parameters["command_joints"] = [f"{node}_guarded/{joint}" for joint in joints]
        ahead = Loaded(node, _plugin(name, controller, settings), parameters)
        return [Loaded(f"{node}_guarded", PLUGIN, behind), ahead]
    first, _, leaf = controller.topic.partition("/")
    if leaf != "commands" or controller.message_type != "std_msgs/msg/Float64MultiArray":
        cause = "a GuardedController takes a Float64MultiArray on NODE/commands, or one interface"
        remedy = "for any other, set unprotected: true"
        raise InputError(f"controllers.{name}: {cause} of a trajectory controller; {remedy}")
    if not settings.command_interfaces:
        return [Loaded(first, PLUGIN, parameters)]
    pid = f"{node}_pid" if node == first else node
    own = {"joints": joints, "interface_name": controller.kind}
    own["command_joints"] = [f"{pid}/{joint}" for joint in joints]
    return [Loaded(pid, _PID_CONTROLLER, parameters), Loaded(first, PLUGIN, own)]


def manager_parameters(
    profile: HardwareProfile, world: SimSettings, rate: int, file: Path, use_sim_time: bool
) -> dict[str, Any]:
    """To be saved as `file`."""
    loaded = [Loaded(BROADCASTER, "joint_state_broadcaster/JointStateBroadcaster", {})]
    loaded += [each for name, c in profile.controllers.items() for each in chain(name, c, world)]
    nodes = {each.node: each.parameters for each in loaded}
    nodes["controller_manager"] = {"update_rate": rate} | {
        each.node: {"type": each.plugin, "params_file": str(file)} for each in loaded
    }
    return {
        f"/**/{name}": {"ros__parameters": parameters | {"use_sim_time": use_sim_time}}
        for name, parameters in nodes.items()
    }


def _for_any_release(settings: ControllerSettings, stated: Container[str]) -> dict[str, Any]:
    """A release ignores a name that it lacks, but does not load with a value that it lacks."""
    parameters = {
        key: value
        for key, value in settings.parameters.items()
        # The legacy anti-windup is Jazzy's default, and is gone from Kilted on.
        if key in stated or not (key.endswith(".antiwindup_strategy") and value == "legacy")
    }
    turned_off = UNKNOWN_BEHAVIOURS if settings.follows_trajectories else ()
    return dict.fromkeys(turned_off, False) | parameters


def _plugin(name: str, controller: Controller, settings: ControllerSettings) -> str:
    if controller.kind == "trajectory":
        plugin, topic = "joint_trajectory_controller/JointTrajectoryController", "joint_trajectory"
        message = "trajectory_msgs/msg/JointTrajectory"
    elif controller.message_type == "control_msgs/action/GripperCommand":
        if not package_prefix("gripper_controllers"):
            cause = "GripperCommand needs gripper_controllers, which Kilted and later lack"
            remedy = "install it, or set type: control_msgs/action/ParallelGripperCommand"
            raise InputError(f"controllers.{name}: {cause}; {remedy}")
        plugin, topic = "position_controllers/GripperActionController", "gripper_cmd"
        message = controller.message_type
    elif controller.kind == "gripper":
        plugin, topic = "parallel_gripper_action_controller/GripperActionController", "gripper_cmd"
        message = controller.message_type
    elif settings.command_interfaces:
        plugin, topic = _PID_CONTROLLER, "reference"
        message = "control_msgs/msg/MultiDOFCommand"
    else:
        plugin, topic = "forward_command_controller/ForwardCommandController", "commands"
        message = "std_msgs/msg/Float64MultiArray"
    node = controller.node_name
    if "/" in node or (controller.topic, controller.message_type) != (f"{node}/{topic}", message):
        cause = f"on the bench it is a {plugin}, which takes {message} on NODE/{topic}"
        raise InputError(f"controllers.{name}: {cause}")
    return plugin


def _add_parameters(element: Element, parameters: Mapping[str, object]) -> None:
    for name, value in parameters.items():
        SubElement(element, "param", name=name).text = str(value)
