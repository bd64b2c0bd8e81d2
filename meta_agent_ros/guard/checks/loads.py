"""Bounds the joints' efforts and the tool's speed over continuous time.

Each is computed in the middle of a span of time. How fast it can change there follows from the
links' masses and levers, and from bounds on the joints' rates. Spans that leave it open whether a
limit is kept are split.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from meta_agent_ros.guard.checks.extrema import rate_bounds
from meta_agent_ros.hardware.motion.curve import Curve
from meta_agent_ros.hardware.motion.trajectory import Array

if TYPE_CHECKING:
    from meta_agent_ros.guard.checks.linkage import Linkage

_GRAVITY = 9.81
_RESOLUTION = 1e-3  # of a limit; what comes nearer to it counts as reaching it
_PEAK_DIGITS = 0.01  # once a limit is passed, the peak is needed only to this share
_MOST_PARTS = 16
_BLOCK = 1024  # spans at a time, so that memory does not grow with joints times duration
_EXTRA_SAMPLES, _SAMPLES_PER_SECOND = 50_000, 2000  # before a load counts as too near its limit
_PEAK_SAMPLES = 400  # that are spent on the height of a peak


class Slopes:
    """The most that each joint's effort, and then the tool's speed, can change in a second."""

    def __init__(self, model: Any, linkage: "Linkage", tool: int) -> None:
        bodies = range(model.nbody)
        self._levers = np.array([linkage.levers(b, model.body_ipos[b][None]) for b in bodies])
        self._turns = np.array([linkage.carriers(b) & ~linkage.slides for b in bodies], float)
        self._masses, self._inertias = model.body_mass.copy(), model.body_inertia.max(axis=1)
        self._coupling, self._tool = np.abs(linkage.coupling), tool

    def __call__(self, rates: list[Array]) -> Array:
        """`rates` bound the speed, acceleration and jerk: each is (spans, joints)."""
        own = [rate @ self._coupling for rate in rates]
        speed, push, jolt = (rate @ self._levers.T for rate in own)  # (spans, bodies)
        spin, spin_push, spin_jolt = (rate @ self._turns.T for rate in own)
        acceleration = push + 2 * spin * speed
        jerk = jolt + 3 * (spin_push * speed + spin * push + spin**2 * speed)
        force = self._masses * (acceleration + _GRAVITY)
        moment_rate = self._inertias * (spin_jolt + 8 * spin * spin_push + 8 * spin**3)
        efforts = (force * spin + self._masses * jerk) @ self._levers + (
            force * speed + moment_rate
        ) @ self._turns
        return np.column_stack([efforts @ self._coupling.T, acceleration[:, self._tool]])


def peak_loads(
    curve: Curve,
    columns: list[int],
    others: Array,
    slopes: Slopes,
    loads: Callable[[Array], Array],
    limits: Array,
) -> tuple[Array, Array]:
    """For each load: a height, and its time. The height is within the limit only if all is.

    `loads` gives (times, loads), and `columns` are the curve's joints among the body's. `others`
    (3, the body's joints) bounds the rates of the joints that are not the curve's.
    """
    bounds = [rate_bounds(curve, order) for order in (1, 2, 3)]
    knots, peaks, when = bounds[0][0], np.zeros(len(limits)), np.zeros(len(limits))
    budget = _EXTRA_SAMPLES + _SAMPLES_PER_SECOND * curve.duration + len(knots)
    for first in range(0, len(knots) - 1, _BLOCK):
        edges = knots[first : first + _BLOCK + 1]
        rates = np.repeat(others[:, None], len(edges) - 1, axis=1)
        rates[:, :, columns] = [rate[first : first + _BLOCK] for _, rate in bounds]
        steepest = slopes(list(rates))
        work = [(edges[:-1], np.diff(edges), np.arange(len(edges) - 1))]
        while work:
            begin, span, piece = work.pop()
            if len(begin) > _BLOCK:
                work.append((begin[_BLOCK:], span[_BLOCK:], piece[_BLOCK:]))
                begin, span, piece = begin[:_BLOCK], span[:_BLOCK], piece[:_BLOCK]
            middle, budget = begin + span / 2, budget - len(begin)
            values, rises = loads(middle), steepest[piece] * span[:, None] / 2
            if (values > limits).any():
                budget = min(budget, _PEAK_SAMPLES)
            highest = np.maximum(peaks, values.max(axis=0))
            bars = np.where(highest > limits, highest * (1 + _PEAK_DIGITS), limits)
            unsure = values + rises > bars
            if not (highest > limits).any():
                stuck = unsure & ((rises < _RESOLUTION * limits) | (budget < 0))
                values = np.where(stuck, np.minimum(values + rises, limits * 1.1), values)
            when = np.where(values.max(axis=0) > peaks, middle[values.argmax(axis=0)], when)
            peaks = np.maximum(peaks, values.max(axis=0))
            if budget < 0 and (peaks > limits).any():
                break
            needed = np.where(unsure, rises / np.maximum(bars - values, 1e-12), 0).max(axis=1)
            parts = np.where(needed > 0, np.clip(np.ceil(needed), 2, _MOST_PARTS), 0).astype(int)
            if parts.any():
                part = np.arange(parts.sum()) - np.repeat(np.cumsum(parts) - parts, parts)
                span = np.repeat(span / np.maximum(parts, 1), parts)
                work.append((np.repeat(begin, parts) + part * span, span, np.repeat(piece, parts)))
    return peaks, when
