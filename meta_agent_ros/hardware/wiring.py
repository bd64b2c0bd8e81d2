"""What to tell MoveIt, Servo, Nav2, a policy and ros2_control, so that they work with the guard.

Each program's function changes a tree of its parameters: the user's own, or an empty one to print.
It yields what the user must still know or do.
"""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import yaml

from meta_agent_ros.errors import InputError
from meta_agent_ros.hardware.control.guarded import PLUGIN
from meta_agent_ros.hardware.profile import HardwareProfile
from meta_agent_ros.hardware.profile.controller import Controller
from meta_agent_ros.yaml_editing import (
    PARAMETERS,
    Tree,
    edit_file,
    mappings_with,
    node_parameters,
    set_parameters,
)

_MANAGER = "moveit_simple_controller_manager"
_SERVO_TYPES = {"trajectory_msgs/msg/JointTrajectory", "std_msgs/msg/Float64MultiArray"}
_GRIP_SHARE = 0.2  # of its limit. MoveIt otherwise sends 0, which stands for the limit itself


def wiring(profile: HardwareProfile, namespace: str = "") -> dict[str, str]:
    """For each program that could command this robot, text to paste or to save."""
    guard, texts = _guard_in(namespace), {}
    for program, change in _CHANGES.items():
        tree: Tree = {}
        notes = "".join(f"# {note}\n" for note in change(tree, profile, guard))
        if tree:
            texts[program] = f"# For {program}:\n{notes}{yaml.safe_dump(tree, sort_keys=False)}"
    texts |= {
        "teleop": "".join(_teleop(profile, guard)),
        "policy": "".join(_policy(profile, guard)),
    }
    return {program: text for program, text in texts.items() if text}


def wire_file(
    path: Path, program: str, profile: HardwareProfile, namespace: str = ""
) -> tuple[str, list[str]]:
    """Merge a program's settings into the user's own file. Returns the diff and the notes."""
    if program not in _CHANGES:
        raise InputError(f"--into needs one of {', '.join(_CHANGES)}")
    notes: list[str] = []
    change, guard = _CHANGES[program], _guard_in(namespace)
    return edit_file(path, lambda tree: notes.extend(change(tree, profile, guard))), notes


def _guard_in(namespace: str) -> str:
    return "/".join(["", *filter(None, namespace.split("/")), "guard"])


def _moveit(tree: Tree, profile: HardwareProfile, guard: str) -> Iterator[str]:
    controllers = {n: c for n, c in profile.controllers.items() if not c.is_streamed}
    if not controllers:
        return
    root = next(mappings_with(tree, _MANAGER), tree)
    root.setdefault("moveit_controller_manager", f"{_MANAGER}/MoveItSimpleControllerManager")
    # `adapt` and a speed slider stretch a move, and the guard itself ends one that does not arrive.
    root.setdefault("trajectory_execution", {})["execution_duration_monitoring"] = False
    manager = root.setdefault(_MANAGER, {})
    listed, taken = manager.setdefault("controller_names", []), set[str]()
    is_new = not listed
    for name, controller in controllers.items():
        ours, own = f"{guard}/{name}", {name, controller.node_name.lstrip("/")}
        theirs = next((each for each in listed if each.lstrip("/") in own), None)
        if theirs in manager:
            listed[listed.index(theirs)] = ours
            manager.insert(list(manager).index(theirs), ours, manager.pop(theirs))
        elif is_new:
            listed.append(ours)
            manager[ours] = {"default": taken.isdisjoint(controller.joints)}
            if not manager[ours]["default"]:
                yield f"{name} is not the default for its joints; make it so if it is active"
        if entry := manager.get(ours):
            _fill_moveit_entry(entry, controller, profile)
        taken.update(controller.joints)
    for name in listed:
        if not name.startswith(f"{guard}/"):
            yield f"{name} is not in the profile, so MoveIt still commands it around the guard"


def _fill_moveit_entry(entry: Tree, controller: Controller, profile: HardwareProfile) -> None:
    if controller.kind == "trajectory":
        entry.update(type="FollowJointTrajectory", action_ns="follow_joint_trajectory")
    else:
        entry.update(type=controller.message_type.rpartition("/")[2], action_ns="gripper_cmd")
        if most := profile.limits[controller.joints[0]].max_effort:
            entry["max_effort"] = entry.get("max_effort") or float(f"{_GRIP_SHARE * most:.3g}")
    entry.setdefault("joints", controller.own_joints)


