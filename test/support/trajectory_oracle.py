"""Seeded trajectories near their limits, and a judge that shares no code with the guard.

The judge solves each segment's boundary conditions as a linear system and samples it densely.
"""

from dataclasses import dataclass
from math import factorial

import numpy as np

from meta_agent_ros.guard.checks.limits import Limits
from meta_agent_ros.guard.checks.trajectory import TrajectoryCheck
from meta_agent_ros.hardware.motion.trajectory import Trajectory, Waypoint
from meta_agent_ros.hardware.profile import HardwareProfile

RATE = 1000.0
INSIDE = 1e-4  # what stays this share inside every limit must be accepted
UNSAFE = 1e-8  # what passes a limit by this share must be rejected; less is rounding
_SAMPLES = np.linspace(0, 1, 2001)


def _basis(s, order):
    return np.array(
        [
            factorial(n) / factorial(n - order) * s ** (n - order) if n >= order else 0 * s
            for n in range(6)
        ]
    )


_DENSE = [_basis(_SAMPLES, order).T for order in range(4)]
_SOLVERS = {
    fields: np.linalg.inv(
        [_basis(end, k)[: 2 * fields] for end in (0.0, 1.0) for k in range(fields)]
    )
    for fields in (1, 2, 3)
}


def peaks(start, points, wraps):
    """Rows: lowest and highest position, then peak speed, acceleration and jerk, by joint."""
    before = [np.array(row, float) for row in start]
    turns = np.round((np.array(points[0].positions) - before[0]) / (2 * np.pi))
    before[0] += 2 * np.pi * turns * wraps
    left, then = (before[1], before[2]), 0.0
    found = np.zeros((5, len(wraps)))
    found[0], found[1] = np.inf, -np.inf

    def jump(old, new):
        for order in 0, 1:
            found[3 + order] = np.maximum(found[3 + order], np.abs(new[order] - old[order]) * RATE)

    for point in points:
        after = [np.array(row, float) for row in point[1:4] if len(row)]
        fields, span = min(len(before), len(after)), point.time - then
        ends = [state[k] * span**k for state in (before, after) for k in range(fields)]
        coefficients = _SOLVERS[fields] @ np.array(ends)
        motion = [_DENSE[k][:, : 2 * fields] @ coefficients / span**k for k in range(4)]
        found[0] = np.minimum(found[0], motion[0].min(axis=0))
        found[1] = np.maximum(found[1], motion[0].max(axis=0))
        found[2:] = np.maximum(found[2:], [np.abs(rate).max(axis=0) for rate in motion[1:]])
        jump(left, (motion[1][0], motion[2][0]))
        before, left, then = after, (motion[1][-1], motion[2][-1]), point.time
    jump(left, (0.0, 0.0))
    return found


@dataclass
class Case:
    accepted: bool
    excess: float  # the largest share by which a limit is passed; negative if all are kept
    slow_down_holds: bool


def judge_case(seed):
    random = np.random.default_rng(seed)
    count, length = random.integers(1, 4), random.integers(1, 7)
    wraps = random.random(count) < 0.2
    times = np.cumsum(10 ** random.uniform(-1.5, 0.7, length))
    values = random.normal(size=(length, 3, count)) * 10 ** random.uniform(-1, 1, (1, 3, 1))
    values[-1, 1] = 0
    values[-1, 2] *= random.random() < 0.2
    fields = random.choice(
        [np.full(length, n) for n in (1, 2, 3, 3)] + [random.integers(1, 4, length)]
    )
    points = [
        Waypoint(t, *rows[:n].tolist()) for t, rows, n in zip(times, values, fields, strict=True)
    ]
    start = random.normal(size=(3, count)) * [[1], [random.random() < 0.4], [0]]
    true = peaks(start, points, wraps)

    # Limits are laid a little outside the true peaks; then one is often drawn just inside.
    gaps = 10 ** random.uniform(-4, -3 if random.random() < 0.5 else 0, true.shape)
    gaps[random.integers(5), random.integers(count)] = random.choice(
        [-1, 1]
    ) * 10 ** random.uniform(-7, -2)
    scale = np.maximum(np.abs(true), 1.0)
    limits = true + gaps * scale * np.array([[-1], [1], [1], [1], [1]])
    stated = np.ones(true.shape, bool)
    stated[:2], stated[3:] = ~wraps, random.random((2, count)) < 0.7
    stated[3:] &= limits[3:] > 0
    limits[2] = np.maximum(limits[2], 1e-3)
    limits[0] = np.minimum(limits[0], start[0])  # recovery from outside has tests of its own
    limits[1] = np.maximum(limits[1], np.maximum(start[0], limits[0] + 1e-6))
    over = (true - limits) / scale * np.array([[-1], [1], [1], [1], [1]])

    keys = "min_position", "max_position", "max_velocity", "max_acceleration", "max_jerk"
    joints = {
        f"j{j}": {"type": "continuous" if wraps[j] else "revolute"}
        | {key: float(limits[row, j]) for row, key in enumerate(keys) if stated[row, j]}
        | ({} if stated[3, j] else {"max_acceleration": 1e12})  # or else one would be derived
        for j in range(count)
    }
    profile = HardwareProfile(name="case", joints=joints, safety={"rest_velocity": 0})
    check = TrajectoryCheck(Limits.of(profile, list(joints)), start, RATE)
    trajectory = Trajectory.from_points(list(joints), points)
    verdict, holds = check.examine(trajectory)[0], True
    if verdict.slow_down:
        slowed = peaks(start, trajectory.slowed(verdict.slow_down).points(), wraps)
        holds = ((slowed - limits) / scale)[2:][stated[2:]].max() <= UNSAFE
    return Case(verdict.accepted, over[stated].max(), holds)
