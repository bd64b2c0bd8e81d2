import numpy as np
import pytest

from meta_agent_ros.errors import InputError
from meta_agent_ros.hardware.motion.trajectory import Trajectory
from meta_agent_ros.hardware.profile import HardwareProfile, load_profile
from meta_agent_ros.sim.robot import SimulatedRobot

from support.guard_bench import quantities

# With every joint at zero the arm points along x, with its tool at (0.65, 0, 0.7).


def arm(workspace=None, elbow=None, controllers=None):
    data = load_profile("bench_arm").model_dump()
    data["workspace"] = {"tool": "tool", **(workspace or {})}
    data["joints"]["elbow"] |= elbow or {}
    data["controllers"] = controllers or data["controllers"]
    return SimulatedRobot(HardwareProfile.model_validate(data))


def swing(joint, target, seconds):
    return Trajectory.from_arrays([joint], [seconds], [target], [0], [0])


def test_holding_torque_is_that_of_the_forearm_and_payload():
    verdict = arm({"payload": "2 kg"}, {"max_effort": 5}).validate(swing("elbow", 0.0, 1))
    assert verdict.violations[0].value == pytest.approx(9.81 * (1.0 * 0.15 + 2 * 0.3), rel=1e-3)
    assert verdict.slow_down is None
    assert arm(elbow={"max_effort": 5}).validate(swing("elbow", 0.0, 1)).accepted


def test_torque_to_accelerate_is_rejected_with_a_slow_down_that_passes():
    robot, quick = arm({"payload": 2}, {"max_effort": 7.8}), swing("elbow", -0.5, 0.7)
    verdict = robot.validate(quick)
    assert quantities(verdict) == {"effort"}
    assert robot.validate(quick.slowed(verdict.slow_down)).accepted


def test_tool_speed_is_limited_and_a_planned_move_slows_down_to_keep_it():
    robot = arm({"max_tool_speed": "250 mm/s"})
    (finding,) = robot.validate(swing("waist", 1.0, 2)).violations
    assert (finding.quantity, finding.value) == (
        "tool_speed",
        pytest.approx(0.65 * 1.875 / 2, rel=1e-3),
    )
    motion = robot.move({"waist": 1.0}, speed=1.0)
    assert motion.completed
    assert 0.2 < 0.65 * np.abs(motion.recording.velocity).max() < 0.255


def test_tool_must_stay_in_the_box():
    robot = arm({"box": {"min": [0, -0.3, 0], "max": [1, 0.3, 1]}})
    assert robot.validate(swing("waist", 0.45, 2)).accepted
    assert "workspace box" in robot.validate(swing("waist", 0.5, 2)).message


@pytest.mark.parametrize("y", np.linspace(0.2, 0.4, 9))
def test_zone_thinner_than_the_way_between_samples_is_still_found(y):
    robot = arm({"keep_out": {"foil": {"min": [0, y, 0], "max": [1, y + 1e-5, 1]}}})
    assert "keep-out zone foil" in robot.validate(swing("waist", 1.0, 1)).message


def test_tool_inside_a_zone_may_leave_it_but_not_go_deeper():
    robot = arm({"keep_out": {"wall": {"min": [0, -0.05, 0], "max": [1, 1, 1]}}})
    assert robot.validate(swing("waist", -0.5, 2)).accepted
    assert not robot.validate(swing("waist", 0.2, 2)).accepted


def test_streamed_velocity_stops_before_a_zone():
    jog = {"jog": {"kind": "velocity", "topic": "jog/in", "joints": ["waist"], "ramp": True}}
    robot = arm({"keep_out": {"wall": {"min": [0, 0.4, 0], "max": [1, 1, 1]}}}, controllers=jog)
    assert "wall" in robot.stream("jog", np.full((500, 1), 0.3)).reason
    assert (
        0.2 < 0.65 * np.sin(robot.simulator.true_state()["joints"]["waist"]["max_position"]) < 0.4
    )


def test_tool_that_is_no_link_is_refused():
    with pytest.raises(InputError, match="no link named gripper"):
        arm({"tool": "gripper"})
