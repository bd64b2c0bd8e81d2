"""Drafts the simulator's settings for an imported robot, with its maker's own control loops."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import yaml

from meta_agent_ros.errors import InputError
from meta_agent_ros.hardware.control.settings import ControllerSettings
from meta_agent_ros.hardware.importing.importer import Draft
from meta_agent_ros.hardware.profile.controller import Controller
from meta_agent_ros.sim.parameters import INTERFACE_KEYS, controller_settings
from meta_agent_ros.sim.settings import SimController, SimSettings

_HEADING = """\
# What the simulator makes of this robot. A joint is an ideal servo, unless its controller has gains
# under `parameters`, or you give the joint `gains: {kp: ..., ki: ..., kd: ...}`.
"""
_COMPENSATED = """
# A guess: loops with no integral action would sag, unless the drives carry the arm's weight.
gravity_compensation: true
"""


def simulator_text(draft: Draft) -> str:
    """Of the controllers that share a joint, the first is active."""
    profile, taken, compensated = draft.profile, set[str](), False
    controllers: dict[str, dict[str, Any]] = {}
    for name, controller in profile.controllers.items():
        if loop := _control_loop(controller, draft.controller_parameters.get(name, {})):
            controllers[name] = {"parameters": loop}
        if taken.isdisjoint(controller.joints):
            taken.update(controller.joints)
            compensated |= _would_sag(controller, ControllerSettings(loop))
        else:
            controllers.setdefault(name, {})["active"] = False
    joints = {
        name: {"position": joint.nearest(draft.start.get(name, joint.home()))}
        for name, joint in profile.limits.items()
        if not joint.mimic
    }
    settings = {"joints": joints, "controllers": controllers}
    text = _HEADING + yaml.safe_dump(settings, sort_keys=False, allow_unicode=True)
    return text + _COMPENSATED if compensated else text


def _control_loop(controller: Controller, stated: Mapping[str, Any]) -> dict[str, Any]:
    """The stated parameters of its PID that the simulator models; none if it runs no PID."""
    interface = {key: stated[key] for key in INTERFACE_KEYS if key in stated}
    if not interface or not (settings := _modelled(controller, interface)):
        return {}
    if settings.command_interfaces not in (("effort",), ("velocity",)):
        return {}
    terms = {
        key: value
        for key, value in stated.items()
        if key.startswith(("gains.", "enable_feedforward"))
        and _modelled(controller, interface | {key: value})
    }
    kp_names = (controller.gain_parameters.names(joint)[0] for joint in controller.joints)
    return interface | terms if all(name in terms for name in kp_names) else {}


def _modelled(controller: Controller, parameters: dict[str, Any]) -> ControllerSettings | None:
    with suppress(InputError):
        world = SimSettings(controllers={"it": SimController(parameters=parameters)})
        return controller_settings("it", controller, world)
    return None


def _would_sag(controller: Controller, loop: ControllerSettings) -> bool:
    ki_names = (controller.gain_parameters.names(joint)[1] for joint in controller.joints)
    return loop.command_interfaces == ("effort",) and not any(loop.get(ki, 0) for ki in ki_names)
