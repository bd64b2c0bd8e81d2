"""`meta-agent calibrate payload|limits|base` and `meta-agent baseline record|check`"""

import math
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

import typer

from meta_agent_ros.cli.options import DataDir, Json, Namespace, Simulate
from meta_agent_ros.cli.output import print_json, print_table
from meta_agent_ros.cli.robot_session import robot_and_store, robot_session
from meta_agent_ros.cli.tuning_options import Time, TimeUnit, option, quantity
from meta_agent_ros.errors import InputError

Joints = Annotated[
    list[str] | None, typer.Option("--joint", help="Repeatable. Default: all of the arm's.")
]
_TREND = 5  # values shown
_LONGEST_DRIVE = 10.0  # metres


def register(app: typer.Typer) -> None:
    for name, purpose, commands in (
        ("calibrate", "Measure what the robot's files do not state.", (payload, limits, base)),
        ("baseline", "Measure the joints, and later see what has changed.", (record, check)),
    ):
        group = typer.Typer(help=purpose, no_args_is_help=True)
        for command in commands:
            group.command()(command)
        app.add_typer(group, name=name)


def payload(
    link: Annotated[str, typer.Option(help="Default: the workspace's tool.")] = "",
    simulate: Simulate = "",
    namespace: Namespace = "",
    json: Json = False,
) -> None:
    """Weigh what the tool carries, and find its centre. Each joint moves by up to 0.6 rad."""
    from meta_agent_ros.cli.tuning_result import show_figures
    from meta_agent_ros.commissioning.payload import measure_payload
    from meta_agent_ros.tuning.result import as_dict

    with robot_session(simulate, namespace) as robot:
        found = measure_payload(robot, link)
    if json:
        print_json({"link": found.link, "figures": as_dict(found.figures)})
    else:
        show_figures(found.figures)
        print(found.lines_to_paste())


def limits(
    joints: Joints = None, simulate: Simulate = "", namespace: Namespace = "", json: Json = False
) -> None:
    """Find the acceleration that each joint really follows. Each moves by up to 0.5 rad."""
    from meta_agent_ros.commissioning.limits import lines_to_paste, measure_limits

    with robot_session(simulate, namespace, joints or ()) as robot:
        found = measure_limits(robot, joints or ())
    if json:
        print_json([asdict(each) | {"limit": each.limit} for each in found])
    else:
        rows = [(f.joint, f.limit, f.followed, f.unit, f.cause) for f in found]
        print_table(["joint", "limit", "followed", "unit", "why not more"], rows)
        print(lines_to_paste(found))


