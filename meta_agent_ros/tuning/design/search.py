"""Finds the gains that reject a load best while the loop stays robust."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
from scipy.optimize import minimize

from meta_agent_ros.errors import MetaAgentError
from meta_agent_ros.hardware.motion.trajectory import Array
from meta_agent_ros.hardware.profile.controller import Gains
from meta_agent_ros.tuning.design.constraints import GainRange, Limits, scaled
from meta_agent_ros.tuning.design.loop import FINE_SAMPLES, SETTLED, Law, Loop
from meta_agent_ros.tuning.design.targets import MAX_SENSITIVITY, Targets
from meta_agent_ros.tuning.identify.plant import Plant

INFEASIBLE = 1e6
AIM = 0.93  # of the overshoot and settling time asked, so that a slightly other model keeps them
MISS_WEIGHT = 30.0  # on the logarithm of the IAE, for each unit by which a target is missed
# A resonance can hold a loop far below the speed that its delay allows. Then the grid moves on.
_SHIFTS = (0.0, 3.0, 6.0)


class DesignError(MetaAgentError):
    """No gains meet the targets."""


def design(
    plant: Plant,
    law: Law,
    targets: Targets,
    limits: Limits,
    others: Sequence[Plant] = (),
    alternatives: Sequence[Plant] = (),
) -> Gains:
    """The least load-step IAE; without integral action, the least standing error.

    The constraints also hold on the `others`, such as the same joint at other poses. On the
    `alternatives`, which the data could not tell from the plant, Ms may be as high as within its
    uncertainty. A plant that acts in reverse gets negative gains.
    """
    loop = Loop(plant, law)
    likelier = math.copysign(1.0, plant.num[-1] * plant.den[0])
    ranges = [GainRange(each, targets, limits) for each in (loop, *(Loop(o, law) for o in others))]
    looser = replace(targets, max_sensitivity=min(targets.worst_sensitivity, MAX_SENSITIVITY))
    ranges += [GainRange(Loop(alternative, law), looser, Limits()) for alternative in alternatives]
    for sign in likelier, -likelier:
        if (gains := _Search(ranges, targets, limits, sign).run()) is not None:
            break
    else:
        raise DesignError(
            f"no {targets.structure} gains within the bounds keep Ms and Mt at most"
            f" {targets.max_sensitivity:g} on this plant ({plant.describe()}) with its uncertainty"
        )
    step = loop.step(gains, FINE_SAMPLES)
    if targets.missed(step) > 0:
        raise DesignError(
            f"the targets are out of reach with Ms and Mt at most {targets.max_sensitivity:g}: the"
            f" nearest gains overshoot by {step.overshoot:.1%} and settle to {SETTLED:.0%} in"
            f" {step.settling_time:.3g} s"
        )
    return gains


class _Search:
    """Over log Ti, log Td and how far the gain lies below the most that the constraints allow."""

    def __init__(
        self, ranges: Sequence[GainRange], targets: Targets, limits: Limits, sign: float
    ) -> None:
        self.loop, self.targets, self.sign = ranges[0].loop, targets, sign
        self.integral, self.derivative = "I" in targets.structure, "D" in targets.structure
        self.timed = (targets.max_overshoot, targets.max_settling_time) != (None, None)
        self.ranges = ranges
        self.limits = limits

    def run(self) -> Gains | None:
        starts = self._starts()
        if not starts:
            return None
        point = min(starts, key=self.cost)
        free = np.flatnonzero([self.integral, self.derivative, self.timed])

        def placed(values: np.ndarray) -> np.ndarray:
            full = point.copy()
            full[free] = values
            return full

        def cost(values: Array, /, *_: Any, **__: Any) -> float:
            return self.cost(placed(values))

        # The optimum lies in a corner between constraints, where a simplex stalls, so restart it.
        for size in (0.4, -0.15) if len(free) else ():
            simplex = point[free] + size * np.eye(len(free) + 1, len(free), -1)
            options: Any = {"initial_simplex": simplex, "xatol": 0.01, "fatol": 1e-3, "maxfev": 90}
            found = minimize(cost, point[free], method="Nelder-Mead", options=options)
            point = placed(found.x)
        return self.gains(point)

    def gains(self, point: Sequence[float] | np.ndarray) -> Gains | None:
        ti, td = np.exp(np.clip(point[:2], -40, 40))
        shape = scaled(Gains(1.0, self.integral / ti, self.derivative * td), self.sign)
        lows, highs = zip(
            *(allowed(shape) or (math.inf, 0.0) for allowed in self.ranges), strict=True
        )
        if max(lows) > min(highs):
            return None
        gains = scaled(shape, max(*lows, min(highs) * math.exp(-abs(point[2]))))
        return replace(gains, ki=gains.ki + 0.0, kd=gains.kd + 0.0)  # no negative zero

    def cost(self, point: np.ndarray) -> float:
        gains = self.gains(point)
        if gains is None:
            return INFEASIBLE
        if not self.integral and not self.timed:
            return -math.log(abs(gains.kp))
        step = self.loop.step(gains)
        error = step.load_iae if self.integral else 1 / abs(gains.kp)
        miss = self.targets.missed(step, AIM)
        return math.log(error) + MISS_WEIGHT * (miss + 0.3 * (miss > 0))

    def _starts(self) -> list[np.ndarray]:
        """The most promising points of a grid around the plant's own time scale."""
        scale, tried, ranked = math.log(self._time_scale()), set[tuple[float, float]](), []
        for shift in _SHIFTS:
            tis = shift + np.linspace(-2.5, 5.5, 17) if self.integral else [0.0]
            tds = shift + np.linspace(-4.5, 3.0, 16) if self.derivative else [0.0]
            for ti, td in set(product(tis, tds)) - tried:
                tried.add((ti, td))
                if self.integral and self.derivative and td > ti + 0.6:
                    continue
                if gains := self.gains([scale + ti, scale + td, 0.0]):
                    ranked.append((-abs(gains.ki or gains.kp), scale + ti, scale + td))
            # IAE is 1 / ki for a loop that does not ring, and more for one that does.
            ranked.sort()
            if ranked and not (self.integral and ranked[0][1] > scale + tis[-2] - 0.1):
                break
        if self.timed:
            spread = ranked[:: 1 + len(ranked) // 60]
            return [np.array([ti, td, down]) for _, ti, td in spread for down in (0.0, 0.6)]
        return [np.array([ti, td, 0.0]) for _, ti, td in ranked[:16]]

    def _time_scale(self) -> float:
        """One over the frequency near which the loop will cross over."""
        loop, limits = self.loop, self.limits
        reach = min(limits.max_crossover, loop.plant.band[1], loop.w[-1] / 100)
        delay = loop.plant.delay + loop.law.period / 2
        lag = sum(np.angle(1 + 1j * loop.w / abs(p)) for p in np.roots(loop.plant.den) + 1e-12)
        lag = lag + delay * loop.w
        if len(loop.plant.num) == 1:
            reach = min(reach, loop.w[lag < 1.1 * math.pi].max(initial=loop.w[0]))
        reach = min(reach, 2 / delay if delay else reach)
        highest = limits.highest.kp + limits.highest.ki / loop.w + limits.highest.kd * loop.w
        return float(
            1 / min(reach, loop.w[np.abs(loop.response) * highest > 1].max(initial=loop.w[0]))
        )
