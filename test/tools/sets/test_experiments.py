"""Experiments, frames and driving to a pose, on the simulator in this process."""

import json
import math

import pytest

from meta_agent_ros.errors import RobotError
from meta_agent_ros.sim.robot import SimulatedRobot
from meta_agent_ros.tools.odometry import approach

from support.control_arm import GOOD, described, simulated
from support.scripted_model import call, finish

THERE_AND_BACK = [{"elbow": "0.5 rad"}, {"elbow": "1 rad", "waist": "0.2 rad"}]


def value(bench, tool, **arguments):
    return json.loads(bench.text(tool, **arguments))


def arm(bench, elbow=GOOD["effort"][2]):
    gains = {"effort": [*GOOD["effort"][:2], elbow]}
    robot = bench.parts["robot"] = simulated(*described(gains=gains))
    robot.wait(3)
    return robot


@pytest.mark.parametrize("kind, name", [("csv", "position"), ("bag", "/joint_states/position")])
def test_recording_is_read_back_with_an_array_as_one_signal(bench, kind, name):
    if kind == "bag":
        pytest.importorskip("rosbags")
    robot = arm(bench)
    done = value(bench, "run_experiment", waypoints=THERE_AND_BACK, hold="0.5 s", save_as=kind)
    assert done["findings"] == [] and robot.simulator.violations() == []
    found = value(bench, "summarise_signal", signals=[name], source=done["source"])["signals"]
    assert set(found) == {f"{name}[{joint}]" for joint in robot.profile.joints}
    assert found[f"{name}[elbow]"]["min"] == pytest.approx(0.5, abs=0.03)
    assert found[f"{name}[elbow]"]["rate_hz"] == pytest.approx(250, rel=0.02)
    assert found[f"{name}[shoulder]"]["mean"] == pytest.approx(-0.5, abs=0.02)


def test_ringing_is_found_in_motion_and_its_plot_is_shown(bench):
    arm(bench, elbow=(150, 0, 0.5))
    assert value(bench, "find_faults", seconds=2)["findings"] == []
    seen = []
    experiment = call("run_experiment", waypoints=[{"elbow": "0 rad"}], hold="0.5 s", plot=True)
    result = bench.run(experiment, lambda request: seen.extend(request.messages) or finish())
    assert "loop_oscillates" in result.tool_calls[0].output
    assert [image.media_type for image in seen[-1].images] == ["image/png"]


@pytest.mark.parametrize(
    "arguments",
    [
        {"waypoints": [{"elbow": "0.5 rad"}, {"elbow": "3 rad"}]},
        {"waypoints": [{"elbow": 0.5}]},
        {"waypoints": [{}]},
        {"waypoints": THERE_AND_BACK, "speed": 5},
        {"waypoints": THERE_AND_BACK, "hold": "1 h"},
        {"waypoints": THERE_AND_BACK, "signals": ["/imu/x"]},
    ],
)
def test_bad_experiment_moves_nothing(bench, arguments):
    robot = arm(bench)
    assert bench("run_experiment", **arguments).status in ("rejected", "invalid")
    assert robot.sent == []


def test_link_is_located_without_ros(bench):
    robot = bench.parts["robot"] = SimulatedRobot.load("bench_arm")
    before = value(bench, "locate_frame", frame="tool")["xyz_m"]
    robot.move({"waist": math.pi / 2})
    after = value(bench, "locate_frame", frame="tool")["xyz_m"]
    assert after[1] == pytest.approx(before[0], abs=0.03) and abs(after[0]) < 0.01
    assert "<limit" in bench.text("get_urdf", name="elbow")


def test_base_goes_to_a_pose_and_not_through_a_wall(bench):
    robot = bench.parts["robot"] = SimulatedRobot.load("turtlebot3_burger")
    value(bench, "drive_to", x="-0.4 m", y="30 cm", heading="-90 deg")
    x, y, heading = robot.base_pose()
    assert math.hypot(x + 0.4, y - 0.3) < 0.02
    assert math.remainder(heading + math.pi / 2, math.tau) == pytest.approx(0, abs=0.04)
    assert bench("drive_to", x="-0.4 m", y="3 m").status != "ok"
    assert robot.base_pose()[1] < 1.4 and robot.simulator.violations() == []


@pytest.mark.parametrize("follows", [0.0, -1.0])
def test_odometry_that_is_frozen_or_reversed_ends_the_drive_after_one_leg(follows):
    legs = []
    with pytest.raises(RobotError, match="does not follow"):
        approach(9, None, lambda: (follows * sum(legs), 0.0), lambda d, turn: legs.append(d))
    assert legs == [2.0]