def base(
    radius: Annotated[str, option("--radius", "LENGTH", "The wheels' present radius.")],
    track: Annotated[str, option("--track", "LENGTH", "Their present separation.")],
    logs: Annotated[list[Path] | None, typer.Argument(help="Tables or bags, one a run.")] = None,
    drive: Annotated[
        str | None,
        option("--drive", "LENGTH", "Drive this far ahead and back, twice. Columns name sensors."),
    ] = None,
    left: Annotated[str, option("--left", "COLUMN", "The left wheel.")] = "left",
    right: Annotated[str, option("--right", "COLUMN", "The right wheel.")] = "right",
    wheels: Annotated[
        Literal["angle", "speed", "step"],
        typer.Option(help="What those hold. A step is the turn since the row before."),
    ] = "angle",
    counts_per_turn: Annotated[
        float, typer.Option(help="Of a wheel. Default: radians.", show_default=False)
    ] = math.tau,
    x: Annotated[str, option("--x", "COLUMN", "The measured position, in metres.")] = "",
    y: Annotated[str, option("--y", "COLUMN", "The same.")] = "",
    yaw: Annotated[str, option("--yaw", "COLUMN", "The measured heading, in radians.")] = "",
    yaw_rate: Annotated[str, option("--yaw-rate", "COLUMN", "Or a gyro's rad/s.")] = "",
    time: Time = "",
    time_unit: TimeUnit = "",
    simulate: Simulate = "",
    namespace: Namespace = "",
    json: Json = False,
) -> None:
    """Find a differential drive's wheel radii, track and lag, from logs or by driving it."""
    from meta_agent_ros.cli.tuning_result import show_figures
    from meta_agent_ros.commissioning.base import Columns, Geometry, calibrate_base, read_run
    from meta_agent_ros.commissioning.base_drive import drive_run
    from meta_agent_ros.tuning.result import as_dict

    if bool(logs) == bool(drive) or (logs and simulate):
        raise InputError("give either logs or --drive; only --drive goes with --simulate")
    if (yaw and yaw_rate) or not (yaw or yaw_rate or simulate) or bool(x) != bool(y):
        raise InputError("give either --yaw or --yaw-rate, and both or neither of --x and --y")
    size, apart = quantity("--radius", radius, "m") or 0.0, quantity("--track", track, "m") or 0.0
    distance = quantity("--drive", drive or "1", "m") or 0.0
    if not all(0 < each < math.inf for each in (size, apart, counts_per_turn)):
        raise InputError("--radius, --track and --counts-per-turn must be above 0")
    if not 0 < distance <= _LONGEST_DRIVE:
        raise InputError(f"--drive is {drive}; expected above 0 and up to {_LONGEST_DRIVE:g} m")
    measured = yaw or yaw_rate, (x, y) if x else ()
    columns = Columns(
        left, right, *measured, wheels, counts_per_turn, bool(yaw_rate), time, time_unit
    )
    nominal, runs = Geometry(size, size, apart), [read_run(log, columns) for log in logs or ()]
    if drive:
        with robot_session(simulate, namespace) as robot:
            runs = [drive_run(robot, columns, nominal, distance)]
    found = calibrate_base(runs, nominal)
    if json:
        print_json({"figures": as_dict(found.figures)})
    else:
        show_figures(found.figures)
        print(found.lines_to_paste())


def record(
    joints: Joints = None,
    simulate: Simulate = "",
    namespace: Namespace = "",
    data_dir: DataDir = None,
    json: Json = False,
) -> None:
    """Measure each joint from the present pose, by up to 0.4 rad, and keep the figures."""
    from meta_agent_ros.commissioning.baseline import record_baseline
    from meta_agent_ros.tuning.result import as_dict

    with robot_and_store(simulate, namespace, data_dir, joints or ()) as (robot, store):
        found = record_baseline(robot, store, joints or ())
    if json:
        print_json({joint: as_dict(figures) for joint, figures in found.items()})
    else:
        rows = [(joint, *figure) for joint, figures in found.items() for figure in figures]
        print_table(["joint", "figure", "value", "±", "unit"], rows)


def check(
    joints: Joints = None,
    simulate: Simulate = "",
    namespace: Namespace = "",
    data_dir: DataDir = None,
    json: Json = False,
) -> None:
    """Go back to the baseline's pose and measure again. Exits with 1 if anything has changed."""
    from meta_agent_ros.commissioning.baseline import check_baseline

    with robot_and_store(simulate, namespace, data_dir, joints or ()) as (robot, store):
        found = check_baseline(robot, store, joints or ())
    changes = [each.describe() for each in found if each.has_changed]
    if json:
        print_json([asdict(each) | {"now": each.now._asdict()} for each in found])
    else:
        rows = [(c.joint, c.now.name, _trend(c.history), *c.now[1:]) for c in found]
        print_table(["joint", "figure", "before", "now", "±", "unit"], rows)
        print("\n".join(f"Changed: {change}" for change in changes) or "Nothing has changed.")
    raise typer.Exit(1 if changes else 0)


def _trend(history: Sequence[tuple[str, float]]) -> str:
    shown = [*history[:1], *history[1:][1 - _TREND :]]
    return f"{history[0][0]}: " + " → ".join(f"{value:.3g}" for _, value in shown)
