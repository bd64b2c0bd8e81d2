"""Holds a profile against the live graph. It listens and reads parameters, and sends nothing."""

import time
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.qos import DurabilityPolicy
from rclpy.serialization import deserialize_message

import meta_agent_ros.srv as srv
from meta_agent_ros.callbacks import never
from meta_agent_ros.checkup import Check
from meta_agent_ros.errors import MetaAgentError
from meta_agent_ros.hardware.motion import messages
from meta_agent_ros.hardware.profile import HardwareProfile
from meta_agent_ros.hardware.profile.controller import Controller
from meta_agent_ros.ros.client import call_service, wait_until
from meta_agent_ros.ros.control_types import controller_state_class
from meta_agent_ros.ros.controller_doctor import examine_controllers
from meta_agent_ros.ros.eyes.wiring import NEVER
from meta_agent_ros.ros.graph_view import GraphView
from meta_agent_ros.ros.guard.reports import FAILURE_KEY
from meta_agent_ros.ros.message_types import message_class
from meta_agent_ros.ros.runtime import any_publisher, clock_of

_PATIENCE = 3.0
_DISCOVERY = 10.0  # Fast DDS announces a node every 3 s, and an announcement can be missed
_STATES, _SCAN = "sensor_msgs/msg/JointState", "sensor_msgs/msg/LaserScan"
_CHECK_NAME = "start its node, or correct the topic in the profile, or --namespace"

Heard = list[tuple[float, Any]]


def examine_graph(node: Any, profile: HardwareProfile, seconds: float) -> Iterator[Check]:
    safety, now = profile.safety, clock_of(node)
    inputs = {t: (_STATES, safety.state_timeout) for t in safety.joint_states if profile.joints}
    inputs |= {sensor.topic: (sensor.type, sensor.timeout) for sensor in profile.sensors.values()}
    for scanner in profile.scanners:
        inputs[scanner.topic] = _SCAN, scanner.timeout

    diagnostics: Heard = []  # these are slow, so they are heard until the end
    node.create_subscription(
        DiagnosticArray,
        "/diagnostics",
        lambda m: diagnostics.append((now(), m)),
        any_publisher(100),
    )
    kinds = {topic: message_class(kind) for topic, (kind, _) in inputs.items()}
    heard, reports = _listen(node, profile, kinds, seconds)
    yield from _clock(now())
    for topic, (kind, timeout) in inputs.items():
        yield from _input(node, topic, kind, timeout, heard[topic])
    states = [
        message for topic in inputs if inputs[topic][0] == _STATES for _, message in heard[topic]
    ]
    yield from _joints(profile, states)
    for name, sensor in profile.sensors.items():
        for _, message in heard[sensor.topic][-1:]:
            value = messages.reading_of(message, sensor.field, now()).value
            low, high = (value if end is None else end for end in (sensor.min, sensor.max))
            fine = low <= value <= high
            remedy = "check the sensor, and its field and unit in the profile"
            yield Check(name, fine, f"{sensor.field} reads {value:.4g} {sensor.unit}", remedy)
    if topic := safety.estop_topic or "":
        count = node.count_publishers(node.resolve_topic_name(topic))
        yield Check(topic, count > 0, f"the e-stop has {count} publishers", _CHECK_NAME)
    guard = _guard(node, profile)  # once it has answered, it is known among the publishers
    for name, controller in profile.controllers.items():
        yield from _controller_topic(node, name, controller)
    yield from examine_controllers(node, profile, reports)
    yield guard
    yield from _guard_troubles(node, diagnostics)


