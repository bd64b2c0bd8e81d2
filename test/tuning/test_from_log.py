import json
from dataclasses import replace

import numpy as np
import pytest

from meta_agent_ros.errors import InputError
from meta_agent_ros.hardware.motion.trajectory import Trajectory
from meta_agent_ros.hardware.profile.controller import Gains
from meta_agent_ros.recordings.series import Series
from meta_agent_ros.tuning.design.constraints import Limits
from meta_agent_ros.tuning.design.loop import Law, Loop
from meta_agent_ros.tuning.design.search import DesignError, design
from meta_agent_ros.tuning.design.targets import Targets
from meta_agent_ros.tuning.identify.model import PoorDataError
from meta_agent_ros.tuning.identify.plant import Plant
from meta_agent_ros.tuning.logs.controller import logged_gains
from meta_agent_ros.tuning.logs.experiments import read_experiments
from meta_agent_ros.tuning.logs.tuning import tune_from_log

from support.simulated_arm import arm
from support.tuning_data import STEP, record, save, square_wave

PROCESS = Plant((2,), (0.5, 1.5, 1), 0.3)
ROWS = record(PROCESS.num, PROCESS.den, PROCESS.delay)
RANDOM = np.random.default_rng(1)
SHORT_STEPS = np.repeat([0.0, 1, -1, 1, -1, 1], [5, 12, 22, 63, 22, 10])
FLEXIBLE = (
    np.polymul([1 / 40, 0.03, 1], [1 / 260, 0.003, 1]),
    np.polymul([0.4, 1], np.polymul([1 / 100, 0.02, 1], [1 / 470, 0.002, 1])),
)


def cut_sweep(first, last):
    """Its last 200 samples rise between these frequencies, in radians a sample."""
    return np.cos(np.cumsum(np.append(np.full(300, first), np.linspace(first, last, 200))))


@pytest.fixture
def tune(tmp_path):
    def run(*logs, peak=1.4):
        paths = [save(tmp_path / f"{index}.csv", rows) for index, rows in enumerate(logs)]
        experiments = read_experiments(paths, ("input", "output"), "", run.warnings.append)
        return tune_from_log(experiments, Law(), Targets("PID", peak), Limits())

    run.warnings = []
    return run


def assert_near_best(gains, plant, peak=1.4, within=1.15):
    loop, best = Loop(plant, Law()), design(plant, Law(), Targets("PID", peak), Limits())
    assert loop.margins(gains).ms < peak + 0.1
    assert loop.step(gains).load_iae < within * loop.step(best).load_iae


@pytest.mark.parametrize(
    ("plant", "kp", "feature"),
    [
        (Plant((1,), (0.5, 1, 0), 0.1), 0.3, "integrator"),
        (Plant((-0.5, 1), (1, 2, 1), 0.0), 0.0, "inverse response"),
        (Plant((1,), (1, -0.3), 0.1), 1.5, "unstable pole"),
        (Plant((0.02, 0.02, 1), tuple(np.polymul([1, 1], [0.01, 0.01, 1])), 0.1), 0.0, "resonance"),
    ],
)
def test_a_plant_is_recognised_and_gets_nearly_its_best_gains(tune, plant, kp, feature):
    tuning = tune(record(plant.num, plant.den, plant.delay, kp=kp, noise=0.005))
    assert feature in tuning.identified.plant.describe()
    assert_near_best(tuning.gains, plant)


def test_the_stated_uncertainty_holds_the_true_response(tune):
    found, w = tune(ROWS).identified, np.array([0.3, 1, 3, 6])
    assert (
        abs(PROCESS.response(w) / found.plant.response(w) - 1) < 1.5 * found.plant.error(w)
    ).all()
    assert found.plant.error(w).max() < 0.05 and found.fit > 0.97


