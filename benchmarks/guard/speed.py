"""How long the guard takes to judge a command for the seven joints of the Panda, on one core."""

import statistics
import time
from collections.abc import Callable

import numpy as np
from scipy.interpolate import BPoly

from meta_agent_ros.guard.core import Guard
from meta_agent_ros.hardware.motion.trajectory import Trajectory
from meta_agent_ros.hardware.profile import HardwareProfile, load_profile

PANDA = load_profile("panda")
NAMES = list(PANDA.joints)
MIDDLE = np.array([(j.min_position + j.max_position) / 2 for j in PANDA.joints.values()])
RATE = 500


def sway(times: np.ndarray, period: float = 5.0) -> np.ndarray:
    """Position, velocity and acceleration by time and joint. Each period ends at rest."""
    angle, rate = 2 * np.pi / period * times[:, None], 2 * np.pi / period
    shape = (
        3 / 8 - np.cos(angle) / 2 + np.cos(2 * angle) / 8,
        rate * (np.sin(angle) / 2 - np.sin(2 * angle) / 4),
        rate**2 * (np.cos(angle) - np.cos(2 * angle)) / 2,
    )
    motion = np.array(shape) * np.linspace(0.4, 0.8, len(NAMES))
    motion[0] += MIDDLE
    return motion


def streamed_profile(kind: str) -> HardwareProfile:
    arm = {"kind": kind, "topic": "arm/commands", "joints": NAMES, "command_rate": RATE}
    arm["unprotected"] = True  # benchmarks.guard.latency listens in the controller's place
    arm["hold"] = {name: {"kp": 100, "kd": 10} for name in NAMES if kind == "effort"}
    arm |= {"gravity_compensated": True} if kind == "effort" else {}
    return HardwareProfile.model_validate(PANDA.model_dump() | {"controllers": {"arm": arm}})


def streamed_seconds(kind: str) -> float:
    now, spans = 0.0, []
    guard = Guard(streamed_profile(kind), lambda: now)
    motion = sway(np.arange(10 * RATE) / RATE).transpose(1, 0, 2).tolist()
    for position, velocity, acceleration in motion:
        now += 1 / RATE
        guard.robot_state.joints.update(NAMES, position, velocity, (), now)
        values = {"position": position, "velocity": velocity, "effort": acceleration}[kind]
        began = time.perf_counter()
        verdict = guard.stream("arm", values)
        spans.append(time.perf_counter() - began)
        assert verdict.accepted, verdict.message
    return statistics.median(spans)


def median_seconds(job: Callable[[], object], repeats: int) -> float:
    spans = []
    for _ in range(repeats):
        began = time.perf_counter()
        job()
        spans.append(time.perf_counter() - began)
    return statistics.median(spans)


def trajectory_seconds(points: int) -> tuple[float, float]:
    """Ours, and scipy's for sampling the same splines at 1 kHz. Points are 50 ms apart."""
    times = np.arange(points + 1) * 0.05
    motion = sway(times)
    motion[1:, -1] = 0
    guard = Guard(PANDA, lambda: 0.0)
    guard.robot_state.joints.update(NAMES, MIDDLE.tolist(), [0.0] * len(NAMES), (), 0.0)

    def judge() -> None:
        trajectory = Trajectory.from_arrays(NAMES, times[1:], *motion[:, 1:])
        verdict = guard.submit(trajectory).verdict
        assert verdict.accepted, verdict.message

    # Building scipy's splines is far slower than sampling them, and is left out of its time.
    spline = BPoly.from_derivatives(times, motion.transpose(1, 0, 2))
    curves = [spline, *(spline.derivative(order) for order in (1, 2, 3))]
    samples = np.arange(0, times[-1], 0.001)

    def sample() -> list[tuple[np.ndarray, np.ndarray]]:
        tables = (curve(samples) for curve in curves)
        return [(table.min(axis=0), table.max(axis=0)) for table in tables]

    return median_seconds(judge, 51), median_seconds(sample, 5)


if __name__ == "__main__":
    for kind in "position", "velocity", "effort":
        print(f"streamed {kind}: {streamed_seconds(kind) * 1e6:.1f} µs")
    (ours, sampled), (tenfold, _) = trajectory_seconds(1000), trajectory_seconds(10_000)
    print(
        f"1,000 points: {ours * 1e3:.2f} ms; scipy {sampled * 1e3:.0f} ms ({sampled / ours:.0f}x)"
    )
    print(f"10,000 points: {tenfold * 1e3:.2f} ms ({tenfold / ours:.1f}x the time of 1,000)")
