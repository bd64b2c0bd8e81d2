"""Stops in a tight workspace: seeded moves, each stopped at a random moment.

In turn, the workspace box or the joints' ranges leave MARGIN around the move's own path. The stop
reaches the simulated controller up to `latency` late. The simulator's joints give the tool's
position, by the arm's dimensions here.
"""

import argparse
from collections import defaultdict

import numpy as np

from meta_agent_ros.hardware.profile import HardwareProfile, find_profile, load_profile
from meta_agent_ros.hardware.profile.controller import Gains
from meta_agent_ros.sim.robot import SimulatedRobot
from meta_agent_ros.sim.settings import load_sim_settings

MARGIN = 0.02  # m or rad
JOINTS = "waist", "shoulder", "elbow"
# With the arm upright, the waist is so light that a kd of 50 makes it oscillate.
STIFF = Gains(1200, 5000, 30), Gains(1200, 5000, 50), Gains(400, 3000, 12)


def tool(positions):
    waist, shoulder, elbow = np.asarray(positions).T
    reach = 0.35 * np.cos(shoulder) + 0.3 * np.cos(shoulder + elbow)
    height = 0.7 - 0.35 * np.sin(shoulder) - 0.3 * np.sin(shoulder + elbow)
    return np.array([reach * np.cos(waist), reach * np.sin(waist), height]).T


def arm(latency, box=None, ranges=()):
    data = load_profile("bench_arm").model_dump()
    for joint, low, high in ranges:
        data["joints"][joint] |= {"min_position": low, "max_position": high}
    data["safety"] |= {"latency": latency, "state_timeout": 0.1}
    data["workspace"] = {"tool": "tool", "box": box}
    settings = load_sim_settings(find_profile("bench_arm"))
    robot = SimulatedRobot(HardwareProfile.model_validate(data), settings)
    for joint, gains in zip(JOINTS, STIFF, strict=True):
        robot.simulator.joints.controllers.set_gains(joint, gains)
    robot.wait(0.6)
    robot.simulator.joints.truth.clear()
    return robot


def trial(seed, blind):
    """How far the tool left the box, whether a joint passed a limit, and the time to rest."""
    chance = np.random.default_rng(seed)
    latency, speed = chance.choice([0.03, 0.1]), chance.uniform(0.3, 0.9)
    targets = dict(zip(JOINTS, chance.uniform([-2, -1.2, -1.5], [2, 0.8, 2]), strict=True))
    curve = arm(latency).guard.move(targets, speed).curve
    poses = curve.sample(np.linspace(0, curve.duration, 500))
    path, ranges = (
        tool(poses),
        zip(JOINTS, poses.min(0) - MARGIN, poses.max(0) + MARGIN, strict=True),
    )
    box = {"min": (path.min(0) - MARGIN).tolist(), "max": (path.max(0) + MARGIN).tolist()}
    robot = arm(latency, ranges=ranges) if seed % 2 else arm(latency, box)
    assert robot.guard.move(targets, speed).verdict.accepted
    robot.wait(chance.uniform(0, curve.duration))

    late, asked, waiting = chance.uniform(0, latency), robot.now(), []
    deliver = robot._wiring.send_trajectory
    robot._wiring.send_trajectory = lambda *sent: waiting.append((robot.now() + late, sent))
    if blind:
        robot.guard.robot_state.joints.update = lambda *state: None
    else:
        robot.stop("asked for")
    outside, moved = 0.0, asked
    while robot.now() < moved + 0.3:
        assert robot.now() < asked + 10, f"seed {seed} does not come to rest"
        if waiting and waiting[0][0] <= robot.now():
            deliver(*waiting.pop(0)[1])
        robot.wait(robot.simulator.period)
        _, position, velocity, _ = robot.simulator.joints.state()
        point = tool(position)
        outside = max(outside, *(box["min"] - point), *(point - box["max"]))
        moved = robot.now() if np.abs(velocity).max() > 0.03 else moved
    if passed := [finding.message for finding in robot.simulator.violations()]:
        print(f"  seed {seed}, {late * 1e3:.0f} of {latency * 1e3:.0f} ms late:", *passed)
    return 0.0 if seed % 2 else outside, bool(passed), moved - asked


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=300)
    parser.add_argument("--first", type=int, default=0, help="The first seed.")
    options, results = parser.parse_args(), defaultdict(list)
    for seed in range(options.first, options.first + options.count):
        results["states lost" if seed % 3 == 0 else "asked for"].append(trial(seed, seed % 3 == 0))
    for kind, rows in results.items():
        outside, passed, seconds = np.array(rows).T
        print(
            f"{kind}: {len(rows)} stops, {np.sum(outside > 0)} left the box (by at most"
            f" {outside.max() * 1e3:.1f} mm), {passed.sum():.0f} passed a joint's limit; at rest"
            f" after a median of {np.median(seconds):.2f} s, at most {seconds.max():.2f} s"
        )
