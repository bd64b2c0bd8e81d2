"""A payload, backlash and acceleration limits on the real controllers. It needs ros2_control.

python -m benchmarks.commissioning.real_controllers [--moves 100]
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np

from meta_agent_ros.commissioning import motions
from meta_agent_ros.commissioning.limits import measure_limits
from meta_agent_ros.commissioning.payload import measure_payload
from meta_agent_ros.experience.store import ExperienceStore
from meta_agent_ros.ros.bringup import private_domain
from meta_agent_ros.ros.interfaces import require_interfaces
from meta_agent_ros.store.database import Database
from meta_agent_ros.tuning.run import TuneRequest, tune

from support.control_arm import HOME, JOINTS, described, running

MASS, PLAY = 1.2, 0.005


def keeps_tracking(robot, limits: dict[str, float], moves: int) -> None:
    """All joints at once, there and back, with one or more at its limit."""
    rng, shares, start = np.random.default_rng(0), [], dict(zip(JOINTS, HOME, strict=True))
    most = np.array([limits[joint] for joint in JOINTS])
    robot.move(start)
    for _ in range(moves // 2):
        travel = rng.uniform(0.1, 0.4, len(JOINTS)) * rng.choice([-1, 1], len(JOINTS))
        seconds = np.sqrt(2 * np.pi * np.abs(travel) / most).max()
        motion = motions.run(robot, motions.there_and_back(start, travel, seconds), None)
        assert motion.verdict.accepted, motion.verdict.message
        peaks = {joint: motions.tracking_of(motion.recording, joint).peak for joint in JOINTS}
        shares.append(max(peaks[j] / robot.profile.position_tolerance(j) for j in JOINTS))
    kept = 2 * sum(share <= 1 for share in shares)
    print(
        f"{kept} of {moves} moves kept their tracking; at worst {max(shares):.2f} of the tolerance"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--moves", type=int, default=100)
    moves = parser.parse_args().moves
    require_interfaces()
    profile, settings = described()
    settings["payload"]["mass"], settings["joints"]["waist"]["backlash"] = MASS, PLAY
    with (
        tempfile.TemporaryDirectory() as scratch,
        private_domain(),
        running(Path(scratch), profile, settings) as graph,
        Database(Path(scratch) / "data") as database,
    ):
        robot = graph.robot
        robot.move(dict(zip(JOINTS, HOME, strict=True)))
        print(f"{MASS} kg:", measure_payload(robot).figures[0].describe(), flush=True)
        request = TuneRequest(("waist",), identify_only=True, write_report=False)
        (waist,) = tune(robot, request, experience=ExperienceStore(database)).joints
        print(f"{PLAY} rad:", ", ".join(each.describe() for each in waist.figures[:6]), flush=True)
        for each in (found := measure_limits(robot)):
            print(f"{each.joint}: {each.limit} {each.unit}; {each.cause}", flush=True)
        keeps_tracking(robot, {each.joint: each.limit for each in found}, moves)
        print("; ".join(graph.true_motion()["violations"]) or "no limit passed")


if __name__ == "__main__":
    main()
