from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from meta_agent_ros.hardware.profile.controller import Gains
from meta_agent_ros.tuning.design.constraints import NOISE_SHARE, Limits
from meta_agent_ros.tuning.design.loop import Law, Loop
from meta_agent_ros.tuning.design.search import DesignError, design
from meta_agent_ros.tuning.design.targets import Targets
from meta_agent_ros.tuning.identify.plant import Plant

PROCESS = Plant((1,), (1, 2, 1), 0.3)
JOINT = Plant((1,), (0.2, 0.4, 0), 0.005)


@pytest.mark.parametrize("plant", [PROCESS, JOINT])
@pytest.mark.parametrize("structure", ["P", "PI", "PD", "PID"])
def test_each_structure_uses_its_own_terms_and_all_the_robustness_allowed(plant, structure):
    gains = design(plant, Law(), Targets(structure, 1.6), Limits())
    assert (gains.ki > 0, gains.kd > 0) == ("I" in structure, "D" in structure)
    assert max(Loop(plant, Law()).margins(gains)[:2]) == pytest.approx(1.6, abs=0.01)


def test_no_robust_gains_nearby_reject_a_load_better():
    loop, best = Loop(PROCESS, Law()), design(PROCESS, Law(), Targets(), Limits())
    near = [
        Gains(best.kp * p, best.ki * i, best.kd * d)
        for p, i, d in product(np.linspace(0.8, 1.2, 7), repeat=3)
    ]
    least = min(loop.step(g).load_iae for g in near if max(loop.margins(g)[:2]) <= 1.4)
    assert loop.step(best).load_iae < 1.01 * least


def test_gain_bounds_hold():
    gains = design(JOINT, Law(0.0), Targets(), Limits(Gains(0, 0, 5), Gains(80, 300, 6)))
    assert gains.kp <= 80.001 and 5 <= gains.kd <= 6.001
    assert gains.ki == pytest.approx(300, rel=0.02)


def test_noise_may_take_only_a_small_share_of_the_effort():
    gains = design(JOINT, Law(0.0), Targets(), Limits(max_effort=10, noise=1e-4, rate_noise=0.1))
    assert 1e-4 * gains.kp + 0.1 * gains.kd == pytest.approx(10 * NOISE_SHARE)


def test_a_slow_controller_and_an_uncertain_model_each_get_lower_gains():
    free = design(JOINT, Law(0.0), Targets(), Limits())
    assert design(JOINT, Law(0.0, 0.01), Targets(), Limits()).kp < 0.4 * free.kp
    assert design(replace(JOINT, errors=(0.3,)), Law(0.0), Targets(), Limits()).ki < 0.8 * free.ki


def test_constraints_hold_on_every_plant_given():
    lighter = replace(JOINT, num=(2.0,))
    gains = design(JOINT, Law(0.0), Targets(), Limits(), [lighter])
    assert all(max(Loop(p, Law(0.0)).margins(gains)[:2]) < 1.401 for p in (JOINT, lighter))


def test_a_reverse_acting_plant_gets_the_same_gains_negated():
    forward = design(PROCESS, Law(), Targets(), Limits())
    reverse = design(replace(PROCESS, num=(-1,)), Law(), Targets(), Limits())
    assert reverse.ki == pytest.approx(-forward.ki)


def test_overshoot_and_settling_targets_are_met():
    targets = Targets(max_overshoot=0.05, max_settling_time=0.3)
    step = Loop(JOINT, Law(0.0)).step(design(JOINT, Law(0.0), targets, Limits()))
    assert step.overshoot <= 0.05 and step.settling_time <= 0.3


def test_a_target_out_of_reach_is_refused_with_the_nearest_figures():
    with pytest.raises(DesignError, match=r"out of reach.*settle to 2% in"):
        design(PROCESS, Law(), Targets(max_settling_time=0.2), Limits())


def test_gains_just_past_the_overshoot_asked_do_not_meet_it():
    loop = Loop(Plant((2,), (0.5, 1.5, 1), 0.3), Law())
    gains = design(loop.plant, Law(), Targets(), Limits())
    targets = Targets(max_overshoot=0.99 * loop.step(gains, 4096).overshoot)
    assert targets.are_met(loop, gains, 1.4, nearly=True) and not targets.are_met(loop, gains, 1.4)
    assert targets.are_met(loop, design(loop.plant, Law(), targets, Limits()), 1.4)
