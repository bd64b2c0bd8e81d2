"""Judged on a path that is made of exact arcs."""

import json

import numpy as np
import pytest
import yaml
from rosbags.rosbag2 import Writer

from meta_agent_ros.sim.base import MobileBase

from support.recorded import START, STORE, header, make

LEFT, RIGHT, TRACK, LAG, STEP = 0.0335, 0.0325, 0.17, 0.1, 0.05
NOMINAL = "--radius", "33mm", "--track", "0.16"
POSE = "--x", "x", "--y", "y", "--yaw", "yaw"


def driven(path, turns=1.0, seed=0, only_ends=False):
    rng = np.random.default_rng(seed)
    speed = np.pad(rng.uniform(0, 0.3, 30).repeat(20), 5)
    turn = np.pad(turns * rng.uniform(-1, 1, 30).repeat(20), 5)
    yaw = 2.5 + STEP * np.cumsum(turn)
    chords = speed * STEP * np.sinc(turn * STEP / 2 / np.pi) * np.exp(1j * (yaw - turn * STEP / 2))
    pose = np.array([np.cumsum(chords).real, np.cumsum(chords).imag, np.angle(np.exp(1j * yaw))])
    pose = np.pad(pose, ((0, 0), (2, 0)), "edge")[:, :-2] + rng.normal(0, 0.002, pose.shape)
    if only_ends:
        pose[:, 1:-1] = np.nan
    wheels = (speed - turn * TRACK / 2) / LEFT, (speed + turn * TRACK / 2) / RIGHT
    rows = np.column_stack([STEP * np.arange(len(yaw)), *STEP * np.cumsum(wheels, 1), *pose, turn])
    np.savetxt(path, rows, "%.8g", ",", header="time,left,right,x,y,yaw,gyro", comments="")
    return path


def measured(cli, *options):
    code, out, error = cli("calibrate", "base", *options, *NOMINAL, "--json")
    assert code == 0, error
    return [figure["value"] for figure in json.loads(out)["figures"].values()]


def test_a_measured_path_gives_both_radii_the_track_and_the_lag(cli, tmp_path):
    *sizes, lag = measured(cli, log := driven(tmp_path / "a.csv"), *POSE)
    assert sizes == pytest.approx([LEFT, RIGHT, TRACK], rel=0.003)
    assert lag == pytest.approx(LAG, abs=0.01)
    pasted = yaml.safe_load(
        cli("calibrate", "base", log, *NOMINAL, *POSE)[1].partition("parameters")[2]
    )
    left = pasted["wheel_radius"] * pasted["left_wheel_radius_multiplier"]
    assert left == pytest.approx(LEFT, rel=0.003)


def test_a_gyro_gives_the_track_and_the_ratio_of_the_radii(cli, tmp_path):
    left, right, track, _ = measured(cli, driven(tmp_path / "a.csv"), "--yaw-rate", "gyro")
    assert (left, right, track) == pytest.approx([LEFT, RIGHT, TRACK], rel=0.005)


def test_the_ends_of_several_runs_are_enough(cli, tmp_path):
    logs = [driven(tmp_path / f"{seed}.csv", seed=seed, only_ends=True) for seed in range(5)]
    assert measured(cli, *logs, *POSE) == pytest.approx([LEFT, RIGHT, TRACK], rel=0.01)


@pytest.mark.parametrize(
    ("turns", "options", "cause"),
    [(0, (), "turn both ways"), (1, ("--left", "right", "--right", "left"), "which is left")],
)
def test_runs_that_cannot_tell_are_refused(cli, tmp_path, turns, options, cause):
    log = driven(tmp_path / "a.csv", turns)
    code, _, error = cli("calibrate", "base", log, *NOMINAL, *POSE, *options)
    assert code and cause in " ".join(error.split())


def test_a_bag_with_joint_states_and_a_pose_gives_the_same(cli, tmp_path):
    rows = np.loadtxt(driven(tmp_path / "a.csv"), delimiter=",", skiprows=1)
    kinds = {"/joint_states": "sensor_msgs/msg/JointState", "/pose": "geometry_msgs/msg/Pose"}
    with Writer(bag := tmp_path / "bag", version=8) as writer:
        topics = [writer.add_connection(*each, typestore=STORE) for each in kinds.items()]
        for time, left, right, x, y, yaw, _ in rows.tolist():
            tables = np.array([left, right]), np.zeros(0), np.zeros(0)
            state = make("sensor_msgs/JointState", header(time), ["l", "r"], *tables)
            turn = make("geometry_msgs/Quaternion", 0.0, 0.0, np.sin(yaw / 2), np.cos(yaw / 2))
            pose = make("geometry_msgs/Pose", make("geometry_msgs/Point", x, y, 0.0), turn)
            for topic, message in zip(topics, (state, pose), strict=True):
                data = STORE.serialize_cdr(message, topic.msgtype)
                writer.write(topic, round((START + time) * 1e9), data)
    wheels = "--left", "/joint_states/position[l]", "--right", "/joint_states/position[r]"
    place = "--x", "/pose/position.x", "--y", "/pose/position.y", "--yaw", "/pose/orientation"
    assert measured(cli, bag, *wheels, *place)[:3] == pytest.approx([LEFT, RIGHT, TRACK], rel=0.003)


def test_a_drive_through_the_guard_gives_the_true_sizes(cli, monkeypatch):
    def with_true_wheels(base, speed, turn, sideways=0.0, command=MobileBase.command):
        left, right = (speed - turn * 0.08) * LEFT / 0.033, (speed + turn * 0.08) * RIGHT / 0.033
        command(base, (left + right) / 2, (right - left) / TRACK)

    monkeypatch.setattr(MobileBase, "command", with_true_wheels)
    live = "--simulate", "turtlebot3_burger", "--drive", "20cm"
    assert measured(cli, *live)[:3] == pytest.approx([LEFT, RIGHT, TRACK], rel=0.003)
    assert "sensors of the profile" in " ".join(
        cli("calibrate", "base", *live, *NOMINAL, "--yaw-rate", "gyro")[2].split()
    )
