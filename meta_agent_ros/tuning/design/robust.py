"""Designs for everything that an identification leaves open, and not only for its best model."""

from dataclasses import dataclass, replace

import numpy as np

from meta_agent_ros.hardware.motion.trajectory import Array
from meta_agent_ros.hardware.profile.controller import Gains
from meta_agent_ros.tuning.design.constraints import Limits
from meta_agent_ros.tuning.design.loop import Law, Loop
from meta_agent_ros.tuning.design.search import design
from meta_agent_ros.tuning.design.targets import Targets
from meta_agent_ros.tuning.identify.model import Identified
from meta_agent_ros.tuning.identify.plant import Plant


@dataclass(frozen=True)
class Family:
    """The models that explain the data, and the limits on any gains for them."""

    plant: Plant
    suspects: tuple[Plant, ...]
    alternatives: tuple[Plant, ...]
    limits: Limits

    @classmethod
    def of(cls, model: Identified, limits: Limits) -> "Family":
        # An alternative stands for the best model's error, so it has none of its own.
        alternatives = tuple(
            Plant(r.num, r.den, r.delay, band=model.plant.band) for r in model.alternatives
        )
        limits = replace(limits, noise=model.noise, hidden_peak=model.hidden_peak)
        return cls(model.plant, model.suspects, alternatives, limits)

    def times(self, num: tuple[float, ...], den: tuple[float, ...]) -> "Family":
        """As a controller sees them through a filter, or through a derivative."""
        factor, hidden = Plant(num, den), self.limits.hidden_peak

        def through(plant: Plant) -> Plant:
            products = np.polymul(plant.num, num), np.polymul(plant.den, den)
            if products[0][-1] == products[1][-1] == 0:
                products = products[0][:-1], products[1][:-1]
            return replace(plant, num=tuple(products[0].tolist()), den=tuple(products[1].tolist()))

        def hidden_through(w: Array) -> Array:
            return hidden(w) * np.abs(factor.response(w)) if hidden else 0 * w

        suspects, alternatives = (
            tuple(map(through, each)) for each in (self.suspects, self.alternatives)
        )
        limits = replace(self.limits, hidden_peak=hidden_through)
        return Family(through(self.plant), suspects, alternatives, limits)

    def design(self, law: Law, targets: Targets) -> Gains:
        gains = design(self.plant, law, targets, self.limits)
        if self.others_allow(gains, law, targets):
            return gains
        return design(self.plant, law, targets, self.limits, self.suspects, self.alternatives)

    def others_allow(self, gains: Gains, law: Law, targets: Targets) -> bool:
        """Anywhere within the uncertainty of each suspect and alternative."""
        for plant in *self.suspects, *self.alternatives:
            loop = Loop(plant, law)
            response = loop.open_loop(gains)
            gap = np.abs(1 + response) - plant.error(loop.w) * np.abs(response)
            if not (loop.is_stable(gains) and gap.min() >= 1 / targets.worst_sensitivity):
                return False
        return True
