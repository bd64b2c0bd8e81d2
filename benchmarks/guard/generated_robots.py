"""Runs generated robots, and counts those that came to harm.

python -m benchmarks.guard.generated_robots [RUNS] [FIRST]
"""

import sys
import tempfile
from collections import Counter
from pathlib import Path

from support.generated_runs import GROUPS, run


def main(count: int = 10_000, first: int = 1000) -> None:
    runs, harmed, feasible, hindered = Counter[str](), Counter[str](), 0, 0
    for seed in range(first, first + count):
        with tempfile.TemporaryDirectory() as folder:
            result = run(seed, Path(folder))
        runs[result.group] += 1
        harmed[result.group] += bool(result.faults)
        feasible, hindered = feasible + result.feasible, hindered + result.hindered
        if result.faults or result.hindered:
            story = f"[{result.group}] {result.story} ({result.hindered} hindered):"
            print(story, *result.faults, flush=True)
    for group in GROUPS:
        print(f"{group}: {harmed[group]} of {runs[group]} runs came to harm")
    print(f"{hindered} of {feasible} feasible commands were refused or slowed")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
