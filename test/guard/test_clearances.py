"""Distances to shapes, zones and scans, against figures that are worked out by hand."""

import math

import numpy as np
import pytest

from meta_agent_ros.guard.checks.collision import Collision, UnderWay
from meta_agent_ros.guard.checks.interface import SLIDING_MARGIN, Instant, Path
from meta_agent_ros.guard.checks.limits import Limits
from meta_agent_ros.guard.checks.scan import Scan
from meta_agent_ros.guard.checks.space.movements import Line, Remainder
from meta_agent_ros.guard.checks.sweeps import sweep_along, way_to_rest
from meta_agent_ros.guard.checks.zones import RESOLUTION, Zones
from meta_agent_ros.hardware.profile.space import Scanner, Workspace

from support.boom import HOME, JOINTS, TURNING, boom, curve_through, joint, link

WALL = {"wall": {"size": [0.1, 4, 1], "at": [0.95, 0, 0]}}  # the fork meets it at a slide of 0.85
ZONE = {"min": [1.0, -0.1, -1], "max": [1.2, 0.1, 1]}  # the tool enters it at a slide of 0.7
AROUND = {"tool": "tool", "keep_out": {"zone": ZONE}}


def collisions(robot, *poses):
    (profile, body), curve = robot, curve_through(range(1, len(poses) + 1), *poses)
    sweep = sweep_along(body, curve, HOME)
    path = Path(curve, curve.state(0), Limits.of(profile, JOINTS), 100, True, sweep)
    return [excess.finding for excess in Collision().of_path(path)]


def instant(robot, slide, at_rest, others=()):
    way = way_to_rest(robot[1], HOME | {"slide": slide}, ["slide"], [0.1], [at_rest], others)
    return Instant(0.0, Limits.of(robot[0], ["slide"]), [slide], [0.1], 0.1, way=way)


def test_far_side_of_the_workspace_box_is_a_wall_for_every_link(tmp_path):
    box = {"min": [-2, -2, -2], "max": [0.9, 2, 2]}
    robot = boom(tmp_path, workspace={"tool": "tool", "box": box})
    assert not collisions(robot, {"slide": 0.843}) and collisions(robot, {"slide": 0.847})


def test_post_fits_between_the_pieces_of_one_link(tmp_path):
    post = {"post": {"radius": 0.04, "length": 1, "at": [0.8, 0, 0]}}
    robot = boom(tmp_path, collision={"keep_out": post})
    assert not collisions(robot, {"slide": 0.8})
    assert collisions(robot, {"slide": 0.8}, {"slide": 0.8, "pan": 0.02})
    between = robot[1].positions(HOME | {"slide": 0.8, "pan": 0.002})
    ((room, gradient),) = Collision().nearby(robot[1], between, np.full(3, 0.001))
    assert room == pytest.approx(0.01 - 0.0016 - 0.005 - SLIDING_MARGIN, abs=1e-3)
    assert gradient == pytest.approx([-0.8, 0, 0], abs=0.15)


def test_motion_just_beyond_the_clearance_is_shown_clear_also_under_way(tmp_path):
    robot = boom(tmp_path, collision={"floor": -0.0561})
    robot[1].room = robot[1].watched
    for pan in np.linspace(0.1, 1, 4):
        assert not collisions(robot, {"pan": pan})
    movement = Remainder(curve_through([1], {"pan": 1}))
    assert UnderWay("arm", movement, HOME, ()).obstacle(robot[1]) is None


def test_link_that_always_lies_on_the_floor_may_slide_on_it(tmp_path):
    robot = boom(tmp_path, collision={"floor": -0.05})
    assert len(robot[1].watched.notes) == 1 and not len(robot[1].watched.clearances)


def test_rest_pose_exempts_a_pair_only_within_its_ranges(tmp_path):
    rest = {"joints": {"slide": [0.8, 0.9]}, "touching": [["fork", "wall"]]}
    robot = boom(tmp_path, collision={"keep_out": WALL, "rest_poses": {"docked": rest}})
    assert not collisions(robot, {"slide": 0.88}) and collisions(robot, {"slide": 0.92})


