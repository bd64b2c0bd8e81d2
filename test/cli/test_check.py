import json

import numpy as np
import pytest
from rosbags.rosbag2 import Writer
from rosbags.typesys import Stores, get_typestore

MOVE = """header:
  stamp: {{sec: 0, nanosec: 0}}
  frame_id: ''
joint_names: [elbow]
points:
- {{positions: [0.0], velocities: [0.0], accelerations: [0.0], time_from_start: {{sec: 1}}}}
- {{positions: [{}], velocities: [0.0], accelerations: [0.0], time_from_start: {{sec: 2}}}}
---
"""


@pytest.fixture
def check(cli, tmp_path):
    def run(command, profile="bench_arm", state=None):
        if isinstance(command, str):
            (tmp_path / "command.yaml").write_text(command)
            command = tmp_path / "command.yaml"
        options = []
        if state:
            (tmp_path / "state.yaml").write_text(state)
            options = ["--state", tmp_path / "state.yaml"]
        code, out, err = cli("check", "--profile", profile, command, "--json", *options)
        return code, json.loads(out) if out else err

    return run


def test_exit_code_and_violations_tell_the_verdict(check):
    assert check(MOVE.format(0.5))[0] == 0
    code, result = check(MOVE.format(2.0))
    found = next(v for v in result["violations"] if v["quantity"] == "velocity")
    assert (code, result["accepted"], found["joint"]) == (1, False, "elbow")
    assert (found["time"], found["value"]) == pytest.approx((1.5, 3.75), rel=1e-3)


def test_way_from_the_state_to_the_first_point_counts(check):
    code, result = check(MOVE.format(0.5), state="{name: [elbow], position: [2.5]}")
    assert code == 1 and all(v["time"] < 1 for v in result["violations"])


def test_nan_is_a_rejection_but_a_list_that_echo_cut_short_is_bad_input(check):
    assert check(MOVE.format(".nan"))[0] == 1
    code, error = check(MOVE.format("0.5, '...'"))
    assert code == 2 and "command.yaml:7" in error and "--full-length" in error


def test_each_twist_of_a_file_is_judged(check):
    twists = "".join(f"twist: {{linear: {{x: {x}}}}}\n---\n" for x in (0.1, 0.2, 0.3))
    _, result = check(twists, "turtlebot3_burger")
    assert (result["commands"], result["rejected"]) == (3, 1)
    assert result["violations"][0]["limit"] == 0.22


def test_each_command_of_a_bag_is_judged_from_the_state_recorded_before_it(check, tmp_path):
    store = get_typestore(Stores.ROS2_JAZZY)
    types, joints, none = store.types, ["waist", "shoulder", "elbow"], np.zeros(0)
    header = types["std_msgs/msg/Header"](types["builtin_interfaces/msg/Time"](0, 0), "")
    second = types["builtin_interfaces/msg/Duration"](1, 0)
    point = types["trajectory_msgs/msg/JointTrajectoryPoint"](*np.zeros((3, 3)), none, second)
    home = types["trajectory_msgs/msg/JointTrajectory"](header, joints, [point])
    with Writer(tmp_path / "bag", version=9) as bag:
        states = bag.add_connection("/joint_states", "sensor_msgs/msg/JointState", typestore=store)
        sent = bag.add_connection(
            "/arm_controller/joint_trajectory", home.__msgtype__, typestore=store
        )
        for seconds, elbow in (10, 0.3), (20, 2.5):
            state = types[states.msgtype](
                header, joints, np.array([0, 0, elbow]), np.zeros(3), none
            )
            bag.write(states, seconds * 10**9, store.serialize_cdr(state, states.msgtype))
            bag.write(sent, seconds * 10**9 + 1000, store.serialize_cdr(home, sent.msgtype))
    code, result = check(tmp_path / "bag")
    assert (code, result["commands"], result["rejected"]) == (1, 2, 1)
    assert "at 20.000 s" in result["violations"][0]["command"]
    assert check(tmp_path / "bag/metadata.yaml") == (code, result)


def test_a_bag_whose_joint_states_are_of_another_type_is_bad_input(check, tmp_path):
    store, number = get_typestore(Stores.ROS2_JAZZY), "std_msgs/msg/Float64"
    with Writer(tmp_path / "bag", version=9) as bag:
        bag.add_connection("/moves", "trajectory_msgs/msg/JointTrajectory", typestore=store)
        states = bag.add_connection("/joint_states", number, typestore=store)
        bag.write(states, 1, store.serialize_cdr(store.types[number](1.0), number))
    code, error = check(tmp_path / "bag")
    assert code == 2 and f"/joint_states carries {number}" in error
