"""Descriptions and drivers as makers ship them."""

import math
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from meta_agent_ros.diagnosis.description import Description
from meta_agent_ros.errors import InputError
from meta_agent_ros.guard.checks.body import Body
from meta_agent_ros.hardware.control.settings import ControllerSettings
from meta_agent_ros.hardware.geometry.shapes import link_hulls
from meta_agent_ros.hardware.importing.importer import import_profile
from meta_agent_ros.hardware.importing.urdf import parse_urdf, read_urdf
from meta_agent_ros.hardware.motion.messages import values_of
from meta_agent_ros.hardware.motion.states import JointStates
from meta_agent_ros.hardware.profile import HardwareProfile, load_profile
from meta_agent_ros.hardware.profile.controller import Controller
from meta_agent_ros.validation.verdict import RejectionError

LIMIT = '<limit lower="-1" upper="1" velocity="2" effort="9"/>'


@pytest.fixture
def described(tmp_path):
    def write(version="1.2", origin="", limit=LIMIT, kind="revolute", link="", more=""):
        (path := tmp_path / "arm.urdf").write_text(
            f"""<robot name="arm" version="{version}">
            <link name="base"/><link name="arm">{link}</link><link name="tool"/>
            <joint name="pan" type="{kind}"><parent link="base"/><child link="arm"/>
              <origin {origin}/>{limit}</joint>
            <joint name="flange" type="fixed"><parent link="arm"/><child link="tool"/>
              <origin xyz="0.5 0 0"/></joint>{more}</robot>"""
        )
        return path

    return write


def drafted(path, **options):
    return import_profile(path, path.with_suffix(".yaml"), **options).profile


@pytest.mark.parametrize(
    ("quaternion", "tool"), [("0 0 0.70711 0.70711", (0, 0.5, 0)), ("0 1 0 1", (0, 0, -0.5))]
)
def test_quaternion_turns_what_is_behind_it(described, quaternion, tool):
    path = described(origin=f'quat_xyzw="{quaternion}"')
    data = drafted(path).model_dump() | {"workspace": {"tool": "tool"}}
    body = Body(HardwareProfile.model_validate(data), path)
    assert body.tool_points(np.zeros((1, 1)))[0] == pytest.approx(tool, abs=1e-6)
    published = Description(parse_urdf(path.read_text(), "/robot_description"), "")
    pan, flange = published.transforms({"pan": 0.0})
    assert Rotation.from_quat(pan.rotation).apply(flange.translation) == pytest.approx(
        tool, abs=1e-6
    )


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"version": "1.3"}, "version 1.3"),
        ({"version": "1.0", "origin": 'quat_xyzw="0 0 0 1"'}, "ROS ignores it"),
        ({"origin": 'quat_xyzw="0 0 0 1" rpy="0 0 1"'}, "an rpy too"),
        ({"origin": 'quat_xyzw="0 0 0 0"'}, "joint pan.*four numbers"),
        ({"origin": 'quat_xyzw="0 nan 1 0"'}, "four numbers"),
    ],
)
def test_what_is_not_understood_is_refused(described, options, cause):
    with pytest.raises(InputError, match=cause):
        read_urdf(described(**options))


def test_limits_of_version_1_2_hold(described):
    limit = LIMIT.replace("/>", ' acceleration="5" deceleration="4" jerk="70"/>')
    pan = drafted(described(limit=limit)).joints["pan"]
    assert (pan.max_acceleration, pan.max_jerk) == (4, 70)


def test_capsule_has_its_caps(described):
    shape = '<collision><geometry><capsule radius="0.1" length="0.4"/></geometry></collision>'
    path = described(link=shape)
    (hull,) = link_hulls(read_urdf(path), path, {})["arm"]
    assert np.abs(hull.vertices).max(axis=0) == pytest.approx([0.1, 0.1, 0.3], abs=2e-3)