@pytest.mark.parametrize(
    "rows",
    [
        pytest.param(np.add(ROWS[700:], [1.7e3, 40, 300]), id="offsets, and not at rest"),
        pytest.param(ROWS[RANDOM.random(len(ROWS)) > 0.3], id="lost rows"),
        pytest.param(ROWS + RANDOM.uniform(-0.4, 0.4, ROWS.shape) * [STEP, 0, 0], id="jitter"),
        pytest.param(ROWS[::-1], id="newest first"),
        pytest.param(
            ROWS + np.cumsum(RANDOM.normal(0, 2e-3, ROWS.shape), 0) * [0, 0, 1], id="drift"
        ),
        pytest.param(
            record(PROCESS.num, PROCESS.den, 0.3, wave=1.0 * (np.arange(600) > 90), noise=0.002),
            id="one step",
        ),
    ],
)
def test_an_untidy_log_still_gives_good_gains(tune, rows):
    assert_near_best(tune(rows).gains, PROCESS, within=1.3)


@pytest.mark.parametrize("rest", [0, 1, 10])
def test_one_step_at_the_start_gives_the_plant(tune, rest):
    wave = 1.0 * (np.arange(400) >= rest)
    tuning = tune(record(PROCESS.num, PROCESS.den, 0.3, wave=wave, noise=0.002))
    assert_near_best(tuning.gains, PROCESS, within=1.5)
    assert any("--input-before" in warning for warning in tune.warnings) == (rest == 0)
    assert "integrator" not in tuning.identified.plant.describe()


@pytest.mark.parametrize("cycles", [2, 4])
def test_a_repeated_cycle_is_as_good_as_any_other_log(tune, cycles):
    wave = np.tile(square_wave(400), cycles)
    assert_near_best(
        tune(record(PROCESS.num, PROCESS.den, 0.3, wave=wave)).gains, PROCESS, within=1.3
    )


def test_coarse_counts_and_a_short_record_give_gains_that_hold(tune):
    rows = ROWS[:300].copy()
    rows[:, 2] = np.round(rows[:, 2] / 0.15) * 0.15
    assert_near_best(tune(rows).gains, PROCESS, within=5)


def test_a_sweep_that_ends_below_a_resonance_gives_gains_that_survive_it(tune):
    den = np.polymul([1, 1], [1 / 60**2, 0.04 / 60, 1])
    plant, time = Plant((1 / 40**2, 0.04 / 40, 1), tuple(den), 0.04), STEP * np.arange(1000)
    tuning = tune(record(plant.num, den, 0.04, wave=np.sin(0.25 * time**2))[100:])
    margins = Loop(plant, Law()).margins(tuning.gains)
    assert margins.ms < 1.6 and margins.crossover < tuning.identified.plant.band[1] < 13


def test_the_claimed_ms_holds_on_a_resonance_well_past_a_sweep(tune):
    den = np.polymul([0.4, 1], [1 / 45**2, 0.04 / 45, 1])
    plant, time = Plant((1 / 30**2, 0.04 / 30, 1), tuple(den), 0.1), STEP * np.arange(600)
    tuning = tune(record(plant.num, den, 0.1, wave=np.sin(0.75 * time**2), noise=0.03))
    assert Loop(plant, Law()).margins(tuning.gains).ms < 1.6


def wheel(duty, slowest_fall=np.inf):
    """It follows in a few samples, but slows down by at most so much in each."""
    speed = [1.8 * (duty[0] - 10)]
    for level in duty[:-1]:
        speed.append(speed[-1] + max(0.3 * (1.8 * (level - 10) - speed[-1]), -slowest_fall))
    noise = np.random.default_rng(0).normal(0, 0.5, len(duty))
    return np.column_stack([STEP * np.arange(len(duty)), duty, np.round(speed + noise, 1)])


def with_idle_rows(rows):
    rows = np.pad(rows, ((0, 4 * len(rows)), (0, 0)))
    rows[:, 0] = STEP * np.arange(len(rows))
    return rows


