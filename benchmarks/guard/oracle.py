"""Holds the guard's verdicts against the dense-sampling oracle of the tests.

Usage: python -m benchmarks.guard.oracle [COUNT]
"""

import sys

from support.trajectory_oracle import INSIDE, UNSAFE, judge_case

if __name__ == "__main__":
    cases = [judge_case(seed) for seed in range(int(sys.argv[1]) if sys.argv[1:] else 100_000)]
    unsafe = [case for case in cases if case.excess > UNSAFE]
    safe = [case for case in cases if case.excess < -INSIDE]
    wrong = {
        f"of {len(unsafe)} unsafe, accepted": sum(case.accepted for case in unsafe),
        f"of {len(safe)} at least 0.01% inside, rejected": sum(not case.accepted for case in safe),
        "slow-downs that did not pass": sum(not case.slow_down_holds for case in cases),
    }
    near = sum(abs(case.excess) < 1e-3 for case in cases)
    print(f"{len(cases)} trajectories, {near} within 0.1% of a limit")
    for name, count in wrong.items():
        print(f"{name}: {count}")
    sys.exit(any(wrong.values()))
