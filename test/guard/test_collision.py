import json
from functools import partial

import numpy as np
import pytest
from matplotlib.image import imread

from meta_agent_ros.errors import InputError
from meta_agent_ros.guard.checks.collision import Collision
from meta_agent_ros.guard.checks.interface import Path
from meta_agent_ros.guard.checks.sweeps import sweep_along
from meta_agent_ros.guard.checks.trajectory import TrajectoryCheck
from meta_agent_ros.guard.pipeline import SnapshotRequest
from meta_agent_ros.hardware.motion.command_files import trajectory_document
from meta_agent_ros.hardware.motion.curve import Curve
from meta_agent_ros.hardware.motion.grip import GripGoal
from meta_agent_ros.hardware.motion.trajectory import Trajectory
from meta_agent_ros.hardware.profile import HardwareProfile
from meta_agent_ros.sim.robot import SimulatedRobot
from meta_agent_ros.sim.settings import SimSettings

from support.guard_bench import quantities
from support.shaped_arm import (
    LIMITS,
    LINKS,
    READY,
    joint,
    link,
    shaped,
    shaped_robot,
    tool_pose,
    true_positions,
)

INTO_THE_BASE = {"lift": 0.9, "elbow": 2.6, "bend": 0.9}
POST = {"post": {"radius": 0.002, "length": 1.0, "at": [0, 0.08, 0.5]}}
WALL = {"wall": {"size": [2, 0.01, 2], "at": [0, 0.305, 1]}}


def to(seconds=3.0, side="", **targets):
    names, goal = [side + name for name in targets], [list(targets.values())]
    return Trajectory.from_arrays(names, [seconds], goal, np.zeros_like(goal), np.zeros_like(goal))


def test_a_move_through_the_robot_s_own_body_is_rejected(tmp_path):
    robot = shaped_robot(tmp_path)
    (finding,) = robot.move(INTO_THE_BASE).verdict.violations
    assert finding.message.startswith("base would") and "_link at t = " in finding.message
    assert finding.quantity == "clearance" and finding.time > 0.5 and not robot.sent
    assert shaped_robot(tmp_path, collision=False).validate(to(**INTO_THE_BASE)).accepted


def test_a_thin_post_between_two_free_poses_is_found(tmp_path):
    robot = shaped_robot(tmp_path, collision={"keep_out": POST})
    assert "zone post" in robot.validate(to(pan=2.9)).message
    assert robot.validate(to(pan=-2.9)).accepted


def test_the_workspace_holds_for_every_link_only_with_collision(tmp_path):
    zone = {"min": [-0.02, 0.06, 0.5], "max": [0.02, 0.1, 0.55]}
    workspace = {"tool": "tool", "keep_out": {"post": zone}}
    assert (
        shaped_robot(tmp_path, workspace=workspace, collision=False).validate(to(pan=2.9)).accepted
    )
    assert (
        "lift_link would"
        in shaped_robot(tmp_path, workspace=workspace).validate(to(pan=2.9)).message
    )
    box = {"tool": "tool", "box": {"min": [-0.15, -1, -1], "max": [1, 1, 2]}}
    said = shaped_robot(tmp_path, workspace=box).validate(to(lift=-0.5)).message
    assert "the workspace box" in said and "_link would" in said


@pytest.mark.parametrize(("gap", "accepted"), [(0.0045, False), (0.0065, True)])
def test_the_clearance_is_kept_to_a_millimetre(tmp_path, gap, accepted):
    down = np.array([0, 1.0, 1.1, 0, np.pi - 2.1, 0])
    lowest = tool_pose(down)[2, 3] + 0.02
    robot = shaped_robot(tmp_path, collision={"floor": lowest - gap})
    verdict = robot.validate(to(**dict(zip(LINKS, down, strict=True))))
    assert verdict.accepted == accepted and (accepted or "the floor" in verdict.message)


def test_a_held_tool_counts_and_can_be_let_touch(tmp_path):
    held = {"pole": {"link": "tool", "radius": 0.01, "length": 0.3, "at": [0, 0, 0.15]}}
    collision = {"floor": 0, "held": held}
    assert shaped_robot(tmp_path, collision={"floor": 0}).validate(to(lift=0.7)).accepted
    said = shaped_robot(tmp_path, collision=collision).validate(to(lift=0.7)).message
    assert said.startswith("the held pole would") and "the floor" in said
    collision["ignore"] = [["pole", "floor"]]
    assert shaped_robot(tmp_path, collision=collision).validate(to(lift=0.7)).accepted
    with pytest.raises(InputError, match=r"collision\.ignore: polr is no link"):
        shaped_robot(tmp_path, collision=collision | {"ignore": [["polr", "floor"]]})


def test_an_srdf_s_pairs_are_left_out(tmp_path):
    pairs = "".join(f'<disable_collisions link1="base" link2="{n}_link"/>' for n in LINKS)
    (tmp_path / "a.srdf").write_text(f'<robot name="shaped">{pairs}</robot>')
    robot = shaped_robot(tmp_path, collision={"srdf": tmp_path / "a.srdf"})
    assert "base" not in robot.validate(to(**INTO_THE_BASE)).message


