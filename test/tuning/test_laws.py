"""The tuner under the laws and encoders that users have, and what it does to do no harm."""

import threading
from dataclasses import replace

import numpy as np
import pytest

from meta_agent_ros.experience.store import ExperienceStore
from meta_agent_ros.hardware.profile.controller import Gains
from meta_agent_ros.store.database import Database
from meta_agent_ros.tuning.design.loop import Law, Loop
from meta_agent_ros.tuning.design.targets import Targets
from meta_agent_ros.tuning.identify.plant import Plant
from meta_agent_ros.tuning.live import joint as joint_tuning
from meta_agent_ros.tuning.live.detune import detuned
from meta_agent_ros.tuning.live.planner import Planner, fit_model
from meta_agent_ros.tuning.live.rig import Rig
from meta_agent_ros.tuning.live.trace import Trace
from meta_agent_ros.tuning.live.trials import Bench
from meta_agent_ros.tuning.run import TuneRequest, tune
from meta_agent_ros.validation.hooks import HookChain

from support.control_arm import (
    GOOD,
    SLUGGISH,
    described,
    each_joint,
    simulated,
    with_pid_controller,
)
from support.simulated_arm import arm

SHOULDER = TuneRequest(("shoulder",), write_report=False)
ELBOW = replace(SHOULDER, joints=("elbow",))


@pytest.fixture
def store(tmp_path):
    with Database(tmp_path) as database:
        yield ExperienceStore(database)


def trials(store):
    return store.recent(kind="trial", limit=None)[::-1]


@pytest.mark.parametrize(
    ("interface", "bits", "parameters"),
    [
        ("effort", 14, {}),
        ("effort", 20, each_joint(ff_velocity_scale=1.0)),
        ("velocity", 14, {}),
    ],
)
def test_a_loaded_joint_is_tuned(store, interface, bits, parameters):
    robot = simulated(*described(interface, SLUGGISH, bits, parameters))
    result = tune(robot, SHOULDER, experience=store)
    (shoulder,) = result.joints
    assert result.success and shoulder.after.iae < 0.5 * shoulder.before.iae, result.message
    assert not robot.simulator.violations()
    assert not any("oscillates" in trial.summary for trial in trials(store))


def test_a_drive_that_follows_truly_and_is_only_seen_late_keeps_its_gains(store):
    robot = simulated(*described("velocity", SLUGGISH, 20, each_joint(ff_velocity_scale=1.0)))
    result = tune(robot, SHOULDER, experience=store)
    assert result.success and not result.joints[0].changed and "delay explains" in result.message


def test_the_joints_of_one_pid_controller_are_tuned_in_one_goal(store):
    robot = simulated(*with_pid_controller(*described("velocity", SLUGGISH)))
    result = tune(robot, replace(SHOULDER, joints=("waist", "elbow")), experience=store)
    assert result.success and all(j.after.iae < 0.5 * j.before.iae for j in result.joints)
    assert not robot.simulator.violations()


@pytest.mark.parametrize(("counts", "found"), [(1, False), (8, True)])
def test_a_swing_of_one_count_is_no_oscillation(counts, found):
    rig, time = Rig(simulated(*described(bits=14)), "elbow"), np.arange(300) * 0.002
    position = np.round(counts * np.sin(2 * np.pi * 40 * time)) * 2 * np.pi / 2**14
    trace = Trace(time, 0 * time, position, position, np.gradient(position, time), 0 * time)
    assert bool(rig.alarm(rig.excitation()).oscillation(trace)) == found


def test_counts_differenced_in_each_cycle_are_no_acceleration(store):
    profile, settings = described("effort", SLUGGISH, 14)
    settings["joints"]["waist"]["velocity_filter"] = 0
    robot = simulated(profile, settings)
    result = tune(robot, replace(SHOULDER, joints=("waist",)), experience=store)
    assert result.success and "noise in the measurement held the gains back" in result.message
    assert not robot.simulator.violations()


def test_an_integral_clamp_below_the_load_is_not_designed_against_and_is_named(store):
    robot = simulated(*described("effort", SLUGGISH, parameters=each_joint(i_clamp=1)))
    result = tune(robot, SHOULDER, experience=store)
    gains = robot.gains("shoulder")
    assert result.success and "integral clamp (i_clamp) of -1 to 1" in result.message
    assert gains.ki <= 80 and gains.kp > 400