def test_only_fingers_that_one_joint_moves_against_each_other_are_opposed(tmp_path):
    mimic = '<mimic joint="left" multiplier="-1"/>'
    hand = link("finger", cubes=[0.2]) + joint("left", "revolute", "fork", "finger", "0 0 1")
    hand += link("thumb", cubes=[-0.2]) + joint(
        "right", "revolute", "fork", "thumb", "0 0 1", mimic
    )
    more = {"left": TURNING, "right": {"mimic": {"joint": "left", "multiplier": -1}}}
    scene = boom(tmp_path, hand, more)[1].watched.scene
    pairs = {tuple(scene.parts[i].name for i in pair) for pair in np.argwhere(scene.opposed())}
    assert pairs == {("finger", "thumb"), ("thumb", "finger")}


def test_stream_that_creeps_towards_a_wall_is_stopped_at_the_clearance(tmp_path):
    robot, check = boom(tmp_path, collision={"keep_out": WALL}), Collision()
    slides = np.arange(0.83, 0.85, 1e-4)
    refused = next(s for s in slides if list(check.of_instant(instant(robot, s, s + 1e-4))))
    assert 0.005 <= 0.85 - refused <= 0.0062


def test_zone_gives_its_room_and_its_gradient(tmp_path):
    profile, body = boom(tmp_path, workspace=AROUND, collision=False)
    ((room, gradient),) = Zones(profile.workspace).nearby(body, body.positions(HOME), np.ones(3))
    assert [room, *gradient] == pytest.approx([0.2 - SLIDING_MARGIN, 0, -1, 0], abs=1e-4)


@pytest.mark.parametrize(("swing", "is_refused"), [(0.5, True), (0.1, False)])
def test_zone_is_kept_wherever_another_controller_carries_the_tool(tmp_path, swing, is_refused):
    beside = {"tool": "tool", "keep_out": {"zone": {"min": [0.6, 0.2, -1], "max": [1, 0.4, 1]}}}
    profile, body = boom(tmp_path, workspace=beside, collision=False)
    other = Line(("pan", "flap"), np.zeros(2), np.array([swing, 0]))
    curve = curve_through([1], {"slide": 0.52})
    curve = type(curve)(("slide",), curve.knots, curve.coefficients[:, 1:2])
    sweep = sweep_along(body, curve, HOME, [other])
    path = Path(curve, curve.state(0), Limits.of(profile, ["slide"]), 100, True, sweep)
    assert bool(list(Zones(profile.workspace).of_path(path))) == is_refused


def along_x(*places, y=0.0):
    """What the zone makes of a tool that goes straight from each to the next, in a second."""
    times = np.arange(len(places), dtype=float)

    def locate(at):
        return np.column_stack([np.interp(at, times, places), 0 * at + y, 0 * at])

    speed = np.abs(np.diff(places)).max()
    zones = Zones(Workspace.model_validate(AROUND))
    return list(zones.check_path(times, locate(times), locate, lambda at: 0 * at + speed))


def test_tool_that_enters_a_zone_is_told_how_deep_and_when():
    (found,) = along_x(0.9, 1.05)
    assert (found.value, found.time, found.limit) == pytest.approx((-0.05, 1, 0))
    (grazing,) = along_x(0.9, 1.3, y=0.10001)
    assert grazing.value > 0 and grazing.limit == RESOLUTION


def test_tool_that_is_inside_a_zone_may_only_come_back():
    assert not along_x(1.02, 0.9) and along_x(1.02, 1.06, 0.9) and along_x(1.02, 1.03)


def scan_of(*points):
    return Scan(0.0, np.array(points, complex), True, True, (), 9.0)


def test_scanner_sees_only_the_side_that_it_faces():
    scan = Scan.of(Scanner(), np.full(181, 3.0), 0.0, math.pi / 180, 0.1, 9.0, 0.0)
    assert scan.sees(math.pi / 2) and not scan.sees(-math.pi / 2)


def test_base_that_turns_is_checked_along_its_arc():
    quarter = complex(math.pi / 2), math.pi / 2, None, 0.02
    assert scan_of(1 + 1j).free_share(*quarter) == pytest.approx(0.96, abs=0.01)
    assert scan_of(1.5, 1.2 + 1.2j).free_share(*quarter) == 1


