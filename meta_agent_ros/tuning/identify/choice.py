"""Fits a log in each way that could suit it, and chooses the model to design on."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.signal import savgol_filter

from meta_agent_ros.hardware.motion.trajectory import Array
from meta_agent_ros.tuning.identify.coverage import Coverage, input_range
from meta_agent_ros.tuning.identify.drive import fit_drive
from meta_agent_ros.tuning.identify.linearity import in_every_regime
from meta_agent_ros.tuning.identify.model import (
    AS_LIKELY_WITHIN,
    MAX_ERROR,
    MIN_FIT,
    Identified,
    PoorDataError,
)
from meta_agent_ros.tuning.identify.orders import UNSTABLE_COST
from meta_agent_ros.tuning.identify.refusals import why_no_model
from meta_agent_ros.tuning.identify.sliding import (
    FAR_BETTER,
    ONE_WAY,
    HiddenInertiaError,
    Sliding,
    identify_sliding,
)
from meta_agent_ros.tuning.identify.spectra import Experiment
from meta_agent_ros.tuning.identify.spectral import identify
from meta_agent_ros.tuning.identify.transient import identify_transient, is_one_step, score

# A misfit this many times the noise is worth trying to explain with friction.
MISFIT = 1.5
# A first state and an offset explain some of any smooth output, so a simulation must do better.
MIN_SIMULATED_FIT = 0.7
UNEXPLAINED = 5.0  # times the noise: a misfit that drift alone rarely reaches
NARROW = 8.0  # highest over lowest frequency; in less, a resonance can imitate any flank
FIRST_LINES = 3.0  # times the lowest frequency of the record
DOUBTED = 30.0  # in log likelihood: what a resonance and its first state are charged
FRICTION_GAIN = 0.7  # the share of the misfit that may be left, for friction to be believed


def identify_log(experiments: Sequence[Experiment]) -> Identified:
    """Raises PoorDataError, with the cause and the experiment to run instead."""
    drive, left = fit_drive(experiments)
    passed = drive.passed(experiments)
    behind = _linear_models(passed)[0] if left < 1 else None
    if not (behind and left < FAR_BETTER and _misfit(behind, passed) < MISFIT * behind.noise):
        linear, stable = _linear_models(experiments)
        # By likelihood, since enough poles can imitate a drive to within the size of the noise.
        if not behind or score(passed, behind) > score(experiments, linear or stable) - DOUBTED:
            return _checked(experiments, _best_model(experiments, linear, stable))
    # A joint's friction looks much like a dead band, and its own fit tells more.
    with suppress(PoorDataError):
        is_rough = _misfit(behind, passed) > UNEXPLAINED * behind.noise
        if is_rough and (body := _sliding_body(experiments, behind)):
            return body.identified
    return replace(_checked(passed, _within_band(passed, behind)), drive=drive.describe())


def _checked(experiments: Sequence[Experiment], model: Identified) -> Identified:
    if model.models_input or _misfit(model, experiments) < MISFIT * model.noise:
        return model
    if model.fit < MIN_SIMULATED_FIT:
        raise PoorDataError(
            f"the best model explains only {model.fit:.0%} of the output, and the rest is no noise,"
            " so its margins would not be the plant's. Either the plant is not linear over this"
            " range (saturation, coasting, sticking), or the record misses its slower response:"
            " record small steps about one operating point, some long enough to settle"
        )
    return in_every_regime(experiments, model)


def _best_model(
    experiments: Sequence[Experiment], linear: Identified | None, stable: Identified
) -> Identified:
    misfit = _misfit(linear or stable, experiments)
    if linear and misfit < MISFIT * linear.noise:
        return _within_band(experiments, linear)
    try:
        body = _sliding_body(experiments, linear)
    except HiddenInertiaError:
        if linear and (rubbing := _with_friction(experiments, linear, misfit)).plant.friction:
            return _within_band(experiments, rubbing)
        raise
    if linear and not (body and body.rigid):
        rubbing = _with_friction(experiments, linear, misfit)
        # A model with the body's friction and a resonance too reaches further than the body.
        if not body or (rubbing.plant.resonances() and _agree(rubbing, body.identified)):
            return _within_band(experiments, rubbing)
    if body:
        return body.identified
    raise PoorDataError(why_no_model(experiments, stable))


def _linear_models(experiments: Sequence[Experiment]) -> tuple[Identified | None, Identified]:
    """The likeliest, if any holds, and a stable fit to the samples, however poor."""
    spectral = None
    if not is_one_step(experiments):
        with suppress(PoorDataError):
            spectral = identify(experiments)
    try:
        with np.errstate(all="ignore"):
            stable = identify_transient(experiments, [spectral.plant] if spectral else [])
    except np.linalg.LinAlgError:
        raise PoorDataError(
            "no model fits, as the input has too little variety: record steps"
        ) from None
    return _likeliest(experiments, spectral, stable), stable


def _likeliest(
    experiments: Sequence[Experiment], spectral: Identified | None, stable: Identified
) -> Identified | None:
    only_noise = _misfit(stable, experiments) < MISFIT * stable.noise
    fits = stable.fit >= (MIN_FIT if only_noise else MIN_SIMULATED_FIT)
    if not (fits and min(stable.plant.errors) <= MAX_ERROR):
        # Unfit to design on, it may still have found a resonance that the other has missed.
        if (
            spectral
            and len(stable.plant.resonances()) > len(spectral.plant.resonances())
            and score(experiments, stable) < score(experiments, spectral) - DOUBTED
        ):
            return replace(spectral, suspects=(*spectral.suspects, stable.plant))
        return spectral
    if not spectral:
        return stable
    lead = score(experiments, stable) - score(experiments, spectral)
    lead -= UNSTABLE_COST * spectral.plant.is_unstable
    best, other = (spectral, stable) if lead > 0 else (stable, spectral)
    alternatives = (
        (*best.alternatives, other.plant) if abs(lead) < AS_LIKELY_WITHIN else best.alternatives
    )
    # Less evidence is needed to allow for a resonance than to put it in the model.
    rings_more = len(spectral.plant.resonances()) > len(best.plant.resonances())
    suspects = (
        (*spectral.suspects, spectral.plant)
        if rings_more and lead > -DOUBTED
        else spectral.suspects
    )
    return replace(best, alternatives=alternatives, suspects=suspects)


def _within_band(experiments: Sequence[Experiment], model: Identified) -> Identified:
    """With its band cut to what the log excited, and with what may hide beyond that."""
    coverage, (lowest, highest) = Coverage(experiments, model), model.plant.band
    if not (band := coverage.band(highest)):
        raise PoorDataError(why_no_model(experiments, model))
    slowest, top = max(band[0], coverage.slowest_driven()), band[1]
    if not model.from_rest:
        # A record's cut ends smear its spectrum past the frequencies that its input really had.
        low, high = input_range(experiments)
        slowest, top = max(slowest, low), min(top, high)
        if model.plant.resonances() and high < NARROW * low:
            raise PoorDataError(
                f"the input spans only {low:.3g} to {high:.3g} rad/s, and the output rings there,"
                " so it says nothing of the response above or below: record steps, or a sweep that"
                " starts slower and ends faster"
            )
    # A step has its power below the first line, whatever the next few lines show.
    if slowest < FIRST_LINES * lowest:
        # A model is believed at times longer than the record only if it starts from rest, since a
        # first state can imitate any slow response, and if it leaves little but noise.
        believed = model.from_rest and _misfit(model, experiments) <= UNEXPLAINED * model.noise
        slowest = 0.0 if believed else lowest
    plant, hidden = replace(model.plant, band=(lowest, top)), partial(coverage.hidden_peak, top)
    return replace(model, plant=plant, hidden_peak=hidden, slowest_excited=slowest)


def _sliding_body(experiments: Sequence[Experiment], linear: Identified | None) -> Sliding | None:
    """The log does not say whether its output is a position or a velocity, so try both."""
    bodies = (identify_sliding(experiments, is_velocity, linear) for is_velocity in (False, True))
    sound = [body for body in bodies if body and body.identified.fit >= MIN_FIT]
    return max(sound, key=lambda body: (body.rigid, body.identified.fit), default=None)


def _agree(found: Identified, body: Identified) -> bool:
    """Whether a richer model has the friction too, and the body's response below its resonance."""
    w = np.geomspace(*body.plant.band, 30)
    near = np.abs(found.plant.response(w) / body.plant.response(w) - 1) < MAX_ERROR
    return bool(found.plant.friction and near.mean() > 0.3)


