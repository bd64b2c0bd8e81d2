import numpy as np
import pytest
from tuning_data import STEP, record

from meta_agent_ros.tuning.fitting import Problem
from meta_agent_ros.tuning.orders import OrderSearch
from meta_agent_ros.tuning.resonance import with_resonance
from meta_agent_ros.tuning.spectra import Experiment, Lines


def scan(num, den):
    _, given, output = record(num, den, 0.0, noise=0.003).T
    search = OrderSearch(Lines.of([Experiment(STEP, given, output)]), 1.0, 5.0)
    (lag,) = search.run([(1, 0)], 0.0)
    fit, gain = with_resonance(Problem(search.merged, 1, 0), lag.fit, lag.noise)
    return np.roots(fit.plant().den).imag.max(), gain


def test_a_faint_resonance_is_found_at_its_frequency():
    frequency, gain = scan([1 / 29**2, 0.003, 1], np.polymul([1, 1], [1 / 30**2, 0.003, 1]))
    assert frequency == pytest.approx(30, rel=0.05) and gain > 20


def test_noise_alone_gains_too_little_to_pass_for_one():
    assert scan([1], [1, 1])[1] < 10
