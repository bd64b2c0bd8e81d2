"""What the user asks of a design."""

import math
from dataclasses import dataclass

from meta_agent_ros.errors import InputError
from meta_agent_ros.hardware.profile.controller import Gains
from meta_agent_ros.tuning.design.loop import FINE_SAMPLES, Loop, Step

STRUCTURES = ("P", "PI", "PD", "PID")
DEFAULT_SENSITIVITY = 1.4
MIN_SENSITIVITY, MAX_SENSITIVITY = 1.05, 3.0
_NO_OVERSHOOT = 2e-3  # what the computed step may show of one that has none
_NEARLY = 0.05


@dataclass(frozen=True)
class Targets:
    structure: str = "PID"
    max_sensitivity: float = DEFAULT_SENSITIVITY  # Ms and Mt
    max_overshoot: float | None = None  # share of a step of the reference
    max_settling_time: float | None = None

    def __post_init__(self) -> None:
        if self.structure not in STRUCTURES:
            raise InputError(f"structure is {self.structure!r}; expected {', '.join(STRUCTURES)}")
        if not MIN_SENSITIVITY <= self.max_sensitivity <= MAX_SENSITIVITY:
            raise InputError(
                f"max_sensitivity is {self.max_sensitivity:g}; expected"
                f" {MIN_SENSITIVITY:g} to {MAX_SENSITIVITY:g}"
            )
        if self.max_overshoot is not None and not 0 <= self.max_overshoot < 1:
            raise InputError(
                f"max_overshoot is {self.max_overshoot:g}; expected 0 to 1, as 0.1 for 10%"
            )
        if self.max_settling_time is not None and not 0 < self.max_settling_time < math.inf:
            raise InputError(f"max_settling_time is {self.max_settling_time:g}; expected above 0")

    @property
    def worst_sensitivity(self) -> float:
        """What Ms may reach anywhere within the model's uncertainty: 1.5 for 1.4."""
        return 1 + 1.25 * (self.max_sensitivity - 1)

    def are_met(self, loop: Loop, gains: Gains, peak: float, nearly: bool = False) -> bool:
        """With Ms and Mt up to `peak`. `nearly` allows for the model's error in the step."""
        margins, terms = loop.margins(gains), {"I": gains.ki, "D": gains.kd}
        extra = any(gain for term, gain in terms.items() if term not in self.structure)
        if extra or round(max(margins.ms, margins.mt), 2) > peak:
            return False
        return self.missed(loop.step(gains, FINE_SAMPLES)) <= _NEARLY * nearly

    def missed(self, step: Step, share: float = 1.0) -> float:
        """By how much the step passes this share of its targets; or else 0."""
        miss = 0.0
        if self.max_overshoot is not None:
            miss += max(0.0, step.overshoot - max(share * self.max_overshoot, _NO_OVERSHOOT))
        if self.max_settling_time is not None:
            miss += max(0.0, 1 - share * self.max_settling_time / (step.settling_time + 1e-12))
        return miss
