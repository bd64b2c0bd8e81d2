"""Identifies a joint that sticks and slips, from only the stretches of a log in which it slides.

    input(t - delay) = inertia x'' + damping x' + friction sign(x') + stiffness x + load(x)

While friction holds the joint, no linear model holds, and a fit to the spectrum goes astray. The
equation does hold for averages under any smooth window that lies within one slide. Wide windows
beat the noise, and narrow ones show the delay.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.polynomial import Polynomial
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter1d, minimum_filter1d
from scipy.optimize import minimize_scalar
from scipy.signal import oaconvolve, welch

from meta_agent_ros.hardware.motion.trajectory import Array
from meta_agent_ros.tuning.identify.body import Body, Terms, estimator
from meta_agent_ros.tuning.identify.model import (
    MAX_ERROR,
    MOST_DOUBT,
    Identified,
    PoorDataError,
    error_grid,
    held_out,
)
from meta_agent_ros.tuning.identify.noise import noise_level
from meta_agent_ros.tuning.identify.plant import Plant
from meta_agent_ros.tuning.identify.spectra import Experiment

_WINDOW = Polynomial([1, 0, -1]) ** 4
_HALF_WIDTHS = np.unique((3 * 1.5 ** np.arange(14)).astype(int)).tolist()  # in samples
MAX_DELAY = 60  # samples
MIN_WINDOWS = 7  # of one width: more than the values to be fitted
PLENTY = 12  # of windows; a width with fewer is used only where none has that many
CREEPING = 0.02  # of the top speed
ABOVE_NOISE = 4.0  # the acceleration under a window, or its noise would bias the inertia
RIGID = 0.35  # the most that a rigid body may leave unexplained, as a share of the inertial force
ONE_WAY = 0.9  # the mean direction, past which friction cannot be told from a load
RUBBING = 0.05  # friction that matters, as a share of the input's standard deviation
FAR_BETTER = 0.5  # of what a linear model leaves unexplained
AS_GOOD = 1.5  # times that, which a body may leave, having far fewer values to fit
MOSTLY_FRICTION = 0.25  # of the input's standard deviation
SIGNIFICANT = 4.0  # standard deviations
LEAST_ERROR = 0.03  # for what the equation leaves out, such as backlash
LEAST_MISFIT = 0.005  # of the inertial force; wide windows would claim what no joint has
CLEAR = 0.1  # of the inertial force, that a window may leave unexplained and still count in full
CONTRADICTED = 0.6  # of the inertial force at one frequency, left unexplained
PAST_THE_BAND = 5.0  # times its top, where the body's response is no longer believed at all
_CHANGE_FREQUENCY = 2.5  # in radians per half width, which changes from window to window pick out
_SECOND_DIFFERENCE = 3.5  # its gain on the noise of windows that overlap by half


class HiddenInertiaError(PoorDataError):
    def __init__(self) -> None:
        super().__init__(
            "friction takes nearly all of the input, and hides the inertia that decides the gains:"
            " record faster moves, with hard starts and stops or a sweep on them"
        )


class _Windows(NamedTuple):
    """All the usable ones of one width in one experiment."""

    source: int
    half_width: int
    centres: Array  # in seconds
    terms: Array  # (windows, 6): x'', x', sign(x'), x, x², 1
    time: Array
    input: Array  # averaged at every sample, so that it can be delayed
    blur: float  # the noise in x''

    def given(self, delay: float) -> Array:
        return np.asarray(np.interp(self.centres - delay, self.time, self.input))


@dataclass(frozen=True, eq=False)
class Sliding:
    """A joint whose friction matters."""

    identified: Identified
    rigid: bool  # or else something, such as a resonance, cuts its band short


class _Slides(NamedTuple):
    """The arrays after `errors` have an element for each group."""

    groups: list[_Windows]
    weights: list[float]
    delay: float
    values: Array
    errors: Array  # standard deviations, and last that of the delay
    left: Array  # unexplained input
    unexplained: Array  # as a share of the inertial force
    clear: NDArray[np.bool_]
    noise: float
    body: Body


def fit_body(experiments: Sequence[Experiment]) -> Body | None:
    """From an effort and a position. None unless a rigid body explains slides both ways."""
    slides = _fit_slides(experiments, False)
    is_sound = slides and slides.unexplained.min() < RIGID and _both_ways(slides.groups)
    return slides.body if slides and is_sound else None


def _both_ways(groups: Sequence[_Windows]) -> bool:
    """Sliding one way only, a joint's friction cannot be told from its load."""
    return bool(abs(np.concatenate([g.terms[:, 2] for g in groups]).mean()) < ONE_WAY)


