"""Puts time-optimal plans to `adapt`, and judges what it would send with the tests' oracle.

Usage: python -m benchmarks.guard.adapt_plans PLANS.jsonl
Each line has robot (panda or ur5), times, positions, velocities and accelerations.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
from scipy.interpolate import BPoly
from scipy.spatial import cKDTree

from meta_agent_ros.guard.checks.limits import Limits
from meta_agent_ros.guard.offline.replay import Replay
from meta_agent_ros.hardware.motion.command_files import JointTrajectory, trajectory_document
from meta_agent_ros.hardware.motion.trajectory import Trajectory
from meta_agent_ros.hardware.profile import load_profile
from meta_agent_ros.validation.hooks import HookChain

from support.trajectory_oracle import UNSAFE, peaks

UR5_ACCELERATION = 5.0  # of its MoveIt configuration; the maker states none


def replay_of(robot, adapt):
    profile = load_profile(robot)
    joints = {n: j.narrowed(max_acceleration=UR5_ACCELERATION) for n, j in profile.joints.items()}
    arm = profile.controllers["arm"].model_copy(update={"adapt": adapt})
    changed = profile.model_copy(update={"joints": joints, "controllers": {"arm": arm}})
    return Replay(changed, HookChain())


def sampled(trajectory, step):
    spline = BPoly.from_derivatives(trajectory.times, trajectory.values.transpose(2, 0, 1))
    return spline(np.append(np.arange(0, trajectory.duration, step), trajectory.duration))


def distance(points, path):
    """The furthest of the points from the polyline."""
    nearest = cKDTree(path).query(points)[1]
    gaps = []
    for first in np.maximum(nearest - 1, 0), np.minimum(nearest, len(path) - 2):
        edge, offset = path[first + 1] - path[first], points - path[first]
        along = np.clip((edge * offset).sum(1) / ((edge**2).sum(1) + 1e-30), 0, 1)
        gaps.append(np.linalg.norm(offset - along[:, None] * edge, axis=1))
    return np.min(gaps, axis=0).max()


def judge(plan, plain, adapting):
    names = list(plain.profile.joints)
    fields = (plan[key] for key in ("times", "positions", "velocities", "accelerations"))
    asked = Trajectory.from_arrays(names, *fields)
    message, began = JointTrajectory(**trajectory_document(asked)), time.process_time()
    run = adapting.lone_run(message, measured=False)
    cost = time.process_time() - began
    if not run.verdict.accepted:
        print(run.verdict.message)
        return [0, 0, 0, 0, 0, 0, cost]
    sent, limits = run.trajectory, Limits.of(plain.profile, names)
    start = sent.values[:, :, 0] * [[1], [0], [0]]
    found = peaks(start, [point for point in sent.points() if point.time], limits.wraps)
    shares = found[2:] / [limits.velocity, limits.acceleration, limits.jerk]
    inside = shares.max() <= 1 + UNSAFE and (found[0] >= limits.low - UNSAFE).all()
    inside &= (found[1] <= limits.high + UNSAFE).all()
    one, other = sampled(sent, 0.001), sampled(asked, 0.001)
    away = max(distance(one, other), distance(other, one))
    on_time = sent.duration <= 1.1 * asked.duration + 0.3
    as_it_is = plain.lone_run(message, measured=False).verdict.accepted
    return [1, inside, away, on_time, sent.duration / asked.duration, as_it_is, cost]


if __name__ == "__main__":
    plans = [json.loads(line) for line in Path(sys.argv[1]).read_text().splitlines()]
    for robot in "panda", "ur5":
        guards = replay_of(robot, False), replay_of(robot, True)
        rows = np.array([judge(plan, *guards) for plan in plans if plan["robot"] == robot])
        accepted, inside, away, on_time, ratio, as_it_is, cost = rows.T
        print(
            f"{robot}: {len(rows)} plans, {as_it_is.sum():.0f} pass without adapt and"
            f" {accepted.sum():.0f} with; inside every limit {inside.sum():.0f};"
            f" furthest from the path {away.max() * 1e3:.2f} mrad; on time {on_time.sum():.0f};"
            f" median duration ratio {np.median(ratio):.3f};"
            f" median CPU {np.median(cost) * 1e3:.0f} ms"
        )
