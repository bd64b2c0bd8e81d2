"""Finds the simplest stable model that reproduces a log in the time domain.

A spectrum cannot use the fact that a plant began at rest, which is nearly all that one step has to
tell. Nor can its fit be kept stable.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np

from meta_agent_ros.hardware.motion.trajectory import Array
from meta_agent_ros.tuning.identify.model import (
    AS_LIKELY_WITHIN,
    MAX_ERROR,
    PARAMETER_COST,
    Identified,
    capped,
    error_grid,
    held_out,
)
from meta_agent_ros.tuning.identify.noise import noise_level, whitening
from meta_agent_ros.tuning.identify.plant import Plant
from meta_agent_ros.tuning.identify.resonance import DAMPING
from meta_agent_ros.tuning.identify.simulation import FASTEST, LONGEST_DELAY, Shape, Simulation
from meta_agent_ros.tuning.identify.spectra import Experiment, power_spectrum

SEARCHED_SAMPLES = 2000  # a longer log is averaged down to about this many for the search
REFINED_SAMPLES = 12_000  # and to this many for the last fit
REFINED = 5  # of the best models, the simplest gets that fit too
EARLY = 0.1  # of the record; an input that moves only this early is one step from rest
INVERSE_COST = 10.0  # in log likelihood, for a zero in the right half-plane, which few plants have
UNJUDGED_COST = 2.0  # for each sample that a delay leaves out, times their share of the log
SLOW_ZERO_COST = 500.0  # for a zero slower than the record, which fits drift or friction instead
MAX_RESONANCES = 2
RINGING = 15.0  # a line of the residual's spectrum over their median; noise reaches about 10
LEAST_CYCLES = 6  # in the record; a slower peak may be a harmonic that a curved response makes


class Candidate(NamedTuple):
    score: float  # negative log likelihood, plus the cost of its parameters
    shape: Shape
    simulation: Simulation
    plant: Plant
    modelled: tuple[Array, ...]


def identify_transient(
    experiments: Sequence[Experiment], hints: Sequence[Plant] = ()
) -> Identified:
    """`hints` are models found otherwise, which are tried too, with any unstable pole mirrored."""
    coarse = at_most(experiments, SEARCHED_SAMPLES)
    found = [c for rest in beginnings(experiments) for c in _search(coarse, rest, hints)]
    found.sort(key=lambda candidate: candidate.score)
    if (fine := at_most(experiments, REFINED_SAMPLES))[0].step < coarse[0].step:
        simplest = min(found[:REFINED], key=lambda candidate: len(candidate.shape.factors))
        found = [
            _moved(candidate, fine)
            for candidate in {id(c): c for c in (*found[:2], simplest)}.values()
        ]
    best, *others = sorted(found, key=lambda candidate: candidate.score)
    alternatives = [c.plant for c in others if c.score < best.score + AS_LIKELY_WITHIN]
    simulation, shape = best.simulation, best.shape
    band = 2 * math.pi / (simulation.length * simulation.unit), 1 / simulation.unit
    w = error_grid(band)
    errors, delay_error, deviations = simulation.uncertainty(shape, w)
    doubt = tuple(capped(errors, w).tolist())
    plant = replace(best.plant, band=band, error_frequencies=tuple(w.tolist()), errors=doubt)
    modelled = best.modelled
    if fine[0].step > experiments[0].step:
        modelled = _moved(best, experiments, descend=False).modelled
    noise = float(np.median([noise_level(e.output) for e in experiments]))
    model = Identified(
        plant, _validation(best), noise, delay_error, modelled, deviations=tuple(deviations)
    )
    return replace(model, alternatives=tuple(alternatives), from_rest=simulation.from_rest)


def score(experiments: Sequence[Experiment], model: Identified) -> float:
    """What ranks linear models of these experiments, however they were fitted. Lower is better."""
    return _scored(experiments, model.plant, model.modelled, model.from_rest)[1]


def is_one_step(experiments: Sequence[Experiment]) -> bool:
    return all(
        np.ptp(e.input[math.ceil(EARLY * len(e.input)) :]) < EARLY * np.ptp(e.input)
        for e in experiments
    )


def _scored(
    experiments: Sequence[Experiment], plant: Plant, modelled: Sequence[Array], from_rest: bool
) -> tuple[Array, float]:
    outputs = [e.output for e in experiments]
    taps, misfit = whitening([y - m for y, m in zip(outputs, modelled, strict=True)], outputs)
    # A first state is charged less than a pole, since many logs do begin in motion.
    states = (len(plant.den) - 1) * len(experiments) * (not from_rest)
    cost = PARAMETER_COST * (len(plant.den) + len(plant.num) + states / 3)
    # Under a repeating input, a delay can grow by half a cycle and skip the first samples.
    cost += sum(UNJUDGED_COST * len(m) * np.isnan(m).mean() ** 2 for m in modelled)
    zeros, duration = np.roots(plant.num), len(outputs[0]) * experiments[0].step
    cost += SLOW_ZERO_COST * int(np.sum(np.abs(zeros) * duration < math.pi))
    return taps, misfit + cost + INVERSE_COST * int(np.sum(zeros.real > 0))


def beginnings(experiments: Sequence[Experiment]) -> tuple[bool, ...]:
    """Whether the plant may have been at rest, and whether it may have been in motion."""
    if is_one_step(experiments):
        return (True,)
    held = all(np.ptp(e.input[:3]) <= 4 * noise_level(e.input) for e in experiments)
    return (True, False) if held else (False,)


def _search(
    experiments: Sequence[Experiment], from_rest: bool, hints: Sequence[Plant]
) -> list[Candidate]:
    found: dict[tuple[int, int], Candidate] = {}

    def best() -> Candidate:
        return min(found.values(), key=lambda candidate: candidate.score)

    def attempt(shape: Shape) -> None:
        new, order = _fitted(experiments, from_rest, shape), (len(shape.factors), shape.zeros)
        if order not in found or new.score < found[order].score:
            found[order] = new

    for start in starts(experiments, from_rest):
        attempt(start)
    two = found[2, 0].shape
    slow, fast = sorted(np.abs(two.poles()))
    attempt(Shape.of([-slow + 0j], two.delay + min(0.7 / fast, 0.3 / slow)))
    attempt(replace(two, zeros=1))
    # A long delay may stand for an inverse response, or for more lags.
    attempt(replace(two, zeros=1, delay=two.delay / 3))
    for _ in range(2):
        shape = best().shape
        lag = max(shape.delay / 2, 1.0)
        poles = [*shape.poles(), -1 / lag + 0j]
        if (len(poles), shape.zeros) not in found:
            attempt(Shape.of(poles, max(shape.delay - lag, 0.0), shape.zeros))
    if (shape := best().shape).zeros == 0 and len(shape.factors) > 2:
        attempt(replace(shape, zeros=1))
    unit = experiments[0].step
    for hint in hints:
        poles_of_hint = np.roots(hint.den).astype(complex) * unit
        if len(hint.den) > len(hint.num) and np.abs(poles_of_hint.imag).max() < FASTEST:
            attempt(Shape.of(poles_of_hint, hint.delay / unit, len(hint.num) - 1))
    for _ in range(MAX_RESONANCES):
        base = best()
        if not (w := _ringing(experiments[0], base.modelled[0])):
            break
        poles = [*base.shape.poles(), w * (1j - DAMPING)]
        earlier = dict(found)
        attempt(Shape.of(poles, base.shape.delay, base.shape.zeros + 2))
        at = np.array([w / unit])
        # A pair that its own zeros all but cancel is fitting something other than a resonance.
        if not abs(best().plant.response(at) / base.plant.response(at) - 1)[0] > MAX_ERROR:
            found = earlier
            break
    while simpler := _pruned(base := best(), experiments[0].step):
        attempt(simpler)
        if best() is base:
            break
    return list(found.values())


def starts(experiments: Sequence[Experiment], from_rest: bool) -> Iterator[Shape]:
    """The best of a grid of second-order models: two lags, a swinging pair, a short delay."""
    simulation = Simulation(experiments, from_rest, np.ones(1))
    rates = np.geomspace(1 / simulation.length, 0.5, 8)
    delays = 0.0, *np.geomspace(2, simulation.longest_delay / 2, 5)
    lags, pair = np.array([-1 + 0j, -6]), np.array([-0.5 + 1j])
    for poles, tried in (lags, delays), (pair, delays), (lags, delays[1:2]):
        grid = [Shape.of(poles * rate, delay) for rate, delay in product(rates, tried)]
        yield min(grid, key=lambda shape: float(np.linalg.norm(simulation.whitened(shape))))


def _fitted(
    experiments: Sequence[Experiment],
    from_rest: bool,
    shape: Shape,
    descend: bool = True,
) -> Candidate:
    """The model and its noise's filter are fitted in turn.

    The noise is first taken as white. A filter from a poorer model would hide what that one missed.
    """
    taps = np.ones(1)
    shortest = min(len(e.output) for e in experiments)
    shape = replace(shape, delay=min(shape.delay, LONGEST_DELAY * shortest))
    for _ in range(2):
        unknown = 0 if from_rest else math.ceil(shape.delay)
        simulation = Simulation(experiments, from_rest, taps, unknown)
        shape = simulation.refine(shape) if descend else shape
        plant, modelled = simulation.solve(shape)
        taps, cost = _scored(experiments, plant, modelled, from_rest)
        if len(taps) == len(simulation.whitening) == 1 and (from_rest or shape.delay <= unknown):
            break
    simulation = Simulation(experiments, from_rest, taps, simulation.unknown)
    return Candidate(cost, shape, simulation, plant, modelled)


def _moved(found: Candidate, experiments: Sequence[Experiment], descend: bool = True) -> Candidate:
    """To the same log at a finer step."""
    shape, finer = found.shape, found.simulation.unit / experiments[0].step
    shape = Shape.of(shape.poles() / finer, shape.delay * finer, shape.zeros)
    return _fitted(experiments, found.simulation.from_rest, shape, descend)


def _pruned(found: Candidate, unit: float) -> Shape | None:
    """Without the real pole and the real zero that come nearest to cancelling, if it has such."""
    poles, zeros = found.shape.poles(), np.roots(found.plant.num) * unit
    slowest = 1 / found.simulation.length  # the record cannot tell slower ones apart
    gaps = [
        (abs(pole - zero) / max(abs(pole), slowest), index)
        for index, pole in enumerate(poles)
        for zero in zeros
        if pole.imag == zero.imag == 0
    ]
    if not gaps or min(gaps)[0] > 1:
        return None
    return Shape.of(np.delete(poles, min(gaps)[1]), found.shape.delay, found.shape.zeros - 1)


def _ringing(experiment: Experiment, modelled: Array) -> float:
    """The frequency, in radians a sample, of a peak in what the model leaves; or else 0."""
    w, power = power_spectrum(np.diff((experiment.output - modelled)[np.isfinite(modelled)]), 1.0)
    white = power / np.sin(w / 2) ** 2
    peaks = (white > RINGING * np.median(white)) & (w > LEAST_CYCLES * w[0]) & (w < FASTEST)
    return float(w[np.argmax(power * peaks)]) if peaks.any() else 0.0


def _validation(best: Candidate) -> float:
    """The share of the output that is explained in the stretches left out, by a fit to the rest."""
    whole = best.simulation
    part = Simulation(whole.experiments, whole.from_rest, whole.whitening, whole.unknown, True)
    pairs = list(zip(whole.experiments, part.solve(part.refine(best.shape))[1], strict=True))
    missed = [(e.output - m)[whole.unknown :] for e, m in pairs]
    left_out = np.concatenate([m[held_out(np.arange(len(m)) / len(m))] - m.mean() for m in missed])
    spread = np.concatenate([e.output - e.output.mean() for e, _ in pairs]).std()
    return float(1 - np.sqrt(np.mean(left_out**2)) / spread)


def at_most(experiments: Sequence[Experiment], samples: int) -> list[Experiment]:
    every = round(sum(len(e.output) for e in experiments) / samples) | 1
    return [_averaged(experiment, every) for experiment in experiments]


def _averaged(experiment: Experiment, every: int) -> Experiment:
    """Each output is the mean about the start of its input's span, which adds no delay.

    `every` is odd. A first span at the first input keeps a start from rest.
    """
    if every == 1:
        return experiment
    count = len(experiment.output) // every
    given = np.append(np.full(every, experiment.input[0]), experiment.input)
    output = np.append(np.full(every + every // 2, experiment.output[0]), experiment.output)
    means = (x[: count * every].reshape(count, every).mean(axis=1) for x in (given, output))
    return Experiment(experiment.step * every, *means)
