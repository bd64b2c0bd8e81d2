import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy import signal

from meta_agent_ros.hardware.profile.controller import Gains
from meta_agent_ros.tuning.design.loop import Law, Loop
from meta_agent_ros.tuning.identify.plant import Plant


@pytest.mark.parametrize(
    ("den", "gains", "ms", "gain_margin"),
    [((4, 1), Gains(2, 0.5, 0), 1.59, 3.14), ((1, 0), Gains(0.5, 0.0625, 0), 1.70, 2.96)],
)
def test_margins_of_simc_tunings_are_those_that_skogestad_published(den, gains, ms, gain_margin):
    margins = Loop(Plant((1,), den, 1.0), Law()).margins(gains)
    assert (margins.ms, margins.gain_margin) == pytest.approx((ms, gain_margin), abs=0.01)


@given(
    st.lists(st.floats(-1, 5).filter(lambda p: abs(p) > 0.05), min_size=2, max_size=4),
    st.tuples(*[st.floats(0.05, 20)] * 3),
)
def test_stability_agrees_with_the_closed_loop_roots(poles, gains):
    den, (kp, ki, kd) = np.poly(-np.array(poles)), gains
    worst = np.roots(np.polyadd(np.polymul(den, [1, 0]), [kd, kp, ki])).real.max()
    assume(abs(worst) > 0.01)
    assert Loop(Plant((1,), tuple(den)), Law(0.0)).is_stable(Gains(*gains)) == (worst < 0)


def test_delay_makes_an_integrator_unstable_at_a_gain_of_half_pi():
    loop = Loop(Plant((1,), (1, 0), 1.0), Law())
    assert [loop.is_stable(Gains(kp, 0, 0)) for kp in (1.55, 1.59)] == [True, False]


def test_step_responses_agree_with_a_simulation():
    step = Loop(Plant((1,), (1, 1, 0)), Law(0.0)).step(Gains(8, 4, 3))
    closed = [1, 4, 8, 4]
    assert step.load == pytest.approx(signal.step(([1, 0], closed), T=step.time)[1], abs=1e-3)
    tracking = signal.step(([3, 8, 4], closed), T=step.time)[1]
    assert step.overshoot == pytest.approx(tracking.max() - 1, abs=5e-3)
