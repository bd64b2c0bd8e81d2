"""A false joint state stops the robot on its reference, and is named."""

import itertools

import pytest

from support.control_arm import described, guarded, simulated
from support.imported_robots import truth

FAULTS = {
    "zeros": (lambda number, now, _: [0.0] * 3 if not number else now, "false state of zeros"),
    "steady zeros": (lambda *_: [0.0] * 3, "false state of zeros"),
    "leap": (lambda _, now, __: [now[0] - 1, *now[1:]], "it leapt"),
    "rival": (lambda number, now, _: now if number % 9 else [1.5] * 3, "second publisher"),
    "frozen": (lambda _, __, first: first, "frozen state"),
}


def falsify(robot, positions):
    joints, numbers = robot.simulator.joints, itertools.count()
    true_state, first = joints.state, joints.state()[1]

    def state():
        names, position, *rates = true_state()
        return names, positions(next(numbers), position, first), *rates

    joints.state = state


def drive(robot, seconds):
    """The waist, at about 0.3 rad/s."""
    kind = robot.profile.controllers["arm"].kind
    if kind == "trajectory" and not robot.sent:
        assert robot.guard.move({"waist": 1.9}, 0.15).verdict.accepted
    for _ in range(round(seconds / 0.01)):
        if kind == "velocity":
            robot.guard.stream("arm", [0.3, 0, 0])
        robot.wait(0.01)


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("arm", [described("effort"), guarded("velocity", adapt=True)])
def test_false_state_is_named_and_throws_nothing(arm, fault):
    robot, (positions, name) = simulated(*arm), FAULTS[fault]
    drive(robot, 1)
    falsify(robot, positions)
    drive(robot, 1)
    assert name in robot.stop_reason()
    assert max(truth(robot, each)["max_velocity"] for each in robot.profile.joints) < 0.4
    assert abs(truth(robot, "waist")["velocity"]) < 0.01


@pytest.mark.parametrize(("fault", "is_reset"), [("leap", True), ("rival", False)])
def test_reset_believes_a_new_home_but_not_two_publishers(fault, is_reset):
    robot = simulated(*described("position"))
    robot.wait(0.1)
    falsify(robot, FAULTS[fault][0])
    robot.wait(1.5)
    assert robot.stop_reason()
    assert (robot.guard.supervisor.reset() == "") == is_reset
