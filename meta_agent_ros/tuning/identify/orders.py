"""Searches model orders for the likeliest, estimating the noise's spectrum alongside."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from meta_agent_ros.hardware.motion.trajectory import Array
from meta_agent_ros.tuning.identify.fitting import Basis, Fit, Problem
from meta_agent_ros.tuning.identify.plant import Plant
from meta_agent_ros.tuning.identify.resonance import count_resonances, with_resonance
from meta_agent_ros.tuning.identify.spectra import Experiment, Lines

Order = tuple[int, int]  # poles, zeros
LOOK_AHEAD = 2  # poles more than the best model has, which is enough to find a resonance
SCANNED = 3  # of the best models, for a resonance
UNSTABLE_COST = 40.0  # in units of log likelihood


class Candidate(NamedTuple):
    score: float  # negative log likelihood, plus the cost of its parameters
    fit: Fit
    noise: Array  # that it leaves in each band


class OrderSearch:
    def __init__(self, lines: Lines, scale: float, parameter_cost: float) -> None:
        self.lines, self.parameter_cost = lines, parameter_cost
        self.fine, self.merged = Basis(lines, scale), Basis(lines.merged(), scale)
        self.white = np.full(lines.band.max() + 1, 1e-4 * np.mean(np.abs(lines.output) ** 2))

    def run(self, orders: Sequence[Order], delay: float) -> list[Candidate]:
        """Each order in turn, weighted by the noise that the best so far has left. Best first."""
        found: dict[Order, Candidate] = {}
        noise = self.white

        def keep(order: Order, candidate: Candidate) -> None:
            found[order] = ranked([candidate, *filter(None, [found.get(order)])])[0]

        def attempt(order: Order, weights: Array) -> None:
            problem = Problem(self.merged, *order)
            # More poles explain some of what fewer took for delay.
            delays = {delay * share for share in (1.0, 0.85, 0.6, 0.3, 0.0)}
            fit, _ = min((problem.start(d, weights) for d in sorted(delays)), key=lambda s: s[1])
            keep(order, self.polish(fit, weights))

        needed = orders[0][0]
        for order in orders:
            if order[0] > needed + LOOK_AHEAD:
                break
            attempt(order, noise)
            if order[1] == 2:  # a resonance that was not modelled has been taken for noise
                attempt(order, np.full_like(noise, np.median(noise)))
            best = ranked(list(found.values()))[0]
            noise, delay, needed = best.noise, max(best.fit.delay, 0.7 * delay), best.fit.poles
        # A fast unstable pole can make up for too long a delay. Try its model without that pole.
        closest = min(found.values(), key=lambda c: float(np.log(c.noise).sum()))
        if np.median(closest.noise / noise) < 0.5:
            delay = closest.fit.delay
            for order in [o for o in found if o[0] == closest.fit.poles - 1]:
                attempt(order, closest.noise)
            best = ranked(list(found.values()))[0]
            noise, delay = best.noise, best.fit.delay
        # A pole and a zero that cancel can find the way to an optimum that fewer have missed.
        for fewer in 1, 2:
            if (order := (best.fit.poles - fewer, best.fit.zeros - fewer)) in found:
                attempt(order, noise)
        for base in ranked(list(found.values()))[:SCANNED]:
            if (order := (base.fit.poles + 2, base.fit.zeros + 2)) in orders:
                # The best may owe its lead to a poor fit of the very resonance that was found.
                overtaken = count_resonances(best.fit) > count_resonances(base.fit)
                behind = 0.0 if overtaken else base.score - best.score
                if richer := self.resonant(base, 2 * self.parameter_cost + behind):
                    keep(order, richer)
        return ranked(list(found.values()))

    def resonant(self, base: Candidate, least_gain: float) -> Candidate | None:
        """With one more resonance, if a scan promises that much log likelihood for it."""
        problem = Problem(self.merged, base.fit.poles, base.fit.zeros)
        fit, gain = with_resonance(problem, base.fit, base.noise)
        if not gain > least_gain:
            return None
        richer = self.polish(fit, base.noise)
        # Descent may turn the pair into a way to explain noise that was fed back.
        return richer if count_resonances(richer.fit) > count_resonances(base.fit) else None

    def polish(self, fit: Fit, noise: Array) -> Candidate:
        coarse, fine = (Problem(x, fit.poles, fit.zeros) for x in (self.merged, self.fine))
        for _ in range(3):
            fit, _ = coarse.refine(fit, noise)
            fit, residual = fine.with_best_states(fit, noise)
            left = self.lines.noise(residual)
            if not np.isfinite(left).all():
                return Candidate(math.inf, fit, noise)
            settled = (left / noise).min() > 0.5 * np.median(left / noise)
            noise = left
            if settled:
                break
        score = np.log(noise[self.lines.band]).sum() + self.parameter_cost * fit.shared
        return Candidate(float(score + _doubt(fit.plant(), self.lines.w.min())), fit, noise)

    def rough_delay(self, experiments: Sequence[Experiment]) -> float:
        """The best of a scan with second-order models."""
        first = experiments[0]
        longest = min(len(e.output) * e.step for e in experiments) / (20 if first.controller else 3)
        delays = [0.0, *np.geomspace(first.step, longest, 12 if first.controller else 36)]
        if not first.controller:
            # A wide-band input makes the right delay too narrow a dip for the scan to find.
            given, output = (np.fft.rfft(np.diff(x)) for x in (first.input, first.output))
            power = np.abs(given) ** 2
            pulse = np.abs(np.fft.irfft(output * given.conj() / (power + power.mean())))
            peak = int(np.argmax(pulse[: int(longest / first.step)]))
            delays += [max(peak - early, 0) * first.step for early in (0.5, 1.5, 4)]
        problem, noise = Problem(self.merged, 2, 0), self.white
        for _ in range(2):
            starts = sorted(
                (problem.start(d, noise, 4) for d in delays), key=lambda start: start[1]
            )
            fit, _ = min((problem.refine(s[0], noise, 10) for s in starts[:3]), key=lambda s: s[1])
            noise = self.polish(fit, noise).noise
            delays = [*(start[0].delay for start in starts[:12]), fit.delay]
        return min(fit.delay, longest)


def ranked(candidates: Sequence[Candidate]) -> list[Candidate]:
    return sorted(candidates, key=lambda candidate: candidate.score)


def _doubt(plant: Plant, lowest: float) -> float:
    """What a model is charged for features that closed-loop noise alone can produce.

    A false unstable pole lets it see ahead, and so explain noise that was fed back. Bode's
    integral bounds what that gains: the pole's rate of growth times the length of the record.
    """
    poles, zeros = np.roots(plant.den), np.roots(plant.num)
    unstable = poles[poles.real > 0]
    hidden = (np.abs(unstable[:, None] - zeros) < 0.5 * np.abs(unstable[:, None])).any()
    if hidden or (np.abs(zeros) < lowest).any():
        return 1e3 * UNSTABLE_COST
    growth = unstable.real / lowest
    return float(np.sum(UNSTABLE_COST + 2 * math.pi * growth[growth > 2]))
