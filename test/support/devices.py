"""A robot's other nodes, each real and in a DDS participant of its own: a lidar, a camera, TF."""

import importlib.util
import math
import time
from array import array
from contextlib import contextmanager

import numpy as np
from geometry_msgs.msg import TransformStamped
from rclpy.action import ActionServer, CancelResponse
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.qos import qos_profile_sensor_data
from rclpy.task import Future
from sensor_msgs.msg import Image, LaserScan

from meta_agent_ros.ros.runtime import LATCHED, ros_context, spinning
from meta_agent_ros.tools.cancellation import start

HAS_TF = importlib.util.find_spec("tf2_msgs") is not None


@contextmanager
def node_named(namespace, name, sim_time=False, kind=Node):
    with ros_context() as context:
        clock = [Parameter("use_sim_time", value=sim_time)]
        node = kind(name, namespace=namespace, context=context, parameter_overrides=clock)
        with spinning(node):
            yield node


def listen(node, kind, topic, qos=10):
    return node.create_subscription(kind, topic, lambda message: None, qos)


def stream(node, kind, topic, rate, make, qos=10, stamp=None):
    """`make()` gives the next message, or None to skip a turn. Returns the timer."""
    publisher = node.create_publisher(kind, topic, qos)

    def tick():
        if (message := make()) is not None:
            if hasattr(message, "header"):
                message.header.stamp = (stamp or node.get_clock().now)().to_msg()
            publisher.publish(message)

    return node.create_timer(1 / rate, tick)


def scan(frame="laser", scan_time=0.0):
    message = LaserScan(angle_min=-1.0, angle_max=1.0, angle_increment=0.1, scan_time=scan_time)
    message.header.frame_id, message.ranges = frame, array("f", [2.0] * 21)
    return message


def lidar(node, topic="scan", rate=20, make=scan, qos=qos_profile_sensor_data, stamp=None):
    return stream(node, LaserScan, topic, rate, make, qos, stamp)


def picture(pixels, frame="camera"):
    height, width, _ = pixels.shape
    message = Image(height=height, width=width, encoding="rgb8", step=3 * width)
    message.header.frame_id, message.data = frame, array("B", pixels.astype(np.uint8).tobytes())
    return message


def camera(node, pixels, topic="camera/image_raw"):
    message = picture(pixels)
    return stream(node, Image, topic, 5, lambda: message)


def transform(node, parent, child, x=0.0, z=0.0, yaw=0.0, w=None):
    message = TransformStamped(child_frame_id=child)
    message.header.frame_id, message.header.stamp = parent, node.get_clock().now().to_msg()
    message.transform.translation.x, message.transform.translation.z = x, z
    turn = message.transform.rotation
    turn.z, turn.w = math.sin(yaw / 2), math.cos(yaw / 2) if w is None else w
    return message


def broadcast(node, make, static=False):
    """`make()` gives a list of transforms."""
    from tf2_msgs.msg import TFMessage

    if static:
        publisher = node.create_publisher(TFMessage, "/tf_static", LATCHED)
        return publisher.publish(TFMessage(transforms=make()))
    return stream(node, TFMessage, "/tf", 20, lambda: TFMessage(transforms=make()))


def serve_goals(node, kind, name, work):
    """`work(handle)` runs on a thread of its own, and ends the goal."""

    async def execute(handle):
        done = Future(executor=node.executor)
        start(lambda: work(handle)).add_done_callback(
            lambda _: (done.set_result(None), node.executor.wake())
        )
        await done
        return kind.Result()

    group, accept = ReentrantCallbackGroup(), lambda _: CancelResponse.ACCEPT
    return ActionServer(node, kind, name, execute, callback_group=group, cancel_callback=accept)


def after(seconds):
    """A function that turns true so long from now."""
    moment = time.monotonic() + seconds
    return lambda: time.monotonic() > moment
