"""What the guard listens to: states, sensors and commands."""

from functools import partial
from typing import Any

from rclpy.serialization import deserialize_message
from sensor_msgs.msg import JointState, LaserScan
from std_msgs.msg import Bool, String

from meta_agent_ros.guard import inputs
from meta_agent_ros.guard.core import Guard
from meta_agent_ros.ros.guard.reports import Reports
from meta_agent_ros.ros.message_types import message_class
from meta_agent_ros.ros.runtime import LATCHED, any_publisher
from meta_agent_ros.validation.verdict import Finding, Verdict

MAX_TRAJECTORY_BYTES = 8 * 2**20


def subscribe_to_robot(node: Any, guard: Guard) -> None:
    profile, senses = guard.profile, guard.senses

    def take_joints(message: Any) -> None:
        senses.joints.take(message, guard.clock())

    for topic in profile.safety.joint_states if profile.joints else ():
        node.create_subscription(JointState, topic, take_joints, any_publisher())
    for name, sensor in profile.sensors.items():
        callback = partial(inputs.take_sensor, guard, name)
        node.create_subscription(
            message_class(sensor.type), sensor.topic, callback, any_publisher()
        )
    if profile.base and (scanner := profile.base.scanner):
        callback = partial(inputs.take_scan, guard)
        node.create_subscription(LaserScan, scanner.topic, callback, any_publisher(1))
    if topic := profile.safety.estop_topic or "":
        # The second hears a latched message that was sent before the guard started.
        for qos in any_publisher(), LATCHED:
            node.create_subscription(Bool, topic, lambda m: guard.supervisor.set_estop(m.data), qos)


def subscribe_to_commands(node: Any, guard: Guard, reports: Reports) -> None:
    def take_trajectory(controller: str, message_type: Any, content: bytes) -> None:
        # It comes as bytes because unpacking a huge message would take longer than checking it.
        if len(content) > MAX_TRAJECTORY_BYTES:
            finding = Finding(quantity="bytes", value=len(content), limit=MAX_TRAJECTORY_BYTES)
            reports.verdict(controller, Verdict((finding,)))
        else:
            message = deserialize_message(content, message_type)
            reports.verdict(controller, inputs.take_trajectory(guard, message, controller).verdict)

    def take_streamed(controller: str, message: Any) -> None:
        reports.stream_verdict(controller, inputs.take_streamed(guard, message, controller))

    for name, controller in guard.profile.controllers.items():
        topic, message_type = f"guard/{name}/command", message_class(controller.message_type)
        if controller.kind == "trajectory":
            callback = partial(take_trajectory, name, message_type)
            node.create_subscription(message_type, topic, callback, 1, raw=True)
        else:
            node.create_subscription(
                message_type, topic, partial(take_streamed, name), any_publisher(50)
            )
    node.create_subscription(
        String, "guard/heartbeat", lambda message: guard.supervisor.heartbeat(message.data), 50
    )
