"""Gains from recorded data, with no robot."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, astuple, dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from meta_agent_ros.hardware.profile.controller import Gains
from meta_agent_ros.tuning import estimates
from meta_agent_ros.tuning.design.cascade import Cascade, design_cascade
from meta_agent_ros.tuning.design.constraints import Limits
from meta_agent_ros.tuning.design.filters import Filter, design_filtered
from meta_agent_ros.tuning.design.loop import FINE_SAMPLES, Law, Loop
from meta_agent_ros.tuning.design.robust import Family
from meta_agent_ros.tuning.design.search import DesignError
from meta_agent_ros.tuning.design.targets import Targets
from meta_agent_ros.tuning.identify.choice import identify_log
from meta_agent_ros.tuning.identify.model import Identified, PoorDataError
from meta_agent_ros.tuning.identify.spectra import Experiment
from meta_agent_ros.tuning.result import Estimate, as_dict

FASTEST_CROSSOVER = 0.4  # radians in a period; above, aliasing takes margin that the model shows
LOOSER = 1.7, 2.0, 3.0  # values of Ms to suggest
BELOW_THE_BAND = 0.5  # of the slowest frequency excited, down to which the model is believed


@dataclass(frozen=True, eq=False)
class LogTuning:
    gains: Gains  # of a cascade, the one PID that does the same to a load
    identified: Identified
    loop: Loop  # with the filter, if there is one
    experiments: Sequence[Experiment]
    filter: Filter | None = None
    cascade: Cascade | None = None

    def performance(self, gains: Gains) -> dict[str, float]:
        """As the model predicts it. Only the designed gains come with the filter or the cascade."""
        designed = gains == self.gains
        loop = self.loop if designed else Loop(self.identified.plant, self.loop.law)
        figures = asdict(gains) | {"tf": loop.law.filter_time(gains)}
        figures |= loop.margins(gains)._asdict()
        if loop.is_stable(gains):
            step = loop.step(gains, FINE_SAMPLES)
            if not (designed and self.cascade):  # whose reference passes no derivative
                figures |= {"overshoot": step.overshoot, "settling_time": step.settling_time}
            figures["load_iae"] = step.load_iae if gains.ki else np.inf
        return figures

    def figures(self) -> list[Estimate]:
        of_loop = estimates.of_loop(self.loop, self.gains)
        kept = [e for e in of_loop if not self.cascade or e.name in estimates.OF_THE_FEEDBACK]
        return [*estimates.of_model(self.identified), *kept]

    def remarks(self, filter_kind: str = "") -> Iterator[str]:
        """What the terminal and the report both say of the design."""
        period = self.loop.law.period
        yield "For a controller that " + (
            f"runs at {1 / period:.4g} Hz" if period else "is continuous"
        )
        if self.gains == self.experiments[0].gains:
            yield "No robust gains beat those that the log ran under, so keep them"
        if cascade := self.cascade:
            yield (
                f"Cascade: first set the velocity loop's kp {cascade.velocity_kp:.4g} and ki"
                f" {cascade.velocity_ki:.4g}, then the position loop's kp"
                f" {cascade.position_kp:.4g}. The PID above is the two as the plant sees them"
            )
        if self.filter:
            yield f"These gains hold only with a {self.filter.describe()}"
        elif filter_kind:
            yield f"A {filter_kind} would gain too little, so leave it off"
        if terms := estimates.sysid_terms(estimates.of_model(self.identified)):
            yield f"Feed-forward: {terms}"

    def to_dict(self) -> dict[str, Any]:
        about = {"period": self.loop.law.period, "model": self.identified.summary()}
        parts = {"filter": self.filter, "cascade": self.cascade}
        about |= {name: part._asdict() for name, part in parts.items() if part}
        return self.performance(self.gains) | about | {"figures": as_dict(self.figures())}


def tune_from_log(
    experiments: Sequence[Experiment],
    law: Law,
    targets: Targets,
    limits: Limits,
    *,
    filter_kind: str = "",
    cascade: bool = False,
) -> LogTuning:
    """Raises PoorDataError or DesignError where there are no gains to be trusted."""
    identified = identify_log(experiments)
    designed = partial(_designed, experiments, identified, targets, limits, filter_kind, cascade)
    tuning = designed(law)
    # A controller that differences its samples has more lag. Where that matters, design for it.
    sampled = replace(tuning.loop.law, differenced=True)
    rise = targets.worst_sensitivity / targets.max_sensitivity
    ms = Loop(tuning.loop.plant, sampled).margins(tuning.gains).ms
    return designed(sampled) if ms > rise * tuning.loop.margins(tuning.gains).ms else tuning


def _designed(
    experiments: Sequence[Experiment],
    identified: Identified,
    targets: Targets,
    limits: Limits,
    filter_kind: str,
    cascade: bool,
    law: Law,
) -> LogTuning:
    chosen, nested = None, None
    if law.period:
        fastest = min(limits.max_crossover, FASTEST_CROSSOVER / law.period)
        limits = replace(limits, max_crossover=fastest)
    family = Family.of(identified, replace(limits, sample_time=law.period or experiments[0].step))
    try:
        if cascade:
            law = replace(law, tf=0.0)
            gains = (nested := design_cascade(family, law, targets)).as_pid()
        elif filter_kind:
            gains, chosen, family = design_filtered(family, law, targets, filter_kind)
        else:
            gains = family.design(law, targets)
    except DesignError as error:
        if not (remedy := _remedy(family, law, targets)) and identified.slowest_excited:
            raise _too_narrow(identified, str(error)) from None
        raise DesignError(f"{error}{remedy}") from None
    loop, known = Loop(family.plant, law), experiments[0].gains
    # The log itself shows that its own gains set no hidden resonance ringing.
    if known and not (chosen or nested) and _beats(loop, known, gains, targets, limits):
        return LogTuning(known, identified, loop, experiments)
    crossover = loop.w[np.argmax(np.abs(loop.open_loop(gains)) < 1)]  # the lowest
    if crossover < BELOW_THE_BAND * identified.slowest_excited:
        raise _too_narrow(identified, f"safe gains would cross over at {crossover:.3g} rad/s")
    return LogTuning(gains, identified, loop, experiments, chosen, nested)


def _beats(loop: Loop, known: Gains, gains: Gains, targets: Targets, limits: Limits) -> bool:
    sizes = (np.abs(astuple(each)) for each in (limits.lowest, known, limits.highest))
    in_bounds = (np.diff(list(sizes), axis=0) >= 0).all()
    if not (in_bounds and known.ki and targets.are_met(loop, known, targets.max_sensitivity)):
        return False
    return loop.step(known).load_iae < loop.step(gains).load_iae


def _remedy(family: Family, law: Law, targets: Targets) -> str:
    """The least Ms for which there are gains. An unstable plant allows no low one."""
    for peak in (each for each in LOOSER if each > targets.max_sensitivity):
        with suppress(DesignError):
            family.design(law, replace(targets, max_sensitivity=peak))
            return f". There are gains for --max-sensitivity {peak:g}"
    return ""


def _too_narrow(model: Identified, consequence: str) -> PoorDataError:
    return PoorDataError(
        f"the log shows the response only from {model.slowest_excited:.3g} to"
        f" {model.plant.band[1]:.3g} rad/s, and {consequence}: record steps, or a sweep that starts"
        " slower and ends faster"
    )
