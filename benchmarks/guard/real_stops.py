"""Seeded stops and replacements on the real controllers, judged by the true motion.

python -m benchmarks.guard.real_stops effort velocity position      # it needs ros2_control

Half of them have `interpolate_from_desired_state`. Each set-up then has a hold resent at 20 Hz.
"""

import argparse
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from meta_agent_ros.hardware.motion.trajectory import Trajectory
from meta_agent_ros.ros.bringup import private_domain
from meta_agent_ros.ros.interfaces import require_interfaces
from meta_agent_ros.sim.truth import TrueMotion

from support.control_arm import JOINTS, LIMITS, described, running, speed_slider

KINDS = "stop", "halt", "new move", "new trajectory"
PERIOD = 0.002


def interrupt(graph, seed: int, threads: ThreadPoolExecutor) -> str:
    """Returns what went wrong, other than a limit."""
    from meta_agent_ros.ros.client.robot import RosRobot

    from support.ros_graph import eventually

    chance, kind, robot = np.random.default_rng(seed), KINDS[seed % 4], graph.robot
    here = np.array([robot.state()[joint].position for joint in JOINTS])
    far = -np.sign(here + 1e-9) * chance.uniform(0.5, 1.95, 3)
    speed, share = chance.uniform(0.3, 0.9), chance.uniform(0.05, 0.95)
    moment = share * np.abs(far - here).max() / (speed * LIMITS["max_velocity"])
    due = []

    def watch(recording):
        due.extend(recording.time[-1:] >= moment)

    first = threads.submit(
        robot.move, dict(zip(JOINTS, far, strict=True)), speed=speed, watch=watch
    )
    eventually(lambda: any(due) or first.done())
    other, near = RosRobot(graph.link), np.clip(far + chance.uniform(-1.2, 1.2, 3), -1.5, 1.5)
    trouble = ""
    if kind == "stop":
        other.stop("seeded")
    elif kind == "halt":
        robot.halt("seeded")
    elif kind == "new move":
        trouble = other.move(dict(zip(JOINTS, near, strict=True)), speed=speed).reason
    else:
        trouble = other.execute(Trajectory.from_arrays(JOINTS, [2.8], [near], [[0, 0, 0]])).reason
    ended = first.result()
    if ended.reason not in ("", "seeded", "stopped: seeded", "replaced by a newer trajectory"):
        trouble += ended.reason
    other.close()
    eventually(lambda: not graph.link.status.moving)
    time.sleep(0.3)
    graph.reset()
    return trouble


def resend_a_hold(graph, record) -> float:
    """The furthest that a joint moves, while holds at its measured position come for 5 s."""
    from trajectory_msgs.msg import JointTrajectory

    from meta_agent_ros.ros.convert import trajectory_message

    commands = graph.publisher(JointTrajectory, "guard/arm/command")
    time.sleep(1)
    record.read()
    for count in range(100):
        here = [[graph.robot.state()[joint].position for joint in JOINTS]]
        hold = Trajectory.from_arrays(JOINTS, [0.5 * (count < 50)], here, [[0, 0, 0]])
        commands.publish(trajectory_message(hold))
        time.sleep(0.05)
    positions = record.read().true[:, 0]
    return float(np.abs(positions - positions[0]).max())


def run(interface: str, parameters: dict, seeds: range, options: argparse.Namespace) -> list:
    from meta_agent_ros.ros.bench.record import Record

    rows = []
    with (
        tempfile.TemporaryDirectory() as name,
        private_domain(),
        ThreadPoolExecutor() as threads,
        running(
            Path(name),
            *described(interface, parameters=parameters),
            use_sim_time=not options.wall_clock,
        ) as graph,
    ):
        record = Record(Path(name, "record"), JOINTS)
        if options.speed_scaling != 1:
            speed_slider(graph)(options.speed_scaling)
        for seed in seeds:
            record.read()
            trouble, truth = interrupt(graph, seed, threads), TrueMotion(JOINTS, PERIOD)
            record.read().add_to(truth, PERIOD)
            passed = [finding.message for finding in truth.violations(graph.robot.profile.limits)]
            peaks = np.array([list(each.values()) for each in truth.extremes().values()])
            rows.append((bool(passed), bool(trouble), *np.abs(peaks).max(axis=0)))
            if passed or trouble:
                print(f"  seed {seed}, {KINDS[seed % 4]}:", *passed, trouble, flush=True)
        print(f"{interface} {parameters}: a hold moved {resend_a_hold(graph, record):.2g} rad")
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("interfaces", nargs="+", choices=("effort", "velocity", "position"))
    parser.add_argument("--count", type=int, default=100, help="For each interface.")
    parser.add_argument("--first", type=int, default=0, help="The first seed.")
    parser.add_argument("--speed-scaling", type=float, default=1.0)
    parser.add_argument("--wall-clock", action="store_true", help="Instead of the stepped /clock.")
    options = parser.parse_args()
    require_interfaces()
    first, middle, last = (options.first + options.count * half // 2 for half in range(3))
    for interface in options.interfaces:
        rows = run(interface, {}, range(first, middle), options)
        rows += run(
            interface, {"interpolate_from_desired_state": True}, range(middle, last), options
        )
        passed, troubles = np.array(rows)[:, :2].sum(axis=0)
        lowest, highest, velocity, _, acceleration = np.array(rows)[:, 2:].max(axis=0)
        print(
            f"{interface}: {len(rows)} runs, {passed:.0f} passed a limit, {troubles:.0f} failed;"
            f" at most {max(lowest, highest):.3f} rad, {velocity:.2f} rad/s,"
            f" {acceleration:.2f} rad/s²",
            flush=True,
        )


if __name__ == "__main__":
    main()