def _fit_slides(experiments: Sequence[Experiment], is_velocity: bool) -> _Slides | None:
    noise = float(np.median([noise_level(e.output) for e in experiments]))
    # A velocity's zero is where friction turns. A position's is arbitrary.
    zero = 0.0 if is_velocity else experiments[0].output.mean()
    centred = [replace(e, output=e.output - zero) for e in experiments]
    groups = [g for i, e in enumerate(centred) for g in _windows(i, e, is_velocity, noise)]
    groups = [g for g in groups if len(g.centres) >= PLENTY] or groups
    if not groups:
        return None
    step = max(e.step for e in experiments)
    # Noisy narrow windows are the most numerous, so the fit sets out from the clearest width.
    clearest = min(groups, key=_unexplained_alone)
    weights = [float(group is clearest) for group in groups]
    for _ in range(3):
        delay, values, errors = _fit(groups, weights, step)
        inertial = np.array([abs(values[0]) * g.terms[:, 0].std() for g in groups])
        left = np.array([np.std(g.given(delay) - g.terms @ values) for g in groups])
        unexplained = left / (inertial + 1e-300)
        clear = unexplained <= max(CLEAR, 1.5 * unexplained.min())
        # The clear widths share their data. Noise in the others' x'' would bias the inertia.
        weights = (clear / np.hypot(left, LEAST_MISFIT * inertial) / clear.sum() ** 0.5).tolist()
    inertia, damping, friction, stiffness = values[:4].tolist()
    if not (_both_ways(groups) and friction * np.sign(inertia) > SIGNIFICANT * errors[2]):
        friction = 0.0
    doubts = errors[[0, 1, 2, 3, 5]].tolist()
    doubts[0] = math.hypot(doubts[0], LEAST_ERROR / 2 * inertia)
    body = Body(
        Terms(inertia, damping, friction, stiffness, float(values[5])), Terms(*doubts), zero
    )
    return _Slides(groups, weights, delay, values, errors, left, unexplained, clear, noise, body)


def identify_sliding(
    experiments: Sequence[Experiment], is_velocity: bool, linear: Identified | None
) -> Sliding | None:
    """None unless a body with friction explains the output, and far better than `linear` does."""
    if not (slides := _fit_slides(experiments, is_velocity)):
        return None
    groups, weights, delay, values, errors, left, unexplained, clear, noise, body = slides
    inertia, damping, friction, stiffness, _ = body.values
    step = max(e.step for e in experiments)
    convincing = abs(friction) > RUBBING * groups[0].input.std()
    if linear:  # a square wave at the input can pass for friction, as the output follows its sign
        ratios = unexplained / [_left_by(linear, experiments, g, is_velocity) for g in groups]
        far_better = ratios[clear].min() < FAR_BETTER and ratios.max() < 1 / FAR_BETTER
        convincing = far_better or (
            convincing and not is_velocity and ratios[clear].min() < AS_GOOD
        )
    spread = groups[0].input.std()
    only_friction = abs(friction) > MOSTLY_FRICTION * spread > left.min() and not is_velocity
    stepped = np.mean(np.diff(experiments[0].input) == 0) > 0.5  # which would show any inertia
    if only_friction and not stepped and unexplained.min() >= RIGID:
        raise HiddenInertiaError
    if not (convincing and unexplained.min() < RIGID):
        return None
    den: tuple[float, ...] = inertia, math.copysign(damping, inertia) * (damping * inertia > 0)
    if not is_velocity:
        den += (stiffness * (abs(stiffness) > SIGNIFICANT * errors[3]),)
    longest = experiments[0]
    seen, clearest = _highest_seen(longest, noise), groups[int(unexplained.argmin())]
    narrower = [g for g in groups if g.half_width <= clearest.half_width]
    explained = _highest_explained(narrower, values, delay)
    band = 2 * math.pi / (len(longest.output) * longest.step), min(seen, explained)
    w = error_grid(band)
    # A log shows a step up to a sample after it was made.
    late = step / 2 if stepped else 0.0
    delay_error = math.hypot(2 * errors[-1], late)
    doubt = np.hypot(LEAST_ERROR + 2 * errors[0] / abs(inertia), delay_error * w)
    doubt = np.minimum(doubt + (w / (PAST_THE_BAND * band[1])) ** 2, MOST_DOUBT)
    if not doubt.min() <= MAX_ERROR:
        if stepped and not linear:
            return None
        raise HiddenInertiaError
    plant = Plant(
        (1.0,), den, delay + late, friction, band, tuple(w.tolist()), tuple(doubt.tolist())
    )
    needed = _needed_input(experiments, groups, unexplained, values, delay)
    fit = _validation(groups, weights, step)
    found = Identified(plant, fit, noise, delay_error, needed, models_input=True, body=body)
    return Sliding(found, explained >= seen)