def under_pi(reference, gain, lag, wait, kp, ki, load=0.0, noise=1e-3):
    """Rows of a first-order plant that starts from rest, with `load` at its input."""
    load, pole = np.broadcast_to(load, len(reference)), np.exp(-STEP / lag)
    seen = np.random.default_rng(0).normal(0, noise, len(reference))
    state, total, given = 0.0, 0.0, [0.0] * wait
    for k, wanted in enumerate(reference):
        seen[k] += state
        total += (wanted - seen[k]) * STEP
        given.append(kp * (wanted - seen[k]) + ki * total)
        state = pole * state + (1 - pole) * gain * (given[k] + load[k])
    return np.column_stack([STEP * np.arange(len(seen)), given[wait:], seen])


DUTY = np.repeat(np.random.default_rng(0).choice([20.0, 40.0], 150), 6)


@pytest.mark.parametrize(
    ("drive", "found"),
    [
        (lambda u: u - np.clip(u, -0.3, 0.3), "dead band of 0.3"),
        (lambda u: np.clip(u, 0, 0.6), "saturation above 0.6"),
    ],
)
def test_gains_suit_the_plant_behind_a_dead_band_or_saturation(tune, drive, found):
    asked = np.append(np.zeros(10), np.random.default_rng(0).uniform(-1, 1, 14).repeat(40))
    rows = record((2,), (0.4, 1), 0.1, wave=drive(asked), noise=0.005)
    rows[:, 1] = asked
    tuning = tune(rows)
    assert found in tuning.identified.drive
    assert_near_best(tuning.gains, Plant((2,), (0.4, 1), 0.1), within=1.5)


def test_saturation_before_an_integrator_is_found_though_more_poles_could_imitate_it(tune):
    asked = np.append(np.zeros(10), np.random.default_rng(0).uniform(-1, 1, 12).repeat(60))
    rows = record((1,), (0.4, 1, 0), 0.1, wave=asked.clip(-0.45, 0.45), noise=0.02)
    rows[:, 1] = asked
    tuning = tune(rows)
    assert "saturation above 0.4" in tuning.identified.drive
    assert Loop(Plant((1,), (0.4, 1, 0), 0.1), Law()).margins(tuning.gains).ms < 1.5


def test_a_staircase_on_a_motor_that_sticks_at_first_gives_the_moving_motor(tune):
    asked = np.repeat(np.arange(1.0, 11), 60)
    rows = record((2,), (0.1, 1), 0.04, wave=asked * (asked > 5), noise=0.01)
    rows[:, 1], rows[asked < 6, 2] = asked, 0.0
    assert_near_best(tune(rows).gains, Plant((2,), (0.1, 1), 0.04), within=2)


def test_a_reference_gives_the_log_s_own_gains_and_they_give_a_missing_input(cli, tmp_path):
    reference = square_wave(500)
    rows = np.column_stack([under_pi(reference, 3, 0.6, 4, kp=0.3, ki=0.8), reference])
    np.savetxt(log := tmp_path / "a.csv", rows, "%.6g", ",", header="t,input,output,r", comments="")
    line = "tune", "--from-log", log, "--reference", "r", "--json", "--no-report"
    found = json.loads(cli(*line)[1])
    assert [found["before"][name] for name in ("kp", "ki", "kd")] == [0.3, 0.8, 0]
    assert found["load_iae"] < found["before"]["load_iae"]
    without = json.loads(cli(*line, "--input", "none", "--before", "0.3,0.8,0")[1])
    assert without["kp"] == pytest.approx(found["kp"], rel=0.05)
    assert "--reference" in cli(*line[:3], "--input", "none")[2]


def test_gains_are_found_when_the_command_is_logged_just_after_the_output():
    reference = square_wave(500)
    time, given, output = under_pi(reference, 3, 0.6, 4, kp=0.3, ki=0.8).T
    late = time + np.diff(time)[0] / 50
    found = logged_gains(Series(late, reference), Series(time, output), Series(late, given))
    assert found == Gains(0.3, 0.8, 0.0)


