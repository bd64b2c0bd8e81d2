"""What `adapt` does so that a policy's task goes on, and what it says of that."""

from itertools import pairwise

import numpy as np
import pytest

from meta_agent_ros.errors import InputError
from meta_agent_ros.guard.core import Guard
from meta_agent_ros.guard.offline.rest_poses import RestPoses
from meta_agent_ros.guard.outputs import NoOutputs
from meta_agent_ros.hardware.motion.trajectory import Trajectory
from meta_agent_ros.hardware.profile import HardwareProfile
from meta_agent_ros.sim.robot import SimulatedRobot
from meta_agent_ros.sim.settings import SimSettings

from support.shaped_arm import LINKS, READY, shaped, shaped_robot, tool_pose, true_positions

RATE = 25
WALL = {"keep_out": {"wall": {"size": [2, 0.01, 2], "at": [0, 0.305, 1]}}}
FOLDED = np.array([0, 0.9, 2.6, 0, 0.9, 0])  # its wrist is in its base


def robot_with(folder, kinds=("position",), start=READY, controller=None, **sections):
    profile, settings = shaped(folder, kinds, start, adapt=True, **sections)
    profile["controllers"]["arm"] |= controller or {}
    if len(profile["controllers"]["arm"]["joints"]) > len(LINKS):
        del profile["controllers"]["far_arm"]
    return SimulatedRobot(HardwareProfile.model_validate(profile), SimSettings(**settings))


def through(*poses, seconds):
    """Rows from rest to rest, straight from each pose to the next in so many seconds."""
    shares = (1 - np.cos(np.linspace(0, np.pi, round(seconds * RATE)))) / 2
    return np.vstack([a + np.outer(shares, b - a) for a, b in pairwise(poses)])


def play(robot, rows, rests=0.0):
    """The verdicts, and what the controller commanded one period after each."""
    verdicts, seen = [], []
    for row in [*rows, *[rows[-1]] * round(rests * RATE)]:
        verdicts.append(robot.guard.stream("arm", row.tolist()))
        robot.wait(1 / RATE)
        seen.append(robot.simulator.joints.controllers.loaded["arm"].commands[0].copy())
    assert all(verdict.accepted for verdict in verdicts)
    assert not robot.stop_reason() and not robot.simulator.violations()
    return verdicts, np.array(seen)


def changes(verdict):
    return {
        each.cause: dict(zip(each.joints, each.deviations, strict=True))
        for each in verdict.interventions
    }


def chunk(rows):
    return Trajectory.from_arrays(LINKS, np.arange(1, len(rows) + 1) / RATE, rows)


def test_a_feasible_stream_is_followed_within_5_mrad_and_nothing_is_said(tmp_path):
    robot = shaped_robot(tmp_path, ("position",), adapt=True)
    rows = through(READY, READY + 0.15, READY, READY - 0.15, seconds=0.4)
    verdicts, seen = play(robot, rows, rests=0.2)
    assert {verdict.outcome for verdict in verdicts} == {"accepted"}
    times = np.arange(len(seen)) / RATE

    def error(delay):
        sent = [np.interp(times[: len(rows)] + delay, times + 1 / RATE, own) for own in seen.T]
        return np.abs(np.transpose(sent) - rows).max()

    assert min(map(error, np.arange(0.04, 1 / RATE + 0.031, 0.002))) < 0.005


def test_each_change_has_its_cause_its_joints_and_its_size(tmp_path):
    start = np.array([2.95, *READY[1:]])
    robot = shaped_robot(tmp_path, ("position",), start, adapt=True)
    rows = np.tile(start, (9, 1))
    rows[3, 3], rows[6:, 0] = 1.0, 3.05
    verdicts, _ = play(robot, rows)
    assert changes(verdicts[3]) == {"outlier": {"roll": pytest.approx(-1.0)}}
    assert changes(verdicts[6])["range"] == {"pan": pytest.approx(-0.055)}
    assert [verdict.outcome for verdict in verdicts[2:5]] == ["accepted", "adapted", "accepted"]
    robot.wait(1.0)
    far = robot.guard.stream("arm", [2.995, *READY[1:5], 0.5])
    assert changes(far) == {"far": {"twist": pytest.approx(-0.5, abs=1e-3)}}


