"""Feed-forward and clamps under the lease, and the efforts that the guard fills in."""

from pathlib import Path

import numpy as np
import pytest
import yaml

from meta_agent_ros.experience.store import ExperienceStore
from meta_agent_ros.hardware.control.terms import with_terms
from meta_agent_ros.hardware.motion.trajectory import Trajectory
from meta_agent_ros.store.database import Database
from meta_agent_ros.tuning.run import TuneRequest, tune

from support.control_arm import GOOD, HOME, JOINTS, SLUGGISH, described, each_joint, simulated

MODELS = {
    joint: {"added_inertia": rotor, "damping": 0.2, "friction": 0.4}
    for joint, rotor in zip(JOINTS, (0.15, 0.2, 0.08), strict=True)
}


@pytest.fixture
def store(tmp_path):
    with Database(tmp_path) as database:
        yield ExperienceStore(database)


def bounded(profile, settings, **bounds):
    arm = profile["controllers"]["arm"]
    arm["gains"] = {joint: stated | bounds for joint, stated in arm["gains"].items()}
    return simulated(profile, settings)


def law(robot, joint="elbow"):
    return robot.tunable_controller(joint)[1].law(joint)


def test_a_term_is_leased_only_within_its_bounds_and_a_stop_takes_it_back():
    robot = bounded(*described("velocity"), ff_velocity_scale=[0, 1.2])
    gains = robot.gains("elbow")
    for term in ("ff_velocity_scale", 1.3), ("i_clamp_max", 1.0), ("u_clamp_max", 1.0), ("kp", 1.0):
        assert not robot.lease_gains("elbow", with_terms(gains, (term,))).accepted
    assert robot.lease_gains("elbow", with_terms(gains, (("ff_velocity_scale", 1.0),))).accepted
    assert law(robot).velocity_feedforward == 1 and robot.gains("elbow") == gains
    robot.stop("test")
    assert law(robot).velocity_feedforward == 0


def test_the_velocity_term_is_set_saved_and_undone(store):
    robot = bounded(*described("velocity", SLUGGISH), ff_velocity_scale=[0, 1.2])
    result = tune(robot, TuneRequest(("elbow",)), experience=store)
    assert law(robot).velocity_feedforward == pytest.approx(1, abs=0.05), result.message
    fed, without = store.recent(kind="trial")[:2]
    assert fed.metrics["iae"] < without.metrics["iae"] / 3
    (node,) = yaml.safe_load(Path(result.gains_path).read_text()).values()
    saved = node["ros__parameters"]
    assert saved["gains.elbow.ff_velocity_scale"] == law(robot).velocity_feedforward
    assert tune(robot, TuneRequest((), undo=True), experience=store).success
    assert law(robot).velocity_feedforward == 0 and robot.gains("elbow").kp == 4
    assert not robot.simulator.violations()


def test_an_integral_clamp_below_the_load_is_widened_where_the_profile_allows(store):
    robot = bounded(*described("effort", SLUGGISH, 17, each_joint(i_clamp=1.0)), i_clamp=[0, 40])
    result = tune(robot, TuneRequest(("shoulder",), write_report=False), experience=store)
    assert 10 < law(robot, "shoulder").integral_clamp[1] <= 40, result.message
    assert robot.gains("shoulder").ki > 1000 and not robot.simulator.violations()
    assert tune(robot, TuneRequest((), undo=True), experience=store).success
    assert law(robot, "shoulder").integral_clamp == (-1, 1)


def fast_move(models, watch=None, exact=False):
    profile, settings = described("effort", GOOD)
    profile["controllers"]["arm"]["feedforward"] = models
    robot = simulated(profile, settings)
    there = [robot.state()[joint].position + 0.5 for joint in JOINTS]
    move = Trajectory.from_arrays(JOINTS, [0.7], [there], [[0] * 3], [[0] * 3])
    return robot, robot.execute(move, settle=0.6, watch=watch, exact=exact)


def sent_efforts(robot):
    return [t.efforts for _, t in robot._wiring.sent if t.efforts is not None]


def test_the_guards_efforts_cut_the_tracking_error_and_leave_none_at_rest():
    (_, alone), (robot, fed) = fast_move({}), fast_move(MODELS)
    errors = [np.abs(m.recording.reference - m.recording.position).max(0) for m in (fed, alone)]
    assert (errors[0] < errors[1] / 2).all()
    assert not sent_efforts(robot)[-1][:, -1].any() and not robot.simulator.violations()


def test_the_suggested_line_cuts_the_error_of_a_stiff_joint_to_a_third(store):
    stiff = {"effort": [(430, 4000, 28), *GOOD["effort"][1:]]}
    profile, settings = described("effort", stiff, 20)
    request = TuneRequest(("waist",), write_report=False, identify_only=True)
    said, errors = tune(simulated(profile, settings), request, experience=store).message, []
    for models in {}, yaml.safe_load(said.split("`")[1]):
        profile["controllers"]["arm"]["feedforward"] = models
        move = Trajectory.from_arrays(JOINTS, [0.75], [[0.6, *HOME[1:]]], [[0] * 3], [[0] * 3])
        seen = simulated(profile, settings).execute(move, settle=0.6).recording
        errors.append(np.abs(seen.reference - seen.position)[:, 0].sum())
    assert errors[1] < errors[0] / 3


def test_a_stop_fades_the_efforts_out():
    robot, motion = fast_move(
        MODELS, lambda seen: "halt" if seen.time.max(initial=0) > 0.2 else None
    )
    stop = sent_efforts(robot)[-1]
    assert motion.reason == "halt" and stop.any() and not stop[:, -1].any()
    assert not robot.simulator.violations()


def test_no_efforts_are_sent_past_the_limit_or_with_an_experiment():
    heavy = {"elbow": {"added_inertia": 100}}
    for robot, motion in fast_move(heavy), fast_move(MODELS, exact=True):
        assert motion.verdict.accepted and not sent_efforts(robot)
