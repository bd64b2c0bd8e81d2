"""bench_arm in this process, with changes to its profile or to its true elbow."""

from meta_agent_ros.hardware.profile import HardwareProfile, find_profile, load_profile
from meta_agent_ros.sim.robot import SimulatedRobot
from meta_agent_ros.sim.settings import SimSettings, load_sim_settings


def arm(controller=None, sections=None, **elbow):
    profile = load_profile("bench_arm").model_dump() | (sections or {})
    profile["controllers"]["arm"] |= controller or {}
    settings = load_sim_settings(find_profile("bench_arm")).model_dump()
    settings["joints"]["elbow"] |= elbow
    return SimulatedRobot(
        HardwareProfile.model_validate(profile), SimSettings.model_validate(settings)
    )
