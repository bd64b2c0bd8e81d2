"""Finds a dead band and saturation between a log's input and its plant.

A linear fit averages them into a gain that is too low, and gains for that are too high wherever
the drive does follow.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares

from meta_agent_ros.hardware.motion.trajectory import Array
from meta_agent_ros.tuning.identify.simulation import Shape, Simulation
from meta_agent_ros.tuning.identify.spectra import Experiment
from meta_agent_ros.tuning.identify.transient import at_most, beginnings, starts

SAMPLES = 600
WORTH = 0.85  # of the misfit, which each of a drive's figures must get it below
_WORDS = {"dead": "a dead band of", "low": "saturation below", "high": "saturation above"}


class Drive(NamedTuple):
    dead: float = 0.0  # to each side of 0
    low: float = -math.inf
    high: float = math.inf

    def passed(self, experiments: Sequence[Experiment]) -> list[Experiment]:
        """With the inputs that reached the plant."""
        inputs = (np.clip(e.input, self.low, self.high) for e in experiments)
        return [
            replace(e, input=given - np.clip(given, -self.dead, self.dead))
            for e, given in zip(experiments, inputs, strict=True)
        ]

    def describe(self) -> str:
        found = (n for n, absent in self._field_defaults.items() if getattr(self, n) != absent)
        return ", ".join(f"{_WORDS[name]} {getattr(self, name):.3g}" for name in found)


def fit_drive(experiments: Sequence[Experiment]) -> tuple[Drive, float]:
    """Adds one figure at a time, for as long as that clearly helps a simple plant to fit.

    Also returns the share of that plant's misfit which the drive leaves.
    """
    given = np.concatenate([e.input for e in experiments])
    size, from_rest = np.abs(given).max(), beginnings(experiments)[-1]
    levels = np.linspace(given.min(), given.max(), 11)[1:-1] / size
    grids = {"dead": np.linspace(0.05, 0.6, 8), "low": levels[:-2], "high": levels[2:]}

    def simulation(shares: dict[str, float]) -> Simulation:
        passed = Drive(**{name: size * share for name, share in shares.items()}).passed(experiments)
        return Simulation(at_most(passed, SAMPLES), from_rest, np.ones(1))

    def fitted(shares: dict[str, float], shape: Shape) -> tuple[float, dict[str, float], Shape]:
        def parts(values: Array) -> tuple[dict[str, float], Shape]:
            return dict(zip(shares, values, strict=False)), shape.at(values[len(shares) :])

        def missed(values: Array, *_: object, **__: object) -> Array:
            tried, own = parts(values)
            return np.asarray(simulation(tried).whitened(own) / experiments[0].output.std())

        low, high = plain.bounds(shape)
        low = np.append([0.0 if name == "dead" else -1.0 for name in shares], low)
        high = np.append(np.ones(len(shares)), high)
        start = np.clip([*shares.values(), *shape.values], low, high)
        found = least_squares(missed, start, bounds=(low, high), ftol=1e-3, max_nfev=15)
        return float(np.linalg.norm(found.fun)), *parts(found.x)

    plain = simulation({})
    shapes = (replace(each, zeros=1) for each in starts(plain.experiments, from_rest))
    misfit, shares, shape = min((fitted({}, each) for each in shapes), key=lambda fit: fit[0])
    undriven = misfit
    while names := [name for name in grids if name not in shares]:
        trials = [[shares | {name: value} for value in grids[name]] for name in names]
        if {"low", "high"} <= {*names} and given.min() < 0 < given.max():
            # Behind an integrator, either limit alone would make the model drift.
            trials.append([shares | {"low": -v, "high": v} for v in np.linspace(0.3, 0.9, 7)])
        firsts = (min(t, key=lambda s: simulation(s).whitened(shape).std()) for t in trials)
        best = min((fitted(first, shape) for first in firsts), key=lambda fit: fit[0])
        if not best[0] < WORTH * misfit:
            break
        misfit, shares, shape = best
    if not shares:
        return Drive(), 1.0
    # The plant's poles and delay were found with no drive, so they may be in the wrong valley.
    afresh = (replace(each, zeros=1) for each in starts(simulation(shares).experiments, from_rest))
    misfit, shares, _ = min((fitted(shares, s) for s in (shape, *afresh)), key=lambda fit: fit[0])
    return Drive(**{name: float(size * s) for name, s in shares.items()}), misfit / undriven
