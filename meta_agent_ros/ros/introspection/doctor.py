"""The part of the survey that holds a profile's set-up against the live graph."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from rclpy.qos import DurabilityPolicy

import meta_agent_ros.srv as srv
from meta_agent_ros.checkup import Check
from meta_agent_ros.diagnosis.alarms import DIAGNOSTICS
from meta_agent_ros.diagnosis.sensors import readings
from meta_agent_ros.diagnosis.window import JOINT_STATES, Window
from meta_agent_ros.errors import MetaAgentError
from meta_agent_ros.hardware.profile import HardwareProfile
from meta_agent_ros.hardware.profile.controller import Controller
from meta_agent_ros.ros.client.session import call_service
from meta_agent_ros.ros.guard.reports import FAILURE_KEY
from meta_agent_ros.ros.introspection.controller_doctor import examine_controllers
from meta_agent_ros.ros.introspection.wiring import NEVER, Channel, Wiring

_TIMEOUT = 3.0
_CHECK_NAME = "start its node, or correct the topic in the profile, or --namespace"


def examine_setup(node: Any, window: Window, wiring: Wiring) -> Iterator[Check]:
    profile = window.profile
    assert profile
    kinds = dict.fromkeys(window.own_joint_topics, JOINT_STATES)
    kinds |= {window.resolve(each.topic): each.type for each in profile.sensors.values()}
    kinds |= {window.resolve(each.topic): "sensor_msgs/msg/LaserScan" for each in profile.scanners}
    for topic, kind in kinds.items():
        yield from _input(window, topic, kind, wiring.topics.get(topic, Channel()))
    for name, sensor in profile.sensors.items():
        for value in readings(window, sensor)[1][-1:]:
            yield Check(name, True, f"{sensor.field} reads {value:.4g} {sensor.unit}")
    if topic := profile.safety.estop_topic or "":
        count = node.count_publishers(window.resolve(topic))
        yield Check(topic, count > 0, f"the e-stop has {count} publishers", _CHECK_NAME)
    for name, controller in profile.controllers.items():
        yield from _takers(name, controller, window.resolve(controller.topic), wiring)
    yield from examine_controllers(node, profile, window)
    yield _guard(node, profile)
    yield from _guard_troubles(window)


def _input(window: Window, topic: str, kind: str, channel: Channel) -> Iterator[Check]:
    if types := {end.type for end in channel.providers} - {kind}:
        yield Check(topic, False, f"it carries {min(types)}", f"the profile expects {kind}")
    elif len(window.on(topic)) > 1:
        stream = window.stream(topic)
        gap = np.diff(stream.heard).max()
        yield Check(topic, True, f"{stream.rate:.3g} Hz, longest gap {gap:.3g} s")
    elif channel.providers:
        yield Check(topic, False, "too few messages came", "listen longer with --seconds")


def _takers(name: str, controller: Controller, topic: str, wiring: Wiring) -> Iterator[Check]:
    if controller.kind == "gripper":
        if servers := wiring.actions.get(topic, Channel()).providers:
            yield Check(name, True, f"{len(servers)} serving the action {topic}")
        return
    takers = [e for e in wiring.topics.get(topic, Channel()).users if e.node not in wiring.guards]
    if takers:
        yield Check(name, True, f"{len(takers)} listening on {topic}")
    for end in takers:
        if end.type != controller.message_type:
            finding = f"{end.node} takes {end.type}, not {controller.message_type}"
            yield Check(name, False, finding, "set the controller's type in the profile")
        is_latched = end.qos.durability == DurabilityPolicy.TRANSIENT_LOCAL
        if is_latched or 0 < end.qos.deadline.nanoseconds < NEVER:
            remedy = "let it subscribe as volatile, with no deadline"
            yield Check(name, False, f"{end.node}'s QoS does not match the guard's", remedy)


def _guard_troubles(window: Window) -> Iterator[Check]:
    """What only a running guard knows, such as why a controller dropped its last trajectory."""
    ours = window.namespace.rstrip("/")
    statuses = [status for each in window.of_type(DIAGNOSTICS) for status in each.message.status]
    guards = [s for s in statuses if any(entry.key == "rejected" for entry in s.values)]
    for status in [s for s in guards if s.name.rpartition("/")[0] == ours][-1:]:
        for entry in status.values:
            if entry.key == FAILURE_KEY:
                remedy = "see the controller's log; the next trajectory clears this"
                yield Check("guard", False, entry.value, remedy)


def _guard(node: Any, profile: HardwareProfile) -> Check:
    try:
        loaded = call_service(
            node, srv.GetProfile, "guard/get_profile", timeout=_TIMEOUT, repeatable=True
        )
    except MetaAgentError:
        return Check("guard", False, "not running", "meta-agent bringup --profile …", False)
    finding = f"running with {loaded.path} ({loaded.profile_hash})"
    remedy = f"restart it: this profile is {profile.hash}"
    return Check("guard", loaded.profile_hash == profile.hash, finding, remedy)
