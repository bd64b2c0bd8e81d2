"""The HardwareProfile and its sections."""

from meta_agent_ros.hardware.profile.model import (
    METRES_PER_RADIAN,
    Angle,
    AngularSpeed,
    HardwareProfile,
    Safety,
    find_profile,
    load_profile,
)

__all__ = [
    "METRES_PER_RADIAN",
    "Angle",
    "AngularSpeed",
    "HardwareProfile",
    "Safety",
    "find_profile",
    "load_profile",
]
