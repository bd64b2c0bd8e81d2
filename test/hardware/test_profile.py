import math

import pytest

from meta_agent_ros.errors import InputError
from meta_agent_ros.hardware.motion.states import JointStates
from meta_agent_ros.hardware.profile import HardwareProfile, load_profile
from meta_agent_ros.share import share_dir

TEXT = """\
name: arm
joints:
  elbow:
    type: revolute
    min_position: -90°
    max_position: 90 deg
    max_velocity: 30 rpm
    max_effort: 40 Nm
sensors:
  motor:
    topic: /elbow/temperature
    type: sensor_msgs/msg/Temperature
    field: temperature
    max: 70 degC
    timeout: 1e-1
"""
SHIPPED = [p for p in (share_dir() / "hardware_profiles").glob("*.yaml") if ".sim" not in p.name]


@pytest.fixture
def load(tmp_path):
    def load_text(text):
        (tmp_path / "arm.yaml").write_text(text)
        return load_profile(tmp_path / "arm.yaml")

    return load_text


def test_limits_become_si_and_a_temperature_stays_in_its_messages_unit(load):
    profile = load(TEXT)
    assert profile.joints["elbow"].max_velocity == pytest.approx(math.pi)
    assert (profile.sensors["motor"].max, profile.sensors["motor"].timeout) == (70, 0.1)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "max_velocity",
            "max_velocty",
            ":7: joints.elbow.max_velocty: unknown key; did you mean max_velocity",
        ),
        ("sensors:", "  elbow: {}\nsensors:", ":9: joints.elbow: repeated key, first on line 3"),
        ("30 rpm", "30 m/s", ":7: joints.elbow.max_velocity: '30 m/s' has the wrong dimension"),
        ("-90°", "100°", ":5: joints.elbow.min_position: 1.74533 is not below max_position"),
        ("40 Nm", ".nan", ":8: joints.elbow.max_effort: nan is not a finite number"),
        ("40 Nm", "-1", ":8: joints.elbow.max_effort: Input should be greater than 0"),
        ("revolute", "prismatic", ":5: joints.elbow.min_position: '-90°' has the wrong dimension"),
        ("revolute", "continuous", ":5: joints.elbow.min_position: a continuous joint has no"),
        ("70 degC", "70", ":14: sensors.motor.max: 70 could be degC or K"),
        ("70 degC", "70 V", ":14: sensors.motor.max: '70 V' has the wrong dimension"),
        ("name: arm", "name: arm\nversion: 2", ":2: version"),
        ("    type: revolute", "\ttype: revolute", ":4: not valid YAML"),
        (
            "sensors:",
            "actuators: {m: {joint: knee}}\nsensors:",
            ":9: actuators.m.joint: knee is not in",
        ),
        ("sensors:", "urdf: gone.urdf\nsensors:", ":9: urdf: "),
    ],
)
def test_mistake_is_refused_with_its_file_line_and_cause(load, old, new, message):
    with pytest.raises(InputError) as refusal:
        load(TEXT.replace(old, new))
    assert f"arm.yaml{message}" in str(refusal.value)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("- 1", "keys and values"),
        ("a: " + "[" * 10_000, "nested deeper|nesting depth"),
        (
            "a0: &a0 [1, 1]\n"
            + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 40)),
            "more than",
        ),
        ("a0: &a0 [1]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 99)), "deeper"),
        ("a: &a [*a]", "unknown alias"),
        ("name: !run rm", "cannot read !run"),
        ("9" * 10**6 + "x", "keys and values"),
    ],
    ids=range(8),
)
def test_hostile_yaml_is_refused(load, text, cause):
    with pytest.raises(InputError, match=cause):
        load(text)


def test_spelling_case_and_merge_keys_do_not_change_the_hash_but_a_limit_does(load):
    respelt = TEXT.replace("type: revolute", "<<: {Type: Revolute}").replace("40 Nm", "40 N*m")
    assert load(respelt).hash == load(TEXT).hash != load(TEXT.replace("40", "41")).hash


def test_actuator_narrows_its_joint_through_the_gear(load):
    motor = "actuators: {m: {joint: elbow, gear_ratio: 100, max_velocity: 2000 rpm, max_effort: 1}}"
    elbow = load(TEXT + motor).limits["elbow"]
    assert (elbow.max_velocity, elbow.max_effort) == (pytest.approx(2 * math.pi / 3), 40)


@pytest.mark.parametrize("path", SHIPPED, ids=lambda path: path.stem)
def test_shipped_profile_is_complete_and_survives_the_trip_through_json(path):
    profile = load_profile(path.stem)
    assert not profile.missing_limits()
    assert HardwareProfile.model_validate_json(profile.model_dump_json()) == profile


def test_states_from_several_publishers_merge_by_name_each_with_its_own_age():
    states = JointStates({"a", "b"}, timeout=0.1)
    states.update(["b", "other"], [2.0, 0.0], [0.5, 0.0], [], 1.0)
    states.update(["a"], [1.0], [], [], 1.05)
    states.update(["a"], [1.1], [], [], 1.15)
    states.update(["a"], [7.0], [], [], 1.10)
    assert states.latest["b"][:2] == (2.0, 0.5)
    assert math.isnan(states.latest["b"].effort)
    assert states.latest["a"][:2] == (1.1, pytest.approx(1.0))
    assert list(states.fresh(1.2)) == ["a"]
