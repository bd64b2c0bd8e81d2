"""The figures that an engineer asks of a model and of its loop, each with its uncertainty."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from meta_agent_ros.hardware.profile.controller import Gains
from meta_agent_ros.tuning.design.constraints import scaled
from meta_agent_ros.tuning.design.loop import FINE_SAMPLES, Loop
from meta_agent_ros.tuning.identify.body import Body
from meta_agent_ros.tuning.identify.model import MAX_ERROR, Identified
from meta_agent_ros.tuning.identify.plant import INTEGRATING, RESONANT_DAMPING, Plant
from meta_agent_ros.tuning.result import Estimate

OF_THE_FEEDBACK = ("crossover", "ms", "gain_margin", "phase_margin")  # whatever the reference does
_HALF_POWER = 0.5**0.5
# As WPILib's SysId names them: input = kG + kS sign(v) + kV v + kA a.
_SYSID_NAMES = {"gravity": "kG", "friction": "kS", "damping": "kV", "inertia": "kA"}


class Units(NamedTuple):
    """Of the plant's input and of the joint's position. A log states neither."""

    input: str = ""
    position: str = ""

    def per(self, seconds: str) -> str:
        return f"{self.input}{seconds}/{self.position}" if self.input else ""


def of_model(model: Identified, units: Units | None = None) -> list[Estimate]:
    plant, units = model.plant, units or Units()
    delay = Estimate("delay", plant.delay, model.delay_error, "s")
    if model.body:
        return [*of_body(model.body, units), delay]
    moved = [
        ({e.name: e.value for e in _features(replace(other, band=plant.band), units)}, size)
        for other, size in model.deviations
    ]

    def uncertain(figure: Estimate) -> Estimate:
        changes = [
            (other.get(figure.name, math.nan) - figure.value) / size for other, size in moved
        ]
        return figure._replace(uncertainty=2 * math.hypot(*changes) or math.nan)

    return [*map(uncertain, _features(plant, units)), delay]


def of_loop(loop: Loop, gains: Gains) -> list[Estimate]:
    """The uncertainty is how far a figure moves within the model's own."""
    margins = loop.margins(gains)
    if math.isinf(margins.ms):
        return [Estimate("ms", math.inf)]
    response, error = loop.open_loop(gains), loop.plant.error(loop.w)
    gap = float((np.abs(1 + response) - error * np.abs(response)).min())
    tracking = np.abs(response / (1 + response))
    followed = tracking >= _HALF_POWER * min(tracking[0], 1.0)
    bandwidth = float(loop.w[np.argmin(followed)])
    at_crossover = _error(loop.plant, margins.crossover or bandwidth)
    behind = loop.w[(loop.w > margins.crossover) & (response.real < 0) & (response.imag > 0)]
    is_seen = len(behind) and behind[0] <= loop.plant.band[1]  # or else it is extrapolated
    at_half_turn = _error(loop.plant, behind[0]) if is_seen else math.nan
    step = loop.step(gains, FINE_SAMPLES)
    overshoots = [
        loop.step(changed).overshoot
        for share in (1 - at_crossover, 1 + at_crossover)
        if math.isfinite(share) and loop.is_stable(changed := scaled(gains, share))
    ]
    overshoot_doubt = max((abs(each - step.overshoot) for each in overshoots), default=math.nan)
    return [
        Estimate("bandwidth", bandwidth, bandwidth * _error(loop.plant, bandwidth), "rad/s"),
        Estimate("crossover", margins.crossover, margins.crossover * at_crossover, "rad/s"),
        Estimate("ms", margins.ms, max(1 / gap - margins.ms, 0.0) if gap > 0 else math.inf),
        Estimate("gain_margin", margins.gain_margin, margins.gain_margin * at_half_turn),
        Estimate("phase_margin", margins.phase_margin, math.degrees(at_crossover), "°"),
        Estimate("overshoot", 100 * step.overshoot, 100 * overshoot_doubt, "%"),
        Estimate("settling_time", step.settling_time, unit="s"),
    ]


def of_body(body: Body, units: Units) -> Iterator[Estimate]:
    for name, unit in (
        ("inertia", units.per("·s²")),
        ("damping", units.per("·s")),
        ("friction", units.input),
        ("gravity", units.input),
        ("stiffness", units.per("")),
    ):
        if math.isfinite(value := getattr(body.values, name)):
            yield Estimate(name, value, 2 * getattr(body.errors, name), unit)
    if math.isfinite(body.backlash[0]):
        yield Estimate("backlash", *body.backlash, units.position)


def sysid_terms(figures: Iterable[Estimate]) -> str:
    """Empty unless the figures are those of a body."""
    values = {figure.name: figure.value for figure in figures}
    if "inertia" not in values:
        return ""
    terms = (f"{term} {values[name]:.4g}" for name, term in _SYSID_NAMES.items() if name in values)
    return f"{', '.join(terms)}, in input = kG + kS sign(v) + kV v + kA a"


def _features(plant: Plant, units: Units) -> Iterator[Estimate]:
    """A joint's inertia and damping if it integrates, and else a process's gain and lags."""
    poles = sorted(np.roots(plant.den), key=abs)
    integrates = abs(poles[0]) < INTEGRATING * plant.band[0]
    if integrates and len(poles) > 1 and not poles[1].imag:
        inertia = float(np.prod(np.negative(poles[2:])).real * plant.den[0] / plant.num[-1])
        yield Estimate("inertia", inertia, unit=units.per("·s²"))
        yield Estimate("damping", -inertia * float(poles[1].real), unit=units.per("·s"))
    elif integrates:
        yield Estimate("gain_per_second", plant.num[-1] / plant.den[-2])
    else:
        yield Estimate("gain", plant.num[-1] / plant.den[-1])
        lags = [p for p in poles if p.imag >= 0 and -p.real >= RESONANT_DAMPING * abs(p)]
        for number, pole in enumerate(lags, 1):
            name = f"double_lag_{number}" if pole.imag else f"lag_{number}"
            yield Estimate(name, float(1 / abs(pole)), unit="s")
    if plant.friction:
        yield Estimate("friction", plant.friction, unit=units.input)
    for number, (w, damping) in enumerate(plant.resonances(), 1):
        yield Estimate(f"resonance_{number}", w, unit="rad/s")
        yield Estimate(f"resonance_{number}_damping", damping)


def _error(plant: Plant, w: float) -> float:
    """Of the response at that frequency. NaN where the data says too little."""
    error = float(plant.error(np.array([w]))[0])
    return error if error <= MAX_ERROR else math.nan
