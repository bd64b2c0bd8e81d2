"""The topics that the recorder keeps."""

from collections.abc import Callable

from meta_agent_ros.hardware.profile import HardwareProfile
from meta_agent_ros.ros.guarded_messages import state_topic
from meta_agent_ros.ros.message_types import command_topic, sent_topic

_ALWAYS = "/rosout", "/diagnostics", "/clock", "guard/status", "guard/verdicts", "guard/heartbeat"


def recorded_topics(
    profile: HardwareProfile, resolve: Callable[[str], str]
) -> tuple[list[str], dict[str, str]]:
    """Those that are kept whenever they are published, and the controllers' own with their names.

    The latter are kept only while a node publishes there around the guard.
    """
    safety = profile.safety
    names = [*_ALWAYS, *safety.joint_states, safety.estop_topic]
    names += [each.topic for each in profile.sensors.values()]
    names += [each.topic for each in profile.scanners]
    names += [profile.base.odometry] if profile.base else []
    commanded = {n: c for n, c in profile.controllers.items() if c.kind != "gripper"}
    for name, controller in commanded.items():
        names += [command_topic(name), command_topic(name, exact=True), sent_topic(name)]
        names += [state_topic(controller)]
        if controller.node_name:
            names += [f"{controller.node_name}/controller_state"]
            names += [f"{controller.manager_name}/activity"]
    outlets = {resolve(controller.topic): name for name, controller in commanded.items()}
    return [resolve(name) for name in names if name], outlets
