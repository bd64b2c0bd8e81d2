"""Holds the collision check against coal on the true meshes, densely sampled.

Usage: python -m benchmarks.collisions.oracle PROFILE [COUNT]
PROFILE has a `collision` section with an SRDF. It needs pinocchio: `pip install pin`.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pinocchio as pin

from meta_agent_ros.guard.checks.body import Body
from meta_agent_ros.guard.checks.collision import Collision
from meta_agent_ros.guard.checks.interface import Path as CheckedPath
from meta_agent_ros.guard.checks.limits import Limits
from meta_agent_ros.guard.checks.sweeps import sweep_along
from meta_agent_ros.hardware.motion.curve import Curve
from meta_agent_ros.hardware.motion.trajectory import Trajectory
from meta_agent_ros.hardware.profile import load_profile

BEYOND = 0.01  # metres past the clearance, at which a trajectory should be accepted
STEP = 0.002  # radians, that no joint exceeds between two of the oracle's samples
GLANCE = 10  # every so many samples are looked at first, which finds most collisions sooner


class Oracle:
    """It shares only the profile's file names with the guard."""

    def __init__(self, profile):
        packages = Path(tempfile.mkdtemp())
        for name, folder in profile.collision.packages.items():
            (packages / name).symlink_to(folder)
        self.model = model = pin.buildModelFromUrdf(str(profile.urdf))
        self.shapes = pin.buildGeomFromUrdf(
            model, str(profile.urdf), pin.GeometryType.COLLISION, package_dirs=[str(packages)]
        )
        self.shapes.addAllCollisionPairs()
        pin.removeCollisionPairs(model, self.shapes, str(profile.collision.srdf))
        self.data, self.results = model.createData(), {}
        self.joints = [name for name, joint in profile.joints.items() if not joint.mimic]
        self.coupling, self.offsets = np.zeros((len(self.joints), model.nq)), np.zeros(model.nq)
        for name, joint in profile.joints.items():
            mimic, column = joint.mimic, model.joints[model.getJointId(name)].idx_q
            row = self.joints.index(mimic.joint if mimic else name)
            self.coupling[row, column] = mimic.multiplier if mimic else 1
            self.offsets[column] = mimic.offset if mimic else 0

    def comes_within(self, margin, poses):
        if margin not in self.results:
            self.results[margin] = pin.GeometryData(self.shapes)
            for request in self.results[margin].collisionRequests:
                request.security_margin = margin
        arguments = self.model, self.data, self.shapes, self.results[margin]
        rows = np.atleast_2d(poses) @ self.coupling + self.offsets
        order = np.argsort(np.arange(len(rows)) % GLANCE, kind="stable")
        return any(pin.computeCollisions(*arguments, row, True) for row in rows[order])


def seeded_curve(seed, oracle, low, high, clearance):
    """A third pass through a pose that only just collides, and a third within 3 cm of one."""
    random = np.random.default_rng(seed)

    def pose(colliding):
        while oracle.comes_within(0.0, drawn := random.uniform(low, high)) != colliding:
            pass
        return drawn

    middle = pose(False)
    if seed % 3:
        margin, inside = round(random.uniform(0, 0.03), 3) if seed % 3 == 1 else 0.0, pose(True)
        for _ in range(14):
            half = (middle + inside) / 2
            middle, inside = (middle, half) if oracle.comes_within(margin, half) else (half, inside)
        middle = middle if margin else inside
    size = 10 ** random.uniform(-2, -0.9) * (high - low)
    for _ in range(20):  # ends that are free, so that what matters happens between the points
        ends = np.clip(middle + size * random.normal(size=(2, len(low))), low, high)
        if not oracle.comes_within(clearance + BEYOND, ends):
            break
    points = np.array([ends[0], middle, ends[1]])
    rates = np.array([0 * middle, (ends[1] - ends[0]) * random.uniform(0, 0.5), 0 * middle])
    trajectory = Trajectory.from_arrays(oracle.joints, [0, 1, 2], points, rates, 0 * rates)
    return Curve.through(trajectory, trajectory.values[:, :, 0])


def densely(curve):
    times = np.linspace(0, curve.duration, 4001)
    poses = curve.sample(times)
    travel = np.append(0, np.cumsum(np.abs(np.diff(poses, axis=0)).max(axis=1)))
    return curve.sample(np.interp(np.append(np.arange(0, travel[-1], STEP), np.inf), travel, times))


def accepts(body, profile, curve):
    sweep = sweep_along(body, curve, dict.fromkeys(body.joints, 0.0))
    path = CheckedPath(curve, curve.state(0), Limits.of(profile, ()), 0.0, False, sweep)
    return not any(Collision().of_path(path))


if __name__ == "__main__":
    profile, count = load_profile(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 10_000
    oracle, body, clearance = (
        Oracle(profile),
        Body(profile, profile.urdf),
        profile.collision.clearance,
    )
    limits = Limits.of(profile, oracle.joints)
    low, high = np.maximum(limits.low, -np.pi), np.minimum(limits.high, np.pi)
    kinds = {name: [0, 0] for name in ("colliding", "within the clearance", "near it", "clear")}
    for seed in range(count):
        curve = seeded_curve(seed, oracle, low, high, clearance)
        poses, kind = densely(curve), "clear"
        for name, margin in zip(
            list(kinds)[2::-1], (clearance + BEYOND, clearance, 0.0), strict=True
        ):
            if not oracle.comes_within(margin, poses):
                break
            kind = name
        kinds[kind][0] += 1
        kinds[kind][1] += accepts(body, profile, curve)
    for name, (total, accepted) in kinds.items():
        print(f"{profile.name}: {name}: {total}, of which accepted {accepted}")
    sys.exit(bool(kinds["colliding"][1] or kinds["clear"][1] < 0.99 * kinds["clear"][0]))