def _servo(tree: Tree, profile: HardwareProfile, guard: str) -> Iterator[str]:
    fitting = {
        f"{guard}/{name}/command": controller
        for name, controller in profile.controllers.items()
        if controller.message_type in _SERVO_TYPES and controller.kind != "effort"
    }
    if not fitting:
        return
    root = next(mappings_with(tree, "command_out_topic"), tree)
    present = str(root.get("command_out_topic", ""))
    same = (
        t for t, c in fitting.items() if t == present or c.topic.strip("/") == present.strip("/")
    )
    controller = fitting.pop(topic := next(same, next(iter(fitting))))
    root["command_out_topic"] = topic
    root["command_out_type"] = controller.message_type.replace("/msg/", "/")
    if not present or controller.kind != "trajectory":
        root["publish_joint_positions"] = controller.kind != "velocity"
        root["publish_joint_velocities"] = controller.kind != "position"
        root["publish_joint_accelerations"] = False
    if fitting and not present:
        yield f"Its command_out_topic could also be {' or '.join(fitting)}"


def _nav2(tree: Tree, profile: HardwareProfile, guard: str) -> Iterator[str]:
    for name, controller in _bases(profile):
        topic, key = f"{guard}/{name}/command", "enable_stamped_cmd_vel"
        # Nav2 puts the whole file under its namespace, where rcl refuses the key `/**`.
        everyone = tree.setdefault("**", {}).setdefault(PARAMETERS, {})
        for parameters in everyone, *mappings_with(tree, key):
            parameters[key] = controller.message_type.endswith("Stamped")
        node_parameters(tree, "collision_monitor")["cmd_vel_out_topic"] = topic
        yield f"Nodes that publish cmd_vel, such as docking_server, need cmd_vel:={topic}"


def _ros2_control(tree: Tree, profile: HardwareProfile, guard: str) -> Iterator[str]:
    for name, controller in profile.controllers.items():
        if not controller.streams_to_joints:
            continue
        node, _, leaf = controller.topic.rpartition("/")
        own: dict[str, Any] = {"joints": list(controller.joints), "interface_name": controller.kind}
        if controller.message_type.endswith("MultiDOFCommand"):
            pid, node = node, f"{node}_guarded"
            own["command_joints"] = [f"{pid.rpartition('/')[2]}/{j}" for j in controller.joints]
            yield f"Activate {node} with {pid}. In the profile, give {name} the node {pid},"
            yield f"the topic {node}/commands and no type."
        elif not node or leaf != "commands":
            yield f"{name} is not one of ros2_control's: it needs unprotected: true."
            continue
        manager, short = node_parameters(tree, "controller_manager"), node.rpartition("/")[2]
        parameters = node_parameters(tree, node)
        if "type" in parameters:
            parameters["type"] = PLUGIN
        elif f"{short}.type" in manager:
            manager[f"{short}.type"] = PLUGIN
        else:
            manager.setdefault(short, {})["type"] = PLUGIN
        if "joints" in parameters:  # they may be written with a launch file's variables
            del own["joints"]
        set_parameters(parameters, own | {"guard": guard})


def _bases(profile: HardwareProfile) -> list[tuple[str, Controller]]:
    return [(name, c) for name, c in profile.controllers.items() if c.kind == "base"]


def _teleop(profile: HardwareProfile, guard: str) -> Iterator[str]:
    for name, controller in _bases(profile):
        stamped = str(controller.message_type.endswith("Stamped")).lower()
        yield "# For teleop:\n"
        for program, parameter in (
            ("teleop_twist_keyboard teleop_twist_keyboard", "stamped"),
            ("teleop_twist_joy teleop_node", "publish_stamped_twist"),
        ):
            remapping = f"cmd_vel:={guard}/{name}/command"
            yield f"ros2 run {program} --ros-args -p {parameter}:={stamped} -r {remapping}\n"


def _policy(profile: HardwareProfile, guard: str) -> Iterator[str]:
    for name, controller in profile.controllers.items():
        if controller.kind in ("trajectory", "position"):
            joints, topic = ", ".join(controller.joints), controller.topic
            yield f"# For a policy that sends {controller.message_type} for {joints}:\n"
            yield f"--ros-args -r {topic}:={guard}/{name}/command\n"


_CHANGES: dict[str, Callable[[Tree, HardwareProfile, str], Iterator[str]]] = {
    "moveit": _moveit,
    "servo": _servo,
    "nav2": _nav2,
    "ros2_control": _ros2_control,
}