def test_an_output_clamp_is_kept_clear_of_and_named(store):
    clamps = each_joint(u_clamp_min=-14, u_clamp_max=14)
    robot = simulated(*described("effort", SLUGGISH, parameters=clamps))
    result = tune(robot, SHOULDER, experience=store)
    assert result.success and "output clamp (u_clamp) of 14 N*m" in result.message
    assert robot.simulator.true_state()["joints"]["shoulder"]["max_effort"] < 14


def test_a_bound_that_decided_the_gains_is_named(store):
    profile, settings = described("effort", SLUGGISH)
    bounds = {"kp": [0, 3000], "ki": [0, 200], "kd": [0, 100]}
    profile["controllers"]["arm"]["gains"] = {"elbow": bounds}
    result = tune(simulated(profile, settings), ELBOW, experience=store)
    assert "ki is at the profile's upper bound of 200" in result.message


def test_gains_that_have_no_effect_are_not_tuned(store):
    profile, settings = described("effort", parameters={"command_interfaces": ["position"]})
    robot = simulated(profile, settings)
    assert "its gains have no effect" in tune(robot, ELBOW, experience=store).message
    assert not robot.sent


def test_what_failed_on_one_interface_is_not_held_against_another(store):
    shaky = {"effort": [*GOOD["effort"][:2], (400, 400, 0.3)]}
    assert tune(simulated(*described("effort", shaky)), ELBOW, experience=store).success
    result = tune(simulated(*described("velocity", SLUGGISH)), ELBOW, experience=store)
    assert (
        result.success
        and store.recent(kind="trial", task_id=result.task_id)[-1].data["purpose"] == "probe"
    )


@pytest.mark.parametrize("frequency", [30.0, 300.0, 1500.0])
def test_detuning_keeps_a_steady_joint_stable_whatever_frequency_it_is_given(frequency):
    before = Gains(400, 1500, 30)
    after = detuned(before, Law(0.0), frequency, velocity_loop=False)
    assert after.kp <= before.kp and after.ki <= before.ki
    assert Loop(Plant((1.0,), (0.7, 0.4, 0.0), 0.004), Law(0.0)).is_stable(after)


def test_detuning_that_does_harm_is_taken_back_at_once_and_never_run_again(store, monkeypatch):
    start, harmful, in_force = Gains(200, 200, 0.3), Gains(600, 5000, 0.0), []
    monkeypatch.setattr(joint_tuning, "detuned", lambda *_: harmful)
    robot = arm(gains=vars(start))
    execute = robot.execute

    def watched(trajectory, settle, watch, exact):
        def look(recording):
            if reason := watch(recording):
                in_force.append(robot.gains("elbow"))
            return reason

        return execute(trajectory, settle=settle, watch=look)

    robot.execute = watched
    for _ in range(2):
        assert not tune(robot, ELBOW, experience=store).success
    assert in_force == [start, start]
    assert [Gains(**trial.config) for trial in trials(store)] == [start, harmful]


@pytest.mark.parametrize("pendulum", [1.5, 2.6, 5.0])
def test_no_candidate_rests_on_the_pendulum_in_its_model(store, pendulum):
    robot = simulated(*described("effort", SLUGGISH))
    bench = Bench(robot, store, HookChain(), bool, threading.Event(), None, False, "test")
    tuning = joint_tuning.JointTuning(bench, ELBOW, "elbow")
    model = fit_model(tuning.rig, [tuning._first_measurement()])
    swinging = replace(model.plant, num=(1.0,), den=(0.2, 0.02, 0.2 * pendulum**2))
    planner = Planner(tuning.rig, Targets(max_overshoot=0.05), tuning.full)
    gains, _ = planner.propose(model, [swinging], 60.0, [])
    for gravity in 0.0, -0.2 * pendulum**2:
        elsewhere = replace(swinging, den=(0.2, 0.0, gravity))
        assert Loop(elsewhere, model.law).margins(gains).ms < 1.6
