"""Takes from a motion the part that closes in on an obstacle, and leaves the rest.

It goes by the distances' gradients, so it is only a guess. The checks judge what comes of it.
"""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from meta_agent_ros.guard.checks.interface import Check
from meta_agent_ros.guard.checks.limits import Limits
from meta_agent_ros.hardware.motion.trajectory import Array

if TYPE_CHECKING:
    from meta_agent_ros.guard.checks.body import Body

_NO_LEVER = 1e-4  # metres for a unit of a joint
_PASSES = 3


def slid(
    checks: Sequence[Check],
    body: "Body",
    pose: Mapping[str, float],
    limits: Limits,
    detour: float,
    positions: Array,
    step: Array,
    gaps: Array,
) -> Array:
    """What the joints may do of `step` from `positions`. It is never longer.

    No joint goes further or turns, except to within `detour` of its target, which is `gaps` away.
    """
    names, aside = limits.names, detour * limits.per_radian
    placing = np.array([[name == own for own in body.joints] for name in names], dtype=float)
    position = body.positions({**pose, **dict(zip(names, positions.tolist(), strict=True))})
    near = [each for check in checks for each in check.nearby(body, position, step @ placing)]
    if not near:
        return step
    rooms = np.array([room for room, _ in near])
    gradients = np.array([gradient for _, gradient in near]) @ placing.T
    gradients[np.abs(gradients) < _NO_LEVER] = 0.0
    leeway = np.clip([gaps - aside, gaps + aside], limits.low - positions, limits.high - positions)
    bounds, length = np.array([step, 0 * step, *leeway * bool(detour)]), np.linalg.norm(step)
    low, high = bounds.min(axis=0), bounds.max(axis=0)
    for _ in range(_PASSES):
        for index in np.flatnonzero(gradients @ step + rooms < -1e-6).tolist():
            step = _nearest_with(step, gradients[index], -rooms[index], low, high)
    return np.asarray(step / max(np.linalg.norm(step) / (length + 1e-12), 1))


def _nearest_with(step: Array, gradient: Array, needed: float, low: Array, high: Array) -> Array:
    """The nearest step in the box that gains the `needed` distance, or else as much as any does."""
    if not (bears := gradient != 0).any():
        return step
    ends = np.where(gradient > 0, high, low)
    pushes = np.sort(np.append(0.0, (ends - step)[bears] / gradient[bears]))
    gains = np.clip(step + pushes[:, None] * gradient, low, high) @ gradient
    return np.asarray(np.clip(step + np.interp(needed, gains, pushes) * gradient, low, high))