def _with_friction(
    experiments: Sequence[Experiment], linear: Identified, misfit: float
) -> Identified:
    """Friction as a second input to a model of any order, if that explains the misfit."""
    best = linear
    poles = len(linear.plant.den) - 1
    orders = sorted({(1, 0), (2, 0), (3, 0), (poles, len(linear.plant.num) - 1)})
    for order in 1, 0:
        rubbing = [
            replace(e, direction=_direction(e.output, order, linear.noise)) for e in experiments
        ]
        if all(abs(np.mean(e.direction)) > ONE_WAY for e in rubbing if e.direction is not None):
            continue
        try:
            found = identify(rubbing, orders)
        except PoorDataError:
            continue
        left = _misfit(found, experiments)
        opposes = found.plant.friction * found.plant.num[-1] > 0
        as_stable = linear.plant.is_unstable or not found.plant.is_unstable
        if opposes and as_stable and left < min(FRICTION_GAIN * misfit, _misfit(best, experiments)):
            best = found
    return best


def _direction(output: Array, order: int, noise: float) -> Array:
    """The sign of the output or of its slope, and 0 where that is lost in the noise."""
    window = 15
    speed = savgol_filter(output, window, 2, deriv=order)
    blur = noise * (0.06 if order else 0.4)  # the filter's gain on white noise
    return np.asarray(np.tanh(speed / max(2 * blur, 1e-3 * np.abs(speed).max())))


def _misfit(identified: Identified, experiments: Sequence[Experiment]) -> float:
    errors = [e.output - m for e, m in zip(experiments, identified.modelled, strict=True)]
    return float(np.nanstd(np.concatenate(errors)))
