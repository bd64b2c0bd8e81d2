"""A change of gains does not jolt a joint that stands off its command."""

from dataclasses import astuple

import numpy as np
import pytest

from meta_agent_ros.guard.gains.ramp import ramp
from meta_agent_ros.hardware.motion.trajectory import Trajectory
from meta_agent_ros.hardware.profile.controller import Gains
from meta_agent_ros.sim.robot import SimulatedRobot

from support.guard_bench import OLD_GAINS, Bench, move

SLUGGISH, STIFF, HIGHER = Gains(6, 3, 1.2), Gains(500, 5000, 12), Gains(100, 50, 5)


def leave_the_elbow_off_its_command(robot):
    there = Trajectory.from_arrays(["elbow"], [1.2], [1.5], [0], [0])
    assert robot.execute(there, settle=0.1).ran_to_end
    assert abs(robot.state()["elbow"].position - 1.5) > 0.02


def lagging_bench():
    bench = Bench()
    assert bench.guard.submit(move(0.05, 0.5)).verdict.accepted
    bench.wait(0.6)
    return bench


@pytest.mark.parametrize("through_the_guard", [True, False])
def test_stiff_gains_pass_a_limit_unless_the_guard_writes_them(through_the_guard):
    robot = SimulatedRobot.load("bench_arm")
    leave_the_elbow_off_its_command(robot)
    if through_the_guard:
        assert robot.lease_gains("elbow", STIFF).accepted
    else:
        robot.simulator.joints.controllers.set_gains("elbow", STIFF)
    assert robot.gains("elbow") == STIFF
    robot.wait(0.5)
    passed = {finding.quantity for finding in robot.simulator.violations()}
    assert passed == (set() if through_the_guard else {"acceleration"})


def test_stiff_gains_come_back_gently_after_a_trial_of_soft_ones():
    robot = SimulatedRobot.load("bench_arm")
    robot.simulator.joints.controllers.set_gains("elbow", STIFF)
    assert robot.lease_gains("elbow", SLUGGISH).accepted
    leave_the_elbow_off_its_command(robot)
    robot.release_gains("elbow")
    assert robot.gains("elbow") == STIFF
    robot.wait(0.5)
    assert not robot.simulator.violations()


@pytest.mark.parametrize("old", [SLUGGISH, Gains(0, 0, 0), Gains(6, 9000, 20)])
@pytest.mark.parametrize("error", [0.01, np.inf])
def test_every_step_lies_between_the_old_gains_and_the_new(old, error):
    steps = np.array([astuple(gains) for gains in [old, *ramp(old, STIFF, error, 8)]])
    assert 10 < len(steps) <= 101 and tuple(steps[-1]) == astuple(STIFF)
    assert (np.diff(steps, axis=0) * (steps[-1] - steps[0]) > 0).all()


@pytest.mark.parametrize(
    ("old", "new", "error"),
    [
        (STIFF, SLUGGISH, 0.1),
        (STIFF, STIFF, 0.1),
        (SLUGGISH, STIFF, 1e-6),
        (SLUGGISH, STIFF, np.nan),
    ],
)
def test_gains_that_are_no_stiffer_or_meet_no_known_error_are_written_at_once(old, new, error):
    assert ramp(old, new, error, 8) == [new]


def test_a_lease_is_granted_and_can_be_committed_only_after_the_last_step():
    bench = lagging_bench()
    answers = bench.lease(HIGHER)
    bench.wait(0.2, "me")
    assert OLD_GAINS.kp < bench.gains.kp < HIGHER.kp and not answers
    assert not bench.guard.leases.commit("a", "me").accepted
    bench.wait(1, "me")
    assert bench.gains == HIGHER and answers[0].accepted
    assert bench.guard.leases.commit("a", "me").accepted


@pytest.mark.parametrize("ending", ["stop", "release", "silence"])
def test_a_ramp_that_is_cut_short_ends_in_the_old_gains(ending):
    bench = lagging_bench()
    answers = bench.lease(HIGHER)
    bench.wait(0.2, "me")
    if ending == "stop":
        bench.supervisor.stop("asked for")
    elif ending == "release":
        bench.guard.release_gains("a", "me", bool)
    else:
        bench.controller_answers = False
        bench.wait(3.5, "me")
        bench.controller_answers = True
    bench.wait(2, "me")
    assert bench.gains == OLD_GAINS and not bench.guard.leases.held
    assert [answer.accepted for answer in answers] == [False]


def test_a_release_that_is_sent_again_does_not_cut_the_way_back_short():
    bench, answers = lagging_bench(), []
    bench.gains = HIGHER
    assert bench.lease(OLD_GAINS)[0].accepted
    for _ in range(2):
        bench.guard.release_gains("a", "me", answers.append)
        bench.wait(0.1, "me")
    assert bench.gains.kp < HIGHER.kp and not answers
    bench.wait(2, "me")
    assert bench.gains == HIGHER and [answer.accepted for answer in answers] == [True, True]


def test_a_stop_does_not_wait_for_gains_to_come_back_in_steps():
    bench = lagging_bench()
    bench.gains = HIGHER
    assert bench.lease(OLD_GAINS)[0].accepted
    bench.guard.release_gains("a", "me", bool)
    bench.wait(0.1, "me")
    assert bench.gains.kp < HIGHER.kp
    bench.supervisor.stop("asked for")
    assert bench.gains == HIGHER and not bench.guard.leases.held
