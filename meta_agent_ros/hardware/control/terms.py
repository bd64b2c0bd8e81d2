"""The parts of a ros2_control PID's law, besides its gains, that a lease may change too."""

from dataclasses import dataclass

from meta_agent_ros.hardware.control.law import ControlLaw
from meta_agent_ros.hardware.profile.controller import GainBounds, Gains, Range

Terms = tuple[tuple[str, float], ...]
# Each term's parameter: the profile's bound on it, and its sign under that bound. The output clamp
# is not among them, since it is a limit.
_BOUNDED_BY = {
    "ff_velocity_scale": ("ff_velocity_scale", 1.0),
    "feedforward_gain": ("feedforward_gain", 1.0),
    "i_clamp_min": ("i_clamp", -1.0),
    "i_clamp_max": ("i_clamp", 1.0),
}


@dataclass(frozen=True)
class GainsAndTerms(Gains):
    terms: Terms


def with_terms(gains: Gains, terms: Terms) -> Gains:
    return GainsAndTerms(gains.kp, gains.ki, gains.kd, terms) if terms else plain(gains)


def plain(gains: Gains) -> Gains:
    return Gains(gains.kp, gains.ki, gains.kd)


def terms_of(gains: Gains) -> Terms:
    return gains.terms if isinstance(gains, GainsAndTerms) else ()


def parameter_name(joint: str, term: str) -> str:
    return f"gains.{joint}.{term}"


def term_bounds(bounds: GainBounds) -> dict[str, tuple[float, float]]:
    """The lowest and highest value of each term that the profile lets a lease change."""
    found = {}
    for term, (name, sign) in _BOUNDED_BY.items():
        stated: Range | None = getattr(bounds, name)
        if stated:
            ends = sign * stated.min, sign * stated.max
            found[term] = min(ends), max(ends)
    return found


def acting_terms(law: ControlLaw) -> dict[str, float]:
    """The value with which each term acts, whichever parameter gave it."""
    values = law.velocity_feedforward, law.reference_feedforward, *law.integral_clamp
    return dict(zip(_BOUNDED_BY, values, strict=True))
