"""Scores `meta-agent tune --from-log` on logs from real hardware, against a reference for each.

python -m benchmarks.tuning.real_logs FOLDER [MORE]

FOLDER holds the scorer, score.py, and real/index.json, which lists the logs and their references.
MORE holds the logs that are listed with no file, each as a CSV with the stem of its source.
An entry's `author` gives the kp, ki and kd that the log was made with.
"""

import argparse
import importlib
import json
import statistics
import sys
from pathlib import Path

import numpy as np

from meta_agent_ros.tuning.design.constraints import Limits
from meta_agent_ros.tuning.design.loop import Law
from meta_agent_ros.tuning.design.search import design
from meta_agent_ros.tuning.design.targets import Targets
from meta_agent_ros.tuning.identify.plant import Plant

from benchmarks.tuning.plants import tune


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("more", type=Path, nargs="?", default=Path())
    args = parser.parse_args()
    sys.path.insert(0, str(args.folder))
    scorer = importlib.import_module("score")
    entries, peaks, ratios = json.loads((args.folder / "real/index.json").read_text()), [], []
    for entry in entries:
        name, known = entry["file"] or Path(entry["source"]["path"]).stem, entry["reference"]
        log = args.folder / "real" / name if entry["file"] else args.more / f"{name}.csv"
        found, cause = tune(log, *entry["flags"].split())
        if "has no unit" in cause:
            print(f"{name}: asked for the time's unit, and was told seconds")
            found, cause = tune(log, *entry["flags"].split(), "--time-unit=s")
        if not found:
            print(f"{name}: refused: {cause}", flush=True)
            continue
        # Both sets of gains run at the log's rate.
        num, delay = tuple(np.trim_zeros(known["num"], "f")), known["delay"] + found["period"] / 2
        plant = Plant(num, tuple(known["den"]), delay)
        best = design(plant, Law(), Targets(), Limits())
        ours, ideal = (
            scorer.score(scorer.Plant(num, plant.den, delay), scorer.Gains(*gains))
            for gains in (
                [found[key] for key in ("kp", "ki", "kd", "tf")],
                [best.kp, best.ki, best.kd, Law().filter_time(best)],
            )
        )
        peaks.append(ours.ms)
        ratios.append(ours.iae / ideal.iae)
        print(f"{name}: Ms {ours.ms:.2f} (claimed {found['ms']:.2f}), IAE x {ratios[-1]:.3g}")
        print(f"    {found['model']['description']}; crossover {found['crossover']:.3g} rad/s")
        if "author" in entry:
            theirs = scorer.score(
                scorer.Plant(num, plant.den, delay), scorer.Gains(*entry["author"], 0.0)
            )
            print(f"    the author's gains: Ms {theirs.ms:.2f}; IAE x {ours.iae / theirs.iae:.3g}")
        if "coulomb" in known and found["model"]["friction"]:
            model = found["model"]
            inertia = model["den"][0] / model["num"][0] / known["den"][0]
            friction = model["friction"] / known["coulomb"]
            print(f"    inertia {inertia - 1:+.1%}, friction {friction - 1:+.1%}", flush=True)
    print(
        f"gains from {len(peaks)} of {len(entries)}; unstable {np.isinf(peaks).sum()}; Ms at most"
        f" {max(peaks):.2f}; IAE / best: median {statistics.median(ratios):.2f}"
    )


if __name__ == "__main__":
    main()
