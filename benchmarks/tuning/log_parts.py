"""Tunes on parts of one real log, and tries each result on a model of the whole.

python -m benchmarks.tuning.log_parts LOG INPUT OUTPUT [--order 8]

It is for a log with resonances that a part may miss, such as DaISy's flexible robot arm. The
reference is a least-squares difference equation, which shares no code with the tuner.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from scipy import signal

from meta_agent_ros.recordings.table import read_columns

from benchmarks.tuning.plants import tune

STEP = 0.002  # any will do: the reference and the controller count in samples
LENGTHS = (1, 3 / 4, 1 / 2, 1 / 3, 1 / 4, 1 / 8)
STARTS = 5


def reference(given: np.ndarray, output: np.ndarray, order: int) -> tuple[np.ndarray, np.ndarray]:
    """Polynomials in 1 / z, by Steiglitz and McBride's iteration."""
    den = np.ones(1)
    for _ in range(10):
        u, y = (signal.lfilter([1], den, x - x.mean()) for x in (given, output))
        kick = signal.lfilter([1], den, signal.unit_impulse(len(u)))
        lags = range(order + 1)
        columns = [np.append(np.zeros(k), x)[: len(u)] for x in (-y, u, kick) for k in lags]
        values = np.linalg.lstsq(np.array(columns[1:]).T, y, rcond=None)[0]
        den, num = np.append(1, values[:order]), values[order : 2 * order + 1]
    modelled = signal.lfilter(num, den, given - given.mean())
    modelled += signal.lfilter(values[2 * order + 1 :], den, signal.unit_impulse(len(given)))
    print(f"The reference explains {1 - np.std(output - modelled) / output.std():.1%}")
    return num, den


def sensitivity(num: np.ndarray, den: np.ndarray, found: dict[str, float]) -> float:
    """Of the sampled loop, with the PID by Tustin's rule. Infinite if it is unstable."""
    kp, ki, kd, tf = (found[key] for key in ("kp", "ki", "kd", "tf"))
    top, bottom = signal.bilinear([kp * tf + kd, kp + ki * tf, ki], [tf, 1, 0], 1 / STEP)
    opened = np.convolve(den, bottom)
    closed = opened + np.convolve(num, top)
    if np.abs(np.roots(closed)).max() >= 1:
        return np.inf
    return float(np.abs(signal.freqz(opened, closed, 20_000)[1]).max())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("log", type=Path)
    parser.add_argument("columns", nargs=2)
    parser.add_argument("--order", type=int, default=8)
    args = parser.parse_args()
    given, output = (s.values for s in read_columns(args.log, args.columns, sample_time=STEP))
    num, den = reference(given, output, args.order)
    count, peaks, tried = len(given), [], 0
    for length in (int(share * count) for share in LENGTHS):
        for start in np.unique(np.linspace(0, count - length, STARTS).astype(int)):
            rows, tried = np.column_stack([given, output])[start : start + length], tried + 1
            with tempfile.TemporaryDirectory() as folder:
                log = Path(folder) / "part.csv"
                np.savetxt(log, rows, "%.9g", ",", header="input,output", comments="")
                found, cause = tune(log, f"--sample-time={STEP}")
            if found:
                peaks.append(sensitivity(num, den, found))
                cause = f"claimed {found['ms']:.2f}, on the reference {peaks[-1]:.2f}"
                cause += f"; {found['model']['description']}"
            print(f"rows {start} to {start + length}: {cause}", flush=True)
    print(
        f"gains from {len(peaks)} of {tried} parts; unstable {np.isinf(peaks).sum()}; Ms at most"
        f" {max(peaks, default=np.nan):.2f}"
    )


if __name__ == "__main__":
    main()
