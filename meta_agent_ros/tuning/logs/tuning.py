"""Gains from recorded data, with no robot."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from meta_agent_ros.hardware.profile.controller import Gains
from meta_agent_ros.tuning.design.constraints import Limits
from meta_agent_ros.tuning.design.loop import Law, Loop
from meta_agent_ros.tuning.design.search import design
from meta_agent_ros.tuning.design.targets import Targets
from meta_agent_ros.tuning.identify.choice import identify_log
from meta_agent_ros.tuning.identify.model import Identified, PoorDataError
from meta_agent_ros.tuning.identify.spectra import Experiment

BELOW_THE_BAND = 0.5  # of the slowest frequency excited, down to which the model is believed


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
    identified = identify_log(experiments)
    plant, sample_time = identified.plant, law.period or experiments[0].step
    limits = replace(limits, noise=identified.noise, sample_time=sample_time)
    limits = replace(limits, hidden_peak=identified.hidden_peak)
    rivals = [
        replace(r, band=plant.band, error_frequencies=(1.0,), errors=(0.0,))
        for r in identified.rivals
    ]
    gains = design(plant, law, targets, limits)
    if not all(
        _robust(Loop(each, law), gains, targets) for each in (*identified.suspects, *rivals)
    ):
        gains = design(plant, law, targets, limits, identified.suspects, rivals)
    loop = Loop(plant, law)
    crossover = loop.w[np.argmax(np.abs(loop.open_loop(gains)) < 1)]  # the lowest
    if crossover < BELOW_THE_BAND * identified.slowest_excited:
        raise PoorDataError(
            f"the log excites only {identified.slowest_excited:.3g} to {plant.band[1]:.3g} rad/s,"
            f" and safe gains would cross over below that, at {crossover:.3g} rad/s: record steps,"
            " or a sweep that starts slower and ends faster"
        )
    return LogTuning(gains, identified, loop, experiments)


def _robust(loop: Loop, gains: Gains, targets: Targets) -> bool:
    """Anywhere within the plant's uncertainty."""
    response = loop.open_loop(gains)
    gap = np.abs(1 + response) - loop.plant.error(loop.w) * np.abs(response)
    return loop.is_stable(gains) and bool(gap.min() >= 1 / targets.worst_sensitivity)
