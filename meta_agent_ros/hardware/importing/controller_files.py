"""Turns ros2_control's controllers into sections of a profile, or says what each one lacks."""

from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from meta_agent_ros.errors import InputError
from meta_agent_ros.hardware.control.guarded import PLUGIN, ways_out
from meta_agent_ros.hardware.control.settings import UNKNOWN_BEHAVIOURS
from meta_agent_ros.hardware.importing.base_controllers import (
    BASE_TOPICS,
    base_limits,
    steering_joints,
    wheel_contradictions,
)
from meta_agent_ros.hardware.importing.parameter_files import FoundController
from meta_agent_ros.hardware.profile.joint import Joint

_FORWARD_TYPES = {
    "JointGroupPositionController": "position",
    "JointGroupVelocityController": "velocity",
    "JointGroupEffortController": "effort",
}


@dataclass
class ControllerDraft:
    sections: dict[str, Any] = field(default_factory=lambda: {"controllers": {}})
    unfinished: dict[str, Any] = field(default_factory=dict)  # sections with blanks, as None
    warnings: list[str] = field(default_factory=list)
    joint_limits: dict[str, dict[str, float]] = field(default_factory=dict)  # that controllers set
    parameters: dict[str, Mapping[str, Any]] = field(default_factory=dict)  # of each, as stated


class _SkippedError(Exception):
    """Says why a controller is left out."""


def draft_controllers(found: Iterable[FoundController], joints: Container[str]) -> ControllerDraft:
    """`joints` are the URDF's. If it maps them to their limits, a steering range is read there."""
    draft, found = ControllerDraft(), list(found)
    behind = _behind_guarded(found)
    for each in found:
        name, plugin = each.node.lstrip("/"), each.plugin.rpartition("/")[2]
        if "Broadcaster" in plugin or each.node in behind.values():
            continue
        try:
            if plugin in BASE_TOPICS:
                controller = _add_base(each, plugin, joints, draft)
            else:
                controller = _joint_controller(each, plugin)
                controller["joints"] = _joints(each, controller["joints"], joints)
        except _SkippedError as cause:
            draft.warnings.append(f"{name}: {cause}; skipped")
            continue
        if each.plugin == PLUGIN and each.node in behind:
            controller["node"] = behind[each.node]  # whose parameters are the gains
        draft.sections["controllers"][name] = controller | {"rate": each.rate, "adapt": True}
        draft.parameters[name] = each.parameters
        if controller["kind"] == "gripper":
            # A goal that states none gets the profile's limits, which must not be above these.
            # The parallel gripper controller has defaults, which act only through an interface.
            stated = {
                key: each.parameters.get(key)
                for key in ("max_effort", "max_velocity")
                if each.parameters.get(f"{key}_interface", True)
            }
            draft.joint_limits[controller["joints"][0]] = {
                key: size
                for key, size in stated.items()
                if isinstance(size, int | float) and size > 0
            }
        draft.warnings += (f"{name}: {task}" for task in _tasks(each, controller, joints))
    return draft


def _behind_guarded(found: list[FoundController]) -> dict[str, str]:
    """By node, the next in a chain that has a GuardedController. Only its head takes commands."""
    by_name = {each.node.rpartition("/")[2]: each for each in found}
    behind = {}
    for each in found:
        commanded = each.parameters.get("command_joints")
        first = str(commanded[0]) if isinstance(commanded, list) and commanded else ""
        following = by_name.get(first.rpartition("/")[0])
        if following and PLUGIN in (each.plugin, following.plugin):
            behind[each.node] = following.node
    return behind


def _joint_controller(found: FoundController, plugin: str) -> dict[str, Any]:
    node, own = found.node, found.parameters
    if not found.plugin:
        raise _SkippedError("its type is empty")
    if plugin.endswith("JointTrajectoryController"):  # a scaled one runs the same path, slower
        if (method := own.get("interpolation_method", "splines")) != "splines":
            raise _SkippedError(f"set its interpolation_method to splines, since {method} jumps")
        from_command = own.get("interpolate_from_desired_state") or own.get("open_loop_control")
        return {
            "kind": "trajectory",
            "topic": f"{node}/joint_trajectory",
            "joints": own.get("joints"),
            "allow_partial_joints_goal": own.get("allow_partial_joints_goal", False),
            "interpolate_from_desired_state": bool(from_command),
        }
    if plugin == "GripperActionController":
        action = "ParallelGripperCommand" if "parallel" in found.plugin else "GripperCommand"
        gripper = {"kind": "gripper", "topic": f"{node}/gripper_cmd"}
        joints = [own["joint"]] if own.get("joint") else None
        return gripper | {"type": f"control_msgs/action/{action}", "joints": joints}
    if plugin == "PidController":
        key, interfaces = (
            "reference_and_state_interfaces",
            own.get("reference_and_state_interfaces"),
        )
        kind = interfaces[0] if isinstance(interfaces, list) and interfaces else None
        controller = {
            "topic": f"{node}/reference",
            "type": "control_msgs/msg/MultiDOFCommand",
            "joints": own.get("reference_and_state_dof_names") or own.get("dof_names"),
        }
    elif plugin in ("ForwardCommandController", "GuardedController") or plugin in _FORWARD_TYPES:
        key, kind = "interface_name", _FORWARD_TYPES.get(plugin, own.get("interface_name"))
        controller = {"topic": f"{node}/commands", "joints": own.get("joints")}
    else:
        raise _SkippedError(f"the guard has no checks for {found.plugin}")
    if kind is None:
        raise _SkippedError(f"give the file that sets its {key}")
    if kind not in _FORWARD_TYPES.values():
        raise _SkippedError(f"its {key} is {kind}; the guard needs position, velocity or effort")
    return {"kind": kind, **controller}


