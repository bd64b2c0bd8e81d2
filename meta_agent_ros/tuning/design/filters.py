"""A notch or a low-pass in series with the PID, for controllers that have one."""

from contextlib import suppress
from typing import NamedTuple

from meta_agent_ros.hardware.profile.controller import Gains
from meta_agent_ros.tuning.design.loop import Law, Loop
from meta_agent_ros.tuning.design.robust import Family
from meta_agent_ros.tuning.design.search import DesignError
from meta_agent_ros.tuning.design.targets import Targets

KINDS = ("notch", "low-pass")
WORTH_A_FILTER = 0.9  # of the load IAE without one
_NOTCH_WIDTHS = (0.3, 0.7, 1.5)  # the damping of its poles
_SHALLOWER = 1.5  # than the resonance, so that it still covers one that has moved a little
_CORNERS = (3.0, 6.0, 12.0, 24.0)  # of a low-pass, in crossovers of the loop without one
_BUTTERWORTH = 0.5**0.5


class Filter(NamedTuple):
    """(s² + 2 zero_damping w s + w²) / (s² + 2 damping w s + w²). A low-pass has w² on top."""

    kind: str
    frequency: float  # w, in rad/s
    damping: float
    zero_damping: float | None = None

    def polynomials(self) -> tuple[tuple[float, ...], tuple[float, ...]]:
        w = self.frequency
        top = () if self.zero_damping is None else (1.0, 2 * self.zero_damping * w)
        return (*top, w * w), (1.0, 2 * self.damping * w, w * w)

    def describe(self) -> str:
        top = "" if self.zero_damping is None else f" over zeros of damping {self.zero_damping:.2g}"
        poles = f"at {self.frequency:.4g} rad/s, with damping {self.damping:.2g}"
        return f"second-order {self.kind} {poles}{top}"


def design_filtered(
    family: Family, law: Law, targets: Targets, kind: str
) -> tuple[Gains, Filter | None, Family]:
    """The gains, the filter if one is worth having, and the models as seen through it."""
    plain = family.design(law, targets)
    if kind == "notch":
        filters = [
            Filter(kind, w, width, _SHALLOWER * abs(damping))
            for w, damping in family.plant.resonances()
            for width in _NOTCH_WIDTHS
        ]
    else:
        crossover = Loop(family.plant, law).margins(plain).crossover or family.plant.band[1]
        filters = [Filter(kind, ratio * crossover, _BUTTERWORTH) for ratio in _CORNERS]

    def cost(seen: Family, gains: Gains) -> float:
        return Loop(seen.plant, law).step(gains).load_iae if gains.ki else 1 / abs(gains.kp)

    best: tuple[Gains, Filter | None, Family] = plain, None, family
    lowest = WORTH_A_FILTER * cost(family, plain)
    for each in filters:
        with suppress(DesignError):
            gains = (seen := family.times(*each.polynomials())).design(law, targets)
            if (found := cost(seen, gains)) < lowest:
                best, lowest = (gains, each, seen), found
    return best
