"""Runs generated robots, and counts those that came to harm: `guard_generated.py [RUNS] [FIRST]`"""

import sys
import tempfile
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "test"))

from generated_runs import run


def main(runs: int = 10_000, first: int = 1000) -> None:
    counts = Counter[str]()
    for seed in range(first, first + runs):
        with tempfile.TemporaryDirectory() as folder:
            result = run(seed, Path(folder))
        counts.update(feasible=result.feasible, hindered=result.hindered, blind=result.is_blind)
        kind = (
            "blind harmed" if result.is_blind else "jolted" if result.is_only_jolted else "harmed"
        )
        counts[kind] += bool(result.faults)
        if result.faults or result.hindered:
            print(
                "blind " * result.is_blind + result.story,
                f"({result.hindered} hindered):",
                *result.faults,
                flush=True,
            )
    print(f"{counts['harmed']} of {runs - counts['blind']} runs came to harm")
    print(f"{counts['jolted']} more passed only an acceleration limit, of a joint on efforts")
    print(f"{counts['blind harmed']} of {counts['blind']} did, on efforts with no true state")
    print(f"{counts['hindered']} of {counts['feasible']} feasible commands were refused or slowed")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
