"""The memory and time that `tune --from-log` takes for an hour's log at 1 kHz.

python -m benchmarks.tuning.long_log
"""

import json
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from scipy import signal

STEP, SECONDS, MINUTE = 0.001, 3600, 60_000


def write(path: Path) -> None:
    """A minute at a time, since a child's peak memory starts from its parent's."""
    rng, state = np.random.default_rng(0), np.zeros(22)
    num, den, _ = signal.cont2discrete(([2], [0.015, 0.35, 1]), STEP)
    with path.open("w") as file:
        file.write("time,input,output\n")
        for first in range(0, round(SECONDS / STEP), MINUTE):
            given = np.repeat(rng.choice([-1.0, 1.0], MINUTE // 100), 100)
            output, state = signal.lfilter(np.append(np.zeros(20), num), den, given, zi=state)
            rows = [STEP * (first + np.arange(MINUTE)), given, output + rng.normal(0, 0.01, MINUTE)]
            np.savetxt(file, np.transpose(rows), "%.9g", ",")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        write(log := Path(folder) / "hour.csv")
        line = [sys.executable, "-m", "meta_agent_ros", "tune", "--from-log", str(log), "--json"]
        done = subprocess.run([*line, "--data-dir", folder], stdout=subprocess.PIPE, check=True)
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(json.loads(done.stdout)["model"]["description"])
    print(f"peak memory {used.ru_maxrss / 1024:.0f} MiB, CPU time {used.ru_utime:.0f} s")
