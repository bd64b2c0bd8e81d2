"""The channel for each kind of controller. A new kind is a new file, and a line here."""

from collections.abc import Callable

from meta_agent_ros.guard.channels.base import BaseStream
from meta_agent_ros.guard.channels.channel import Channel, Context
from meta_agent_ros.guard.channels.effort import EffortStream
from meta_agent_ros.guard.channels.gripper import GripperChannel
from meta_agent_ros.guard.channels.position import PositionStream
from meta_agent_ros.guard.channels.trajectory.channel import TrajectoryChannel
from meta_agent_ros.guard.channels.velocity import VelocityStream

CHANNELS: dict[str, Callable[[str, Context], Channel]] = {
    "trajectory": TrajectoryChannel,
    "position": PositionStream,
    "velocity": VelocityStream,
    "effort": EffortStream,
    "base": BaseStream,
    "gripper": GripperChannel,
}
