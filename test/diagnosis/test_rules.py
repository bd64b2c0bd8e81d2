"""Each rule on a fault, and on what only looks like one."""

import math

import numpy as np
import pytest

from meta_agent_ros.diagnosis.control import Hardware, LoadedController, Manager, control_findings
from meta_agent_ros.diagnosis.description import Description
from meta_agent_ros.diagnosis.frames import FrameTree, Transform, frame_findings
from meta_agent_ros.diagnosis.joints import JointMotion, Limits, joint_findings, ringing
from meta_agent_ros.diagnosis.names import resembles
from meta_agent_ros.diagnosis.streams import SimulatedTime, Stream, clock_findings, rate_findings
from meta_agent_ros.errors import InputError
from meta_agent_ros.hardware.profile import load_profile

TIME = np.arange(0, 4, 0.004)
UNKNOWN = TIME * np.nan
STILL = np.zeros_like(TIME)


def kinds(findings):
    return [finding.kind for finding in findings]


@pytest.mark.parametrize(
    "one, other, alike",
    [
        ("/joint_state", "/joint_states", True),
        ("/scna", "/scan", True),
        ("/cmdVel", "/cmd_vel", True),
        ("/robot/scan", "/scan", True),
        ("/camera1/image", "/camera2/image", False),
        ("/left/image", "/right/image", False),
        ("/a/scan", "/b/scan", False),
        ("/force_x", "/force_y", False),
        ("/cmd_vel", "/cmd_vel_nav", False),
        ("/image_raw", "/image_rect", False),
    ],
)
def test_names(one, other, alike):
    assert resembles(one, other) == resembles(other, one) == alike


def joint(position, reference=STILL, effort=STILL, velocity=None):
    velocity = np.gradient(position, TIME) if velocity is None else velocity
    motion = JointMotion("j", TIME, position, velocity, effort, reference, Limits(40, -2, 2))
    return list(joint_findings(motion))


def test_a_servo_s_raw_counts_are_found_with_the_scale_to_set():
    position, speed = np.sin(TIME), np.cos(TIME)

    def remedy(**reported):
        (finding,) = joint(position, position, **reported)
        assert finding.kind == "joint_state_units"
        return finding.remedy

    assert remedy(velocity=np.round(speed / -0.024)).endswith("joints.j.velocity_scale: -0.024")
    assert remedy(velocity=speed / 10).endswith("velocity_scale: 10")
    assert remedy(velocity=np.abs(speed) + 50.3 * (speed < 0)).endswith("velocity_scale: ignore")
    assert "effort_scale" in remedy(effort=np.round(30 * position))
    assert "effort_scale" in remedy(effort=400 * position)
    noisy = speed + np.random.default_rng(0).normal(0, 0.5, len(TIME))
    for velocity in noisy, STILL:
        assert joint(position, position, 30 * position, velocity) == []


def swing(damping, hertz=3.0, size=0.02):
    w = 2 * math.pi * hertz
    return size * np.exp(-damping * w * TIME) * np.sin(w * math.sqrt(1 - damping**2) * TIME)


@pytest.mark.parametrize("damping", [-0.01, 0, 0.03, 0.1])
@pytest.mark.parametrize("hertz", [1.5, 8, 30])
def test_damping_and_frequency_are_measured(damping, hertz):
    if damping < 0:
        damping /= hertz
    noisy = swing(damping, hertz) + np.random.default_rng(0).normal(0, 2e-5, len(TIME))
    found = ringing(TIME, noisy, 3e-4)
    assert found.frequency == pytest.approx(hertz, rel=0.06)
    assert found.damping == pytest.approx(damping, abs=0.015)


def test_lost_samples_do_not_hide_an_oscillation():
    time = np.arange(0, 2, 0.002)
    time = time[np.arange(len(time)) % 200 >= 25]
    found = ringing(time, 0.006 * np.sin(2 * math.pi * 41.5 * time), 3e-4)
    assert found.frequency == pytest.approx(41.5, rel=0.05) and abs(found.damping) < 0.01


def test_what_is_no_oscillation():
    assert kinds(joint(swing(0.05))) == ["loop_oscillates"]
    assert joint(swing(0.4)) == joint(swing(0), reference=swing(0)) == []
    assert joint(swing(0, hertz=1), reference=UNKNOWN) == []
    rng = np.random.default_rng(1)
    for size in np.geomspace(1e-5, 5e-3, 200):
        noise = rng.normal(0, size, len(TIME))
        assert joint(noise) == joint(np.round(noise / 4e-4) * 4e-4) == []


def test_joint_that_is_only_shaken_by_another_is_not_blamed():
    sizes = {"elbow": 0.02, "shoulder": 0.003}
    motions = [
        JointMotion(n, TIME, swing(0, size=s), UNKNOWN, STILL, STILL, Limits())
        for n, s in sizes.items()
    ]
    assert [finding.subject for finding in joint_findings(*motions)] == ["elbow"]


