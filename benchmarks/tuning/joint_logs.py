"""Designs gains from logs of the seeded joints, which stick and slip, and scores them.

python -m benchmarks.tuning.joint_logs --joints 50

One log is of five plain moves under sluggish gains. The other is an open-loop effort experiment.
"""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np

from meta_agent_ros import (
    Database,
    ExperienceStore,
    MetaAgentError,
    OpenLoopRequest,
    SimulatedRobot,
    Trajectory,
    record_open_loop,
)
from meta_agent_ros.tuning.design.constraints import Limits
from meta_agent_ros.tuning.design.loop import Law, Loop
from meta_agent_ros.tuning.design.search import design
from meta_agent_ros.tuning.design.targets import Targets
from meta_agent_ros.tuning.logs.experiments import read_experiments
from meta_agent_ros.tuning.logs.tuning import tune_from_log

from benchmarks.tuning.joints import RATE, SeededJoint


def plain_moves(joint: SeededJoint, robot: SimulatedRobot, folder: Path) -> Path:
    rng = np.random.default_rng(joint.seed)
    times = np.cumsum(rng.uniform(0.5, 1.1, 10))
    stops = joint.position + np.repeat(rng.uniform(-0.2, 0.2, 5), 2)
    moves = Trajectory.from_arrays(["joint"], times, stops, 0 * stops, 0 * stops)
    seen, log = robot.execute(moves, settle=0.5).recording, folder / "moves.csv"
    rows = np.column_stack([seen.time, seen.effort, seen.position])
    np.savetxt(log, rows, "%.9g", ",", header="time,input,output", comments="")
    return log


def open_loop(joint: SeededJoint, robot: SimulatedRobot, folder: Path) -> Path:
    with Database(folder) as database:
        request = OpenLoopRequest("joint", "drive")
        return record_open_loop(robot, request, experience=ExperienceStore(database))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--joints", type=int, default=50)
    parser.add_argument("--first", type=int, default=100, help="the first seed")
    args = parser.parse_args()
    for record in open_loop, plain_moves:
        peaks, ratios, seconds, passed = [], [], [], 0
        for seed in range(args.first, args.first + 2 * args.joints, 2):  # the sluggish ones
            joint = SeededJoint.draw(seed)
            with tempfile.TemporaryDirectory() as name:
                tool = {"tool": "arm", "tool_offset": (0.3, 0, 0), "payload": joint.payload}
                robot = joint.robot(Path(name), workspace=tool)
                limits = Limits.of(robot.profile, "joint")
                try:
                    log = record(joint, robot, Path(name))
                    experiments = read_experiments([log], ("input", "output"), "", print)
                    started = time.process_time()
                    gains = tune_from_log(experiments, Law(0.0, 1 / RATE), Targets(), limits).gains
                except MetaAgentError as error:
                    print(f"{seed} {record.__name__}: refused: {error}", flush=True)
                    continue
                finally:
                    passed += bool(robot.simulator.violations())
            seconds.append(time.process_time() - started)
            peaks.append(joint.sensitivity(gains))
            loop = Loop(joint.plant(), Law(0.0))
            best = design(loop.plant, loop.law, Targets(), limits)
            ratios.append(loop.step(gains).load_iae / loop.step(best).load_iae)
            print(f"{seed} {record.__name__}: Ms {peaks[-1]:.2f} IAE {ratios[-1]:.1f}", flush=True)
        print(
            f"{record.__name__}: gains for {len(peaks)}/{args.joints}; passed a limit {passed};"
            f" true Ms <= 1.5 for {sum(ms <= 1.5 for ms in peaks)}, at most {max(peaks):.2f};"
            f" IAE / best: median {statistics.median(ratios):.1f}; CPU time: median"
            f" {statistics.median(seconds):.2f} s, max {max(seconds):.2f} s"
        )


if __name__ == "__main__":
    main()
