"""Judges a stop, which goes straight on where a checked path may turn away or end sooner."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from meta_agent_ros.guard.curve_check import check_curve
from meta_agent_ros.guard.limits import Limits
from meta_agent_ros.hardware.controller import ASSUMED_RATE
from meta_agent_ros.hardware.curve import Curve
from meta_agent_ros.hardware.trajectory import Array, Trajectory


def runs_out_of_room(
    stop: Trajectory,
    starts: Sequence[Array],
    limits: Limits,
    enters_zone: Callable[[Curve], bool] | None,
) -> bool:
    """From any of `starts`, it ends up at the end of a joint's range, or the tool in a zone."""
    free = np.full_like(limits.velocity, np.inf)
    # A joint overshoots a stop that is aimed at the very end of its range.
    low, high = limits.low + limits.tolerance, limits.high - limits.tolerance
    ranges = replace(limits, low=low, high=high, velocity=free, acceleration=free, jerk=free)
    curves = [Curve.through(stop, start) for start in starts]
    return any(
        check_curve(curve, start, ranges, ASSUMED_RATE, may_recover=True)
        for curve, start in zip(curves, starts, strict=True)
    ) or bool(enters_zone and enters_zone(curves[0]))
