"""Takes a base to a pose in legs, measuring its odometry after each."""

import cmath
import math
from collections.abc import Callable

from meta_agent_ros.errors import MetaAgentError, RobotError
from meta_agent_ros.tools.context import ToolContext
from meta_agent_ros.tools.quantities import show

Pose = tuple[complex, float]  # x + iy, and the heading

ARRIVED = 0.02  # metres
ALIGNED = math.radians(2)
_LONGEST_LEG = 2.0  # metres without a look at the odometry
_LEAST_GAIN = 0.3  # of a leg, by which the odometry must show the goal to be nearer
_SETTLE = 0.3  # seconds
_TIMEOUT = 3.0


def base_pose(context: ToolContext) -> Pose:
    robot = context.connected_robot
    assert robot.profile.base
    robot.wait(_SETTLE)
    if simulated := robot.base_pose():
        x, y, heading = simulated
    elif context.graph:
        pose = context.graph.sample(robot.profile.base.odometry, 1, _TIMEOUT)[0]["pose"]["pose"]
        x, y = (float(pose["position"][axis]) for axis in "xy")
        i, j, k, w = (float(pose["orientation"][axis]) for axis in "xyzw")
        heading = math.atan2(2 * (w * k + i * j), w * w + i * i - j * j - k * k)
    else:
        raise RobotError("the odometry cannot be read: ROS is not connected")
    if not math.isfinite(x + y + heading):
        raise RobotError("the odometry is not a number")
    return complex(x, y), heading


def shown_pose(place: complex, heading: float) -> dict[str, str]:
    """To a millimetre and a milliradian, which is finer than any odometry."""
    x, y = (show(round(each, 3), "m") for each in (place.real, place.imag))
    return {"x": x, "y": y, "heading": show(round(math.remainder(heading, math.tau), 3), "rad")}


def measured_pose(context: ToolContext) -> dict[str, str] | str:
    """For a result that holds without it too."""
    try:
        return shown_pose(*base_pose(context))
    except MetaAgentError as error:
        return f"unknown: {error}"


def approach(
    goal: complex,
    heading: float | None,
    measure: Callable[[], Pose],
    drive: Callable[[float, float], None],
) -> Pose:
    """`drive` takes a distance and a turn. A leg that does not help ends it, as wrong odometry or
    slipping wheels would otherwise send the base on and on."""
    place, angle = measure()

    def face(direction: float) -> None:
        nonlocal place, angle
        while abs(turn := math.remainder(direction - angle, math.tau)) > ALIGNED:
            drive(0.0, turn)
            place, angle = measure()
            require_gain(abs(turn), abs(turn), abs(math.remainder(direction - angle, math.tau)))

    def require_gain(leg: float, before: float, after: float) -> None:
        if before - after < _LEAST_GAIN * leg:
            where = f"x {place.real:.3f} m, y {place.imag:.3f} m, {math.degrees(angle):.1f} deg"
            raise RobotError(f"the odometry does not follow the commands; it now says {where}")

    while abs(goal - place) > ARRIVED:
        face(cmath.phase(goal - place))
        leg = min(distance := abs(goal - place), _LONGEST_LEG)
        drive(leg, 0.0)
        place, angle = measure()
        require_gain(leg, distance, abs(goal - place))
    if heading is not None:
        face(heading)
    return place, angle
