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
        counts.update(harmed=bool(result.faults), feasible=result.feasible)
        counts.update(hindered=result.hindered)
        if result.faults or result.hindered:
            print(result.story, f"({result.hindered} hindered):", *result.faults, flush=True)
    print(f"{counts['harmed']} of {runs} runs came to harm")
    print(f"{counts['hindered']} of {counts['feasible']} feasible commands were refused or slowed")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
