"""Cascades and filters, judged on the loops as they are really wired."""

import numpy as np
import pytest

from meta_agent_ros.tuning.design.cascade import design_cascade
from meta_agent_ros.tuning.design.constraints import Limits
from meta_agent_ros.tuning.design.filters import design_filtered
from meta_agent_ros.tuning.design.loop import Law, Loop
from meta_agent_ros.tuning.design.robust import Family
from meta_agent_ros.tuning.design.search import DesignError
from meta_agent_ros.tuning.design.targets import Targets
from meta_agent_ros.tuning.identify.plant import Plant

W = np.geomspace(0.01, 3000, 20_000)


@pytest.mark.parametrize("stiffness", [0, 4, -4])
def test_each_loop_of_a_cascade_is_robust(stiffness):
    plant = Plant((1,), (0.2, 0.3, stiffness), 0.004)
    outer, kp, ki = design_cascade(Family(plant, (), (), Limits()), Law(0.0), Targets())
    inner = (kp + ki / (1j * W)) * 1j * W * plant.response(W)
    position = outer / (1j * W) * inner / (1 + inner)
    for gap in 1 + inner, 1 + position, (1 + inner) * (1 + position):
        assert abs(gap).min() > 1 / 1.41
    assert outer > 2 and kp > 8


def test_a_cascade_needs_a_position():
    with pytest.raises(DesignError, match="as a velocity would"):
        design_cascade(Family(Plant((1,), (1, 1), 0.1), (), (), Limits()), Law(0.0), Targets())


@pytest.mark.parametrize("kind", ["notch", "low-pass"])
def test_a_filter_lets_the_gains_rise_past_a_sharp_resonance(kind):
    plant = Plant((1,), tuple(np.polymul([0.2, 1], [1 / 300**2, 0.02 / 300, 1])), 0.02)
    family, targets = Family(plant, (), (), Limits()), Targets("PI")
    gains, chosen, _ = design_filtered(family, Law(), targets, kind)
    num, den = chosen.polynomials()
    whole = Plant(num, tuple(np.polymul(plant.den, den)), plant.delay)
    assert Loop(whole, Law()).margins(gains).ms < 1.41
    assert gains.ki > 1.2 * family.design(Law(), targets).ki


def test_no_filter_is_advised_where_none_helps():
    family = Family(Plant((1,), (1, 1), 0.3), (), (), Limits())
    assert design_filtered(family, Law(), Targets("PI"), "low-pass")[1] is None
