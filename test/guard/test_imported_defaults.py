"""What a profile leaves unsaid never counts as safe, and the controllers move one body."""

import numpy as np
import pytest

from meta_agent_ros.guard.checks.derived import derivations
from meta_agent_ros.hardware.motion.trajectory import Trajectory

from support.imported_robots import imported_robot, joint, truth

ARM = {"arm": ("trajectory", ["j"])}
POST = [("post", [0.1, 0.1, 1], [0, 1, 0])]  # which the link meets at about 1.5 rad
TIMES = np.arange(1, 101) / 100
PLACES = (TIMES - np.sin(2 * np.pi * TIMES) / (2 * np.pi))[:, None]  # 1 rad in 1 s
SPEEDS = (1 - np.cos(2 * np.pi * TIMES))[:, None].round(9)


def swing(name, goal, seconds):
    return Trajectory.from_arrays([name], [seconds], [goal], [0], [0])


@pytest.mark.parametrize(
    ("effort", "limit", "source"), [(40, 5, "effort and inertia"), (0, 10, "stop_time")]
)
def test_missing_acceleration_limit_is_derived_and_shown(effort, limit, source, tmp_path):
    profile = imported_robot(tmp_path, [joint("j", effort=effort)], ARM).profile
    assert profile.limits["j"].max_acceleration == pytest.approx(limit, rel=0.01)
    assert source in " ".join(derivations(profile))


def test_jump_in_velocity_costs_torque(tmp_path):
    robot = imported_robot(tmp_path, [joint("j")], ARM)
    line = Trajectory.from_arrays(["j"], [1.0], [[1.9]])
    assert not robot.validate(line, exact=True).accepted
    assert robot.execute(line).completed and truth(robot, "j")["max_effort"] < 40


@pytest.mark.parametrize(("sections", "passes"), [({}, False), ({"collision": False}, True)])
def test_fixed_obstacle_in_the_urdf_is_checked_unless_the_profile_says_not(
    sections, passes, tmp_path
):
    robot = imported_robot(tmp_path, [joint("j")], ARM, POST, **sections)
    assert robot.validate(swing("j", 2, 5)).accepted == passes
    assert robot.validate(swing("j", -2, 5)).accepted


@pytest.mark.parametrize("kind", ["position", "velocity"])
def test_stream_halts_short_of_an_obstacle_with_no_acceleration_limit_stated(kind, tmp_path):
    robot = imported_robot(tmp_path, [joint("j")], {"arm": (kind, ["j"])}, POST)
    values = np.arange(200) * 0.015 if kind == "position" else np.full(200, 1.5)
    robot.stream("arm", values[:, None], settle=0.5)
    assert 1.2 < truth(robot, "j")["max_position"] < 1.5


@pytest.mark.parametrize(("kind", "values"), [("position", PLACES), ("velocity", SPEEDS)])
def test_stream_is_slowed_to_the_torque_that_there_is(kind, values, tmp_path):
    heavy = joint("j", acceleration=10, effort=30)
    robot = imported_robot(tmp_path, [heavy], {"arm": (kind, ["j"])})
    robot.stream("arm", values, settle=1)
    assert truth(robot, "j")["max_effort"] < 30 and truth(robot, "j")["position"] > 0.5


def test_torque_allows_for_the_motion_of_another_controller(tmp_path):
    rail = joint("rail", kind="prismatic", axis="0 1 0", mass=200, effort=5000, acceleration=5)
    arm = joint("j", "rail_link", offset="0 0 0.5", effort=30, acceleration=5)
    robot = imported_robot(tmp_path, [rail, arm], ARM | {"rail": ("trajectory", ["rail"])})
    moves = [
        Trajectory.from_arrays([n], TIMES, 0.42 * PLACES, 0.42 * SPEEDS) for n in ("rail", "j")
    ]
    assert robot.validate(moves[1], exact=True).accepted
    assert robot.guard.submit(moves[0]).verdict.accepted
    assert "effort" in robot.guard.submit(moves[1], exact=True).verdict.message


