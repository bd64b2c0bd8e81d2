"""Time and memory of the tools on large inputs. Each case runs in a process of its own.

Memory is the growth of that process's peak, from after its imports.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from meta_agent_ros.jobs.process import run
from meta_agent_ros.jobs.sandbox import Sandbox
from meta_agent_ros.provenance.record import Provenance
from meta_agent_ros.recordings.series import Series
from meta_agent_ros.tools.signals import lag, spectrum

from support.tool_bench import Bench

Measured = Callable[[], str]


def _survivors(name: str) -> int:
    time.sleep(0.2)
    return sum(p.info["cmdline"][:1] == [name] for p in psutil.process_iter(["cmdline"], [""]))


def _cut_off(bench: Any, command: str, timeout: float) -> Measured:
    name = uuid.uuid4().hex
    children = f"for n in $(seq 20); do (setsid bash -c 'exec -a {name} sleep 600' &); done"

    def work() -> str:
        output = bench("bash", command=f"{children}; {command}", timeout=timeout).output
        return f"{output.split('. Its')[0]}; {_survivors(name)} of 20 daemons left"

    return work


def hang(bench: Any) -> Measured:
    return _cut_off(bench, "sleep 600", 2)


def flood(bench: Any) -> Measured:
    return _cut_off(bench, "yes", 600)


def flood_uncut(bench: Any) -> Measured:
    command = Sandbox(bench.workspace).wrap(["head", "-c", "4G", "/dev/zero"])
    return lambda: f"{run(command, 600, max_output=2**40).size / 2**30:g} GiB read"


def shell_call(bench: Any) -> Measured:
    def work() -> str:
        spans = [bench("bash", command="true").duration for _ in range(20)]
        return f"median of 20: {np.median(spans) * 1e3:.0f} ms"

    return work


def signal(bench: Any) -> Measured:
    times = np.arange(3_600_000) / 1000
    noise = np.random.default_rng(0).normal(size=len(times))
    series = Series(times, 0.05 * np.sin(2 * np.pi * 7.3 * times) + noise)

    def work() -> str:
        peaks = [round(float(peak["frequency_hz"]), 4) for peak in spectrum(series).peaks]
        late = lag(series, Series(times + 0.25, series.values), 1)["lag_s"]
        return f"an hour at 1 kHz: 7.3 Hz found as {peaks}, 0.25 s as {late:.4f}"

    return work


def lineage(bench: Any) -> Measured:
    store, ids = bench.provenance, []
    with bench.database.transaction():
        for number in range(100_000):
            parents = tuple(ids[-100:-99])
            ids.append(store.add(Provenance(tool="t", inputs={"n": number}, parents=parents)).id)
    return lambda: f"{len(store.lineage(ids[-1]))} ancestors among {len(ids):,} records"


CASES = {case.__name__: case for case in (hang, flood, flood_uncut, shell_call, signal, lineage)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", nargs="?", choices=CASES)
    if not (name := parser.parse_args().case):
        for name in CASES:
            subprocess.run([sys.executable, "-m", __spec__.name, name], check=True)
        return
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder))
        bench("glob")
        work = CASES[name](bench)
        before, began, cpu = _peak(), time.monotonic(), sum(os.times()[:4])
        outcome = work()
        spent = f"{time.monotonic() - began:.2f} s ({sum(os.times()[:4]) - cpu:.2f} s of CPU)"
        print(f"{name}: {spent}, +{_peak() - before:.0f} MiB: {outcome}")


def _peak() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


if __name__ == "__main__":
    main()