def test_a_stream_that_is_too_fast_is_slowed_along_its_own_path(tmp_path):
    corner = READY + np.array([0.6, 0, -0.15, 0, 0, 0])
    end = corner + np.array([0, 0, 0, 0.1, 0, 0.5])
    robot = shaped_robot(tmp_path, ("position",), adapt=True)
    verdicts, seen = play(robot, through(READY, corner, end, seconds=0.4), rests=1.4)
    path = through(READY, corner, end, seconds=20)
    assert np.linalg.norm(seen[:, None] - path, axis=2).min(axis=1).max() < 0.06
    assert np.abs(seen[-1] - end).max() < 0.005
    assert min(changes(verdict).get("slowed", {}).get("pan", 0) for verdict in verdicts) < -0.1


def test_a_stream_slides_along_the_floor_and_no_joint_goes_where_it_was_not_asked(tmp_path):
    start = np.array([0, 0.8, 1.4, 0, 0.9, 0])
    height, low = tool_pose(start)[2, 3], start + np.eye(6)[1] * 0.25
    robot = robot_with(tmp_path, start=start, collision={"floor": height - 0.05})
    rows = through(start, low, low + np.array([1.0, 0, 0, 0, 0, 0]), seconds=1.2)
    verdicts, seen = play(robot, rows, rests=0.4)
    assert min(tool_pose(each)[2, 3] for each in seen) > height - 0.07  # past its link
    assert np.abs(seen[: len(rows), 0] - rows[:, 0]).max() < 0.1 and seen[-1, 0] > 0.99
    assert (seen > rows.min(axis=0) - 0.01).all() and (seen < rows.max(axis=0) + 0.01).all()
    (held,) = verdicts[-1].interventions
    assert held.cause == "held_back" and "the floor" in held.limit and "pan" not in held.joints
    assert changes(verdicts[-1])["held_back"]["lift"] == pytest.approx(
        seen[-1, 1] - low[1], abs=0.01
    )


@pytest.mark.parametrize("obstacle", ["link", "tool point"])
def test_the_other_arm_goes_on_while_one_is_held_back(tmp_path, obstacle):
    zone = {"tool": "tool", "keep_out": {"wall": {"min": [-1, 0.2, -1], "max": [1, 0.3, 2]}}}
    room = {"collision": WALL} if obstacle == "link" else {"workspace": zone, "collision": False}
    both = {"joints": [*LINKS, *(f"far_{name}" for name in LINKS)]}
    robot = robot_with(tmp_path, ("position", "position"), controller=both, **room)
    start = np.tile(READY, 2)
    rows = through(start, start + np.eye(12)[0] * 1.2 + np.eye(12)[6] * 1.5, seconds=2)
    verdicts, seen = play(robot, rows)
    assert seen[-1, 0] < 0.55 and changes(verdicts[-1])["held_back"].keys() == {"pan"}
    assert np.abs(seen[:, 6] - rows[:, 6]).max() < 0.2 and seen[-1, 6] > 1.49


@pytest.mark.parametrize(("detour", "gets_by"), [(0.0, False), (0.3, True)])
def test_only_a_detour_leads_round_an_obstacle(tmp_path, detour, gets_by):
    below = tool_pose([0.4, *READY[1:]])[:3, 3] - [0, 0, 0.03]
    ball = {"keep_out": {"ball": {"radius": 0.05, "at": below.tolist()}}}
    robot = robot_with(tmp_path, controller={"detour": detour}, collision=ball)
    _, seen = play(robot, through(READY, READY + np.eye(6)[0] * 0.9, seconds=1.2), rests=1.2)
    assert (seen[-1, 0] > 0.89) == gets_by and np.abs(seen - READY)[:, 1:].max() < detour + 0.01
    assert min(np.linalg.norm(tool_pose(each)[:3, 3] - below) for each in seen) > 0.03


def test_a_chunk_is_run_up_to_the_obstacle_but_a_plan_is_not(tmp_path):
    robot = robot_with(tmp_path, ("trajectory",), collision=WALL)
    rows = through(READY, READY + np.eye(6)[0], seconds=1.2)
    assert not robot.validate(Trajectory.from_arrays(LINKS, [2], rows[-1:], [[0] * 6])).accepted
    assert not robot.validate(chunk(rows), exact=True).accepted
    motion = robot.execute(chunk(rows))
    pan = true_positions(robot)[0]
    assert motion.verdict.is_held_back and not motion.completed and 0.42 < pan < 0.52
    assert changes(motion.verdict)["held_back"]["pan"] == pytest.approx(pan - 1, abs=0.01)
    assert not robot.simulator.violations()