def test_robust_gains_that_a_log_ran_under_are_not_replaced_by_softer_ones(tmp_path):
    reference, known = square_wave(300), Gains(0.6, 2.0, 0.0)
    log = save(tmp_path / "a.csv", under_pi(reference, 3, 0.6, 4, known.kp, known.ki))
    (experiment,) = read_experiments([log], ("input", "output"), "", print)
    timid = Law(), Targets("PI"), Limits(max_crossover=1.0)
    assert tune_from_log([replace(experiment, gains=known)], *timid).gains == known


def test_an_unstable_plant_is_refused_with_an_ms_that_it_allows(tune):
    rows = record((1,), (1, -1), 0.2, wave=square_wave(1000), kp=2.2, noise=0.003)
    with pytest.raises(DesignError, match="--max-sensitivity") as refusal:
        tune(rows)
    peak = float(str(refusal.value).split()[-1])
    assert (
        Loop(Plant((1,), (1, -1), 0.2), Law()).margins(tune(rows, peak=peak).gains).ms < peak + 0.1
    )


def test_idle_rows_change_nothing(tune):
    assert tune(with_idle_rows(wheel(DUTY))).gains == tune(wheel(DUTY)).gains


@pytest.mark.parametrize("slowest_fall", [0.7, 1.5])
def test_a_wheel_that_only_coasts_down_gets_no_claim_of_ms(tune, slowest_fall):
    with pytest.raises(PoorDataError, match="not linear"):
        tune(with_idle_rows(wheel(DUTY, slowest_fall)))


def test_the_claimed_ms_holds_for_a_controller_that_differences_its_samples(cli, tmp_path):
    log = save(tmp_path / "a.csv", wheel(DUTY))
    found = json.loads(cli("tune", "--from-log", log, "--json", "--no-report")[1])
    z = np.exp(1j * np.linspace(1e-3, np.pi, 1000))
    s = (1 - 1 / z) / STEP
    pid = found["kp"] + found["ki"] / s + found["kd"] * s / (found["tf"] * s + 1)
    assert np.abs(1 / (1 + pid * 0.54 / (z - 0.7))).max() < 1.15 * found["ms"]


def test_a_closed_loop_step_at_the_first_row_gives_the_plant(tune):
    tuning = tune(under_pi(np.full(280, 0.2), 3, 0.6, 4, kp=0.5, ki=5))
    assert_near_best(tuning.gains, Plant((3,), (0.6, 1), 4 * STEP), within=2.5)
    assert "--input-before" in tune.warnings[0]


def test_a_long_ripple_under_feedback_is_not_taken_for_a_resonance(tune):
    reference = np.where(np.arange(2200) < 90, 0.25, 0.045)
    ripple = 0.08 * np.sin(0.11 * np.arange(2200))
    rows = under_pi(reference, 0.21, 0.12, 2, kp=7, ki=35, load=ripple, noise=0.01)
    tuning, plant = tune(rows), Plant((0.21,), (0.12, 1), 2 * STEP)
    assert not tuning.identified.plant.resonances()
    assert_near_best(tuning.gains, plant, within=2.5)


def test_a_gap_is_fitted_around_and_reported(tune):
    assert_near_best(tune(np.delete(ROWS, slice(1200, 1700), 0)).gains, PROCESS)
    assert "gaps split it into 2" in tune.warnings[0]


def test_several_logs_are_fitted_together(tune):
    other = record(PROCESS.num, PROCESS.den, PROCESS.delay, seed=2)
    tuning = tune(ROWS[:1000], other[500:1500])
    assert len(tuning.experiments) == 2
    assert_near_best(tuning.gains, PROCESS)


def test_coulomb_friction_in_a_velocity_loop_is_measured(tune):
    wave, speed, rows = square_wave(3000), 0.0, []
    for k, level in enumerate(wave):
        rows.append((k * STEP, level, speed + RANDOM.normal(0, 0.003)))
        for _ in range(20):
            speed += STEP / 20 * (wave[max(k - 5, 0)] - 0.5 * speed - 0.3 * np.sign(speed))
    assert tune(np.array(rows)).identified.plant.friction == pytest.approx(0.3, rel=0.1)


