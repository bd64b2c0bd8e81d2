import numpy as np
import pytest

from meta_agent_ros.tuning.design.constraints import Limits
from meta_agent_ros.tuning.design.loop import Law, Loop
from meta_agent_ros.tuning.design.targets import Targets
from meta_agent_ros.tuning.identify.fitting import Problem
from meta_agent_ros.tuning.identify.orders import OrderSearch
from meta_agent_ros.tuning.identify.plant import Plant
from meta_agent_ros.tuning.identify.resonance import with_resonance
from meta_agent_ros.tuning.identify.spectra import Experiment, Lines
from meta_agent_ros.tuning.logs.tuning import tune_from_log

from support.tuning_data import STEP, record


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


@pytest.mark.parametrize(
    ("noise", "seed", "known_as"), [(0.005, 1, "model"), (0.01, 3, "suspect"), (0.04, 1, "nothing")]
)
def test_gains_survive_a_resonance_however_little_of_it_the_log_shows(noise, seed, known_as):
    den = np.polymul([1.3, 1, 0], [1 / 34**2, 0.06 / 34, 1])
    plant = Plant((1 / 20**2, 0.06 / 20, 1), tuple(den), 0.06)
    _, given, output = record(plant.num, den, plant.delay, kp=0.3, noise=noise, seed=seed).T
    tuning = tune_from_log([Experiment(STEP, given, output)], Law(), Targets(), Limits())
    found = tuning.to_dict()["model"]
    assert ("resonance" in found["description"]) == (known_as == "model")
    assert bool(found["suspects"]) == (known_as == "suspect")
    assert Loop(plant, Law()).margins(tuning.gains).ms < (3 if known_as == "nothing" else 1.5)
