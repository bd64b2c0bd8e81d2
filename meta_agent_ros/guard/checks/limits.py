"""A set of joints' limits as arrays, or the reason why those joints may not move."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from meta_agent_ros.hardware.motion.trajectory import Array
from meta_agent_ros.hardware.profile import METRES_PER_RADIAN, HardwareProfile
from meta_agent_ros.hardware.profile.joint import LIMITS, Joint
from meta_agent_ros.validation.verdict import Finding, RejectionError

QUANTITIES = ("position", "velocity", "acceleration", "jerk")
CRAWL = 0.05  # of the velocity limit
BRAKING_SHARE = 0.7  # of the acceleration limit, because a real joint overshoots a sudden change


@dataclass(frozen=True, eq=False)
class Limits:
    """Arrays over `names`. A range, jerk or effort that is not stated is infinite."""

    names: tuple[str, ...]
    joints: tuple[Joint, ...]
    low: Array
    high: Array
    velocity: Array
    acceleration: Array
    braking: Array  # the deceleration of a stop, which the motors can give all joints at once
    jerk: Array
    effort: Array
    tolerance: Array
    rest_velocity: Array
    wraps: np.ndarray

    @classmethod
    def of(
        cls, profile: HardwareProfile, names: Sequence[str], required: Iterable[str] = ()
    ) -> "Limits":
        """Raises RejectionError for a joint that is unknown, a mimic or short of a limit."""
        known = profile.limits
        findings = [
            Finding(cause, joint=name, quantity="joint")
            for name in names
            if (cause := _why_not(known.get(name), required))
        ]
        if findings:
            raise RejectionError(*findings[:20])
        joints = tuple(known[name] for name in names)
        stated = np.array([[getattr(j, key) for j in joints] for key in LIMITS], dtype=float)
        low, high, velocity, acceleration, jerk, effort = np.nan_to_num(stated, nan=np.inf)
        by_time = velocity / profile.safety.stop_time  # for a gripper's joint
        acceleration = np.where(np.isinf(acceleration), by_time, acceleration)
        shared = [profile.derived.shared_acceleration.get(name, np.inf) for name in names]
        return cls(
            tuple(names),
            joints,
            np.where(np.isinf(low), -np.inf, low),
            high,
            velocity,
            acceleration,
            np.minimum(acceleration, shared) * BRAKING_SHARE,
            jerk,
            effort,
            np.array([profile.position_tolerance(name) for name in names]),
            np.array([profile.rest_velocity(name) for name in names]),
            np.array([joint.type == "continuous" for joint in joints], dtype=bool),
        )

    def exceeded(
        self,
        index: int,
        quantity: str,
        value: float,
        limit: float,
        time: float | None = None,
        cause: str = "",
    ) -> Finding:
        return Finding(
            cause,
            joint=self.names[index],
            quantity=quantity,
            time=time,
            value=float(value),
            limit=float(limit),
            unit=self.joints[index].unit(quantity),
        )

    @property
    def per_radian(self) -> Array:
        """Turns a tolerance in radians into each joint's own unit."""
        return np.array([METRES_PER_RADIAN if j.type == "prismatic" else 1.0 for j in self.joints])

    @property
    def crawl(self) -> Array:
        """A measured speed below this may be noise, or the last of a stop."""
        return np.maximum(self.rest_velocity, CRAWL * self.velocity)

    def steps_exceeded(self, steps: Array, allowed: Array) -> Iterator[Finding]:
        """For a trajectory's first point, this far from each joint."""
        cause = "the first point is due at once, away from the joint; give it a time above 0"
        for joint in np.flatnonzero(steps > allowed).tolist():
            yield self.exceeded(joint, "position_step", steps[joint], allowed[joint], 0, cause)

    def difference(self, positions: Array, others: Array) -> Array:
        """positions - others, the short way round for continuous joints."""
        gap = positions - others
        return np.where(self.wraps, (gap + np.pi) % (2 * np.pi) - np.pi, gap)


def _why_not(joint: Joint | None, required: Iterable[str]) -> str:
    if joint is None:
        return "unknown joint: it is not in the profile"
    if joint.mimic:
        return f"a mimic joint cannot be commanded; command {joint.mimic.joint}"
    missing = joint.missing_limits() + [key for key in required if getattr(joint, key) is None]
    return f"missing limit: the profile must give {' and '.join(missing)}" if missing else ""
