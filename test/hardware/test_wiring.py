"""The guard's settings, merged into files as makers write them."""

import pytest
import yaml

from meta_agent_ros.hardware.control.guarded import PLUGIN

JOINT = {"min_position": -1, "max_position": 1, "max_velocity": 1, "max_effort": 50}
ARM = {"kind": "trajectory", "joints": ["lift"]}
BASE = "max_linear_velocity max_linear_acceleration max_angular_velocity max_angular_acceleration"
PROFILE = {
    "name": "cell",
    "joints": {"lift": JOINT, "finger": JOINT},
    "base": dict.fromkeys(BASE.split(), 1),
    "controllers": {
        "plain": ARM | {"topic": "plain/joint_trajectory"},
        "scaled": ARM | {"topic": "scaled/joint_trajectory"},
        "direct": {"kind": "position", "topic": "direct/commands", "joints": ["lift"]},
        "hand": {"kind": "gripper", "topic": "hand/gripper_action", "joints": ["finger"]},
        "base": {"kind": "base", "topic": "cmd_vel", "type": "geometry_msgs/TwistStamped"},
    },
}
MOVEIT = """\
# Ours, since March.
moveit_simple_controller_manager:
    controller_names:
      - scaled  # the active one
      - plain
      - hand
      - rail
    scaled:
        type: FollowJointTrajectory
        action_ns: follow_joint_trajectory
        default: true
        joints: [lift]
    plain:
        default: false
    hand:
        action_ns: gripper_action
        max_effort: 7.5  # eggs
    rail:
        joints: [rail]
"""


@pytest.fixture
def merge(cli, tmp_path):
    def run(program, text, *options):
        (tmp_path / "cell.yaml").write_text(yaml.safe_dump(PROFILE, sort_keys=False))
        (file := tmp_path / "theirs.yaml").write_bytes(text.encode())
        line = "wiring", program, "--profile", tmp_path / "cell.yaml", "--into", file, *options
        code, diff, said = cli(*line)
        assert code == 0, said
        merged = file.read_bytes().decode()
        assert "already" in cli(*line)[1] and file.read_bytes().decode() == merged
        assert file.with_suffix(".yaml.bak").read_bytes() == text.encode()
        return merged, diff, " ".join(said.split())

    return run


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_moveit_keeps_its_default_its_force_and_its_comments(merge, ending):
    text, diff, said = merge("moveit", MOVEIT.replace("\n", ending))
    manager = yaml.safe_load(text)["moveit_simple_controller_manager"]
    assert manager["controller_names"] == ["/guard/scaled", "/guard/plain", "/guard/hand", "rail"]
    assert manager["/guard/scaled"]["default"] and not manager["/guard/plain"]["default"]
    assert manager["/guard/hand"]["max_effort"] == 7.5 and text.count(ending) == text.count("\n")
    assert all(comment in text for comment in ("# Ours, since", "# the active one", "# eggs"))
    assert "rail is not in the profile" in said and "-        default" not in diff


def test_printed_moveit_file_gives_a_gripper_less_than_its_greatest_force(cli, tmp_path):
    (tmp_path / "cell.yaml").write_text(yaml.safe_dump(PROFILE))
    printed = yaml.safe_load(cli("wiring", "moveit", "--profile", tmp_path / "cell.yaml")[1])
    assert printed["moveit_simple_controller_manager"]["/guard/hand"]["max_effort"] == 10
    assert printed["trajectory_execution"] == {"execution_duration_monitoring": False}


@pytest.mark.parametrize("prefix", ["", "/**/"])
def test_forward_controller_changes_its_type_and_keeps_its_variables(merge, prefix):
    text, *_ = merge(
        "ros2_control",
        f"{prefix}controller_manager:\n  ros__parameters:\n    direct:\n"
        "      type: position_controllers/JointGroupPositionController\n"
        f"{prefix}direct:\n  ros__parameters:\n    joints:\n      - $(var tf_prefix)lift\n",
    )
    manager, direct = (node["ros__parameters"] for node in yaml.safe_load(text).values())
    assert manager == {"direct": {"type": PLUGIN}}
    assert direct["joints"] == ["$(var tf_prefix)lift"] and direct["interface_name"] == "position"


def test_nav2_gets_no_key_that_rcl_refuses_in_a_namespace(merge):
    theirs = "velocity_smoother:\n  ros__parameters:\n    enable_stamped_cmd_vel: false\n"
    tree = yaml.safe_load(merge("nav2", theirs, "--namespace", "r1")[0])
    assert list(tree) == ["velocity_smoother", "**", "collision_monitor"]
    assert tree["velocity_smoother"] == tree["**"]
    assert "/r1/guard/base/command" in tree["collision_monitor"]["ros__parameters"].values()


def test_servo_goes_on_to_the_controller_that_it_had(merge):
    theirs = "moveit_servo:\n  command_out_topic: /direct/commands\n  publish_period: 0.02\n"
    servo = yaml.safe_load(merge("servo", theirs)[0])["moveit_servo"]
    assert servo["command_out_topic"] == "/guard/direct/command" and servo["publish_period"] == 0.02


def test_file_that_cannot_be_edited_is_left_as_it_is(cli, tmp_path):
    (file := tmp_path / "theirs.yaml").write_text(text := "a:\n  b: 1\na:\n  c: 2\n")
    code, _, said = cli("wiring", "nav2", "--profile", "turtlebot3_burger", "--into", file)
    assert code and "theirs.yaml" in said and "duplicate" in said and file.read_text() == text
