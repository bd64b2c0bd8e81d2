"""A 30 Hz policy through the guard, to a maker's robot on its mock hardware, on the real clock.

python -m benchmarks.controller.policy_on_mock URDF CONTROLLERS NAME [--seconds S] [IMPORT OPTIONS]

NAME is a forward position controller in the file CONTROLLERS. The robot is imported and wired as
the manual says. Mock joints are where they are told to be, so their states are the true motion.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import yaml

from meta_agent_ros.ros.bringup import Bringup, private_domain
from meta_agent_ros.ros.interfaces import require_interfaces

RATE, SIZE, FREQUENCY = 30, 0.5, 3.0  # Hz; rad and rad/s, for 1.5 rad/s
SPAN = 0.04  # seconds over which a velocity is taken


def meta_agent(*arguments: object) -> None:
    line = [sys.executable, "-m", "meta_agent_ros", *map(str, arguments)]
    subprocess.run(line, check=True, capture_output=True)


def wired(options: argparse.Namespace, more: list[str], folder: Path) -> tuple[Path, Path]:
    profile, controllers = folder / "robot.yaml", folder / "controllers.yaml"
    shutil.copy(options.controllers, controllers)
    files = "--urdf", options.urdf, "--controllers", controllers
    meta_agent("profile", "import", *files, "-o", profile, *more)
    data = yaml.safe_load(profile.read_text())
    own = data["controllers"][options.name] | {"unprotected": options.unprotected}
    profile.write_text(yaml.safe_dump(data | {"controllers": {options.name: own}}))
    if not options.unprotected:
        meta_agent("wiring", "ros2_control", "--profile", profile, "--into", controllers)
    return profile, controllers


def measure(options: argparse.Namespace, profile: Path, controllers: Path) -> str:
    from rclpy.serialization import deserialize_message
    from sensor_msgs.msg import JointState

    from meta_agent_ros.hardware.motion.messages import seconds_of
    from meta_agent_ros.ros.client.guard_link import GuardLink
    from meta_agent_ros.ros.client.robot import RosRobot
    from meta_agent_ros.ros.message_types import command_builder

    from support.adapting import lag_of
    from support.mock_hardware import running_manager

    active, log, heard = ["joint_state_broadcaster", options.name], subprocess.DEVNULL, []
    with (
        running_manager(options.urdf, controllers, active, log=log) as node,
        Bringup("", log=sys.stderr) as bringup,
    ):
        bringup.start("guard", {"profile": profile, "latch_file": profile.with_suffix(".latch")})
        robot = RosRobot(link := GuardLink(node))
        robot.wait_until_ready(300)
        controller = robot.profile.controllers[options.name]
        start = np.array([robot.state()[name].position for name in controller.joints])
        moving = np.isin(np.arange(len(start)), [0, len(start) - 1])

        def policy(times):
            return start + moving * SIZE * (1 - np.cos(FREQUENCY * np.asarray(times)[..., None]))

        node.create_subscription(JointState, "joint_states", heard.append, 1000, raw=True)
        commands, build = link.command_publishers[options.name], command_builder(controller)
        began, loads = time.time(), []
        while (now := time.time() - began) < options.seconds and not robot.stop_reason():
            commands.publish(build(policy(now).tolist()))
            loads.append(os.getloadavg()[0])
            time.sleep(1 / RATE - (time.time() - began) % (1 / RATE))
        latch, limits = robot.stop_reason(), [robot.profile.limits[j] for j in controller.joints]
    states = [deserialize_message(raw, JointState) for raw in heard]
    times = np.array([seconds_of(state.header.stamp) - began for state in states])
    columns = [states[0].name.index(name) for name in controller.joints]
    positions = np.array([state.position for state in states])[:, columns]
    rows = np.column_stack([times, positions])[::10]
    lag = lag_of(rows[(rows[:, 0] > 1) & (rows[:, 0] < now)], policy)
    even = np.arange(times[0], times[-1], SPAN)
    velocity = np.diff([np.interp(even, times, own) for own in positions.T]) / SPAN
    shares = [
        (np.abs(rates).T / [getattr(own, key) for own in limits]).max(axis=1)
        for key, rates in (
            ("max_velocity", velocity),
            ("max_acceleration", np.diff(velocity) / SPAN),
        )
    ]
    stalls = times[1:][np.diff(times) > 3 / controller.rate]
    steady = np.searchsorted(stalls, even[:-2] - 0.1) == np.searchsorted(stalls, even[2:] + SPAN)
    return (
        f"{now:.0f} s at a load of {np.mean(loads):.1f}; lag {lag * 1000:.0f} ms; latch:"
        f" {latch or 'none'}; at most {shares[0].max():.0%} of a velocity limit and"
        f" {shares[1][steady].max():.0%} of an acceleration limit; the loop itself stalled"
        f" {len(stalls)} times, with up to {shares[1][~steady].max(initial=0):.0%}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("urdf", type=Path)
    parser.add_argument("controllers", type=Path)
    parser.add_argument("name")
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--unprotected", action="store_true", help="Keep the forward controller.")
    options, more = parser.parse_known_args()
    require_interfaces()
    with tempfile.TemporaryDirectory() as folder, private_domain():
        print(measure(options, *wired(options, more, Path(folder))))


if __name__ == "__main__":
    main()
