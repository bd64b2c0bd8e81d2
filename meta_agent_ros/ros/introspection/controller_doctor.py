"""The doctor's checks of a controller's lifecycle and parameters."""

import math
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from meta_agent_ros.checkup import Check
from meta_agent_ros.diagnosis.window import Window
from meta_agent_ros.errors import MetaAgentError
from meta_agent_ros.guard.state.controllers import ControllerStatus
from meta_agent_ros.hardware.control.guarded import ways_out
from meta_agent_ros.hardware.control.report import ControllerReport
from meta_agent_ros.hardware.control.settings import ControllerSettings
from meta_agent_ros.hardware.profile import HardwareProfile
from meta_agent_ros.hardware.profile.controller import GAIN_NAMES, Controller
from meta_agent_ros.ros.client.session import call_service
from meta_agent_ros.ros.control_types import list_controllers_class, reports_are_readable
from meta_agent_ros.ros.guarded_messages import steps_topic
from meta_agent_ros.ros.introspection.controller_queries import read_settings, take_listing

_TIMEOUT = 3.0


def examine_controllers(node: Any, profile: HardwareProfile, window: Window) -> Iterator[Check]:
    statuses, inactive = {}, {}
    for name, controller in profile.controllers.items():
        statuses[name] = status = ControllerStatus(controller)
        reports = window.on(f"{controller.node_name}/controller_state")[-2:]
        for heard in reports if controller.kind == "trajectory" else ():
            if report := ControllerReport.of(heard.message, controller, heard.time):
                status.take(report)
        if controller.node_name:
            yield from _ask(node, name, controller, status)
        inactive[name] = status.inactivity(0.0, -math.inf)
    driven = {j for n, c in profile.controllers.items() if not inactive[n] for j in c.joints}
    for name, controller in profile.controllers.items():
        status = statuses[name]
        if inactive[name]:
            spare = bool(controller.joints) and driven >= set(controller.joints)
            remedy = f"ros2 control switch_controllers --activate {controller.node_name}"
            yield Check(name, False, inactive[name], remedy, essential=not spare)
        elif cause := status.misconfiguration():
            yield Check(name, False, cause, "the guard sends it nothing until then")
        elif status.lifecycle or status.report:
            yield Check(name, True, f"{controller.node_name} is active")
        if controller.streams_to_joints:
            yield from _protection(node, name, controller, essential=not inactive[name])
        if status.settings.parameters:
            yield from _gains(name, controller, status.settings)
        if status.settings.follows_trajectories:
            yield from _trajectory_settings(name, controller, status)


def _ask(node: Any, name: str, controller: Controller, status: ControllerStatus) -> Iterator[Check]:
    if controller.gains or controller.kind == "trajectory":
        try:
            status.settings = read_settings(node, controller.node_name, _TIMEOUT)
        except MetaAgentError as error:
            remedy = "name the controller's node in the profile"
            yield Check(name, False, str(error), remedy, essential=bool(controller.gains))
    status.can_report = reports_are_readable(node, controller.node_name)
    service = f"{controller.manager_name}/list_controllers"
    if (kind := list_controllers_class()) and node.count_services(
        node.resolve_service_name(service)
    ):
        with suppress(MetaAgentError):
            listed = call_service(node, kind, service, timeout=_TIMEOUT, repeatable=True)
            take_listing(status, controller, listed.controller)
    rate = status.settings.get("update_rate", 0)
    if rate and rate != controller.rate:
        finding = f"its update_rate is {rate} Hz, but its rate in the profile is {controller.rate}"
        yield Check(name, False, finding, "say the same in the profile", essential=False)


def _protection(node: Any, name: str, controller: Controller, essential: bool) -> Iterator[Check]:
    is_guarded = node.count_subscribers(node.resolve_topic_name(steps_topic(controller))) > 0
    if controller.unprotected:
        finding = "it is marked unprotected, so nothing stops it if the guard stalls or dies"
        remedy = "take that mark out"
        if not is_guarded:
            remedy = "make it a GuardedController, as `meta-agent wiring ros2_control` prints"
        yield Check(name, False, finding, remedy, essential=False)
    elif is_guarded:
        yield Check(name, True, "it is a GuardedController")
    elif node.count_subscribers(node.resolve_topic_name(controller.topic)):
        finding = "it is no GuardedController, so the guard will not stream to it"
        yield Check(name, False, finding, ways_out(name), essential=essential)


