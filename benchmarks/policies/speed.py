"""A streamed step for two arms, and the guard's second start.

python -m benchmarks.policies.speed [PROFILE ...]
"""

import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from meta_agent_ros.guard.core import Guard
from meta_agent_ros.guard.outputs import NoOutputs
from meta_agent_ros.hardware.profile import HardwareProfile

from support.shaped_arm import READY, shaped

START = """import sys
from meta_agent_ros.guard.core import Guard
from meta_agent_ros.hardware.profile import load_profile
assert Guard(load_profile(sys.argv[1]), float).body.watched"""


def step_seconds(folder: Path, as_one: bool) -> list[float]:
    """All that makes, checks and sends one step of both arms. Targets come at 33 Hz."""
    profile, now = shaped(folder, ("position",) * 2, adapt=True, collision={"floor": -0.01})[0], 0.0
    if as_one:
        profile["controllers"]["arm"]["joints"] += profile["controllers"].pop("far_arm")["joints"]
    guard = Guard(HardwareProfile.model_validate(profile), lambda: now, NoOutputs())
    names, sent, spans = list(profile["joints"]), np.tile(READY, 2).tolist(), []
    for index in range(3000):
        now = index / 100
        guard.robot_state.joints.update(names, sent, [0.0] * len(names), (), now)
        target = np.tile(READY + 0.1 * (1 - np.cos(now * np.linspace(1.5, 3, 6))), 2)
        for name, own in zip(guard.ports, np.split(target, len(guard.ports)), strict=True):
            assert index % 3 or not guard.stream(name, own.tolist()).findings
        began = time.thread_time()
        guard.streams.smooth()
        spans.append(time.thread_time() - began)
        sent = [value for port in guard.ports.values() for value in port.last.values]
    return spans


def start_seconds(profile: str) -> float:
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run([sys.executable, "-c", START, profile], check=True)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


if __name__ == "__main__":
    for as_one in True, False:
        with tempfile.TemporaryDirectory() as folder:
            median, p99 = np.percentile(step_seconds(Path(folder), as_one), [50, 99]) * 1e6
        print(f"two arms on {2 - as_one} controllers: median {median:.0f} µs, p99 {p99:.0f} µs")
    for profile in sys.argv[1:]:
        later = [start_seconds(profile) for _ in range(4)][1:]
        print(f"{profile}: a later start takes {statistics.median(later):.2f} s of CPU")