def test_footprint_meets_a_point_with_its_edge_and_not_only_its_corners():
    square = 0.2 * np.array([1 + 1j, -1 + 1j, -1 - 1j, 1 - 1j])
    assert scan_of(0.5).free_share(0.4 + 0j, 0, square, 0.05) == pytest.approx(0.6, abs=0.03)
    assert scan_of(0.5 + 0.3j).free_share(0.4 + 0j, 0, square, 0.05) == 1


def test_scan_places_its_points_by_the_scanner_s_pose_and_leaves_out_the_robot_s_own():
    scanner = Scanner(x=0.3, y=0.4, yaw=math.pi / 2, upside_down=True, own_radius=0.6)
    ranges = np.array([1.0, 2.0, 0.4, np.nan, np.inf, -np.inf])
    scan = Scan.of(scanner, ranges, 0.0, math.pi / 2, 0.25, 9.0, 0.0)
    assert scan.points == pytest.approx([0.3 + 1.4j, 2.3 + 0.4j, 0.55 + 0.4j])
    assert scan.reach == 9.0 - 0.5


@pytest.mark.parametrize(
    ("blind", "sees"),
    [
        (np.s_[175:184], True),
        (np.s_[175:187], False),
        (np.s_[220:235], False),
        (np.s_[115:135], False),
    ],
)
def test_blind_sector_counts_if_it_is_wide_and_near_the_way(blind, sees):
    ranges = np.full(360, 3.0)
    ranges[blind] = ranges[260:300] = np.nan
    scan = Scan.of(Scanner(), ranges, -math.pi, math.pi / 180, 0.1, 9.0, 0.0)
    assert (scan.sees(0.0), scan.sees(math.pi)) == (sees, True)


def test_base_may_back_away_from_what_is_too_near_and_turn_no_corner_into_it():
    assert scan_of(0.1).free_share(-0.3 + 0j, 0, None, 0.2) == 1
    assert scan_of(0.1).free_share(0.3 + 0j, 0, None, 0.2) == 0
    plank = np.array([0.5 + 0.1j, -0.1 + 0.1j, -0.1 - 0.1j, 0.5 - 0.1j])
    left = scan_of(0.4j).free_share(0j, math.pi / 2, plank, 0.02)
    assert left == pytest.approx(0.77, abs=0.03)
    assert scan_of(0.4j).free_share(0j, -math.pi / 2, plank, 0.02) == 1


def test_neighbours_that_meet_at_their_joint_are_left_out_without_a_word(tmp_path):
    hand = link("finger", cubes=[0.1]) + joint("left", "revolute", "fork", "finger", "0 0 0.1")
    watched = boom(tmp_path, hand, {"left": TURNING})[1].watched
    assert not watched.notes and not len(watched.clearances)


def test_rest_pose_is_suggested_only_for_two_links(tmp_path):
    near = {"wall": WALL["wall"] | {"at": [0.603, 0, 0]}}
    (found,) = collisions(boom(tmp_path, collision={"keep_out": near}), {"slide": 0.502})
    assert found.quantity == "clearance" and "rest_poses" not in found.message


def test_link_that_is_too_near_may_slide_along_but_not_close_in(tmp_path):
    beside = {"rail": {"size": [2, 0.1, 1], "at": [0.5, 0.204, 0]}}
    robot = boom(tmp_path, collision={"keep_out": beside})
    assert not collisions(robot, {"slide": 0.55}) and collisions(robot, {"pan": 0.001})


def test_tool_that_is_inside_a_zone_may_leave_it_beside_another_s_motion(tmp_path):
    inside = {"tool": "tool", "keep_out": {"zone": {"min": [0.78, -1, -1], "max": [2, 1, 1]}}}
    profile, body = boom(tmp_path, workspace=inside, collision=False)
    other = Line(("pan",), np.zeros(1), np.array([0.01]))
    way = instant((profile, body), 0.5, 0.45, [other])
    assert not list(Zones(profile.workspace).of_instant(way))