def _windows(
    source: int, experiment: Experiment, is_velocity: bool, noise: float
) -> Iterator[_Windows]:
    step, count = experiment.step, len(experiment.output)
    time, output = np.linspace(0, (count - 1) * step, count), experiment.output

    def averaged(half_width: int, order: int) -> tuple[Array, float]:
        """A derivative of x, and its noise."""
        weights = _kernel(half_width, step, order - is_velocity)
        return oaconvolve(output, weights, "same"), noise * float(np.linalg.norm(weights))

    direction = _direction(output, step, is_velocity, noise)
    for half_width in _widths(count):
        low, high = (
            f(direction, 2 * half_width + 1, mode="constant")
            for f in (minimum_filter1d, maximum_filter1d)
        )
        at = np.arange(half_width + MAX_DELAY, count - half_width - 1, half_width)
        at = at[(low[at] == high[at]) & (low[at] != 0)]
        acceleration, blur = averaged(half_width, 2)
        if len(at) < MIN_WINDOWS or acceleration[at].std() < ABOVE_NOISE * blur:
            continue
        speed = averaged(half_width, 1)[0]
        x = np.cumsum(speed) * step if is_velocity else averaged(half_width, 0)[0]
        terms = [acceleration, speed, direction, x, x * x, np.ones(count)]
        given = experiment.input - experiment.input.mean()
        given = oaconvolve(given, _kernel(half_width, step, 0), "same") + experiment.input.mean()
        yield _Windows(source, half_width, time[at], np.array(terms).T[at], time, given, blur)


def _unexplained_alone(group: _Windows) -> float:
    """By a fit to this width only, with no delay, as a share of the inertial force."""
    given, (count, fitted) = group.given(0.0), group.terms.shape
    values = estimator(group.terms) @ given
    left = np.std(given - group.terms @ values) * count / (count - fitted)
    return float(left / (abs(values[0]) * group.terms[:, 0].std() + 1e-300))


def _widths(count: int) -> list[int]:
    return [width for width in _HALF_WIDTHS if MIN_WINDOWS * width < count]


def _direction(output: Array, step: float, is_velocity: bool, noise: float) -> Array:
    """0 at rest. The speed comes from the shortest window that tells creeping from noise."""
    for half_width in _widths(len(output)):
        weights = _kernel(half_width, step, 1 - is_velocity)
        speed, blur = oaconvolve(output, weights, "same"), noise * np.linalg.norm(weights)
        if blur < (creeping := CREEPING * np.percentile(np.abs(speed), 95)):
            break
    return np.asarray(np.sign(speed) * (np.abs(speed) > max(3 * blur, creeping)))


def _left_by(
    linear: Identified, experiments: Sequence[Experiment], group: _Windows, is_velocity: bool
) -> float:
    """The share of the acceleration under these windows that a model of the output misses."""
    experiment = experiments[group.source]
    missed = np.nan_to_num(experiment.output - linear.modelled[group.source])
    missed = oaconvolve(missed, _kernel(group.half_width, experiment.step, 2 - is_velocity), "same")
    return float(np.interp(group.centres, group.time, missed).std() / group.terms[:, 0].std())


def _kernel(half_width: int, step: float, order: int) -> Array:
    across = np.linspace(-1, 1, 2 * half_width + 1)
    window = _WINDOW(across) / _WINDOW(across).sum()
    if not order:
        return np.asarray(window)
    weights = _WINDOW.deriv(order)(across)
    weights -= weights.sum() * window
    # Exact for the power that it is to measure, however few the samples.
    power = (-across * half_width * step) ** order / math.factorial(order)
    return np.asarray(weights / (weights @ power))


