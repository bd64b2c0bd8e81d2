"""Keeps joints that have fallen behind a sender on that sender's path."""

from collections.abc import Sequence

import numpy as np

from meta_agent_ros.hardware.motion.trajectory import Array

_MEMORY = 0.6  # seconds of targets; older ones are given up
_MOST_POINTS = 20
_CUTTING_LAG = 0.2  # seconds behind, at which corners are cut by twice the tolerance


def aim_along(
    targets: Sequence[Array], period: float, position: Array, tolerance: Array
) -> Array | None:
    """The last target that can be reached in a straight line which stays near those before it.

    None if that is the newest. The further behind the joints are, the more is cut off a corner,
    so they catch up with any sender.
    """
    if len(targets) < 3:
        return None
    count = min(int(_MEMORY / period) + 1, len(targets))
    stride = count // _MOST_POINTS + 1
    path = np.array(targets[: -count - 1 : -stride][::-1])
    if len(path) < 3:
        return None
    points = (path - position) / tolerance
    begins, ways = points[:-1], np.diff(points, axis=0)
    shares = (-(begins * ways).sum(axis=1) / ((ways**2).sum(axis=1) + 1e-12)).clip(0, 1)
    distances = np.linalg.norm(begins + ways * shares[:, None], axis=1)
    first = int(np.flatnonzero(distances <= distances.min() + 0.5)[-1]) + 1
    lag = (len(points) - first) * period * stride
    allowed = distances[first - 1] + 1 + (lag / _CUTTING_LAG) ** 2
    # The squared distance of each point ahead (row) from the line to each later one (column).
    products = points[first:] @ points[first:].T
    squares = products.diagonal()
    shares = (products / (squares + 1e-12)).clip(0, 1)
    misses = np.triu(squares[:, None] - shares * (2 * products - shares * squares), 1)
    hidden = np.flatnonzero(misses.max(axis=0) > allowed**2)
    return path[first + hidden[0] - 1] if len(hidden) else None
