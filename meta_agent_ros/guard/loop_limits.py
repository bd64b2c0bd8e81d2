"""The limits that a GuardedController is to keep, from the profile in force."""

from contextlib import suppress

from meta_agent_ros.guard.checks.limits import Limits
from meta_agent_ros.hardware.control.guarded import GuardLimits, JointLimits
from meta_agent_ros.hardware.profile import HardwareProfile
from meta_agent_ros.validation.verdict import RejectionError

# Position tolerances by which the controller may be off a stream and still catch up with it. That
# way is not checked, which matters only where more than each joint's own limits is at stake.
_NEAR_OBSTACLES, _IN_THE_OPEN = 3, 10


def loop_limits(profile: HardwareProfile) -> GuardLimits:
    """A joint that the guard would not move is left out, so its controller will not either."""
    joints = {}
    for name in sorted(profile.commanded_joints):
        with suppress(RejectionError):
            joints[name] = _joint_limits(profile, name)
    return GuardLimits(joints, profile.safety.command_timeout)


def _joint_limits(profile: HardwareProfile, name: str) -> JointLimits:
    limits = Limits.of(profile, [name])
    holder = next((c for c in profile.controllers.values() if name in c.hold), None)
    tolerances = _NEAR_OBSTACLES if profile.collision or profile.workspace else _IN_THE_OPEN
    return JointLimits(
        min_position=limits.low.item(),
        max_position=limits.high.item(),
        max_velocity=limits.velocity.item(),
        max_acceleration=limits.acceleration.item(),
        braking=limits.braking.item(),
        max_effort=limits.effort.item(),
        hold_kp=holder.hold[name].kp if holder else 0.0,
        hold_kd=holder.hold[name].kd if holder else 0.0,
        gravity_compensated=bool(holder and holder.gravity_compensated),
        path_tolerance=profile.safety.path_tolerance * limits.per_radian.item(),
        max_deviation=tolerances * limits.tolerance.item(),
    )