def _fit(
    groups: Sequence[_Windows], weights: Sequence[float], step: float
) -> tuple[float, Array, Array]:
    """The delay, the terms' values, and the standard deviations of the values and the delay."""
    terms = np.vstack([g.terms * weight for g, weight in zip(groups, weights, strict=True)])
    inverse = estimator(terms)

    def given(delay: float) -> Array:
        return np.concatenate([g.given(delay) * w for g, w in zip(groups, weights, strict=True)])

    def cost(delay: float) -> float:
        wanted = given(delay)
        return float(np.sum((wanted - terms @ (inverse @ wanted)) ** 2))

    rough = min(step * np.append(0, np.geomspace(1, MAX_DELAY, 15)), key=cost)
    bounds = max(0.7 * rough - step, 0.0), 1.4 * rough + step
    delay = float(minimize_scalar(cost, bounds=bounds, options={"xatol": step / 20}).x)
    slope = (given(delay + step) - given(delay - step)) / (2 * step)
    errors = np.linalg.norm(estimator(np.column_stack([terms, slope])), axis=1)
    return delay, inverse @ given(delay), errors


def _validation(groups: Sequence[_Windows], weights: Sequence[float], step: float) -> float:
    """The share of the input that is explained in every fourth stretch, by a fit to the others."""
    out = [held_out(g.centres / g.time[-1]) for g in groups]

    def part(left_out: bool) -> list[_Windows]:
        return [
            g._replace(centres=g.centres[o == left_out], terms=g.terms[o == left_out])
            for g, o in zip(groups, out, strict=True)
        ]

    delay, values, _ = _fit(part(False), weights, step)
    missed = np.concatenate([g.given(delay) - g.terms @ values for g in part(True)])
    spread = np.concatenate([g.given(delay) for g in groups]).std()
    return float(1 - np.sqrt(np.mean(missed**2)) / spread) if len(missed) else 0.0


def _needed_input(
    experiments: Sequence[Experiment],
    groups: Sequence[_Windows],
    unexplained: Array,
    values: Array,
    delay: float,
) -> tuple[Array, ...]:
    """What the motion calls for, under the narrowest windows that are clear of the noise."""
    needed = [np.full(len(e.input), np.nan) for e in experiments]
    clear = unexplained <= max(CLEAR, unexplained.min())
    for group in [g for g, is_clear in zip(groups, clear, strict=True) if is_clear][::-1]:
        centres, into = group.centres - delay, needed[group.source]
        step = experiments[group.source].step
        following = np.searchsorted(centres, group.time).clip(1, len(centres) - 1)
        inside = (np.diff(centres)[following - 1] < 1.5 * group.half_width * step) & (
            (group.time >= centres[0]) & (group.time <= centres[-1])
        )
        into[inside] = np.interp(group.time[inside], centres, group.terms @ values)
    return tuple(needed)


def _highest_explained(groups: Sequence[_Windows], values: Array, delay: float) -> float:
    """Half the frequency at which the motion first contradicts a rigid body, as a resonance does.

    `groups` are the clearest and all that are narrower.
    """
    for group in sorted(groups, key=lambda g: -g.half_width * g.time[1]):
        spacing = group.half_width * group.time[1]
        in_a_row = group.centres[2:] - group.centres[:-2] < 2.5 * spacing
        if in_a_row.sum() < PLENTY:
            continue
        missed = np.diff(group.given(delay) - group.terms @ values, 2)[in_a_row].std()
        inertial = np.diff(group.terms[:, 0], 2)[in_a_row].std()
        noise = _SECOND_DIFFERENCE * group.blur
        if missed > abs(values[0]) * max(CONTRADICTED * inertial, 2 * noise):
            return float(_CHANGE_FREQUENCY / spacing / 2)
    return math.inf


def _highest_seen(experiment: Experiment, noise: float) -> float:
    """The frequency at which the output's spectrum first sinks into the noise."""
    length = min(len(experiment.output) // 4, 1024)
    cycles, density = welch(np.diff(experiment.output), nperseg=length)
    floor = 2 * (2 * noise * np.sin(math.pi * cycles)) ** 2
    clearest = cycles[np.argmax(density / (floor + floor[1]))]
    lost = cycles[(density < ABOVE_NOISE * floor) & (cycles > clearest)]
    return float(min(2 * math.pi * lost.min(initial=0.5), 1.0) / experiment.step)
