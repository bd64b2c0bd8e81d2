"""The ros2_control parameters that a profile's controller has, in the simulator or on the bench."""

import math
from contextlib import suppress
from dataclasses import astuple
from typing import Any

from meta_agent_ros.errors import InputError
from meta_agent_ros.hardware.control.settings import UNKNOWN_BEHAVIOURS, ControllerSettings
from meta_agent_ros.hardware.profile.controller import Controller, Gains
from meta_agent_ros.sim.settings import SimController, SimSettings, StartingGains

INTERFACE_KEYS = "command_interfaces", "command_interface"  # the second is pid_controller's
_PID = {
    "i_clamp_min": -math.inf,
    "i_clamp_max": math.inf,
    "u_clamp_min": -math.inf,
    "u_clamp_max": math.inf,
    "antiwindup_strategy": "legacy",
    "tracking_time_constant": 0.0,
    "error_deadband": 0.0,
}
# Declared only where the settings state them, since not every release has them.
_OF_SOME_RELEASES = dict.fromkeys(["open_loop_control", *UNKNOWN_BEHAVIOURS], False)
_CHOICES: dict[str, list[Any]] = {
    "command_interfaces": [["effort"], ["velocity"], ["position"], ["position", "velocity"]],
    "command_interface": ["effort", "velocity"],
    "state_interfaces": [["position"], ["position", "velocity"]],
    "interpolation_method": ["splines", "none"],
    "antiwindup_strategy": ["legacy", "none", "conditional_integration", "back_calculation"],
}


def controller_settings(
    name: str, controller: Controller, world: SimSettings
) -> ControllerSettings:
    """Every parameter that the simulator models: the real defaults, then what `world` sets."""
    gains = {j: world.joints[j].gains for j in controller.joints if j in world.joints}
    given = world.controllers.get(name, SimController()).parameters
    has_gains = any(gains.values()) or "command_interface" in given
    closes_a_loop = has_gains and controller.kind != "effort"
    each: dict[str, Any] = {}
    if controller.kind == "trajectory":
        parameters = _trajectory_controller(controller, closes_a_loop)
        each = _PID | {"i_clamp": math.inf, "ff_velocity_scale": 0.0}
    elif controller.kind == "gripper":
        parameters = {
            "joint": controller.joints[0],
            "goal_tolerance": 0.01,
            "allow_stalling": False,
            "stall_velocity_threshold": 0.001,
            "stall_timeout": 1.0,
        }
    elif closes_a_loop:
        parameters = {
            "dof_names": list(controller.joints),
            "command_interface": "effort",
            "reference_and_state_interfaces": [controller.kind],
            "enable_feedforward": False,
        }
        each = _PID | {"feedforward_gain": 0.0}
    else:
        parameters = {"joints": list(controller.joints), "interface_name": controller.kind}
    for joint in controller.joints if each else ():
        parameters |= {f"gains.{joint}.{key}": value for key, value in each.items()}
        start = gains.get(joint) or StartingGains(kp=0)
        values = astuple(Gains(start.kp, start.ki, start.kd))
        parameters |= dict(zip(controller.gain_parameters.names(joint), values, strict=True))
    for key, value in given.items():
        default = parameters.get(key, _OF_SOME_RELEASES.get(key))
        parameters[key] = _like(default, value, f"controllers.{name}.parameters.{key}")
    return ControllerSettings(parameters)


def is_guarded(name: str, controller: Controller, world: SimSettings) -> bool:
    stated = world.controllers.get(name, SimController()).guarded
    return controller.is_guarded if stated is None else stated


def has_pid(name: str, joint: str, settings: ControllerSettings, world: SimSettings) -> bool:
    """Unless the command interface is stated, a joint with no gains has an ideal servo instead."""
    if not settings.command_interfaces or not settings.uses_gains:
        return False
    stated = world.controllers.get(name, SimController()).parameters.keys()
    has_gains = joint in world.joints and world.joints[joint].gains is not None
    return has_gains or not stated.isdisjoint(INTERFACE_KEYS)


def _trajectory_controller(controller: Controller, closes_a_loop: bool) -> dict[str, Any]:
    tolerances = [
        f"{joint}.{kind}" for joint in controller.joints for kind in ("trajectory", "goal")
    ]
    return {
        "joints": list(controller.joints),
        "command_interfaces": ["effort"] if closes_a_loop else ["position", "velocity"],
        "state_interfaces": ["position", "velocity"],
        "allow_partial_joints_goal": controller.allow_partial_joints_goal,
        "interpolate_from_desired_state": controller.interpolate_from_desired_state,
        "interpolation_method": "splines",
        "speed_scaling.initial_scaling_factor": 1.0,
        "constraints.stopped_velocity_tolerance": 0.01,
        **{f"constraints.{name}": 0.0 for name in ("goal_time", *tolerances)},
    }


def _like(default: Any, value: Any, where: str) -> Any:
    where = f"the simulator's settings: {where}"
    if default is None:
        raise InputError(f"{where}: not a parameter that it models")
    if isinstance(default, float) and not isinstance(value, bool):
        with suppress(TypeError, ValueError):
            return float(value)
    if type(value) is not type(default):
        raise InputError(f"{where}: expected a value like {default!r}")
    if value not in (choices := _CHOICES.get(where.rpartition(".")[2], [value])):
        raise InputError(f"{where}: expected one of {', '.join(map(str, choices))}")
    return value
