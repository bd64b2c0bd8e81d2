"""A P position loop around a PI velocity loop, as servo drives have, designed inner first.

    input = (velocity_kp + velocity_ki / s) (position_kp (reference - x) - s x)

At the plant's input the two together are one PID, so that is held to the targets too.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from meta_agent_ros.hardware.profile.controller import Gains
from meta_agent_ros.tuning.design.constraints import GainRange, Limits
from meta_agent_ros.tuning.design.loop import Law, Loop
from meta_agent_ros.tuning.design.robust import Family
from meta_agent_ros.tuning.design.search import DesignError
from meta_agent_ros.tuning.design.targets import MIN_SENSITIVITY, Targets

_INNER_SHARES = (0.9, 0.75, 0.6, 0.45)  # of the allowed Ms - 1, that the inner loop may use
_OUTER_SHARES = np.geomspace(1, 0.02, 40)  # of the inner loop's crossover
_INNER_BACK_OFF = (1.0, 0.8, 0.6)  # where the band or a hidden peak, not Ms, held the inner loop


class Cascade(NamedTuple):
    position_kp: float
    velocity_kp: float
    velocity_ki: float

    def as_pid(self) -> Gains:
        outer, kp, ki = self
        return Gains(kp * outer + ki, ki * outer, kp)


def design_cascade(family: Family, law: Law, targets: Targets) -> Cascade:
    """`family` gives a position, and `law` has no derivative filter."""
    plant = family.plant
    if len(plant.den) - len(plant.num) < 2:
        raise DesignError(
            "a cascade needs a position that is driven by an effort, but this output answers its"
            f" input as a velocity would ({plant.describe()})"
        )
    # A spring or gravity would make the velocity's response vanish at rest, and no PI could hold.
    free = [p.rigid_below(2 * min(abs(np.roots(p.den))) + 1e-9) for p in (plant, *family.suspects)]
    speed = Family(free[0], tuple(free[1:]), (), family.limits).times((1.0, 0.0), (1.0,))
    speed = replace(speed, limits=Limits(hidden_peak=speed.limits.hidden_peak))
    whole = Loop(plant, law)
    allowed, found = GainRange(whole, targets, family.limits), list[Cascade]()

    def holds(cascade: Cascade) -> bool:
        low, high = allowed(gains := cascade.as_pid()) or (1.0, 0.0)
        inner = whole.open_loop(Gains(cascade.velocity_ki, 0.0, cascade.velocity_kp))
        outer = cascade.position_kp / (1j * whole.w) * inner / (1 + inner)
        robust = np.abs(1 + outer).min() >= 1 / targets.max_sensitivity
        return bool(low <= 1 <= high and robust and family.others_allow(gains, law, targets))

    for share in _INNER_SHARES:
        peak = max(1 + share * (targets.max_sensitivity - 1), MIN_SENSITIVITY)
        try:
            inner = speed.design(law, Targets("PI", peak))
        except DesignError:
            continue
        crossover = Loop(speed.plant, law).margins(inner).crossover
        for back in _INNER_BACK_OFF:
            tried = (
                Cascade(float(s * crossover), back * inner.kp, back**2 * inner.ki)
                for s in _OUTER_SHARES
            )
            found += filter(None, [next(filter(holds, tried), None)])
    if not found:
        raise DesignError(
            f"no cascade keeps Ms at most {targets.max_sensitivity:g} on this plant"
            f" ({plant.describe()})"
        )
    return min(found, key=lambda cascade: whole.step(cascade.as_pid()).load_iae)