def test_two_controllers_cannot_take_the_tool_through_a_zone_that_each_alone_misses(tmp_path):
    slide = {"kind": "prismatic", "effort": 900, "acceleration": 5}
    x, y = joint("x", axis="1 0 0", **slide), joint("y", "x_link", axis="0 1 0", **slide)
    zone = {"person": {"min": [0.3, 0.3, -1], "max": [0.7, 0.7, 1]}}
    controllers = {name: ("trajectory", [name]) for name in "xy"}
    sections = {"workspace": {"tool": "y_link", "keep_out": zone}, "collision": False}
    robot = imported_robot(tmp_path, [x, y], controllers, **sections)
    assert robot.validate(swing("y", 1, 2)).accepted
    assert robot.guard.submit(swing("x", 1, 2)).verdict.accepted
    assert "person" in robot.guard.submit(swing("y", 1, 2)).verdict.message


def test_slow_control_loop_gets_timeouts_that_suit_it(tmp_path):
    robot = imported_robot(tmp_path, [joint("j")], ARM, rate=10)
    assert robot.profile.safety.state_timeout == 0.35 and robot.profile.safety.latency == 0.15


def test_stream_within_the_limits_is_only_delayed(tmp_path):
    robot = imported_robot(tmp_path, [joint("j", effort=200)], {"arm": ("position", ["j"])})
    motion = robot.stream("arm", 0.8 * PLACES, settle=0.3)
    sent = np.array([values[0] for _, values in robot.sent])
    assert motion.verdict.message == "accepted"
    assert sent.max() == pytest.approx(0.8, abs=1e-3) and np.diff(sent).min() > -1e-4
    assert truth(robot, "j")["max_velocity"] == pytest.approx(1.6, rel=0.02)


@pytest.mark.parametrize("kind", ["position", "trajectory"])
def test_far_first_target_is_approached_slowly_and_degrees_are_rejected(kind, tmp_path):
    robot = imported_robot(tmp_path, [joint("j")], {"arm": (kind, ["j"])})

    def send(target):
        if kind == "position":
            return robot.guard.stream("arm", [target])
        return robot.guard.submit(Trajectory.from_arrays(["j"], [0.02], [target])).verdict

    assert "far outside its range" in send(90.0).message
    for _ in range(40):
        assert "approached slowly" in send(1.2).message
        robot.wait(0.02)
    assert 0.1 < truth(robot, "j")["max_velocity"] < 0.35


def test_far_target_that_moves_on_is_still_approached_slowly(tmp_path):
    robot = imported_robot(tmp_path, [joint("j")], {"arm": ("position", ["j"])})
    robot.stream("arm", 1 + TIMES[:, None])
    assert 0.1 < truth(robot, "j")["max_velocity"] < 0.35


@pytest.mark.parametrize("speed", [0.2, 1.0])
def test_stream_halts_while_a_weak_joint_can_still_hold_its_link(speed, tmp_path):
    """Its 59 N m of weight come to bear as it leaves the vertical, which it sets out from."""
    weak = joint("j", axis="0 1 0", effort=45)
    robot = imported_robot(tmp_path, [weak], {"arm": ("velocity", ["j"])}, start=-1.4)
    assert "j: in some poses the weight" in " ".join(derivations(robot.profile))
    robot.stream("arm", np.full((round(100 / speed), 1), speed), settle=1)
    assert -1.2 < truth(robot, "j")["max_position"] < -0.7 and not robot.stop_reason()
    assert truth(robot, "j")["max_effort"] < 45


@pytest.mark.parametrize("effort", [0.05, 3.0])
def test_efforts_that_keep_coming_do_not_creep_into_an_obstacle(effort, tmp_path):
    hold = {"hold": {"j": {"kp": 3200, "kd": 320}}, "gravity_compensated": False}
    robot = imported_robot(tmp_path, [joint("j")], {"arm": ("effort", ["j"])}, POST, hold, 1.46)
    for push in [effort] * 500 + [-3.0] * 50:
        robot.guard.stream("arm", [push])
        robot.wait(0.01)
    assert 1.47 < truth(robot, "j")["max_position"] < 1.497
    assert truth(robot, "j")["velocity"] < -0.1