def examine_system(node: Any, profile: HardwareProfile | None, seconds: float) -> Iterator[Check]:
    """The profile against the graph, if there is one, and the faults of the whole graph."""
    view = GraphView(node)
    # One after the other: the survey's work would show as gaps in the profile's topics.
    checks = list(examine_graph(node, profile, seconds)) if profile else []
    diagnosis, told = view.diagnose(profile, seconds, never), {check.finding for check in checks}
    yield from checks
    ours = f"{node.get_namespace().rstrip('/')}/", "/clock"
    # The graph may add why a controller has failed, but that is no second error.
    failed = {check.subject for check in checks if check.essential and not check.passed}
    counted = {
        node.resolve_topic_name(controller.node_name)
        for name, controller in (profile.controllers.items() if profile else ())
        if name in failed and controller.node_name
    }
    for check in (each.check() for each in diagnosis.findings if each.cause not in told):
        elsewhere = check.subject.startswith("/") and not check.subject.startswith(ours)
        yield replace(check, essential=False) if elsewhere or check.subject in counted else check
    yield from (Check("a node reports", False, each, "", False) for each in diagnosis.reported)
    yield from (Check("not checked", False, each, "", False) for each in diagnosis.unchecked)
    yield Check("graph", True, f"checked {diagnosis.checked}")


def _listen(
    node: Any, profile: HardwareProfile, kinds: dict[str, Any], seconds: float
) -> tuple[dict[str, Heard], dict[str, Heard]]:
    """Each topic's messages, and each trajectory controller's last two reports.

    They are unpacked afterwards, since at 1 kHz that work would show as gaps between them.
    """
    now, report_kind = clock_of(node), controller_state_class()
    with ExitStack() as subscriptions:

        def packed(kind: Any, topic: str) -> Heard:
            log: Heard = []
            subscription = node.create_subscription(
                kind, topic, lambda raw: log.append((now(), raw)), any_publisher(100), raw=True
            )
            subscriptions.callback(node.destroy_subscription, subscription)
            return log

        heard = {topic: packed(kind, topic) for topic, kind in kinds.items()}
        reports = {
            name: packed(report_kind, f"{controller.node_name}/controller_state")
            for name, controller in profile.controllers.items()
            if controller.kind == "trajectory" and controller.node_name
        }
        # Until /clock is heard, simulated time reads 0.
        wait_until(lambda: now() and _is_discovered(node, profile, heard), _DISCOVERY)
        for log in *heard.values(), *reports.values():
            log.clear()
        time.sleep(seconds)
    return (
        {topic: _unpacked(log, kinds[topic]) for topic, log in heard.items()},
        {name: _unpacked(log[-2:], report_kind) for name, log in reports.items()},
    )


def _unpacked(log: Heard, kind: Any) -> Heard:
    return [(at, deserialize_message(raw, kind)) for at, raw in log]


def _clock(now: float) -> Iterator[Check]:
    if not now:
        yield Check(
            "/clock", False, "nothing publishes it", "start the simulator, or drop --use-sim-time"
        )


def _is_discovered(node: Any, profile: HardwareProfile, heard: dict[str, Heard]) -> bool:
    resolved, estop = node.resolve_topic_name, profile.safety.estop_topic
    return (
        all(heard.values())
        and all(_listeners(node, controller) for controller in profile.controllers.values())
        and (not estop or node.count_publishers(resolved(estop)) > 0)
    )


def _listeners(node: Any, controller: Controller) -> int:
    topic = node.resolve_topic_name(controller.topic)
    if controller.kind == "gripper":  # its topic is an action, which has one status for each server
        return int(node.count_publishers(f"{topic}/_action/status"))
    return int(node.count_subscribers(topic))


def _input(node: Any, topic: str, kind: str, timeout: float, heard: Heard) -> Iterator[Check]:
    types = {
        info.topic_type
        for info in node.get_publishers_info_by_topic(node.resolve_topic_name(topic))
    }
    if types - {kind}:
        yield Check(
            topic, False, f"it carries {min(types - {kind})}", f"the profile expects {kind}"
        )
    elif len(heard) < 2:
        cause = "too few messages came" if types else "nothing publishes it"
        yield Check(topic, False, cause, _CHECK_NAME + "; listen longer with --seconds")
    else:
        gaps = np.diff([at for at, _ in heard])
        finding = f"{len(gaps) / max(gaps.sum(), 1e-9):.3g} Hz, longest gap {gaps.max():.3g} s"
        remedy = f"publish it faster, or raise its timeout of {timeout:g} s"
        yield Check(topic, bool(gaps.max() < timeout), finding, remedy)
        ages = [at - messages.measured_at(m.header, at) for at, m in heard if hasattr(m, "header")]
        if min(ages, default=0) >= timeout:
            remedy = "synchronise the clocks, or give every node the same use_sim_time"
            yield Check(topic, False, f"its stamps are {min(ages):.3g} s old on arrival", remedy)


