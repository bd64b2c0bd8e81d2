"""Scores `meta-agent tune --from-log` on plants whose best gains are known.

python -m benchmarks.tuning.plants FOLDER LOGS

FOLDER holds plants.json and its independent scorer, score.py. LOGS holds one CSV for each plant.
"""

import argparse
import contextlib
import importlib
import io
import json
import statistics
import sys
import time
from pathlib import Path
from typing import Any

from meta_agent_ros.cli import tuning_log
from meta_agent_ros.cli.main import main as meta_agent

RULES = {"zn": "Ziegler-Nichols", "amigo": "AMIGO", "simc": "SIMC"}


def tune(log: Path, *options: str) -> tuple[dict[str, Any] | None, str]:
    """What the command prints as JSON, or else why it refused."""
    printed, errors = io.StringIO(), io.StringIO()
    with (
        contextlib.redirect_stdout(printed),
        contextlib.redirect_stderr(errors),
        contextlib.suppress(SystemExit),
    ):
        meta_agent(["tune", "--from-log", str(log), *options, "--json", "--no-report"])
    return json.loads(printed.getvalue() or "null"), " ".join(errors.getvalue().split())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("logs", type=Path)
    parser.add_argument("--plants", type=Path, help="instead of the folder's plants.json")
    parser.add_argument(
        "--sampled",
        action="store_true",
        help="do not tell the tuner that the scorer's PID is continuous",
    )
    args = parser.parse_args()
    sys.path.insert(0, str(args.folder))
    scorer = importlib.import_module("score")
    plants = json.loads((args.plants or args.folder / "plants.json").read_text())

    def score(entry: dict, gains: dict[str, float] | None) -> object:
        if gains is None:
            return scorer.Score(stable=False)
        plant = scorer.Plant(entry["num"], entry["den"], entry["delay"])
        return scorer.score(plant, scorer.Gains(*(gains[k] for k in ("kp", "ki", "kd", "tf"))))

    seconds, untimed = [], tuning_log.tune_from_log

    def timed(*arguments: object, **options: object) -> object:
        started = time.process_time()
        try:
            return untimed(*arguments, **options)
        finally:
            seconds.append(time.process_time() - started)

    tuning_log.tune_from_log = timed
    ours, refused, best = [], 0, [entry["reference"]["iae"] for entry in plants]
    for entry, reference in zip(plants, best, strict=True):
        gains, _ = tune(
            args.logs / f"{entry['id']}.csv",
            "--time-unit=s",
            *["--rate=continuous"] * (not args.sampled),
        )
        ours.append(found := score(entry, gains))
        figures = f"Ms {found.ms:.2f} IAE {found.iae / reference:.2f} {seconds[-1]:.2f} s"
        print(f"{entry['id']:32}", figures if gains else "refused", flush=True)
        refused += not gains
    print(f"{'ours, from the log':32}", scorer.summary(ours, best))
    print(f"{refused} refused, which count as not stable")
    for key, name in RULES.items():
        if all(key in entry.get("baselines", ()) for entry in plants):
            scores = [score(entry, entry["baselines"][key]) for entry in plants]
            print(f"{name + ', true plant':32}", scorer.summary(scores, best))
    print("The rules were made for process plants, and SIMC aims at an Ms near 1.6.")
    typical = statistics.median(seconds)
    print(f"CPU time to identify and design: median {typical:.2f} s, max {max(seconds):.2f} s")


if __name__ == "__main__":
    main()
