"""Chooses a model for experiments, checks it on lines left out, and bounds its error."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from meta_agent_ros.tuning.identify.coverage import VISIBLE
from meta_agent_ros.tuning.identify.fitting import Basis, Fit, Problem
from meta_agent_ros.tuning.identify.model import (
    AS_LIKELY_WITHIN,
    MAX_ERROR,
    MIN_FIT,
    PARAMETER_COST,
    Deviation,
    Identified,
    PoorDataError,
    capped,
    error_grid,
)
from meta_agent_ros.tuning.identify.orders import Candidate, Order, OrderSearch, ranked
from meta_agent_ros.tuning.identify.plant import RESONANT_DAMPING, Plant
from meta_agent_ros.tuning.identify.resonance import count_resonances, resonances
from meta_agent_ros.tuning.identify.spectra import Experiment, Lines

ANY_PLANT = tuple(
    (poles, zeros)
    for poles, counts in enumerate(([0], [0, 1], [0, 1, 2], [0, 1, 2, 3], [0, 2, 4], [0, 2, 4]), 1)
    for zeros in counts
)
HELD_OUT = 4  # one line in this many
# Steps of this share never repeat, so a repeated cycle cannot leave the lines held out empty.
_GOLDEN = (5**0.5 - 1) / 2
HINT = 7.0  # of a resonance, in log likelihood; a scan of noise alone typically finds 5
_NUDGE = 1e-3  # standard deviations
PENDULUM_UP_TO = 8.0  # rad/s


def identify(
    experiments: Sequence[Experiment],
    orders: Sequence[Order] = ANY_PLANT,
    parameter_cost: float = PARAMETER_COST,
) -> Identified:
    """Maximum likelihood among `orders`, each parameter being charged `parameter_cost`."""
    with np.errstate(all="ignore"):
        try:
            return _identify(experiments, orders, parameter_cost)
        except np.linalg.LinAlgError:
            raise PoorDataError("no model fits: the input has too little variety") from None


def _identify(
    experiments: Sequence[Experiment], orders: Sequence[Order], cost: float
) -> Identified:
    lines = Lines.of(experiments)
    scale = _centre(lines)
    delay = OrderSearch(lines, scale, cost).rough_delay(experiments)
    if not lines.controller.any():
        lines = Lines.of(experiments, delay)
    left_out = np.arange(len(lines.w)) % HELD_OUT == HELD_OUT - 2
    if not lines.controller.any():  # a log may repeat a cycle, which a trial never does
        left_out = (np.arange(len(lines.w)) * _GOLDEN + 0.4) % 1 < 1 / HELD_OUT
    found = OrderSearch(lines.take(~left_out), scale, cost).run(orders, delay)
    held = lines.take(left_out)
    output, forced = _problem(Basis(held, scale), found[0].fit).predict(found[0].fit.values)
    miss = np.linalg.norm(held.output - output)
    signal = held.output - output + forced
    if held.controller.any():  # any model of a tight loop gets its output right, but not its error
        # Feed-forward can leave next to none, so this is the error that feedback alone would leave.
        signal = held.reference * (1 - signal * held.controller / held.input)
    quality = 1 - miss / np.linalg.norm(signal)
    if not quality >= MIN_FIT:
        raise PoorDataError(
            f"the best model explains only {max(quality, 0):.0%} of data that it was not fitted to:"
            " the output is mostly noise or disturbance, or does not follow this input"
        )
    everything = OrderSearch(lines, scale, cost)
    close = [c for c in found if c.score < found[0].score + 3 * AS_LIKELY_WITHIN][:4]
    final = ranked([everything.polish(c.fit, c.noise) for c in close])
    final, hinted = _with_faint_resonances(everything, final, orders)
    alternatives = [c.fit.plant() for c in final[1:] if c.score < final[0].score + AS_LIKELY_WITHIN]
    plant, delay_error = _with_errors(everything, final[0], alternatives)
    if not min(plant.errors) <= MAX_ERROR:
        raise PoorDataError(
            "the model is too uncertain: excite the loop more strongly or for longer"
        )
    best = final[0].fit
    residual = lines.output - _problem(everything.fine, best).predict(best.values)[0]
    modelled = []
    for index, experiment in enumerate(experiments):
        own = lines.source == index
        skipped = round(lines.shift[own][0] / experiment.step)
        seen = experiment.output[skipped:]
        error = np.fft.irfft(np.append(0, residual[own]), len(seen), norm="ortho")
        modelled.append(np.append(np.full(skipped, np.nan), seen - error))
    noise = math.sqrt(final[0].noise[-1])
    suspects = tuple(_with_errors(everything, each, [])[0] for each in hinted)
    model = Identified(plant, float(quality), noise, delay_error, tuple(modelled))
    return replace(model, suspects=suspects, deviations=_deviations(everything, final[0]))


def _deviations(search: OrderSearch, best: Candidate) -> tuple[Deviation, ...]:
    fit = best.fit
    covariance = _problem(search.merged, fit).covariance(fit, best.noise)
    size = np.sqrt(np.abs(covariance.diagonal())) + 1e-300
    variances, axes = np.linalg.eigh(covariance / size / size[:, None])
    steps = np.zeros((fit.shared, len(fit.values)))
    steps[:, : fit.shared] = _NUDGE * np.sqrt(np.abs(variances))[:, None] * axes.T * size
    return tuple(Deviation(replace(fit, values=fit.values + s).plant(), _NUDGE) for s in steps)


def _with_faint_resonances(
    search: OrderSearch, found: list[Candidate], orders: Sequence[Order]
) -> tuple[list[Candidate], list[Candidate]]:
    """After a scan of all the lines: the ranking, and apart from it the suspected resonances.

    Leaving out a real resonance can make the loop unstable, and allowing for a false one only
    costs speed. So the design needs less evidence for one than the model does.
    """
    if search.fine.closed:  # trials try their gains on the joint itself
        return found, []
    # A lag that only just earns its place may stand for the flank of a resonance.
    near = [c for c in found if c.score <= found[0].score + AS_LIKELY_WITHIN]
    plain = min(near, key=lambda c: c.fit.shared, default=found[0])
    order = plain.fit.poles + 2, plain.fit.zeros + 2
    if order in orders and (richer := search.resonant(plain, HINT)):
        found = ranked([*found, richer])

    best, top = found[0].fit, 1 / search.lines.step.max()
    found = [found[0], *(c for c in found[1:] if not _rings_above(c.fit, top))]

    def suspect(other: Candidate) -> bool:
        charged = search.parameter_cost * (other.fit.shared - plain.fit.shared)
        w = resonances(other.fit)  # a pair that its own zeros cancel changes nothing
        change = np.abs(other.fit.plant().response(w) / best.plant().response(w) - 1)
        return bool(plain.score - other.score + charged > HINT and change.max() > MAX_ERROR)

    extra = [count_resonances(c.fit) > count_resonances(best) for c in found]
    alike = [c for c, more in zip(found, extra, strict=True) if not more]
    return alike, list(filter(suspect, compress(found, extra)))


def _rings_above(fit: Fit, top: float) -> bool:
    """Near the Nyquist frequency, a pair of poles can fit the effects of sampling instead."""
    poles = np.roots(fit.plant().den)
    return bool(np.any((poles.imag > top) & (-poles.real < RESONANT_DAMPING * np.abs(poles))))


def _with_errors(
    search: OrderSearch, best: Candidate, alternatives: Sequence[Plant]
) -> tuple[Plant, float]:
    plant, lines = best.fit.plant(), search.lines
    forced = _problem(search.fine, best.fit).predict(best.fit.values)[1]
    half_octave = np.floor(2 * np.log2(lines.w / lines.w.min())).astype(int)
    energy = np.bincount(half_octave, np.abs(forced) ** 2 / best.noise[lines.band])
    top = lines.w[energy[half_octave] > VISIBLE].max(initial=lines.w.min())
    if lines.controller.any():  # trials approach higher frequencies step by step instead
        top = lines.w.max()
    band = float(lines.w.min()), float(min(top, 1 / lines.step.min()))
    w = error_grid(band)
    covariance = _problem(search.merged, best.fit).covariance(best.fit, best.noise)
    slopes = best.fit.log_gradient(w)
    errors = 2 * np.sqrt(np.abs(np.einsum("iw,ij,jw->w", slopes, covariance, slopes.conj())))
    for alternative in alternatives:
        errors = np.maximum(errors, np.abs(alternative.response(w) / plant.response(w) - 1))
    # On a joint, the pendulum that gravity makes of it is as much in doubt as the slowest pole.
    errors = capped(errors, w, PENDULUM_UP_TO * bool(lines.controller.any()))
    known = replace(
        plant, band=band, error_frequencies=tuple(w.tolist()), errors=tuple(errors.tolist())
    )
    return known, 2 * math.sqrt(abs(covariance[-1, -1]))


def _centre(lines: Lines) -> float:
    """A frequency in the midst of the output's movement, to keep the polynomials well scaled."""
    return float(np.exp(np.average(np.log(lines.w), weights=np.abs(lines.output) ** 2 * lines.w)))


def _problem(basis: Basis, fit: Fit) -> Problem:
    return Problem(basis, fit.poles, fit.zeros)
