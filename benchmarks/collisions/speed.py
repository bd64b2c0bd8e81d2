"""What the collision check costs, beside coal's sampling at 1 kHz. All in CPU time.

Usage: python -m benchmarks.collisions.speed PANDA_URDF PANDA_SRDF PACKAGE=DIR
It needs pinocchio: `pip install pin`.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy.interpolate import CubicSpline

from meta_agent_ros.guard.core import Guard
from meta_agent_ros.hardware.importing.importer import load_with_urdf
from meta_agent_ros.hardware.motion.curve import Curve
from meta_agent_ros.hardware.motion.trajectory import Trajectory
from meta_agent_ros.hardware.profile import HardwareProfile

from benchmarks.collisions.oracle import Oracle, accepts, pin

READY = np.array([0, -0.5, 0, -2.2, 0, 1.8, 0.8])
ZONES = {
    f"zone{index}": {"min": [x, y, 0], "max": [x + 0.1, y + 0.1, 1]}
    for index, (x, y) in enumerate([(0.8, 0), (0.55, 0.6), (0.55, -0.7), (-0.2, 0.7), (-0.6, -0.4)])
}


def timed(work, repeats=5):
    costs = []
    for _ in range(repeats):
        began = time.thread_time()
        result = work()
        costs.append(time.thread_time() - began)
    return result, float(np.median(costs))


def wandering(names, home, seconds, seed, size=0.5):
    """A point every 0.1 s, on a curve through a new pose every 2 s."""
    knots, times = np.arange(0, seconds + 1, 2), np.linspace(0, seconds, seconds * 10 + 1)
    poses = home + np.random.default_rng(seed).uniform(-size, size, (len(knots), len(home)))
    poses[0] = home
    spline = CubicSpline(knots, poses, bc_type="clamped")
    values = np.array([spline(times, order) for order in range(3)])
    values[1:, [0, -1]] = 0
    return Trajectory.from_arrays(names, times, *values)


def guard_at(profile, home, clock=lambda: 0.0):
    guard = Guard(profile, clock)
    positions = [*home, *[0.02] * (len(profile.joints) - len(home))]
    guard.robot_state.joints.update(
        list(profile.joints), positions, [0] * len(positions), (), clock()
    )
    return guard


def trajectories(profile):
    guard, oracle, names = guard_at(profile, READY), Oracle(profile), list(profile.joints)[:7]
    rows = []
    for seed in range(10):
        trajectory = wandering(names, READY, 10, seed)
        curve = Curve.through(trajectory, trajectory.values[:, :, 0])
        poses = np.pad(
            curve.sample(np.arange(0, 10, 0.001)), ((0, 0), (0, 1)), constant_values=0.02
        )
        arguments = oracle.model, oracle.data, oracle.shapes, pin.GeometryData(oracle.shapes)
        samples = poses @ oracle.coupling
        coal = timed(
            lambda a=arguments, s=samples: [pin.computeCollisions(*a, q, True) for q in s], 3
        )
        proof = timed(lambda curve=curve: accepts(guard.body, profile, curve))
        whole = timed(lambda trajectory=trajectory: guard.submit(trajectory, dry_run=True).verdict)
        assert proof[0] and whole[0].accepted and not any(coal[0]), whole[0].message
        rows.append([coal[1], proof[1], whole[1]])
    coal, proof, whole = np.median(rows, axis=0) * 1e3
    print(f"10 s of the Panda, median of 10: coal {coal:.0f} ms; the proof {proof:.1f} ms")
    print(f"  ({coal / proof:.0f} times faster); every check {whole:.1f} ms ({coal / whole:.0f})")
    for seconds in 10, 100, 1000:
        trajectory = wandering(names, READY, seconds, 0)
        verdict, cost = timed(lambda t=trajectory: guard.submit(t, dry_run=True).verdict, 3)
        print(f"{seconds} s, every check: {cost * 1e3:.1f} ms ({verdict.message})")


def streams(profile, rate):
    arm = {
        "kind": "position",
        "topic": "in",
        "joints": list(profile.joints)[:7],
        "command_rate": rate,
    }
    workspace = {"tool": "panda_hand_tcp", "max_tool_speed": 2, "keep_out": ZONES}
    data = profile.model_dump() | {"controllers": {"arm": arm}, "workspace": workspace}
    data["collision"]["floor"] = -0.01
    now, costs = 0.0, []
    guard = guard_at(HardwareProfile.model_validate(data), READY, lambda: now)
    for step in range(20 * rate):
        now = step / rate
        values = (READY + 0.25 * np.sin(now * np.linspace(0.6, 1.0, 7)) ** 4 * 2).tolist()
        guard.robot_state.joints.update(
            list(profile.joints), [*values, 0.02, 0.02], [0] * 9, (), now
        )
        verdict, cost = timed(lambda values=values: guard.stream("arm", values), 1)
        assert verdict.accepted, verdict.message
        costs.append(cost * 1e6)
    median, p99 = np.percentile(costs, [50, 99])
    print(f"stream at {rate} Hz: median {median:.0f} µs, mean {np.mean(costs):.0f}, p99 {p99:.0f}")


def many_joints(count=32):
    """Four arms of eight joints, in a ring."""
    urdf, joints = ['<robot name="many"><link name="root"/>'], {}
    for index in range(count):
        arm, place = divmod(index, 8)
        parent = f"l{index - 1}" if place else "root"
        origin = "0 0 0.15" if place else f"{0.45 * (arm % 2)} {0.45 * (arm // 2)} 0"
        shape = (
            '<origin xyz="0 0 0.075"/><geometry><cylinder radius="0.03" length="0.1"/></geometry>'
        )
        urdf.append(
            f'<link name="l{index}"><collision>{shape}</collision></link>'
            f'<joint name="j{index}" type="revolute"><parent link="{parent}"/>'
            f'<child link="l{index}"/><origin xyz="{origin}"/>'
            f'<axis xyz="{"0 1 0" if place % 2 else "0 0 1"}"/></joint>'
        )
        joints[f"j{index}"] = {"min_position": -2, "max_position": 2, "max_velocity": 2}
    (path := Path(tempfile.mkdtemp()) / "many.urdf").write_text("".join(urdf) + "</robot>")
    arms = {"all": {"kind": "trajectory", "topic": "in", "joints": list(joints)}}
    profile = HardwareProfile(name="many", urdf=path, joints=joints, controllers=arms, collision={})
    guard, trajectory = (
        guard_at(profile, [0] * count),
        wandering(joints, np.zeros(count), 10, 0, 0.08),
    )
    verdict, cost = timed(lambda: guard.submit(trajectory, dry_run=True).verdict)
    pairs = len(guard.body.watched.clearances)
    print(f"{count} joints, {pairs} pairs, 10 s: {cost * 1e3:.1f} ms ({verdict.message})")


if __name__ == "__main__":
    package, _, folder = sys.argv[3].partition("=")
    panda = load_with_urdf("panda", Path(sys.argv[1]))
    files = {"srdf": Path(sys.argv[2]), "packages": {package: Path(folder)}}
    panda = panda.model_copy(update={"collision": panda.collision.model_copy(update=files)})
    trajectories(panda)
    for hertz in 1000, 100:
        streams(panda, hertz)
    many_joints()
