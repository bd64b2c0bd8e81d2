"""Stiff gains for seeded joints that soft ones have left off their command, ramped and at once.

Every other joint has no integral action, so gravity holds it further off.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np

from meta_agent_ros.hardware.profile.controller import Gains

from benchmarks.tuning.joints import SeededJoint


def change(joint: SeededJoint, folder: Path, ramped: bool) -> tuple[float, float, float]:
    """The error before, the time that the change took, and the true peak acceleration."""
    plant, chance = joint.plant(), np.random.default_rng([joint.seed, 2])
    inertia, soft, stiff = plant.den[0], chance.uniform(6, 20), min(0.2 / plant.delay, 60)
    old, new = (Gains(inertia * w**2, inertia * w**3 / 8, 1.4 * inertia * w) for w in (soft, stiff))
    robot = joint.robot(folder, Gains(old.kp, old.ki * (joint.seed % 2), old.kd))
    robot.wait(2)
    target = robot.state()["joint"].position - np.sign(joint.position) * 0.3
    run = robot.guard.move({"joint": target}, 0.3)
    robot.wait(run.curve.duration + 0.4 if run.curve else 0.4)
    error, began, joints = (
        abs(robot.state()["joint"].position - target),
        robot.now(),
        robot.simulator.joints,
    )
    joints.truth.clear()
    if ramped:
        assert robot.lease_gains("joint", new).accepted
    else:
        joints.controllers.set_gains("joint", new)
    took = robot.now() - began
    robot.wait(1)
    return error, took, joints.truth.extremes()["joint"]["max_acceleration"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--joints", type=int, default=100)
    parser.add_argument("--first", type=int, default=0, help="The first seed.")
    options = parser.parse_args()
    seeded = [SeededJoint.draw(options.first + index) for index in range(options.joints)]
    for name in "at once", "ramped":
        with tempfile.TemporaryDirectory() as folder:
            rows = [change(joint, Path(folder), name == "ramped") for joint in seeded]
        error, took, peak = np.array(rows).T
        print(
            f"{name}: errors of up to {error.max():.2f} rad; {np.sum(peak > 10)} of {len(rows)}"
            f" passed 10 rad/s^2, the worst at {peak.max():.1f}; it took a median of"
            f" {np.median(took):.2f} s, at most {took.max():.2f} s"
        )
