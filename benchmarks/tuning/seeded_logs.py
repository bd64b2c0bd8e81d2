"""Checks the Ms that `tune --from-log` claims, on seeded logs as people make them.

python -m benchmarks.tuning.seeded_logs FOLDER --logs 500 --first 10000

FOLDER holds the independent scorer, score.py. The true loop has the hold of a sampled controller.
"""

import argparse
import importlib
import multiprocessing
import sys
import tempfile
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import optimize, signal

from meta_agent_ros.tuning.design.constraints import Limits
from meta_agent_ros.tuning.design.loop import Law, Loop
from meta_agent_ros.tuning.design.search import design
from meta_agent_ros.tuning.design.targets import Targets
from meta_agent_ros.tuning.identify.plant import Plant

from benchmarks.tuning.plants import tune

KINDS = ("short", "cut", "stepped", "repeated", "quantised", "two resonances")
DRIVES = ("idle", "dead band", "saturation", "one-sided", "closed loop")
STEP = 0.01
FINE = 4  # steps of the simulation in one sample, so that a delay need not be whole samples
WITHIN = 0.15
SIMPLE_FIT = 0.9


class SeededLog:
    def __init__(self, seed: int, kinds: Sequence[str] = KINDS) -> None:
        self.rng, self.kind = np.random.default_rng(seed), kinds[seed % len(kinds)]
        self.lag = self.between(0.1, 1.5)  # the plant's main time constant
        self.delay = round(self.lag * self.between(0.02, 0.5) * FINE / STEP) * STEP / FINE
        self.family, num, self.den = self._plant()
        self.num = np.multiply(num, self.between(0.01, 100) * self.rng.choice([1, 1, 1, -1]))
        if self.kind in DRIVES:
            self.input, self.output = self._driven()
        else:
            self.input, kept = self._input()
            self.input, self.output = self.input[kept], self._respond(self.input)[kept]
        self._spoil()

    def between(self, low: float, high: float) -> float:
        return float(np.exp(self.rng.uniform(np.log(low), np.log(high))))

    def _plant(self) -> tuple[str, np.ndarray, np.ndarray]:
        lag, between = self.lag, self.between

        def lags(*shares: float) -> np.ndarray:
            return np.poly([-1 / (lag * s) for s in shares]) * np.prod(np.multiply(lag, shares))

        def pair(w: float, damping: float) -> list[float]:
            return [1 / w**2, 2 * damping / w, 1]

        if self.kind == "two resonances":
            num, den, w = np.ones(1), lags(1), between(4, 15) / lag
            for at in w, min(w * between(1.8, 4), 2 / STEP):
                damping = between(0.02, 0.1)
                den = np.polymul(den, pair(min(at, 1.5 / STEP), damping))
                if self.rng.random() < 0.7:
                    num = np.polymul(num, pair(min(at, 1.5 / STEP) / between(1.1, 1.6), damping))
            return "flexible", num, den
        plants = {
            "one lag": ([1], lags(1)),
            "two lags": ([1], lags(1, between(0.05, 0.8))),
            "four lags": ([1], lags(1, *(between(0.03, 0.5) for _ in range(3)))),
            "underdamped": ([1], pair(2 / lag, between(0.15, 0.7))),
            "integrating": ([1], np.polymul([lag, 0], lags(between(0.1, 1)))),
            "inverse": ([-lag * between(0.1, 0.6), 1], lags(1, between(0.2, 0.8))),
        }
        family = list(plants)[self.rng.integers(len(plants))]
        return family, *map(np.array, plants[family])

    def _input(self) -> tuple[np.ndarray, slice]:
        rng, lag = self.rng, self.lag / STEP
        count = int(np.clip(lag * self.between(15, 50), 400, 4000))

        def steps(count: int) -> np.ndarray:
            holds = np.ceil(lag * np.exp(rng.uniform(-2.5, 1, count))).astype(int)
            return np.repeat((-1.0) ** np.arange(count), holds)[:count]

        def sweep(count: int) -> np.ndarray:
            top = min(self.between(8, 60) / lag, 2.0)
            method = rng.choice(["linear", "logarithmic"])
            cycles = np.array([0.3 / lag, top]) / (2 * np.pi)
            return signal.chirp(np.arange(count), cycles[0], count, cycles[1], method, phi=-90)

        either = steps if rng.random() < 0.5 else sweep
        if self.kind == "stepped":
            count, rest = int(max(lag * self.between(4, 12), 120)), rng.choice([0, 1, 5, 10, 40])
            return np.append(np.zeros(rest), np.ones(count)), slice(None)
        if self.kind == "repeated":
            cycle = int(lag * self.between(4, 12)) + 30
            square = np.repeat([0.0, 1.0], cycle // 2)
            one = square if rng.random() < 0.4 else either(cycle)
            return np.tile(one, rng.integers(2, 9)), slice(None)
        if self.kind == "short":
            return np.append(np.zeros(5), steps(rng.integers(100, 300))), slice(None)
        if self.kind == "cut" or (self.kind == "two resonances" and rng.random() < 0.5):
            length = int(max(count * rng.uniform(0.2, 0.5), 150))
            start = rng.integers(count - length)
            return either(count), slice(start, start + length)
        return either(count), slice(None)

    def _driven(self) -> tuple[np.ndarray, np.ndarray]:
        """Steps to many levels. The true plant is the one behind the drive, where that follows."""
        rng, lag = self.rng, self.lag / STEP
        holds = np.ceil(lag * np.exp(rng.uniform(-1, 1.5, rng.integers(8, 25)))).astype(int)
        lowest = -1 if self.family == "integrating" or rng.random() < 0.6 else 0
        levels = np.append(np.zeros(10), rng.uniform(lowest, 1, len(holds)).repeat(holds))[:4000]
        dead, low, high = 0.0, -np.inf, np.inf
        if self.kind == "idle":
            levels = np.pad(levels, rng.integers(0, 3 * len(levels), 2))
        elif self.kind == "dead band" or (self.kind == "closed loop" and rng.random() < 0.4):
            dead = rng.uniform(0.05, 0.3)
        elif self.kind == "saturation":
            low, high = rng.uniform(0.4, 0.85) * np.array([-1, 1])
        elif self.kind == "one-sided":
            levels, low = np.where(levels, levels - 0.3 * (lowest + 1), 0), 0.0

        def drive(asked: np.ndarray) -> np.ndarray:
            return np.clip(asked - np.clip(asked, -dead, dead), low, high)

        if self.kind != "closed loop":
            return levels, self._respond(drive(levels))
        plant = Plant(tuple(self.num), tuple(self.den), self.delay + STEP / 2)
        gains = design(plant, Law(), Targets("PI", self.between(1.2, 2)), Limits())
        a, b, c, *_ = signal.cont2discrete(signal.tf2ss(self.num, self.den), STEP / FINE)
        size, clamp = np.abs(plant.response(np.array([0.3 / self.lag])))[0], self.between(1, 5)
        state, total, given, output = np.zeros(len(a)), 0.0, [], []
        late = [0.0] * round(self.delay * FINE / STEP)
        sensed = rng.normal(0, 0.5 * size * self.between(0.003, 0.03), len(levels))
        for row, reference in enumerate(size * levels):
            output.append(c[0] @ state + sensed[row])
            error = reference - output[-1]
            total = np.clip(total + gains.ki * error * STEP, -clamp, clamp)
            given.append(np.clip(gains.kp * error + total, -clamp, clamp))
            late += [drive(given[-1])] * FINE
            for each in late[row * FINE : (row + 1) * FINE]:
                state = a @ state + b[:, 0] * each
        return np.array(given), np.array(output)

    def _respond(self, given: np.ndarray) -> np.ndarray:
        late = np.append(np.zeros(round(self.delay * FINE / STEP)), given.repeat(FINE))
        times = np.arange(len(given) * FINE) * STEP / FINE
        system = self.num, self.den
        return signal.lsim(system, late[: len(times)], times, interp=False)[1][::FINE]

    def _spoil(self) -> None:
        if self.kind == "closed loop":  # its noise went round the loop
            return
        rng, size, count = self.rng, self.output.std(), len(self.output)
        self.output = self.output + rng.normal(0, size * self.between(0.003, 0.05), count)
        if rng.random() < 0.3:
            self.output += np.cumsum(rng.normal(0, 0.03 * size / count**0.5, count))
        self.output += size * rng.uniform(-10, 10)
        if self.kind == "quantised":
            one_count = np.ptp(self.output) / self.between(8, 100)
            self.output = one_count * np.round(self.output / one_count)

    def simple_fit(self) -> float:
        """What two poles and a delay explain, from any first state. No code of the tuner's."""
        given, output = self.input, self.output
        samples, impulse = np.arange(len(given)), signal.unit_impulse(len(given))

        def missed(values: np.ndarray) -> np.ndarray:
            w, damping, delay = np.exp(np.clip(values, -12, 6))
            den = np.poly(np.exp(np.roots([1, 2 * damping * w, w * w]))).real
            late = np.interp(samples - delay, samples, given)
            shapes = [signal.lfilter([1], den, x) for x in (late, impulse, np.roll(impulse, 1))]
            shapes = np.column_stack([*shapes, np.ones(len(given))])
            return output - shapes @ np.linalg.lstsq(shapes, output, rcond=None)[0]

        start = np.log([2 * STEP / self.lag, 1.0, self.delay / STEP + 1])
        left = optimize.least_squares(missed, start, max_nfev=25).fun
        return float(1 - left.std() / output.std())

    def save(self, path: Path) -> Path:
        rows = np.column_stack([STEP * np.arange(len(self.input)), self.input, self.output])
        np.savetxt(path, rows, "%.9g", ",", header="time,input,output", comments="")
        return path


class Row(NamedTuple):
    is_simple: bool
    seconds: float
    ms_ratio: float = np.nan  # true over claimed; NaN if refused
    iae_ratio: float = np.nan


def judge(kinds: Sequence[str], with_iae: bool, seed: int) -> Row:
    scorer = importlib.import_module("score")
    log, started = SeededLog(seed, kinds), time.process_time()
    with tempfile.TemporaryDirectory() as folder:
        found, cause = tune(log.save(Path(folder) / "log.csv"))
    seconds, fit = time.process_time() - started, log.simple_fit()
    line = f"{seed} {log.kind}, {log.family}, simple fit {fit:.0%}:"
    if not found:
        print(f"{line} refused: {cause}", flush=True)
        return Row(fit >= SIMPLE_FIT, seconds)
    plant = Plant(tuple(log.num), tuple(log.den), log.delay + STEP / 2)
    gains = scorer.Gains(*(found[key] for key in ("kp", "ki", "kd", "tf")))
    true = scorer.score(scorer.Plant(plant.num, plant.den, plant.delay), gains)
    best = np.nan
    if with_iae:
        best = Loop(plant, Law()).step(design(plant, Law(), Targets(), Limits())).load_iae
    row = Row(fit >= SIMPLE_FIT, seconds, true.ms / found["ms"], true.iae / best)
    mark = "" if abs(row.ms_ratio - 1) <= WITHIN else f" OFF: {found['model']['description']}"
    mark += f"; {found['model']['drive']}" if found["model"]["drive"] else ""
    claim = f"claimed {found['ms']:.2f}, true {true.ms:.2f}"
    print(f"{line} IAE x {row.iae_ratio:.3g}, {claim}{mark}", flush=True)
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--logs", type=int, default=500)
    parser.add_argument("--first", type=int, default=10_000, help="the first seed")
    parser.add_argument("--jobs", type=int, default=1, help="processes")
    parser.add_argument("--drives", action="store_true", help=", ".join(DRIVES))
    parser.add_argument("--no-iae", action="store_true", help="skip the search for the best gains")
    args = parser.parse_args()
    sys.path.insert(0, str(args.folder))
    judge_one = partial(judge, DRIVES if args.drives else KINDS, not args.no_iae)
    with multiprocessing.get_context("fork").Pool(args.jobs) as pool:
        rows = list(pool.imap(judge_one, range(args.first, args.first + args.logs)))
    simple, seconds, ratios, slower = map(np.array, zip(*rows, strict=True))
    refused = np.isnan(ratios)
    off = ratios[~refused] - 1
    print(f"gains for {len(off)} of {args.logs}; unstable {np.isinf(off).sum()}")
    print(
        f"true Ms within {WITHIN:.0%} of the claim: {np.mean(abs(off) <= WITHIN):.1%}; above that"
        f" {(off > WITHIN).sum()}, below {(off < -WITHIN).sum()}; at most {1 + max(off):.2f} times"
    )
    print(f"refused {np.sum(simple & refused)} of {simple.sum()} with a simple fit")
    print(f"IAE / best: median {np.median(slower[~refused]):.2f}")
    print(f"CPU time: median {np.median(seconds):.2f} s, max {max(seconds):.2f} s")


if __name__ == "__main__":
    main()
