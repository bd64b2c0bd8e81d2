"""The port for each kind of controller. A new kind is a new file, and a line here."""

from collections.abc import Callable

from meta_agent_ros.guard.ports.base import BasePort
from meta_agent_ros.guard.ports.effort import EffortPort
from meta_agent_ros.guard.ports.gripper import GripperPort
from meta_agent_ros.guard.ports.guarded import (
    GuardedEffortPort,
    GuardedPositionPort,
    GuardedVelocityPort,
)
from meta_agent_ros.guard.ports.port import Context, Port
from meta_agent_ros.guard.ports.position import PositionPort
from meta_agent_ros.guard.ports.trajectory import TrajectoryPort
from meta_agent_ros.guard.ports.velocity import VelocityPort

PORTS: dict[str, Callable[[str, Context], Port]] = {
    "trajectory": TrajectoryPort,
    "position": PositionPort,
    "velocity": VelocityPort,
    "effort": EffortPort,
    "base": BasePort,
    "gripper": GripperPort,
}
GUARDED_PORTS: dict[str, Callable[[str, Context], Port]] = {
    "position": GuardedPositionPort,
    "velocity": GuardedVelocityPort,
    "effort": GuardedEffortPort,
}