def _joints(profile: HardwareProfile, states: list[Any]) -> Iterator[Check]:
    seen = {name: at for m in states for name, at in zip(m.name, m.position, strict=False)}
    for name in sorted(profile.commanded_joints) if states else ():
        if name not in seen:
            yield Check(name, False, "not in the joint states", f"they name {', '.join(seen)}")
            continue
        outside = abs(seen[name] - profile.limits[name].nearest(seen[name]))
        remedy = "move it back in, or correct its limits or its encoder's zero"
        yield Check(
            name, outside <= profile.position_tolerance(name), f"at {seen[name]:.4g}", remedy
        )


def _controller_topic(node: Any, name: str, controller: Controller) -> Iterator[Check]:
    topic, kind = node.resolve_topic_name(controller.topic), controller.message_type
    if controller.kind == "gripper":
        servers = _listeners(node, controller)
        yield Check(name, servers > 0, f"{servers} serving the action {topic}", _CHECK_NAME)
        return
    listeners = [i for i in node.get_subscriptions_info_by_topic(topic) if not _is_guard(node, i)]
    yield Check(name, bool(listeners), f"{len(listeners)} listening on {topic}", _CHECK_NAME)
    for info in listeners:
        if info.topic_type != kind:
            finding = f"{info.node_name} takes {info.topic_type}, not {kind}"
            yield Check(name, False, finding, "set the controller's type in the profile")
        qos = info.qos_profile
        if (
            qos.durability == DurabilityPolicy.TRANSIENT_LOCAL
            or 0 < qos.deadline.nanoseconds < NEVER
        ):
            remedy = "let it subscribe as volatile, with no deadline"
            yield Check(name, False, f"{info.node_name}'s QoS does not match the guard's", remedy)

    def outsiders() -> list[Any]:
        return [i for i in node.get_publishers_info_by_topic(topic) if not _is_guard(node, i)]

    # A publisher may be discovered before its node is, or before what that node serves.
    wait_until(lambda: not outsiders(), _PATIENCE)
    for info in outsiders():
        finding = f"{info.node_name} publishes on {topic}, around the guard"
        yield Check(name, False, finding, f"remap it to guard/{name}/command")


def _is_guard(node: Any, info: Any) -> bool:
    """By what it serves, since a launch file may have renamed it."""
    name = info.node_name.removesuffix("_backup").removesuffix("_sender")
    try:
        served = node.get_service_names_and_types_by_node(name, info.node_namespace)
    except RuntimeError:  # its node has gone, or it is plain DDS and has none
        return False
    return any("meta_agent_ros/srv/GetProfile" in types for _, types in served)


def _guard_troubles(node: Any, diagnostics: Heard) -> Iterator[Check]:
    """What only a running guard knows, such as why a controller dropped its last trajectory."""
    ours = node.get_namespace().rstrip("/")
    statuses = [status for _, array in diagnostics for status in array.status]
    guards = [s for s in statuses if any(entry.key == "rejected" for entry in s.values)]
    for status in [s for s in guards if s.name.rpartition("/")[0] == ours][-1:]:
        for entry in status.values:
            if entry.key == FAILURE_KEY:
                remedy = "see the controller's log; the next trajectory clears this"
                yield Check("guard", False, entry.value, remedy)


def _guard(node: Any, profile: HardwareProfile) -> Check:
    try:
        loaded = call_service(
            node, srv.GetProfile, "guard/get_profile", timeout=_PATIENCE, repeatable=True
        )
    except MetaAgentError:
        return Check("guard", False, "not running", "meta-agent bringup --profile …", False)
    finding = f"running with {loaded.path} ({loaded.profile_hash})"
    remedy = f"restart it: this profile is {profile.hash}"
    return Check("guard", loaded.profile_hash == profile.hash, finding, remedy)