@pytest.mark.parametrize(("column", "gap"), [("position", 0), ("position", 50), ("velocity", 0)])
def test_plain_moves_of_a_joint_that_sticks_give_its_rigid_body(tune, column, gap):
    times, stops = np.arange(1, 9) * 0.7, 1 + np.repeat([0.2, -0.1, 0.15, -0.05], 2)
    moves = Trajectory.from_arrays(["elbow"], times, stops, 0 * stops, 0 * stops)
    seen = arm(friction=0.4).execute(moves, settle=0.3).recording
    rows = np.column_stack([seen.time, seen.effort, getattr(seen, column)])
    tuning = tune(np.delete(rows, slice(600, 600 + gap), 0))
    plant = tuning.identified.plant
    assert len(plant.den) == {"position": 3, "velocity": 2}[column]
    assert plant.den[0] == pytest.approx(0.13, rel=0.15)
    assert (plant.friction, plant.delay) == pytest.approx((0.4, 0.005), rel=0.5)
    assert tuning.gains.kp > 0 and tuning.identified.fit > 0.7


def test_a_square_wave_under_drift_is_not_taken_for_friction(tune):
    rows = record((1,), (4, 1), 0.2, noise=0.002)
    rows[:, 2] += np.cumsum(np.random.default_rng(0).normal(0, 1e-3, len(rows)))
    assert not tune(rows).identified.plant.friction


def test_a_resonance_far_above_the_crossover_does_not_defeat_the_design():
    pair = np.array([1, 0.054, 1])
    den = np.polymul([85.5, 1, 0], pair / 1.58 ** np.array([2, 1, 0]))
    loop = Loop(Plant(tuple(pair), tuple(den), 0.6), Law())
    assert loop.margins(design(loop.plant, Law(), Targets(), Limits())).ms < 1.41


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (ROWS * [1, 0, 1], "no excitation: input never changes"),
        (ROWS * [1, 1, 0], "output never changes"),
        (record((1,), (1, 1), 0.1, wave=np.zeros(2000), kp=2), "only a controller's reaction"),
        (np.column_stack([ROWS[:, :2], RANDOM.normal(size=3000)]), "does not follow this input"),
        (
            record((1,), (1, 2, 1), 0.3, wave=np.sin(np.arange(3000) * np.pi / 100)),
            "too few frequencies",
        ),
        (np.column_stack([ROWS[:, :2], np.sin(5 * ROWS[:, 2])]), "not linear over this range"),
        (
            record((1,), (1, 2, 1), 0.1, wave=np.sin((np.arange(600) / 50 + 8) ** 2), noise=1e-5)[
                350:
            ],
            "starts slower",
        ),
        # The sign of the steady response is unknown in these four: gains could be unstable.
        (record((1,), (0.1, 1), 0.4, wave=cut_sweep(0.25, 0.8), noise=2e-3)[300:], "slower"),
        (record(*FLEXIBLE, 0.14, wave=cut_sweep(0.3, 0.6), noise=0.01)[300:], "rings there"),
        (record((-1.2, 1), (2.9, 3.6, 1), 0.6, wave=SHORT_STEPS, noise=3e-4), "slower"),
        (record((1,), (0.3, 1.3, 1), 1.0, wave=square_wave(3000), noise=5e-3)[420:600], "slower"),
        (ROWS[:40], "too few samples"),
        (ROWS[np.arange(3000) % 80 < 40], "too many gaps"),
        (np.vstack([ROWS, ROWS]), "time goes back from 59.98 to 0"),
        (np.column_stack([ROWS[:, 0].round(1), ROWS[:, 1:]]), "more digits"),
    ],
)
def test_a_log_that_cannot_support_gains_is_refused_with_the_cause(tune, rows, cause):
    with pytest.raises((PoorDataError, InputError), match=cause):
        tune(rows)
