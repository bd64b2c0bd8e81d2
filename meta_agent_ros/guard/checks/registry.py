"""The checks that a profile calls for. A new check is a new file, and a line here."""

from meta_agent_ros.guard.checks.collision import Collision
from meta_agent_ros.guard.checks.interface import Check
from meta_agent_ros.guard.checks.joint_limits import JointLimits
from meta_agent_ros.guard.checks.room_to_brake import RoomToBrake
from meta_agent_ros.guard.checks.tool_speed import ToolSpeed
from meta_agent_ros.guard.checks.torque import Torque
from meta_agent_ros.guard.checks.zones import Zones
from meta_agent_ros.hardware.profile import HardwareProfile


def checks_for(profile: HardwareProfile) -> list[Check]:
    checks: list[Check] = [JointLimits()]
    if profile.collision:
        checks.append(Collision())
    if profile.urdf:
        checks.append(Torque(profile.limits))
    if workspace := profile.workspace:
        if workspace.max_tool_speed:
            checks.append(ToolSpeed(workspace.max_tool_speed))
        if workspace.has_zones:
            checks.append(Zones(workspace))
    if profile.base and profile.base.all_scanners:
        checks.append(RoomToBrake(profile.base))
    return checks