def test_continuous_joint_keeps_the_range_of_its_command_interface(described):
    ends = '<param name="min">-1</param><param name="max">0.5</param>'
    joint = (
        f'<joint name="pan"><command_interface name="position">{ends}</command_interface></joint>'
    )
    pan = drafted(described(kind="continuous", more=f"<ros2_control>{joint}</ros2_control>")).joints
    assert (pan["pan"].min_position, pan["pan"].max_position) == (-1, 0.5)


def test_named_poses_come_from_the_srdf(described, tmp_path):
    state = '<group_state name="{}" group="{}"><joint name="{}" value="{}"/></group_state>'
    states = ("park", "arm", "pan", 0.5), ("up", "arm", "pan", 1), ("up", "rail", "rail", 1)
    text = "".join(state.format(*each) for each in states)
    (srdf := tmp_path / "arm.srdf").write_text(f'<robot name="arm">{text}</robot>')
    profile = drafted(described(), srdf=srdf)
    assert profile.poses == {"park": {"pan": 0.5}, "arm_up": {"pan": 1}}
    with pytest.raises(InputError, match="it has park, arm_up"):
        profile.pose("down")


def test_quoted_ranges_of_command_interfaces_are_read(tmp_path):
    def imported(low, high):
        ends = f'<param name="min">"{low}"</param><param name="max">"{high}"</param>'
        joint = f'<joint name="waist"><command_interface name="position">{ends}</command_interface>'
        control = f"<ros2_control>{joint}</joint></ros2_control></robot>"
        text = load_profile("bench_arm").urdf.read_text().replace("</robot>", control)
        (path := tmp_path / "quoted.urdf").write_text(text)
        draft = import_profile(path, tmp_path / "quoted.yaml")
        return draft.profile.joints["waist"].max_position, " ".join(draft.warnings)

    assert imported(-0.5, 0.25)[0] == 0.25
    most, warning = imported(0.25, -0.25)
    assert most > 1 and "min 0.25 is above its max" in warning


def test_servo_s_readings_are_scaled_or_ignored():
    joints = {"a": {"velocity_scale": -1, "effort_scale": "0.01"}}
    joints["b"] = {"velocity_scale": "Ignore", "effort_scale": "ignore"}
    states = JointStates.of(HardwareProfile.model_validate({"name": "x", "joints": joints}))
    for time in 0.0, 0.1:
        states.update(["a", "b"], [0.0, -time], [0.5, 51.0], [300.0, 300.0], time)
    assert states.latest["a"][1:3] == (-0.5, 3.0)
    assert states.latest["b"].velocity == -1 and math.isnan(states.latest["b"].effort)


def test_maker_s_message_is_read_by_its_field_and_only_for_its_group():
    own = {"type": "maker/msg/Group", "field": "cmd", "fixed_fields": {"name": "arm"}}
    own |= {"kind": "position", "topic": "commands", "joints": ["a", "b"]}
    controller = Controller.model_validate(own | {"unprotected": True})
    assert values_of(SimpleNamespace(name="arm", cmd=np.array([1, 2])), controller) == [1.0, 2.0]
    with pytest.raises(RejectionError, match="its name must be arm"):
        values_of(SimpleNamespace(name="all", cmd=[1, 2]), controller)
    with pytest.raises(ValueError, match="unprotected"):
        Controller.model_validate(own)


@pytest.mark.parametrize(("switch", "gain"), [({}, 0.9), ({"enable_feedforward": False}, 0)])
def test_feed_forward_always_acts_where_the_release_has_no_switch(switch, gain):
    own = {"reference_and_state_interfaces": ["velocity"], "gains.a.feedforward_gain": 0.9}
    assert ControllerSettings(own | switch).law("a").reference_feedforward == gain


def test_srdf_beside_a_urdf_with_no_shapes_gives_a_profile_that_a_guard_can_start_with(described):
    (srdf := described().with_suffix(".srdf")).write_text('<robot name="arm"/>')
    draft = import_profile(described(), srdf.with_suffix(".yaml"), srdf=srdf)
    assert draft.profile.collision is None and "collisions are not checked" in str(draft.warnings)