def test_a_chunk_a_little_outside_the_range_is_brought_in_but_one_in_degrees_is_not(tmp_path):
    start = np.array([2.8, *READY[1:]])
    robot = robot_with(tmp_path, ("trajectory",), start)
    rows = through(start, start + np.eye(6)[0] * 0.3, seconds=1)
    assert changes(robot.validate(chunk(rows)))["range"] == {"pan": pytest.approx(-0.105)}
    assert not robot.validate(chunk(np.degrees(rows))).accepted


@pytest.mark.parametrize("thinking", [0, 3])
def test_overlapping_chunks_join_without_a_halt(tmp_path, thinking):
    """Each begins where the policy saw the joints, so many periods ago, and a little aside."""
    robot, seen = robot_with(tmp_path, ("trajectory",)), [np.array([READY, 0 * READY])] * 4
    for index in range(7):
        rows = seen[-1 - thinking][0] + np.outer(np.arange(1, 26) / RATE, [0.8, 0, 0, 0.3, 0, 0])
        rows[:, 5] = 0.02 * (-1) ** index
        assert robot.guard.submit(chunk(rows)).verdict.accepted
        for _ in range(8):
            robot.wait(1 / RATE)
            seen.append(robot.simulator.joints.arm.link_state().copy())
    speeds = np.array(seen)[20:, 1, 0]
    assert 0.55 < speeds.min() < speeds.max() < 1.05 and not robot.simulator.violations()


def rest_pose(**changed):
    ranges = {"lift": [0.5, 1.0], "elbow": [2.0, 2.7]}
    touching = [["base", f"{name}_link"] for name in ("roll", "bend", "twist")]
    return {"rest_poses": {"folded": {"joints": ranges, "touching": touching} | changed}}


def test_an_arm_that_rests_folded_can_leave_and_come_back_but_touch_nowhere_else(tmp_path):
    robot = robot_with(tmp_path, ("position",), FOLDED, collision=rest_pose())
    verdicts, seen = play(robot, through(FOLDED, READY, FOLDED, seconds=1.2), rests=0.2)
    assert not any(verdict.findings for verdict in verdicts)
    assert np.abs(seen[-1] - FOLDED).max() < 0.005
    verdicts, seen = play(robot, through(FOLDED, FOLDED + np.eye(6)[2] * 0.25, seconds=0.8))
    assert verdicts[-1].is_held_back and seen[:, 2].max() < 2.705
    planner = robot_with(tmp_path, ("trajectory",), collision=rest_pose())
    assert "base would" in planner.move({"lift": 1.1, "elbow": 2.6, "bend": 0.9}).reason
    assert planner.move({"lift": 0.9, "elbow": 2.6, "bend": 0.9}).completed


@pytest.mark.parametrize(
    ("changed", "said"),
    [
        ({"joints": {"lyft": [0, 1]}}, "no joint lyft"),
        ({"touching": [["base", "wrist"]]}, "wrist is no link"),
        ({"joints": {"twist": [0, 1]}}, "none of its joints moves"),
    ],
)
def test_a_rest_pose_that_makes_no_sense_is_refused(tmp_path, changed, said):
    with pytest.raises(InputError, match=said):
        robot_with(tmp_path, collision=rest_pose(**changed))


def test_an_episode_that_ends_in_the_floor_gets_no_rest_pose(tmp_path):
    robot = robot_with(tmp_path, collision={"floor": tool_pose(READY)[2, 3] + 0.01})
    poses = RestPoses(robot.guard)
    poses.add(robot.profile.controllers["arm"].joints, np.array([READY]))
    poses.end_episode()
    assert poses.suggested() == {}


def test_targets_that_leap_behind_a_joint_are_not_called_its_overshoot(tmp_path):
    robot, rows = robot_with(tmp_path), np.tile(READY, (20, 1)).astype(float)
    rows[10:13, 0] += 2.0
    causes = set()
    for row in rows.tolist():
        causes |= set(changes(robot.guard.stream("arm", row)))
        robot.wait(1 / 30)
    assert "far" in " ".join(causes) and "overshoot" not in " ".join(causes)


def test_a_guard_that_runs_late_does_not_blame_the_sender(tmp_path):
    profile, now = shaped(tmp_path, ("position",), adapt=True, collision=False)[0], 0.0
    guard = Guard(HardwareProfile.model_validate(profile), lambda: now, NoOutputs())
    for index in range(20):
        now = index * 0.055
        guard.robot_state.joints.update(list(LINKS), READY.tolist(), [0.0] * 6, (), now)
        assert not guard.stream("arm", (READY + 0.001 * index).tolist()).is_held_back
        guard.streams.smooth()
