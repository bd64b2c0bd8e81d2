"""Reads the controllers of a ros2_control parameter file into sections of a profile."""

import math
from collections.abc import Container, Iterator
from typing import Any

from meta_agent_ros.documents import Document

_FORWARD_TYPES = {
    "JointGroupPositionController": "position",
    "JointGroupVelocityController": "velocity",
    "JointGroupEffortController": "effort",
}
_TRAJECTORY_FLAGS = "allow_partial_joints_goal", "interpolate_from_desired_state"


def read_controllers(
    document: Document, joints: Container[str], warnings: list[str]
) -> dict[str, Any]:
    nodes = dict(_nodes(document.data, ""))
    if "controller_manager" not in nodes:
        raise document.error((), "there is no controller_manager with ros__parameters")
    manager, sections = nodes["controller_manager"], dict[str, Any](controllers={})
    for key, plugin in manager.items():
        name, _, leaf = key.rpartition(".")
        if leaf != "type" or "Broadcaster" in str(plugin):
            continue
        own = nodes.get(name, {})
        controller = _controller(name, str(plugin).rpartition("/")[2], own)
        named = controller.get("joints", []) if controller else []
        if not isinstance(named, list):
            raise document.error((name, "ros__parameters", "joints"), "expected a list")
        if controller is None:
            warnings.append(f"{name}: the guard has no checks for {plugin} as set up; skipped")
        elif unknown := [str(joint) for joint in named if str(joint) not in joints]:
            warnings.append(f"{name}: {', '.join(unknown)} is not in the URDF; skipped")
        elif controller["kind"] == "base" and (missing := _add_base(own, sections)):
            warnings.append(f"{name}: no {', '.join(missing)} is stated; skipped")
        else:
            rate = own.get("update_rate") or manager.get("update_rate")
            sections["controllers"][name] = controller | {"rate": rate}
            if controller["kind"] == "effort":
                warnings.append(f"{name}: add its hold gains; until then it will not move")
            if any(key.startswith("gains.") for key in own):
                warnings.append(f"{name}: add bounds under gains for the joints that may be tuned")
    return sections


def _controller(name: str, plugin: str, own: dict[str, Any]) -> dict[str, Any] | None:
    if plugin.endswith("JointTrajectoryController"):
        # A scaled controller runs the same path, only slower.
        flags = {flag: own.get(flag, False) for flag in _TRAJECTORY_FLAGS}
        flags["interpolate_from_desired_state"] = flags[
            "interpolate_from_desired_state"
        ] or own.get("open_loop_control", False)
        if own.get("interpolation_method", "splines") != "splines":
            return None
        return {
            "kind": "trajectory",
            "topic": f"{name}/joint_trajectory",
            "joints": own.get("joints", []),
            **flags,
        }
    if plugin == "DiffDriveController":
        return {
            "kind": "base",
            "topic": f"{name}/cmd_vel",
            "type": "geometry_msgs/msg/TwistStamped",
        }
    if plugin == "PidController":
        interfaces = own.get("reference_and_state_interfaces")
        kind = interfaces[0] if isinstance(interfaces, list) and interfaces else None
        controller = {
            "topic": f"{name}/reference",
            "type": "control_msgs/msg/MultiDOFCommand",
            "joints": own.get("dof_names", []),
        }
    else:
        kind = (
            own.get("interface_name")
            if plugin == "ForwardCommandController"
            else _FORWARD_TYPES.get(plugin)
        )
        controller = {"topic": f"{name}/commands", "joints": own.get("joints", [])}
    return {"kind": kind, **controller} if kind in _FORWARD_TYPES.values() else None


def _add_base(own: dict[str, Any], sections: dict[str, Any]) -> list[str]:
    """Returns the limits that are missing. Of forward and reverse limits, the tighter holds."""
    base = {}
    for axis, prefix in ("linear", "linear.x."), ("angular", "angular.z."):
        for quantity, stem in ("velocity", "velocity"), ("acceleration", "celeration"):
            sizes = [
                abs(value)
                for key, value in own.items()
                if key.startswith((f"{prefix}max_", f"{prefix}min_")) and stem in key
                if isinstance(value, int | float) and value and math.isfinite(value)
                if own.get(f"{prefix}has_{quantity}_limits", True)
            ]
            base[f"max_{axis}_{quantity}"] = min(sizes, default=None)
    if not (missing := [name for name, value in base.items() if value is None]):
        sections["base"] = base
    return missing


def _nodes(data: Any, name: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each node's parameters, flattened to dotted names, whatever namespace it is under."""
    for key, value in data.items() if isinstance(data, dict) else ():
        if key == "ros__parameters":
            yield name.rpartition("/")[2], dict(_flattened(value, ""))
        else:
            yield from _nodes(value, key)


def _flattened(data: Any, name: str) -> Iterator[tuple[str, Any]]:
    if isinstance(data, dict):
        for key, value in data.items():
            yield from _flattened(value, f"{name}.{key}" if name else key)
    else:
        yield name, data