@pytest.mark.parametrize("kind", ["trajectory", "position"])
@pytest.mark.parametrize("pan", [0.5, 0.54])  # a few millimetres from the wall, and into it
def test_a_robot_found_too_near_may_only_move_away(tmp_path, kind, pan):
    start = np.array([pan, *READY[1:]])
    robot = shaped_robot(
        tmp_path, (kind,), start, adapt=True, collision={"keep_out": WALL, "clearance": 0.03}
    )

    def go(angle):
        rows = np.array([[angle, *READY[1:]]])
        return robot.move({"pan": angle}) if kind == "trajectory" else robot.stream("arm", rows)

    go(pan + 0.01)
    assert true_positions(robot)[0] < pan + 0.001
    assert go(0.0).completed and abs(true_positions(robot)[0]) < 0.01


@pytest.mark.parametrize("kind", ["position", "velocity", "trajectory"])
def test_an_adapted_stream_halts_short_of_contact(tmp_path, kind):
    robot, nearest = shaped_robot(tmp_path, (kind,), adapt=True, collision={"keep_out": WALL}), 1.0
    for _ in range(150):
        target = [2.0, *READY[1:]] if kind != "velocity" else [2.0, 0, 0, 0, 0, 0]
        if kind == "trajectory":
            verdict = robot.guard.submit(Trajectory.from_arrays(LINKS, [0.02], [target])).verdict
        else:
            verdict = robot.guard.stream("arm", target)
        assert verdict.accepted, verdict.message
        robot.wait(0.02)
        nearest = min(nearest, 0.3 - tool_pose(true_positions(robot))[1, 3])
    assert "zone wall" in verdict.message and 0.02 < nearest < 0.06
    assert not robot.stop_reason() and not robot.simulator.violations()


@pytest.mark.parametrize("kind", ["position", "trajectory"])
def test_steps_within_the_tolerance_do_not_creep_into_contact(tmp_path, kind):
    start = np.array([0.505, *READY[1:]])
    robot = shaped_robot(tmp_path, (kind,), start, collision={"keep_out": WALL})
    for step, accepted in (0.009, False), (-0.009, True):
        target = [start[0] + step, *start[1:]]
        if kind == "position":
            verdict = robot.guard.validate_stream("arm", target)
        else:
            body, at_once = robot.guard.body, Trajectory.from_arrays(LINKS, [0], [target])
            state = np.array([start, 0 * start, 0 * start])
            sweep = partial(sweep_along, body, pose=dict(zip(LINKS, start, strict=True)))
            limits = robot.guard.ports["arm"].limits
            check = TrajectoryCheck(limits, state, checks=[Collision()], sweep=sweep)
            verdict = check.examine(at_once)[0]
        assert verdict.accepted == accepted


def test_a_plain_stream_is_braked_in_time(tmp_path):
    robot = shaped_robot(tmp_path, ("velocity",), collision={"keep_out": WALL})
    rows = np.outer(np.minimum(np.arange(300) * 0.05, 1.5), [1, 0, 0, 0, 0, 0])
    assert "zone wall on the way to rest" in robot.stream("arm", rows).reason
    assert tool_pose(true_positions(robot))[1, 3] < 0.27


def test_two_arms_that_are_each_free_may_not_meet(tmp_path):
    robot = shaped_robot(tmp_path, ("trajectory", "trajectory"))
    near, far = to(pan=0.8), to(side="far_", pan=-0.8)
    assert robot.validate(near).accepted and robot.validate(far).accepted
    assert robot.guard.submit(near, hold_others=True).verdict.accepted
    robot.wait(0.1)
    assert "which moves too" in robot.validate(far).message
    assert robot.validate(to(side="far_", pan=0.8)).accepted


def test_a_stream_keeps_clear_of_where_another_arm_is_going(tmp_path):
    robot = shaped_robot(tmp_path, ("position", "trajectory"), adapt=True)
    run = robot.guard.submit(to(4, "far_", pan=-0.8), hold_others=True)
    motion = robot.stream("arm", np.tile([0.8, *READY[1:]], (200, 1)))
    assert run.outcome is None and "held back" in motion.verdict.message
    assert 0.3 < true_positions(robot)[0] < 0.75


def test_a_trajectory_is_checked_again_if_a_stream_has_moved_meanwhile(tmp_path):
    robot = shaped_robot(tmp_path, ("position", "trajectory"), adapt=True)
    guard, far = robot.guard, to(side="far_", pan=-0.8)
    run = guard.judge.trajectory(
        guard.snapshot(SnapshotRequest(far.joints, points=1)), far, hold_others=True
    )
    assert run.verdict.accepted and robot.stream("arm", np.array([[0.8, *READY[1:]]])).completed
    assert not guard.commit(run, "")


