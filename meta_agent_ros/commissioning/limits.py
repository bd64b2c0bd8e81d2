"""Finds the acceleration that each joint really follows, up to the profile's own limit."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import yaml

from meta_agent_ros.commissioning import motions
from meta_agent_ros.errors import RobotError
from meta_agent_ros.robot.protocol import Recording, Robot, Watch, fresh_values

MARGIN = 0.7  # for other poses, and for joints that move together
_STEP, _NEAR_THE_LIMIT = 1.25, 0.95
_SPAN = 0.05  # seconds, over which an acceleration is measured
_SHARES = 0.88 / _STEP ** np.arange(10)[::-1]  # of the limit in force; a real joint overshoots
_TRAVEL, _SPEED, _EFFORT = 0.5, 0.6, 0.8  # radians; shares of the limits
_RECOVERY = 2.0  # seconds, for a loop that the last joint's motion has shaken
_SHORTEST = 0.25  # seconds of a stroke, below which a loop hardly sees its acceleration


@dataclass(frozen=True)
class FollowedAcceleration:
    joint: str
    followed: float  # the highest that was tried and followed
    failed: float  # the lowest that was not; infinite if none
    cause: str
    unit: str

    @property
    def limit(self) -> float:
        return float(f"{MARGIN * self.followed:.3g}")


def measure_limits(
    robot: Robot, joints: Sequence[str] = (), watch: Watch | None = None
) -> list[FollowedAcceleration]:
    """Each joint goes there and back, harder each time, until it fails or the guard refuses."""
    found: list[FollowedAcceleration] = []
    for joint in motions.require_arm_joints(robot.profile, joints):
        robot.wait(_RECOVERY if found else 0.0)
        try:
            found.append(_measure(robot, joint, watch))
        except RobotError as error:
            earlier = f"\nThe joints before it gave:\n{lines_to_paste(found)}" if found else ""
            raise RobotError(f"{error}{earlier}") from error
    return found


def lines_to_paste(found: Sequence[FollowedAcceleration]) -> str:
    own = {each.joint: {"max_acceleration": each.limit} for each in found}
    moveit = {joint: {"has_acceleration_limits": True} | limit for joint, limit in own.items()}
    texts = (
        yaml.safe_dump(d, sort_keys=False) for d in ({"joints": own}, {"joint_limits": moveit})
    )
    return "# In the profile:\n{}# In MoveIt's joint_limits.yaml:\n{}".format(*texts).rstrip()


def _measure(robot: Robot, joint: str, watch: Watch | None) -> FollowedAcceleration:
    profile, start = robot.profile, fresh_values(robot, [joint], "position")
    limits, followed = profile.limits[joint], 0.0
    unit, room = (
        limits.unit("acceleration"),
        motions.stroke_from(profile, joint, start[joint], _TRAVEL),
    )
    allowed = min(profile.position_tolerance(joint), (limits.max_tracking_error or math.inf) / 2)
    for acceleration in (_SHARES * (highest := limits.max_acceleration or 0.0)).tolist():
        fastest = math.pi * _SPEED * (limits.max_velocity or 0.0) / acceleration
        seconds = min(math.sqrt(math.tau * abs(room) / acceleration), fastest)
        travel = math.copysign(acceleration * seconds**2 / math.tau, room)
        if seconds < _SHORTEST:
            break
        motion = motions.run(robot, motions.there_and_back(start, [travel], seconds), watch)
        if not motion.verdict.accepted:
            cause = f"the guard refused more: {motion.verdict.message}"
        elif (peak := motions.tracking_of(motion.recording, joint).peak) > allowed:
            cause = f"it fell {peak:.2g} {limits.unit()} behind, beyond its usual delay"
        elif np.abs(motions.column(motion.recording, motion.recording.effort, joint)).max() > (
            _EFFORT * (limits.max_effort or math.inf)
        ):
            cause = f"it took over {_EFFORT:.0%} of its max_effort"
        elif _STEP * _peak_acceleration(motion.recording, joint) < _NEAR_THE_LIMIT * highest:
            followed = acceleration
            continue
        else:
            followed = acceleration  # it overshoots, so the next would pass the limit
            break
        if not followed:
            raise RobotError(f"{joint} did not follow {acceleration:.3g} {unit}: {cause}; tune it")
        return FollowedAcceleration(joint, followed, acceleration, cause, unit)
    if not followed:
        raise RobotError(f"{joint} has too little room here to be measured")
    cause = "the profile allows no harder test, so this is only a lower bound"
    return FollowedAcceleration(joint, followed, math.inf, cause, unit)


def _peak_acceleration(recording: Recording, joint: str) -> float:
    time, velocity = recording.time, motions.column(recording, recording.velocity, joint)
    return float(np.abs(velocity - np.interp(time - _SPAN, time, velocity)).max()) / _SPAN
