"""`meta-agent bringup`, `stop` and `reset`"""

import signal
import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from meta_agent_ros.cli.options import DataDir, Namespace, Profile, Urdf
from meta_agent_ros.cli.output import report_warning
from meta_agent_ros.cli.ros_setup import require_bench, require_ros
from meta_agent_ros.errors import InputError, MetaAgentError, RobotError


def register(app: typer.Typer) -> None:
    for command in bringup, stop, reset:
        app.command()(command)


def bringup(
    profile: Profile,
    sim: Annotated[bool, typer.Option("--sim", help="Start the simulated robot too.")] = False,
    agent: Annotated[bool, typer.Option(help="Without it, the guard runs alone.")] = True,
    shadow: Annotated[bool, typer.Option("--shadow", help="Judge, but send nothing.")] = False,
    use_sim_time: Annotated[bool, typer.Option("--use-sim-time", help="Follow /clock.")] = False,
    params_file: Annotated[Path | None, typer.Option(help="Instead of meta_agent.yaml.")] = None,
    namespace: Namespace = "",
    data_dir: DataDir = None,
    bench: Annotated[
        bool, typer.Option("--bench", help="As --sim, but behind the real ros2_control.")
    ] = False,
    urdf: Urdf = None,
    recorder: Annotated[bool, typer.Option(help="Save what led to each stop.")] = True,
) -> None:
    """Start the guard and the agent beside your robot, until Ctrl-C."""
    from meta_agent_ros.hardware.importing.importer import load_with_urdf
    from meta_agent_ros.hardware.profile import find_profile
    from meta_agent_ros.ros.bringup import Bringup

    path = find_profile(profile).absolute()
    load_with_urdf(path, urdf)
    if params_file and not params_file.is_file():
        raise InputError(f"--params-file: {params_file} does not exist")
    if sim and bench:
        raise InputError("--sim and --bench each start a robot: give one")
    require_bench() if bench else require_ros()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    clock = {"use_sim_time": use_sim_time or None}
    robot = {"profile": path, "urdf": urdf and urdf.absolute()} | clock
    guard = robot | {"shadow": shadow or None, "recorder": recorder and None, "data_dir": data_dir}
    with Bringup(namespace, params_file, keeps_latch=True) as nodes, suppress(KeyboardInterrupt):
        if sim or bench:
            nodes.start("sim" if sim else "bench", robot)
        nodes.start("guard", guard)
        if agent:
            nodes.start("agent", {"data_dir": data_dir} | clock)
        while True:
            ended = nodes.exited()
            # The guard is most needed just when the agent has died, so that alone ends nothing.
            if (code := ended.pop("agent", None)) is not None:
                report_warning(f"the agent ended with code {code}; the guard goes on")
                nodes.stop("agent")
            if ended.get("guard", 0) < 0:
                report_warning(f"the guard died of signal {-ended.pop('guard')}; starting another")
                nodes.start("guard", guard)
            if ended:
                raise MetaAgentError(
                    ", ".join(f"{n} ended with code {c}" for n, c in ended.items())
                )
            time.sleep(0.2)


def stop(
    namespace: Namespace = "",
    timeout: Annotated[float, typer.Option(min=0, help="Seconds to wait for rest.")] = 10.0,
) -> None:
    """Brake the robot, and latch until `meta-agent reset`. Exits 1 unless it comes to rest."""
    require_ros()
    from meta_agent_ros.ros.client.stop_and_reset import stop_and_watch

    reason, unrest = stop_and_watch(namespace, timeout)
    if unrest:
        raise RobotError(f"latched ({reason}), but NOT at rest after {timeout:g} s: {unrest}")
    print(f"stopped: {reason}\nthe robot is at rest")


def reset(namespace: Namespace = "") -> None:
    """Release a latched stop."""
    require_ros()
    from meta_agent_ros.ros.client.stop_and_reset import reset_robot

    if refusal := reset_robot(namespace):
        raise RobotError(refusal)
    print("ready")
