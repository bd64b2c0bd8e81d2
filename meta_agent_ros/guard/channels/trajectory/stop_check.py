"""Judges a stop, which goes straight on where a checked path may turn away or end sooner."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from meta_agent_ros.guard.channels.channel import MEASURED_MARGIN
from meta_agent_ros.guard.checks.joint_limits import check_curve
from meta_agent_ros.guard.checks.limits import Limits
from meta_agent_ros.hardware.motion.curve import Curve
from meta_agent_ros.hardware.motion.trajectory import Array, Trajectory
from meta_agent_ros.hardware.profile.controller import ASSUMED_RATE

_HARDEST_BRAKING = 0.8  # of the limit; a stop that has room stays below this


def runs_out_of_room(
    stop: Trajectory,
    starts: Sequence[Array],
    limits: Limits,
) -> bool:
    """From one of `starts`, it brakes too hard, nears the end of a range, or enters a zone."""
    # A real joint overshoots its command, in position and in acceleration. One at rest needs
    # no room.
    margin = limits.tolerance * np.any([start[1] != 0 for start in starts], axis=0)
    inside = replace(
        limits,
        low=limits.low + margin,
        high=limits.high - margin,
        velocity=limits.velocity * MEASURED_MARGIN,
        acceleration=limits.acceleration * _HARDEST_BRAKING,
        jerk=np.full_like(limits.jerk, np.inf),
    )
    curves = [Curve.through(stop, start) for start in starts]
    return any(
        check_curve(curve, start, inside, ASSUMED_RATE, may_recover=True)
        for curve, start in zip(curves, starts, strict=True)
    )
