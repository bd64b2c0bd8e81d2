"""Checks that one linear model holds for the whole log, so that its margins mean something."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from meta_agent_ros.hardware.motion.trajectory import Array
from meta_agent_ros.tuning.identify.model import Identified, PoorDataError
from meta_agent_ros.tuning.identify.spectra import Experiment

SPANS = 1, 4, 16  # samples over which changes are compared
CLEAR = 4.0  # standard deviations
LOPSIDED = 1.25  # one regime's gain over the other's, beyond which their lags differ too
STRONGER = 1.05  # than the model; less is within what any design allows for


def in_every_regime(experiments: Sequence[Experiment], model: Identified) -> Identified:
    """With an alternative for its strongest regime: rising, falling, or in small or large moves.

    Raises PoorDataError if the plant differs so much between them that no gain covers it.
    """
    strongest, stepped = 1.0, all(np.median(np.abs(np.diff(e.input))) == 0 for e in experiments)
    for span in SPANS:
        seen = np.concatenate([e.output[span:] - e.output[:-span] for e in experiments])
        modelled = np.concatenate([each[span:] - each[:-span] for each in model.modelled])
        moves = np.concatenate([_last_move(e.input)[span:] for e in experiments])
        seen, moves, modelled = (each[np.isfinite(modelled)] for each in (seen, moves, modelled))
        small_step, large_step = np.quantile(moves, [1 / 3, 2 / 3])
        large = np.abs(modelled) > np.sqrt(np.mean(modelled**2))
        pairs = {
            ("rising", "falling"): (modelled > 0, modelled < 0),
            ("moving fast", "moving slowly"): (large, ~large),
        }
        if stepped:  # under feedback, the size of a change would select the noise
            pairs["after small steps", "after large ones"] = moves < small_step, moves > large_step
        for names, regimes in pairs.items():
            gains = [_gain(seen[rows], modelled[rows], span) for rows in regimes]
            _require_alike(names, gains)
            strongest = max([strongest, *(g for g, error in gains if g - CLEAR * error > 1)])
    if strongest < STRONGER:
        return model
    alternative = replace(model.plant, num=tuple(strongest * each for each in model.plant.num))
    return replace(model, alternatives=(*model.alternatives, alternative))


def _require_alike(names: tuple[str, str], gains: Sequence[tuple[float, float]]) -> None:
    (low, low_error), (high, high_error) = sorted(gains)
    if high > LOPSIDED * low and high - low > CLEAR * math.hypot(low_error, high_error):
        raise PoorDataError(
            f"the plant is not linear over this range: it answers {gains[0][0]:.2f} times as"
            f" strongly as the best model {names[0]}, and {gains[1][0]:.2f} times {names[1]}, as"
            " when a drive saturates, sticks or only coasts one way. Record steps about one"
            " operating point, of a size that it follows alike both ways"
        )


def _last_move(given: Array) -> Array:
    """For each sample, the size of the input's latest change."""
    changes = np.abs(np.diff(given, prepend=given[0]))
    return np.asarray(changes[np.maximum.accumulate(np.arange(len(given)) * (changes > 0))])


def _gain(seen: Array, modelled: Array, span: int) -> tuple[float, float]:
    """And its standard deviation. Changes over `span` samples overlap, so count for less."""
    if len(seen) <= 2 * span or not (energy := modelled @ modelled):
        return 1.0, math.inf
    gain = seen @ modelled / energy
    return float(gain), float(np.std(seen - gain * modelled) * math.sqrt(span / energy))
