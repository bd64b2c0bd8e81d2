"""What the simulator's node and the bench's share: their parameters, and the constant sensors."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from meta_agent_ros.errors import InputError
from meta_agent_ros.hardware.importing.importer import load_with_urdf
from meta_agent_ros.hardware.motion import messages
from meta_agent_ros.hardware.profile import HardwareProfile, find_profile
from meta_agent_ros.ros.message_types import message_class
from meta_agent_ros.ros.runtime import declare
from meta_agent_ros.sim.settings import SimSettings, load_sim_settings


def declare_world(node: Any) -> tuple[HardwareProfile, SimSettings]:
    name = declare(node, "profile", "", "The HardwareProfile: a file, or a shipped one's name.")
    urdf = declare(node, "urdf", "", "Your robot's URDF, in place of the profile's.")
    settings = declare(node, "settings", "", "Default: NAME.sim.yaml beside the profile.")
    if not name:
        raise InputError("the simulator needs the parameter `profile`")
    path = find_profile(name)
    profile = load_with_urdf(path, Path(urdf) if urdf else None)
    return profile, load_sim_settings(path, Path(settings) if settings else None)


class ConstantSensors:
    def __init__(self, node: Any, profile: HardwareProfile) -> None:
        self._sensors = profile.sensors
        self._publishers = {
            name: node.create_publisher(message_class(sensor.type), sensor.topic, 10)
            for name, sensor in profile.sensors.items()
        }

    def publish(self, readings: Mapping[str, float]) -> None:
        for name, publisher in self._publishers.items():
            message, value = publisher.msg_type(), readings[name]
            parent, _, leaf = self._sensors[name].field.rpartition(".")
            holder = messages.field_of(message, parent) if parent else message
            if leaf.isdigit():
                holder.extend([value] * (int(leaf) + 1))
            else:
                setattr(holder, leaf, type(getattr(holder, leaf))(value))
            publisher.publish(message)
