"""Runs a seeded study unbroken, under `kill -9`, and on a Dask cluster that loses a worker.

python benchmarks/campaign_survival.py --kills 25
"""

import argparse
import importlib
import random
import sys
import tempfile
from pathlib import Path

STAGES = [{"design": "sobol", "points": 256}, {"design": "adaptive", "points": 64}]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=25)
    kills = parser.parse_args().kills
    sys.path.insert(0, str(Path(__file__).parents[1] / "test"))
    runs = importlib.import_module("campaign_runs")
    with tempfile.TemporaryDirectory() as scratch:
        whole, broken, cluster = (Path(scratch, name) for name in ("whole", "broken", "cluster"))
        for folder in whole, broken, cluster:
            runs.write_study(folder, STAGES)
        runs.start(whole, "run", whole / "study.yaml", "--workers", 1).wait()
        expected, count = runs.recorded(whole, STAGES), runs.calls(whole).total()
        print(f"unbroken: {len(expected)} points, {count} calls", flush=True)

        def outcome(folder: Path) -> str:
            same = "the same" if runs.recorded(folder, STAGES) == expected else "OTHER"
            return f"{same} results; {runs.calls(folder).total() - count} calls cut off and redone"

        hits, again = runs.run_with_kills(
            broken, STAGES, random.Random(0), kills, 2 * count // kills
        )
        print(f"{hits} kills: {outcome(broken)}; finished points run again: {again}", flush=True)
        at_kill = runs.run_on_dask(cluster)
        print(f"Dask, one of two workers killed after {at_kill} calls: {outcome(cluster)}")


if __name__ == "__main__":
    main()
