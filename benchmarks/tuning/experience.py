"""Tunes seeded joints again after a change of payload, with and without the first run's records.

python -m benchmarks.tuning.experience --joints 30

The second run starts from the gains that the first left. With --restart it starts from those before
it, as after a restart of the controller; then half of the starts are known to oscillate.
"""

import argparse
import statistics
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from meta_agent_ros.experience.store import ExperienceStore
from meta_agent_ros.hardware.profile.controller import Gains
from meta_agent_ros.store.database import Database
from meta_agent_ros.tuning.live.memory import alike
from meta_agent_ros.tuning.run import TuneRequest, tune

from benchmarks.tuning.joints import SeededJoint


class Run(NamedTuple):
    gains: Gains
    trials: int
    failed: list[Gains]
    tried: list[Gains]
    passed_limit: bool
    iae: float
    ms: float

    def repeats(self, earlier: "Run") -> int:
        return sum(any(alike(gains, bad) for bad in earlier.failed) for gains in self.tried)


def run(joint: SeededJoint, start: Gains, folder: Path) -> Run:
    with Database(folder) as database:
        robot, store = joint.robot(folder, start), ExperienceStore(database)
        result = tune(robot, TuneRequest(("joint",), write_report=False), experience=store)
        trials = store.recent(kind="trial", task_id=result.task_id)
    gains = robot.gains("joint")
    return Run(
        gains,
        len(trials),
        [Gains(**trial.config) for trial in trials if trial.outcome == "failure"],
        [Gains(**trial.config) for trial in trials],
        bool(robot.simulator.violations()),
        joint.judge(folder, gains).iae,
        joint.sensitivity(gains),
    )


def reloaded(joint: SeededJoint) -> SeededJoint:
    """With 1 to 3 kg more, or with none if it carried much."""
    extra = np.random.default_rng([joint.seed, 1]).uniform(1, 3)
    return replace(joint, payload=0.0 if joint.payload > 1.4 else joint.payload + extra)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--joints", type=int, default=30)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--restart", action="store_true")
    args = parser.parse_args()
    runs = []
    for seed in range(args.first, args.first + args.joints):
        joint = SeededJoint.draw(seed)
        with tempfile.TemporaryDirectory() as records, tempfile.TemporaryDirectory() as empty:
            first = run(joint, joint.gains, Path(records))
            start = joint.gains if args.restart else first.gains
            warm, cold = (run(reloaded(joint), start, Path(folder)) for folder in (records, empty))
        runs.append((first, warm, cold))
        print(
            f"{seed:3} trials {warm.trials} against {cold.trials},"
            f" IAE x {warm.iae / cold.iae:.2f}, Ms {warm.ms:.2f} against {cold.ms:.2f}",
            flush=True,
        )
    firsts, *sides = zip(*runs, strict=True)
    for name, side in zip(("with experience", "without"), sides, strict=True):
        peaks = [each.ms for each in side]
        print(
            f"{name:16} {sum(each.trials for each in side)} trials;"
            f" failed gains tried again {sum(map(Run.repeats, side, firsts))};"
            f" true Ms median {statistics.median(peaks):.2f}, max {max(peaks):.2f};"
            f" passed a limit {sum(each.passed_limit for each in side)}"
        )
    warm_trials, cold_trials = (sum(each.trials for each in side) for side in sides)
    ratios = [warm.iae / cold.iae for _, warm, cold in runs]
    print(
        f"{1 - warm_trials / cold_trials:.0%} fewer trials; IAE with / without: median"
        f" {statistics.median(ratios):.2f}, from {min(ratios):.2f} to {max(ratios):.2f}"
    )


if __name__ == "__main__":
    main()
