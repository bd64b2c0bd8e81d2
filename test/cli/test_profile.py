import json
import math

import pytest

from meta_agent_ros.hardware.profile import load_profile

URDF = """<robot name="rig" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <link name="base"/><link name="one"/><link name="two"/><link name="three"/>
  <joint name="lift" type="revolute"><parent link="base"/><child link="one"/>
    <limit lower="-2" upper="2" velocity="3" effort="10"/>
    <safety_controller soft_lower_limit="-1.9" soft_upper_limit="2.5" k_velocity="1"/></joint>
  <joint name="spin" type="continuous"><parent link="one"/><child link="two"/>
    <limit lower="-1" upper="1" velocity="0" effort="0"/></joint>
  <joint name="twin" type="revolute"><parent link="two"/><child link="three"/>
    <limit lower="-3" upper="9" velocity="9" effort="1"/>
    <mimic joint="lift" multiplier="-2"/></joint>
</robot>"""
CONTROLLERS = """
controller_manager:
  ros__parameters:
    update_rate: 250
    arm: {type: joint_trajectory_controller/JointTrajectoryController}
    wheel: {type: velocity_controllers/JointGroupVelocityController}
    grip: {type: position_controllers/GripperActionController}
arm: {ros__parameters: {joints: [lift], allow_partial_joints_goal: true}}
wheel: {ros__parameters: {joints: [spin]}}
"""


@pytest.fixture
def imported(cli, tmp_path):
    def run(urdf=URDF, name="rig.urdf", *more, **files):
        (tmp_path / name).write_text(urdf)
        options = ["--urdf", tmp_path / name, "-o", tmp_path / "rig.yaml", "--json", *more]
        for option, text in files.items():
            (tmp_path / option).write_text(text)
            options += [f"--{option}", tmp_path / option]
        code, out, err = cli("profile", "import", *options)
        return json.loads(out) if code == 0 else code, err

    return run


def test_tightest_limit_wins_and_what_is_missing_is_named(imported):
    profile, warnings = imported()
    lift, spin = profile["joints"]["lift"], profile["joints"]["spin"]
    assert (lift["min_position"], lift["max_position"], lift["max_velocity"]) == (-1.9, 1.5, 3)
    assert {spin[key] for key in ("max_position", "max_velocity", "max_effort")} == {None}
    assert "warning: spin: no max_velocity" in warnings


@pytest.mark.parametrize(
    ("limits", "velocity"),
    [
        ("joint_limits: {lift: {has_velocity_limits: true, max_velocity: 2}}", 2),
        ("joint_limits: {lift: {has_velocity_limits: false, max_velocity: 2}}", 3),
        ("joint_limits: {lift: {has_velocity_limits: true, max_velocity: 4}}", 3),
        ("joint_limits: {lift: {max_velocity: !degrees 90.0}}", math.pi / 2),
        ("/**: {ros__parameters: {joint_limits: {lift: {max_velocity: 1e-1}}}}", 0.1),
    ],
)
def test_each_dialect_of_joint_limits_is_read(imported, limits, velocity):
    profile, _ = imported(limits=limits)
    assert profile["joints"]["lift"]["max_velocity"] == pytest.approx(velocity)


def test_controllers_are_taken_over_or_named_as_skipped(imported, tmp_path):
    _, warnings = imported(controllers=CONTROLLERS)
    controllers = load_profile(tmp_path / "rig.yaml").controllers
    assert {name: (c.kind, c.topic, c.rate) for name, c in controllers.items()} == {
        "arm": ("trajectory", "arm/joint_trajectory", 250),
        "wheel": ("velocity", "wheel/commands", 250),
    }
    assert controllers["arm"].allow_partial_joints_goal and "grip: " in warnings


def test_xacro_is_expanded_with_its_arguments(imported):
    xacro = URDF.replace('velocity="3"', 'velocity="${$(arg speed) / 2}"')
    profile, _ = imported(xacro, "rig.urdf.xacro", "--xacro-arg", "speed:=5")
    assert profile["joints"]["lift"]["max_velocity"] == 2.5


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("${9**9**9}", "more than 1 s of CPU time"),
        ("${'x' * 2**31}", "more than 1 GiB of memory"),
        ("${'x' * 2**25}", "expands to more than 16 MiB"),
        ("${reach}", "'reach' is not defined"),
    ],
)
def test_xacro_that_does_not_end_or_fit_is_refused(imported, monkeypatch, body, cause):
    if "CPU" in cause:
        monkeypatch.setattr("meta_agent_ros.hardware.importing.xacro_process.MAX_CPU_SECONDS", 1)
    code, error = imported(URDF.replace("</robot>", f"<a>{body}</a></robot>"), "rig.xacro")
    assert code == 2 and "rig.xacro: xacro: " in error and cause in error


def test_inertia_that_is_nested_without_end_is_replaced(imported):
    deep = f'<link name="one"><inertial>{"<a>" * 5000}{"</a>" * 5000}</inertial></link>'
    assert "inertia is impossible" in imported(URDF.replace('<link name="one"/>', deep))[1]


def test_pid_controller_whose_interfaces_are_no_list_is_skipped(imported):
    text = CONTROLLERS.replace("GripperActionController", "PidController")
    text += "grip: {ros__parameters: {reference_and_state_interfaces: 1}}"
    assert "grip: give the file that sets its reference_and" in imported(controllers=text)[1]


def test_profile_that_was_edited_by_hand_is_kept(imported, tmp_path):
    (tmp_path / "rig.yaml").write_text("name: mine")
    imported()
    assert (tmp_path / "rig.yaml.bak").read_text() == "name: mine"


@pytest.mark.parametrize(
    ("urdf", "files", "cause"),
    [
        (URDF[:200], {}, "rig.urdf"),
        (URDF.replace('velocity="3"', 'velocity="fast"'), {}, "fast"),
        (URDF, {"limits": "joint_limits:\n  lift: {max_velocity: 2 kg}"}, "limits:2"),
        (URDF, {"limits": "speed: 2"}, "no joint_limits"),
        (URDF.replace('"-2"/>', '"inf"/>'), {}, "twin: its <mimic> needs finite numbers"),
        (URDF.replace("</robot>", "<joint/>" * 1000 + "</robot>"), {}, "more than 1000 joints"),
    ],
    ids=range(6),
)
def test_bad_file_is_refused_and_nothing_is_written(imported, tmp_path, urdf, files, cause):
    code, error = imported(urdf, **files)
    assert code == 2 and cause in error and not (tmp_path / "rig.yaml").exists()


def test_show_prints_si_limits_with_null_where_unset(cli):
    code, out, _ = cli("profile", "show", "ur5", "--json")
    elbow = json.loads(out)["joints"]["elbow_joint"]
    assert (code, elbow["max_position"], elbow["max_jerk"]) == (0, pytest.approx(math.pi), None)
    assert "elbow_joint" in cli("profile", "show", "ur5")[1]
