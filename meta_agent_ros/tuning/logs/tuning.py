"""Gains from recorded data, with no robot."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy.signal import savgol_filter

from meta_agent_ros.hardware.motion.trajectory import Array
from meta_agent_ros.hardware.profile.controller import Gains
from meta_agent_ros.tuning.design.constraints import Limits
from meta_agent_ros.tuning.design.loop import Law, Loop
from meta_agent_ros.tuning.design.search import design
from meta_agent_ros.tuning.design.targets import Targets
from meta_agent_ros.tuning.identify.resonance import hidden_peak
from meta_agent_ros.tuning.identify.sliding import Sliding, identify_sliding
from meta_agent_ros.tuning.identify.spectra import Experiment, Lines
from meta_agent_ros.tuning.identify.spectral import (
    MAX_ERROR,
    MIN_FIT,
    Identified,
    PoorDataError,
    identify,
)

# A misfit this many times the noise is worth trying to explain with friction.
MISFIT = 1.5
FRICTION_GAIN = 0.7  # the share of the misfit that may be left, for friction to be believed


@dataclass(frozen=True, eq=False)
class LogTuning:
    gains: Gains
    identified: Identified
    loop: Loop
    experiments: Sequence[Experiment]

    def performance(self, gains: Gains) -> dict[str, float]:
        """As the model predicts it."""
        figures = asdict(gains) | {"tf": self.loop.law.filter_time(gains)}
        figures |= self.loop.margins(gains)._asdict()
        if self.loop.is_stable(gains):
            step = self.loop.step(gains, samples=4096)
            figures |= {"overshoot": step.overshoot, "settling_time": step.settling_time}
            figures["load_iae"] = step.load_iae if gains.ki else np.inf
        return figures

    def to_dict(self) -> dict[str, Any]:
        about = {"period": self.loop.law.period, "model": self.identified.summary()}
        return self.performance(self.gains) | about


def tune_from_log(
    experiments: Sequence[Experiment], law: Law, targets: Targets, limits: Limits
) -> LogTuning:
    """Raises PoorDataError or DesignError where there are no gains to be trusted."""
    identified = _identify_with_friction(experiments)
    limits = replace(limits, noise=identified.noise, sample_time=law.period or experiments[0].step)
    if not identified.models_input:
        lines = Lines.of(experiments).merged()
        limits = replace(limits, hidden_peak=partial(hidden_peak, lines, identified.noise))
    gains = design(identified.plant, law, targets, limits)
    if not all(_robust(Loop(each, law), gains, targets) for each in identified.suspects):
        gains = design(identified.plant, law, targets, limits, identified.suspects)
    return LogTuning(gains, identified, Loop(identified.plant, law), experiments)


def _robust(loop: Loop, gains: Gains, targets: Targets) -> bool:
    """Anywhere within the plant's uncertainty."""
    response = loop.open_loop(gains)
    gap = np.abs(1 + response) - loop.plant.error(loop.w) * np.abs(response)
    return loop.is_stable(gains) and bool(gap.min() >= 1 / targets.worst_sensitivity)


def _identify_with_friction(experiments: Sequence[Experiment]) -> Identified:
    try:
        linear = identify(experiments)
    except PoorDataError:
        if (body := _sliding_body(experiments, None)) and body.rigid:
            return body.identified
        raise
    if (misfit := _misfit(linear, experiments)) < MISFIT * linear.noise:
        return linear
    if (body := _sliding_body(experiments, linear)) and body.rigid:
        return body.identified
    found = _with_friction(experiments, linear, misfit)
    if body and not _agree(found, body.identified):
        raise PoorDataError(
            "the joint sticks and slips, and is not one rigid body while it slides: record larger"
            " moves with a sweep on them, or tune it on the robot"
        )
    return found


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
        try:
            found = identify(rubbing, orders)
        except PoorDataError:
            continue
        left = _misfit(found, experiments)
        opposes = found.plant.friction * found.plant.num[-1] > 0
        if opposes and left < min(FRICTION_GAIN * misfit, _misfit(best, experiments)):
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
