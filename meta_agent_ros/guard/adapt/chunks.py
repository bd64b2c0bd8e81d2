"""A policy's chunk: the next moments of a motion, which another chunk will soon replace."""

from collections.abc import Callable

import numpy as np

from meta_agent_ros.hardware.motion.trajectory import Array, Trajectory

# Given positions, a step and the gaps to the targets, it returns what the obstacles allow.
Slide = Callable[[Array, Array, Array], Array]

_LEAST_POINTS = 3
_BLEND = 0.3  # seconds, over which the motion under way gives way to a new chunk
_SHORT_OF_IT = 1.0, 0.9, 0.7, 0.4  # shares of the points before a collision, at which it may end


def is_chunk(asked: Trajectory, longest_gap: float) -> bool:
    """A planner's trajectory gives velocities and ends at rest, or has waypoints far apart."""
    is_dense = len(asked.times) >= _LEAST_POINTS and np.diff(asked.times).max() <= longest_gap
    is_open = asked.given.min() == 1 or asked.values[1, :, -1].any()
    return bool(is_dense and is_open and asked.efforts is None)


def blended(chunk: Trajectory, start: Array, tolerance: Array) -> Trajectory:
    """It sets out as the joints move at `start` (3, joints), and not from where they were seen.

    Its first points are left out if the joints have passed them while the policy thought.
    """
    times, points = chunk.times, chunk.values[0].T
    early = points[: max(min(np.searchsorted(times, 2 * _BLEND), len(times) - 2), 1)]
    passed = int(np.linalg.norm((early - start[0]) / tolerance, axis=1).argmin())
    if passed or not times[0]:
        times, points = times[passed + 1 :] - times[passed], points[passed + 1 :]
    period = min(_BLEND, times[-1])
    left = 1 - np.minimum(times / period, 1)[:, None]
    near = min(int(np.searchsorted(times, period / 3)), len(times) - 1)
    slope = (points[near] - points[0]) / (times[near] - times[0]) if near else start[1]
    offset = start[0] - (points[0] - slope * times[0])
    # The cubic that takes the differences in position and in velocity to zero.
    fading = left**2 * (offset * (3 - 2 * left) + (start[1] - slope) * times[:, None])
    low, high = np.minimum(points.min(0), start[0]), np.maximum(points.max(0), start[0])
    coasting = start[1] * period / 6  # the most that the velocity's part can add
    low, high = low + np.minimum(coasting, 0), high + np.maximum(coasting, 0)
    return Trajectory.from_arrays(chunk.joints, times, np.clip(points + fading, low, high))


def slid_along(chunk: Trajectory, start: Array, slide: Slide) -> Trajectory:
    asked, points = chunk.values[0].T, [start]
    longest = np.abs(np.diff(asked, axis=0, prepend=[start])).max(axis=0)
    for target in asked:
        gaps = target - points[-1]
        points.append(points[-1] + slide(points[-1], np.clip(gaps, -longest, longest), gaps))
    return Trajectory.from_arrays(chunk.joints, chunk.times, points[1:])


def beginnings(chunk: Trajectory, place: Array) -> list[Trajectory]:
    """Ever shorter parts of it that end before the joints are at `place`."""
    before = np.linalg.norm(chunk.values[0].T - place, axis=1).argmin()
    counts = (int(before * share) for share in _SHORT_OF_IT)
    return [
        Trajectory.from_arrays(chunk.joints, chunk.times[:count], chunk.values[0].T[:count])
        for count in dict.fromkeys(counts)
        if count
    ]
