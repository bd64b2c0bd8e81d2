"""What the guard listens to: states, sensors and commands."""

import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any

from nav_msgs.msg import Odometry
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import JointState, LaserScan
from std_msgs.msg import Bool, String

from meta_agent_ros.callbacks import ignore
from meta_agent_ros.guard import inputs
from meta_agent_ros.guard.core import Guard
from meta_agent_ros.guard.ports.effort import EffortPort
from meta_agent_ros.hardware.motion.messages import values_of
from meta_agent_ros.hardware.profile import HardwareProfile
from meta_agent_ros.ros.guard.outputs import RosOutputs
from meta_agent_ros.ros.guard.reports import Reports
from meta_agent_ros.ros.message_types import command_topic, message_class
from meta_agent_ros.ros.runtime import LATCHED, any_publisher
from meta_agent_ros.validation.verdict import Finding, RejectionError, Verdict

if TYPE_CHECKING:
    from meta_agent_ros.ros.guard.checker_server import CheckerServer
    from meta_agent_ros.ros.guard.remote import RemoteGuard

# Messages come as bytes, because unpacking a huge one would hold up all that follows it.
MAX_TRAJECTORY_BYTES = 8 * 2**20
MAX_STREAMED_BYTES = 8 * 2**10
MAX_STATE_BYTES = 64 * 2**10
MAX_SCAN_BYTES = 2**20


def subscribe_to_robot(node: Any, guard: Guard) -> None:
    profile = guard.profile

    def ignored(topic: str, verdict: Verdict) -> None:
        node.get_logger().warning(f"{topic} is ignored: {verdict.message}", throttle_duration_sec=5)

    def subscribe(
        kind: Any, topic: str, take: Callable[[Any], None], depth: int, size: int
    ) -> None:
        callback = partial(_unpack, kind, size, take, partial(ignored, topic))
        node.create_subscription(kind, topic, callback, any_publisher(depth), raw=True)

    for topic in profile.safety.joint_states if profile.joints else ():
        subscribe(JointState, topic, partial(inputs.take_joints, guard, topic), 10, MAX_STATE_BYTES)
    for name, sensor in profile.sensors.items():
        callback = partial(inputs.take_sensor, guard, name)
        node.create_subscription(
            message_class(sensor.type), sensor.topic, callback, any_publisher()
        )
    if base := profile.base:
        subscribe(Odometry, base.odometry, partial(inputs.take_odometry, guard), 1, MAX_STATE_BYTES)
    for index, scanner in enumerate(profile.scanners):
        take_scan = partial(inputs.take_scan, guard, scanner=index)
        subscribe(LaserScan, scanner.topic, take_scan, 1, MAX_SCAN_BYTES)
    if topic := profile.safety.estop_topic or "":
        # The second hears a latched message that was sent before the guard started.
        for qos in any_publisher(), LATCHED:
            node.create_subscription(Bool, topic, lambda m: guard.supervisor.set_estop(m.data), qos)


def subscribe_to_commands(
    node: Any, guard: Guard, reports: Reports, checker: "CheckerServer"
) -> None:
    """Streams and heartbeats. Trajectories go to the checker."""

    def refuse(controller: str, verdict: Verdict) -> None:
        guard.refuse_stream(controller)
        reports.stream_verdict(controller, verdict)

    def take_heartbeat(message: Any) -> None:
        guard.supervisor.heartbeat(message.data)

    for name, controller in guard.profile.controllers.items():
        if not controller.is_streamed:
            continue
        for exact in {False, guard.profile.adapts}:
            topic, kind = command_topic(name, exact), message_class(controller.message_type)
            take = partial(checker.take_streamed, name, exact=exact)
            callback = partial(_unpack, kind, MAX_STREAMED_BYTES, take, partial(refuse, name))
            node.create_subscription(kind, topic, callback, any_publisher(50), raw=True)
    callback = partial(_unpack, String, MAX_STREAMED_BYTES, take_heartbeat, ignore)
    node.create_subscription(String, "guard/heartbeat", callback, 50, raw=True)


def subscribe_to_other_commanders(node: Any, guard: Guard, outputs: RosOutputs) -> None:
    """An effort controller's hold never ends by itself, so it must end when another takes over."""

    def take(name: str, message: Any) -> None:
        with suppress(RejectionError):
            values = values_of(message, guard.profile.controllers[name])
            port = guard.ports.get(name)
            is_foreign = not (outputs.has_sent(name, values) or guard.supervisor.stop_reason)
            if isinstance(port, EffortPort) and is_foreign:
                port.hear_another()

    for name, controller in guard.profile.controllers.items():
        if controller.kind == "effort":
            kind = message_class(controller.message_type)
            callback = partial(_unpack, kind, MAX_STREAMED_BYTES, partial(take, name), ignore)
            node.create_subscription(kind, controller.topic, callback, any_publisher(), raw=True)


def subscribe_to_trajectories(node: Any, profile: HardwareProfile, guard: "RemoteGuard") -> None:
    """Of those for one controller that wait for their turn, only the newest is judged."""
    waiting: dict[str, bytes] = {}
    lock = threading.Lock()

    def take(controller: str, message: Any) -> None:
        guard.verdict(controller, inputs.take_trajectory(guard, message, controller).verdict)

    def judge(controller: str, kind: Any) -> None:
        with lock:
            content = waiting.pop(controller)
        refuse = partial(guard.verdict, controller)
        _unpack(kind, MAX_TRAJECTORY_BYTES, partial(take, controller), refuse, content)

    def arrive(controller: str, kind: Any, content: bytes) -> None:
        with lock:
            has_a_turn, waiting[controller] = controller in waiting, content
        try:
            if not has_a_turn:
                guard.offload(partial(judge, controller, kind))
        except RejectionError as error:
            del waiting[controller]
            guard.verdict(controller, error.verdict)

    for name, controller in profile.controllers.items():
        if controller.kind == "trajectory":
            topic, kind = command_topic(name), message_class(controller.message_type)
            node.create_subscription(kind, topic, partial(arrive, name, kind), 1, raw=True)


def _unpack(
    kind: Any,
    limit: int,
    take: Callable[[Any], object],
    refuse: Callable[[Verdict], object],
    content: bytes,
) -> None:
    if len(content) > limit:
        refuse(Verdict((Finding(quantity="bytes", value=len(content), limit=limit),)))
    else:
        take(deserialize_message(content, kind))