def _joints(found: FoundController, named: Any, known: Container[str]) -> list[str]:
    if not named:
        raise _SkippedError("give the file that names its joints")
    if not isinstance(named, list):
        raise InputError(f"{found.source}: {found.node}.ros__parameters.joints: expected a list")
    # A chained controller names a joint through the controllers after it.
    names = [name if name in known else name.rpartition("/")[2] for name in map(str, named)]
    if unknown := [name for name in names if name not in known]:
        remedy = "".join(f"; give --var {variable}=VALUE" for variable in found.unset)
        raise _SkippedError(f"{', '.join(unknown)} is not in the URDF{remedy}")
    if isinstance(known, Mapping) and (mimics := [name for name in names if known[name].mimic]):
        raise _SkippedError(f"{', '.join(mimics)} is a mimic joint; list only its leader")
    return names


def _add_base(
    found: FoundController, plugin: str, joints: Container[str], draft: ControllerDraft
) -> dict[str, Any]:
    commands, odometry = BASE_TOPICS[plugin]
    if found.plugin.startswith("clearpath_"):
        commands, odometry = "reference", "odom"
    message = "geometry_msgs/msg/TwistStamped"
    controller = {"kind": "base", "topic": f"{found.node}/{commands}", "type": message}
    steered = [j for j in _limits_of(steering_joints(found.parameters), joints) if j.max_position]
    ranges = [min(abs(j.min_position or 0), abs(j.max_position or 0)) for j in steered]
    base = base_limits(plugin, found.parameters, min(ranges, default=None))
    base["odometry"] = f"{found.node}/{odometry}"
    if "base" in draft.sections:
        raise _SkippedError("a profile has one base; import this one's file on its own")
    if missing := [key for key, value in base.items() if value is None]:
        draft.unfinished |= {
            "base": base,
            "controllers": {found.node.lstrip("/"): controller | {"adapt": True}},
        }
        raise _SkippedError(
            f"no {', '.join(missing)} is stated: fill in the comment at the profile's end"
        )
    draft.sections["base"] = base
    if isinstance(joints, Mapping):
        draft.warnings += wheel_contradictions(found.parameters, base, joints)
    return controller


def _limits_of(names: list[str], joints: Container[str]) -> list[Joint]:
    return [joints[name] for name in names if name in joints] if isinstance(joints, Mapping) else []


def _tasks(found: FoundController, controller: dict[str, Any], joints: Container[str]) -> list[str]:
    """What is left for the user to do."""
    kind, tasks = controller["kind"], []
    if kind in ("effort", "gripper") and any(
        joint.max_effort is None for joint in _limits_of(controller["joints"], joints)
    ):
        tasks.append("give its joints a max_effort; until then it will not move")
    for name, harm in UNKNOWN_BEHAVIOURS.items():
        if found.parameters.get(name):
            tasks.append(
                f"set its {name} to false, or it would {harm}; until then it will not move"
            )
    if kind == "effort":
        tasks.append(
            "add its hold gains, and gravity_compensated: true if its drives carry the arm's"
            " weight (as Franka's and UR's do) or false if not; until then it will not move"
        )
    if kind in _FORWARD_TYPES.values() and found.plugin != PLUGIN:
        tasks.append(f"the guard will not stream to it, since {ways_out(found.node.lstrip('/'))}")
    # A running trajectory controller has gains, even where it only passes positions on.
    has_no_loop = kind == "gripper" or "position" in str(found.parameters.get("command_interfaces"))
    if any(key.startswith("gains.") for key in found.parameters) and not has_no_loop:
        tasks.append("add bounds under gains for the joints that may be tuned")
    return tasks