def test_a_joint_that_is_not_heard_may_be_anywhere(tmp_path):
    robot = shaped_robot(tmp_path, ("trajectory", "trajectory"))
    body, curve = robot.guard.body, Curve.through(to(pan=0.8), np.zeros((3, 1)))
    pose = dict(zip(body.joints, [*READY, *READY], strict=True))

    def excesses():
        limits = robot.guard.ports["arm"].limits
        path = Path(curve, curve.state(0), limits, 0.0, False, sweep_along(body, curve, pose))
        return list(Collision().of_path(path))

    assert not excesses()
    del pose["far_pan"]
    assert "is not heard" in excesses()[0].finding.message


@pytest.mark.parametrize("seed", range(6))
def test_a_brief_peak_of_tool_speed_or_effort_is_not_missed(tmp_path, seed):
    """The limit is laid just below, and then just above, a densely sampled peak."""
    random, body = (
        np.random.default_rng(seed),
        shaped_robot(tmp_path, workspace={"tool": "tool"}).guard.body,
    )
    points = READY + random.normal(size=(3, 6)) * 0.002
    points[0] = READY
    rest = np.zeros((3, 6))
    curve = Curve.through(
        Trajectory.from_arrays(LINKS, [0, 0.007, 0.019], points, rest, rest), rest
    )
    times = np.linspace(0, 0.019, 2001)
    peaks = np.abs(body.loads(*(curve.sample(times, order) for order in range(3)))).max(axis=0)
    for share, passes in (0.999, False), (1.005, True):
        for load in 1, -1:
            body.load_limits = np.full(7, np.inf)
            body.load_limits[load] = peaks[load] * share
            sweep = sweep_along(body, curve, dict(zip(LINKS, READY, strict=True)))
            found = sweep.peak_efforts["lift"] if load == 1 else sweep.peak_tool_speed
            assert (found[0] <= body.load_limits[load]) == passes


def test_check_draws_the_rejection_and_takes_a_urdf(tmp_path, cli):
    profile, _ = shaped(tmp_path)
    urdf, joints = profile.pop("urdf"), list(LINKS)
    del profile["collision"], profile["joints"]["twist"], profile["controllers"]
    (tmp_path / "p.yaml").write_text(json.dumps(profile))
    rows = np.array([READY, [0, 0.9, 2.6, 0, 0.9, 0]])[:, :5]
    move = Trajectory.from_arrays(joints[:5], [0, 3], rows, 0 * rows)
    (tmp_path / "move.yaml").write_text(json.dumps(trajectory_document(move)))
    check = "check", tmp_path / "move.yaml", "--profile", tmp_path / "p.yaml", "--json"
    code, said, _ = cli(*check)
    assert code == 0 and json.loads(said)["sent"] == trajectory_document(move)
    code, said, _ = cli(*check, "--urdf", urdf, "--picture", tmp_path / "seen.png")
    assert code == 1 and json.loads(said)["violations"][0]["quantity"] == "clearance"
    red, green, _, _ = imread(tmp_path / "seen.png").transpose(2, 0, 1)
    assert ((red > 0.45) & (green < 0.2)).sum() > 1000


def test_a_gripper_does_not_open_into_a_wall(tmp_path):
    controllers = {"hand": {"kind": "gripper", "topic": "hand/gripper_cmd", "joints": ["pan"]}}
    robot = shaped_robot(tmp_path, controllers=controllers, collision={"keep_out": WALL})
    assert quantities(robot.guard.grip("hand", GripGoal(1.0)).verdict) == {"clearance"}


def test_fingers_may_touch_each_other_whatever_drives_them(tmp_path):
    profile, settings = shaped(tmp_path)
    fingers = "".join(
        link(f"{name}_link", '<box size="0.02 0.02 0.1"/>', 0.1)
        + joint(name, "revolute", "tool", f"{name}_link", f"{x} 0 0", "y")
        for name, x in (("finger", -0.05), ("thumb", 0.05))
    )
    mimic = '<mimic joint="finger" multiplier="-1"/></joint></robot>'
    urdf = tmp_path / "shaped.urdf"
    urdf.write_text(urdf.read_text().replace("</robot>", fingers.removesuffix("</joint>") + mimic))
    profile["joints"]["finger"] = LIMITS
    profile["joints"]["thumb"] = {"mimic": {"joint": "finger", "multiplier": -1}}
    hand = {"kind": "trajectory", "topic": "hand/joint_trajectory", "joints": ["finger"]}
    profile["controllers"]["hand"] = hand
    robot = SimulatedRobot(HardwareProfile.model_validate(profile), SimSettings(**settings))
    assert robot.validate(to(finger=0.35)).accepted
    assert quantities(robot.validate(to(finger=2.9))) == {"clearance"}


def test_workspace_changes_neither_the_pairs_nor_their_levers(tmp_path):
    """Its payload is a body, which comes before all of the second arm's."""
    plain, with_tool = (
        shaped_robot(tmp_path, ("trajectory",) * 2, **sections).guard.body.watched.scene
        for sections in ({}, {"workspace": {"tool": "tool"}})
    )
    assert np.array_equal(plain.pairs, with_tool.pairs)
    assert np.array_equal(plain.levers, with_tool.levers)
