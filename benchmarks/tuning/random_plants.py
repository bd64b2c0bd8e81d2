"""Writes seeded plants of kinds that the published batch lacks, for `plants --plants`.

python -m benchmarks.tuning.random_plants FOLDER plants.json

The reference is our own design on the true plant, so the score shows what identification loses.
"""

import argparse
import importlib
import json
import sys
from pathlib import Path

import numpy as np

from meta_agent_ros.tuning.design.constraints import Limits
from meta_agent_ros.tuning.design.loop import Law
from meta_agent_ros.tuning.design.search import design
from meta_agent_ros.tuning.design.targets import Targets
from meta_agent_ros.tuning.identify.plant import Plant

KINDS = ("lags", "lead", "inverse", "underdamped", "inverse_integrator", "inertia", "motor", "load")


def draw(kind: str, rng: np.random.Generator) -> Plant:
    def between(low: float, high: float) -> float:
        return float(np.exp(rng.uniform(np.log(low), np.log(high))))

    def lags(count: int) -> np.ndarray:
        times = [between(0.3, 30) for _ in range(count)]
        return np.poly([-1 / time for time in times]) * np.prod(times)

    def pair(w: float, damping: float) -> list[float]:
        return [1 / w**2, 2 * damping / w, 1]

    w, damping, body = between(0.5, 3), between(0.02, 0.15), [between(20, 100), 1, 0]
    num, den = {
        "lags": ([1], lags(rng.integers(1, 6))),
        "lead": ([between(0.5, 10), 1], lags(3)),
        "inverse": ([-between(0.3, 5), 1], lags(2)),
        "underdamped": ([1], np.polymul(pair(between(0.05, 0.3), between(0.1, 0.6)), lags(1))),
        "inverse_integrator": ([-between(0.3, 3), 1], np.polymul([1, 0], lags(2))),
        "inertia": ([1], np.polymul([between(200, 2000), 1, 0], [between(0.1, 1), 1])),
        "motor": (pair(w / between(1.1, 1.8), damping), np.polymul(body, pair(w, damping))),
        "load": ([1], np.polymul(body, pair(w, damping))),
    }[kind]
    unit, gain = between(1e-3, 100), between(1e-3, 1e3)
    num, den = (np.array(p, float) * unit ** np.arange(len(p))[::-1] for p in (num, den))
    return Plant(tuple((gain * num).tolist()), tuple(den.tolist()), unit * between(0.3, 3))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="that holds the scorer, score.py")
    parser.add_argument("output", type=Path)
    parser.add_argument("--count", type=int, default=64)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS)
    args = parser.parse_args()
    sys.path.insert(0, str(args.folder))
    scorer, rng, entries = importlib.import_module("score"), np.random.default_rng(args.seed), []
    for index in range(args.count):
        plant = draw(kind := args.kinds[index % len(args.kinds)], rng)
        gains = design(plant, Law(), Targets(), Limits())
        reference = vars(gains) | {"tf": Law().filter_time(gains)}
        entry = {"num": plant.num, "den": plant.den, "delay": plant.delay}
        score = scorer.score(scorer.Plant(**entry), scorer.Gains(**reference))
        entries.append(entry | {"id": f"{kind}_{index}", "reference": reference | vars(score)})
    args.output.write_text(json.dumps(entries))


if __name__ == "__main__":
    main()
