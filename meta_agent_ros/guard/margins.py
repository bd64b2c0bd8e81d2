"""How far the robot is from its limits now."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from meta_agent_ros.hardware.profile.joint import Joint

if TYPE_CHECKING:
    from meta_agent_ros.guard.checks.body import Body

_NEAR = 0.3  # metres; beyond it, a distance is a lower bound


class Margins(NamedTuple):
    """What is left of each limit, in its own unit: below 0 past it, and NaN if it is unknown."""

    position: float
    velocity: float
    effort: float


def margins(joint: Joint, position: float, velocity: float, effort: float) -> Margins:
    low, high = (
        math.nan if end is None else end for end in (joint.min_position, joint.max_position)
    )
    return Margins(
        float(np.fmin(position - low, high - position)),
        (joint.max_velocity or math.nan) - abs(velocity),
        (joint.max_effort or math.nan) - abs(effort),
    )


def least_clearance(
    body: "Body", pose: Mapping[str, float]
) -> tuple[float, tuple[str, str]] | None:
    """Of the pairs of shapes that the guard keeps apart."""
    watched = body.watched
    if not len(watched.clearances):
        return None
    near = np.full((1, len(watched.clearances)), _NEAR)
    (distances,) = watched.scene.distances(body.positions(pose)[None], near, near[0])
    return float(distances.min()), watched.titles(int(distances.argmin()))