def test_saturated_and_reversed_joints():
    ramp = 0.1 * TIME
    assert "limit of 40" in joint(STILL - 0.3, effort=STILL + 40)[0].cause
    assert "stuck at 8" in joint(STILL - 0.3, effort=STILL + 8)[0].cause
    assert kinds(joint(STILL - 0.3, effort=TIME)) == ["standing_error"]
    assert joint(ramp, ramp, effort=np.where(TIME < 0.1, 40.0, 9.0)) == []
    assert kinds(joint(-ramp, ramp)) == kinds(joint(ramp, ramp, velocity=STILL - 0.1))
    assert kinds(joint(-ramp, ramp)) == ["joint_reversed"]
    assert joint(ramp, UNKNOWN, UNKNOWN, UNKNOWN) == []
    assert kinds(joint(STILL + 2.1, STILL + 2.1)) == ["joint_out_of_range"]


def rates(stamps, until=None, **claim):
    stamps = 100 + np.asarray(stamps)
    end = stamps[-1] if until is None else 100 + until
    return " ".join(f.cause for f in rate_findings(Stream("/t", "n", stamps, stamps, end, **claim)))


def test_rates():
    even = np.arange(0, 4, 0.02)
    jittered = even + np.random.default_rng(0).uniform(0, 0.015, len(even))
    assert rates(even) == rates(jittered) == rates(np.arange(5.0), 4.9) == ""
    assert rates(np.delete(even, range(50, 60))) == ""  # as when a busy machine stalls
    assert rates(np.cumsum(np.random.default_rng(0).choice([0.003, 0.008, 0.013, 0.2], 80))) == ""
    assert "missing" in rates(even[np.arange(len(even)) % 10 < 4])
    assert "gap of 1 s" in rates(np.delete(even, range(51, 100)))
    assert "fell from 50 Hz to 10 Hz" in rates([*even[:50], *np.arange(1, 4, 0.1)])
    assert "nothing for 2.0 s" in rates(even[:101], 4)
    assert "before 100 Hz" in rates(even, claimed_rate=100, claim="before")


def test_clocks():
    now, simulated = 1.8e9, SimulatedTime(50, 54)

    def said(stamp, clock=None):
        return " ".join(each.cause for each in clock_findings("/t", stamp, now, clock))

    assert said(now - 0.2) == said(52, simulated) == ""
    assert "8 s old" in said(now - 8) and "in the future" in said(now + 8)
    assert "no /clock" in said(52) and "wall time" in said(now, simulated)


def link(parent, child, silence=None, w=1.0):
    return Transform(parent, child, (1, 0, 0), (0, 0, 0, w), silence)


@pytest.mark.parametrize(
    "more, kind",
    [
        (link("base", "laser"), None),
        (link("map", "odometry"), "tf_disconnected"),
        (link("map", "odom", 9.0), "tf_stale"),
        (link("odom", "odom"), "tf_loop"),
        (link("base", "odom"), "tf_loop"),
        (link("map", "base"), "tf_two_parents"),
        (link("base", "laser", w=0), "tf_invalid"),
    ],
)
def test_frames(more, kind):
    tree = FrameTree([link("odom", "base", 0.1), more])
    assert kinds(frame_findings(tree, {"/odom": "odom"}, {})) == ([kind] if kind else [])


def test_links_are_where_the_physics_engine_has_them():
    import mujoco

    from meta_agent_ros.hardware.importing.urdf import read_urdf, rigid_body_spec

    path = load_profile("bench_arm").urdf
    positions = {"waist": 0.7, "shoulder": -0.4, "elbow": 1.9}
    tree = FrameTree(Description(read_urdf(path), "").transforms(positions))
    data = mujoco.MjData(model := rigid_body_spec(read_urdf(path), path).compile())
    for name, position in positions.items():
        data.joint(name).qpos = position
    mujoco.mj_kinematics(model, data)
    found = tree.locate("tool")
    assert found["xyz_m"] == pytest.approx(data.body("tool").xpos, abs=1e-5)
    turn = np.roll(data.body("tool").xquat, -1)
    assert abs(turn @ found["quaternion_xyzw"]) == pytest.approx(1, abs=1e-5)
    with pytest.raises(InputError, match="no frame hand"):
        tree.locate("hand")


def test_spare_controller_is_a_fault_only_when_it_is_wanted():
    controllers = {
        "arm": LoadedController("inactive", needs=("j/effort",)),
        "teach": LoadedController("active", claimed=("j/position",)),
    }
    hardware = {"hw": Hardware("active", commands={"j/effort": True, "j/position": True})}
    manager = Manager("/r/controller_manager", controllers, hardware)
    assert list(control_findings(manager, {}, {"/r/arm", "/r/teach"})) == []
    (wanted,) = control_findings(manager, {"/r/arm": ["/planner"]}, ())
    (displaced,) = control_findings(manager, {}, {"/r/arm"})
    assert "teach has claimed j/position" in displaced.cause and "/planner" in wanted.cause
    assert displaced.remedy.endswith("--activate arm --deactivate teach")