def _within_bounds(
    name: str, joint: str, controller: Controller, settings: ControllerSettings
) -> Check:
    read = {key: settings.parameters.get(key) for key in controller.gain_parameters.names(joint)}
    finding = ", ".join(f"{key} = {value}" for key, value in read.items())
    for gain, (key, value) in zip(GAIN_NAMES, read.items(), strict=True):
        allowed = getattr(controller.gains[joint], gain)
        if not isinstance(value, float):
            remedy = f"{key} must be a double; if it has another name, set gain_parameters"
            return Check(joint, False, finding, remedy)
        if not allowed.min <= value <= allowed.max:
            remedy = (
                f"its {gain} is outside the bounds of {allowed.min:g} to {allowed.max:g}:"
                f" change it, or widen controllers.{name}.gains.{joint}.{gain} in the profile"
            )
            return Check(joint, False, finding, remedy)
    return Check(joint, True, finding)


def _gains(name: str, controller: Controller, settings: ControllerSettings) -> Iterator[Check]:
    if controller.gains and not settings.uses_gains:
        finding = f"its command_interfaces are {_listed(settings)}, so its gains have no effect"
        remedy = "command effort or velocity alone, or take the gains out of the profile"
        yield Check(name, False, finding, remedy)
    for joint in controller.gains:
        yield _within_bounds(name, joint, controller, settings)
        law = settings.law(joint)
        for clamp, (low, high), effect in (
            ("i_clamp", law.integral_clamp, "a larger load leaves a standing error"),
            ("u_clamp", law.output_clamp, "the tuner keeps its test motion within that"),
        ):
            if math.isfinite(low) or math.isfinite(high):
                finding = f"its {clamp} is {low + 0.0:g} to {high:g}: {effect}"
                remedy = f"if that is not meant, widen gains.{joint}.{clamp}_min and _max"
                yield Check(joint, False, finding, remedy, essential=False)


def _trajectory_settings(
    name: str, controller: Controller, status: ControllerStatus
) -> Iterator[Check]:
    settings, report = status.settings, status.report
    if set(controller.profile_names(joints := settings.get("joints", controller.joints))) != set(
        controller.joints
    ):
        finding = f"its joints are {', '.join(joints)}"
        yield Check(name, False, finding, "list the same in the profile")
    states = ", ".join(settings.get("state_interfaces", ()))
    yield Check(
        name,
        True,
        f"command_interfaces {_listed(settings)}; state_interfaces {states};"
        f" interpolate_from_desired_state {str(settings.starts_from_command).lower()}"
        + ("; the guard starts each trajectory from its reference" if status.is_followed else ""),
    )
    lagging = [joint for joint in controller.joints if not settings.law(joint).velocity_feedforward]
    if lagging and settings.command_interfaces == ("velocity",):
        finding = f"ff_velocity_scale is 0 for {', '.join(lagging)}, which lag by speed / p"
        yield Check(name, False, finding, "set it to 1", essential=False)
    tolerances = [
        f"constraints.{joint}.{kind} = {tolerance:g}"
        for joint in controller.joints
        for kind in ("trajectory", "goal")
        if (tolerance := settings.tolerance(joint, kind))
    ]
    if tolerances:
        finding = f"it aborts, and stops dead, at an error past {', '.join(tolerances)}"
        remedy = "a smaller max_tracking_error in the profile lets the guard stop first"
        yield Check(name, False, finding, remedy, essential=False)
    if report and report.speed_scaling < 1:
        finding = f"its speed scaling is {report.speed_scaling:g}, so moves take longer"
        yield Check(name, False, finding, "raise the speed slider", essential=False)


def _listed(settings: ControllerSettings) -> str:
    return ", ".join(settings.command_interfaces)
