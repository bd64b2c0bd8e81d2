"""Figures without new gains, the size of the test motion, and bounds to start from."""

import pytest

from meta_agent_ros.errors import InputError
from meta_agent_ros.experience.store import ExperienceStore
from meta_agent_ros.hardware.profile.controller import Gains
from meta_agent_ros.store.database import Database
from meta_agent_ros.tuning.identify.model import PoorDataError
from meta_agent_ros.tuning.live import planner
from meta_agent_ros.tuning.live.bounds import suggested_bounds, urdf_inertia
from meta_agent_ros.tuning.live.rig import Rig
from meta_agent_ros.tuning.run import TuneRequest, tune

from support.control_arm import (
    SLUGGISH,
    described,
    simulated,
    with_continuous_waist,
    with_pid_controller,
)
from support.simulated_arm import arm

IDENTIFY = TuneRequest(("elbow",), write_report=False, identify_only=True)


@pytest.fixture
def store(tmp_path):
    with Database(tmp_path) as database:
        yield ExperienceStore(database)


def test_a_joint_is_measured_and_keeps_its_gains(store):
    robot = arm(friction=0.4, damping=0.3, gains={"kp": 80, "ki": 300, "kd": 4})
    holding = robot.state()["elbow"].effort
    result = tune(robot, IDENTIFY, experience=store)
    found = {figure.name: figure for figure in result.joints[0].figures}
    assert result.success and robot.gains("elbow") == Gains(80, 300, 4)
    for name, true in {"inertia": 0.13, "friction": 0.4, "damping": 0.3}.items():
        assert found[name].value == pytest.approx(true, rel=0.15), found
    assert found["gravity"].value == pytest.approx(holding, abs=1)
    assert 25 < found["crossover"].value < 45 and 40 < found["phase_margin"].value < 70
    assert 0 < found["ms"].uncertainty < 0.3 and found["inertia"].unit == "N·m·s²/rad"
    assert "added_inertia: 0." in result.message


@pytest.mark.parametrize("spoiled", [2, 3])
def test_a_trial_that_no_model_explains_is_run_again_and_missing_margins_are_explained(
    store, monkeypatch, spoiled
):
    def fit_unless_spoiled(*arguments):
        if len(store.recent(kind="trial")) <= spoiled:
            raise PoorDataError("the output is mostly disturbance")
        return fit(*arguments)

    fit = planner.identify
    monkeypatch.setattr(planner, "identify", fit_unless_spoiled)
    result = tune(arm(gains={"kp": 80, "ki": 300, "kd": 4}), IDENTIFY, experience=store)
    found = {figure.name for figure in result.joints[0].figures}
    assert result.success and "inertia" in found
    assert result.joints[0].trials == 3  # the probe, the test motion and its one repeat
    assert ("phase_margin" in found) == (spoiled == 2)
    assert ("no margins are given" in result.message) == (spoiled == 3)


def test_an_oscillating_joint_is_not_detuned_by_identify(store):
    robot = arm(gains={"kp": 300, "ki": 0, "kd": 1.0})
    result = tune(robot, IDENTIFY, experience=store)
    assert not result.success and "tune it first" in result.message
    assert {tuple(r.config.values()) for r in store.recent(kind="trial")} == {(300, 0, 1)}


def test_the_probe_grows_until_a_joint_that_sticks_moves(store):
    joints = arm().profile.model_dump()["joints"]
    joints["elbow"]["max_tracking_error"] = None
    robot = arm(sections={"joints": joints}, friction=1.0, gains={"kp": 8, "ki": 1, "kd": 1.2})
    result = tune(robot, TuneRequest(("elbow",), write_report=False), experience=store)
    probes = [r for r in store.recent(kind="trial", limit=None) if r.data["purpose"] == "probe"]
    assert result.success and len(probes) > 1, result.message
    assert not robot.simulator.violations()


def test_a_wheel_gets_up_to_speed_and_a_size_overrules_that(tmp_path):
    wheel = {"max_velocity": 15, "max_acceleration": 60}
    described_arm = with_pid_controller(*described("effort", SLUGGISH, waist=wheel), "velocity")
    robot = simulated(*with_continuous_waist(*described_arm, tmp_path))
    assert Rig(robot, "waist").excitation().top_speed == pytest.approx(4.2)
    assert Rig(robot, "waist", 0.1).excitation().top_speed == pytest.approx(1.5)


def test_a_joint_with_no_bounds_is_given_some_that_its_best_gains_fit_in(store):
    robot = arm({"gains": {}})
    assert urdf_inertia(robot.profile, "elbow", {}) == pytest.approx(0.03, rel=0.1)
    with pytest.raises(InputError, match=r"controllers\.arm\.gains, try `elbow: \{kp: \[0, \d+\]"):
        tune(robot, IDENTIFY, experience=store)
    highest = suggested_bounds(robot.profile)["arm"]["elbow"]
    robot = arm({"gains": {"elbow": {name: [0, most] for name, most in highest.items()}}})
    (elbow,) = tune(robot, TuneRequest(("elbow",), write_report=False), experience=store).joints
    assert elbow.after.iae < elbow.before.iae / 20
