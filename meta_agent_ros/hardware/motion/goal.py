"""How far joints are from where a move was to take them."""

import math
from collections.abc import Mapping

from meta_agent_ros.hardware.motion.readings import JointState
from meta_agent_ros.hardware.profile import HardwareProfile


def goal_errors(
    profile: HardwareProfile, goal: Mapping[str, float], states: Mapping[str, JointState]
) -> dict[str, float]:
    """How far each joint is from its goal, in position tolerances. Infinite if it is not heard."""
    errors = dict.fromkeys(goal, math.inf)
    for name in goal.keys() & states.keys():
        error = goal[name] - states[name].position
        if profile.joints[name].type == "continuous":
            error = math.remainder(error, math.tau)
        errors[name] = abs(error) / profile.position_tolerance(name)
    return errors


def shortfall(
    profile: HardwareProfile, goal: Mapping[str, float], states: Mapping[str, JointState]
) -> str:
    """Says which joint is furthest from its goal, unless all have arrived."""
    name, error = max(goal_errors(profile, goal, states).items(), key=lambda item: item[1])
    if error <= 1:
        return ""
    tolerance, unit = profile.position_tolerance(name), profile.joints[name].unit()
    return (
        f"did not arrive: {name} is {error * tolerance:.3g} {unit} from its goal, and"
        f" position_tolerance is {tolerance:g} {unit}; is it blocked, or are its gains too low?"
    )
