"""Gain bounds to start from, for a profile that has none yet."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from meta_agent_ros.errors import InputError
from meta_agent_ros.hardware.control.settings import ControllerSettings
from meta_agent_ros.hardware.profile import METRES_PER_RADIAN, HardwareProfile
from meta_agent_ros.hardware.profile.controller import GAIN_NAMES, Controller

TUNABLE_KINDS = ("trajectory", "position", "velocity")
USUAL_RATE = 500.0  # Hz, where the profile states none
CROSSOVER_SHARE = 0.2  # rad/s for each Hz of the rate: what a delay of two or three cycles allows
UNMODELLED = 3.0  # times the URDF's inertia, which leaves out the geared rotor and the payload
BRISKEST = 100.0  # rad/s² at full effort; a wrist's inertia is nearly all its rotor's
SATURATING_ERROR = 0.01  # rad, at which the highest kp takes the whole effort limit
SATURATING_SPEED = 0.02  # of the velocity limit: the same for a velocity loop
SPREAD = 4.0  # from the crossover down to each zero of a robust PID on an inertia
_NUDGE = 1e-5


def urdf_inertia(profile: HardwareProfile, joint: str, pose: Mapping[str, float]) -> float:
    """What the joint accelerates while the others stand still. 0 if the URDF does not say."""
    if not profile.urdf:
        return 0.0
    from meta_agent_ros.guard.checks.body import Body

    body = Body(profile, profile.urdf)
    if not body.has_inertia or joint not in body.joints:
        return 0.0
    pushed, held = (body.efforts(pose, [joint], np.zeros(1), np.full(1, a)) for a in (1.0, 0.0))
    return float(pushed[0] - held[0])


def payload_inertia(profile: HardwareProfile, joint: str, pose: Mapping[str, float]) -> float:
    """What each kg at the tool adds to the joint's inertia."""
    if not profile.urdf:
        raise InputError(f"payloads: profile {profile.name} needs a urdf, to place them")
    from meta_agent_ros.guard.checks.body import Body
    from meta_agent_ros.guard.tool_moves import tool_and_joints

    tool, joints = tool_and_joints(profile, body := Body(profile, profile.urdf), "")
    if joint not in joints:
        return 0.0
    offset = np.array(profile.workspace.tool_offset if profile.workspace else (0.0, 0.0, 0.0))
    poses = [body.positions({**pose, joint: pose[joint] + nudge}) for nudge in (0.0, _NUDGE)]
    return (
        float(np.sum(np.diff(body.points_of(tool, offset, np.array(poses)), axis=0) ** 2))
        / _NUDGE**2
    )


def suggested_bounds(
    profile: HardwareProfile,
    joints: Sequence[str] = (),
    settings: Mapping[str, ControllerSettings] | None = None,
) -> dict[str, dict[str, dict[str, float]]]:
    """By controller and joint, the most of each gain. With no joints named, for all.

    They suit the command interface in a controller's `settings`, and take in its gains there.
    """
    found: dict[str, dict[str, dict[str, float]]] = {}
    for name, controller in profile.controllers.items():
        own = (settings or {}).get(name, ControllerSettings())
        for joint in controller.joints if controller.kind in TUNABLE_KINDS else ():
            if joint in joints or not joints:
                rule = _for_velocity if _commands(own) == "velocity" else _for_effort
                shipped = (own.get(each, 0.0) for each in controller.gain_parameters.names(joint))
                each = zip(GAIN_NAMES, rule(profile, controller, joint), shipped, strict=True)
                found.setdefault(name, {})[joint] = {
                    gain: max(float(f"{most:.2g}"), present) for gain, most, present in each
                }
    if missing := [j for j in joints if not any(j in bounds for bounds in found.values())]:
        raise InputError(f"{missing[0]} has no trajectory, position or velocity controller")
    return found


def require_bounds(profile: HardwareProfile, joint: str) -> None:
    """Raises InputError if the joint has none, and suggests some if it can."""
    try:
        profile.tunable_controller(joint)
    except InputError as error:
        try:
            name, bounds = next(iter(suggested_bounds(profile, [joint]).items()))
        except InputError:
            raise error from None
        line, use = as_line(joint, bounds[joint]), purpose(profile.controllers[name])
        raise InputError(f"{error}. Under controllers.{name}.gains, try `{line}`. {use}") from None


def purpose(controller: Controller, settings: ControllerSettings | None = None) -> str:
    loop = "velocity" if controller.kind == "velocity" else "position"
    return f"For a {loop} loop with the command interface {_commands(settings)}. Review before use."


def as_line(joint: str, highest: Mapping[str, float]) -> str:
    ranges = ", ".join(
        f"{name}: [0, {np.format_float_positional(highest[name], trim='-')}]" for name in GAIN_NAMES
    )
    return f"{joint}: {{{ranges}}}"


def _commands(settings: ControllerSettings | None) -> str:
    return "velocity" if settings and settings.command_interfaces == ("velocity",) else "effort"


def _for_velocity(_: HardwareProfile, controller: Controller, __: str) -> tuple[float, ...]:
    """The drive follows a velocity by itself, so its inertia plays no part."""
    w = CROSSOVER_SHARE * (controller.rate or USUAL_RATE)
    return (1.0, w, 0.0) if controller.kind == "velocity" else (w, w * w / SPREAD, 1.0)


def _for_effort(profile: HardwareProfile, controller: Controller, joint: str) -> tuple[float, ...]:
    limits = profile.limits[joint]
    if not (limits.max_effort and limits.max_velocity):
        raise InputError(f"bounds for {joint} need its max_effort and max_velocity")
    radian = METRES_PER_RADIAN if limits.type == "prismatic" else 1.0
    least = limits.max_effort / (BRISKEST * radian)
    inertia = max(UNMODELLED * urdf_inertia(profile, joint, {}), least)
    w = CROSSOVER_SHARE * (controller.rate or USUAL_RATE)
    if controller.kind == "velocity":
        kp = min(inertia * w, limits.max_effort / (SATURATING_SPEED * limits.max_velocity))
        return kp, kp * kp / inertia * UNMODELLED / SPREAD, 0.0
    kp = min(inertia * w * w / SPREAD, limits.max_effort / (SATURATING_ERROR * radian))
    w = math.sqrt(SPREAD * kp / inertia)
    return kp, kp * w / SPREAD, inertia * w
