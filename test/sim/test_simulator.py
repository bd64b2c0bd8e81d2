from dataclasses import replace

import numpy as np
import pytest

from meta_agent_ros.errors import InputError
from meta_agent_ros.hardware.motion.trajectory import Trajectory
from meta_agent_ros.hardware.profile import HardwareProfile, load_profile
from meta_agent_ros.hardware.profile.controller import Gains
from meta_agent_ros.sim.settings import SimSettings
from meta_agent_ros.sim.simulator import SimulatedJoints

PROFILE = load_profile("bench_arm")
NAMES = ["waist", "shoulder", "elbow"]
FOREARM_WEIGHT = 1.0 * 9.81 * 0.15  # N m, when level


def joints_with(delay=0.0, **elbow):
    return SimulatedJoints(PROFILE, SimSettings(delay=delay, joints={"elbow": elbow}))


def run(joints, seconds):
    """Rows of the elbow's measured position, measured velocity, effort and true position."""
    rows = []
    for _ in range(round(seconds / joints.controllers.period)):
        joints.cycle()
        rows.append([*(table[2] for table in joints.state()[1:]), joints.arm.link_state()[0, 2]])
    return np.array(rows)


def elbow_to(position, seconds):
    return Trajectory.from_arrays(NAMES, [seconds], [[0, 0, position]], np.zeros((1, 3)))


def test_gravity_makes_a_proportional_joint_sag():
    sag = run(joints_with(gains={"kp": 30, "kd": 2}, friction=0), 0.1)[-1, 3]
    assert 30 * sag == pytest.approx(FOREARM_WEIGHT * np.cos(sag), rel=1e-3)


def test_friction_holds_a_joint_that_gravity_cannot_move():
    assert abs(run(joints_with(gains={"kp": 0}, friction=3), 1)[-1, 3]) < 2e-3


def test_effort_follows_the_parallel_law_on_the_cubic_from_the_measured_state():
    joints = joints_with(gains={"kp": 20, "ki": 10, "kd": 2})
    start, held = joints.controllers.measured[0, 2], joints.arm.holding_effort()[2]
    joints.controllers.follow("arm", elbow_to(0.5, 1.0))
    position, velocity, effort, _ = run(joints, 0.9).T
    t = np.arange(len(effort)) * 0.002
    error = start + 0.5 * (3 * t**2 - 2 * t**3) - position
    law = 20 * error + held + 10 * np.cumsum(error) * 0.002 + 2 * (3 * (t - t**2) - velocity)
    assert effort == pytest.approx(law, abs=1e-6)


def test_controller_checks_no_limit_so_the_true_motion_shows_them_passed():
    joints = joints_with(gains={"kp": 200, "ki": 1, "kd": 8})
    joints.controllers.follow("arm", elbow_to(3.1, 0.1))
    assert np.abs(run(joints, 1)[:, 2]).max() == 40
    passed = {f.quantity for f in joints.truth.violations(PROFILE.limits) if f.joint == "elbow"}
    assert passed == {"position", "velocity", "acceleration"}


def test_encoder_is_late_and_noisy():
    joints = joints_with(delay=0.01, position_noise=1e-4)
    joints.controllers.follow("arm", elbow_to(1.0, 1.0))
    measured, _, _, true = run(joints, 1).T
    assert np.std(measured[6:] - true[:-6]) == pytest.approx(1e-4, rel=0.15)


def test_backlash_lets_the_link_hang_below_its_encoder():
    measured, _, _, true = run(joints_with(backlash=0.02), 1)[-1]
    assert true - measured == pytest.approx(0.01, abs=1e-3)


def test_new_integral_gain_causes_no_bump():
    joints = joints_with(gains={"kp": 20, "ki": 10, "kd": 2})
    before = run(joints, 0.2)[-1, 2]
    joints.controllers.set_gains("elbow", Gains(20, 500, 2))
    assert run(joints, 0.002)[-1, 2] == pytest.approx(before, abs=0.01)


def test_controller_refuses_what_the_real_one_does():
    controllers = joints_with().controllers
    assert (
        controllers.follow("arm", Trajectory.from_arrays(["elbow"], [1], [0]))
        == "joints are missing"
    )
    assert "velocity" in controllers.follow(
        "arm", replace(elbow_to(0, 1), values=np.ones((3, 3, 1)))
    )
    assert "past" in controllers.follow("arm", elbow_to(0, 1), delay=-2)


def test_encoder_reads_whole_counts_and_differences_them():
    joints, count = joints_with(encoder_bits=12, velocity_filter=0), 2 * np.pi / 2**12
    joints.controllers.follow("arm", elbow_to(1.0, 1.0))
    position, velocity, _, true = run(joints, 1).T
    assert position / count == pytest.approx(np.round(position / count), abs=1e-6)
    assert velocity[1:] == pytest.approx(np.diff(position) / 0.002)
    assert np.abs(position[1:] - true[:-1]).max() <= count / 2


def test_ideal_servos_are_stable_at_100_hz_beside_a_joint_that_is_not_theirs():
    data = PROFILE.model_dump()
    data["controllers"]["arm"]["rate"] = 100
    light = {name: {"rotor_inertia": 0.001} for name in NAMES}
    light["elbow"]["gains"] = {"kp": 6, "ki": 3, "kd": 1.2}
    joints = SimulatedJoints(HardwareProfile.model_validate(data), SimSettings(joints=light))
    joints.controllers.follow("arm", Trajectory.from_arrays(NAMES, [2], [[1, -1, 0]], [[0, 0, 0]]))
    run(joints, 3)
    assert joints.arm.link_state()[0, :2] == pytest.approx([1, -1], abs=1e-3)
    assert not joints.truth.violations(PROFILE.limits)


def test_inactive_controller_drops_its_commands_and_reports_nothing():
    joints = joints_with()
    joints.controllers.set_active("arm", False)
    joints.controllers.follow("arm", elbow_to(1.0, 0.5))
    assert abs(run(joints, 1)[-1, 3]) < 1e-3 and not joints.controllers.reports(1.0)


def test_a_share_of_commands_is_lost():
    joints, arrived = SimulatedJoints(PROFILE, SimSettings(command_loss=0.3)), 0
    for _ in range(200):
        run(joints, 0.004)
        joints.controllers.follow("arm", elbow_to(0.0, 1.0))
        run(joints, 0.002)
        arrived += joints.controllers.reports(0.0)["arm"].elapsed == 0
    assert 120 < arrived < 160


@pytest.mark.parametrize(
    ("controllers", "cause"),
    [
        ({"arn": {}}, "controllers.arn"),
        ({"arm": {"parameters": {"cmd_timeout": 1}}}, "cmd_timeout: not a parameter"),
        ({"arm": {"parameters": {"gains": {"elbow": {"i_clamp": "x"}}}}}, "i_clamp: expected"),
        ({"arm": {"parameters": {"command_interfaces": ["torque"]}}}, "command_interfaces"),
    ],
)
def test_a_controller_setting_that_would_be_ignored_is_refused(controllers, cause):
    with pytest.raises(InputError, match=cause):
        SimulatedJoints(PROFILE, SimSettings(controllers=controllers))
