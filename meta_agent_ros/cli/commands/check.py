"""`meta-agent check`"""

from pathlib import Path
from typing import Annotated, Any

import typer

from meta_agent_ros.cli import recording_options as options
from meta_agent_ros.cli.options import Json, Profile, Urdf
from meta_agent_ros.cli.output import print_json, report_warning
from meta_agent_ros.errors import InputError

_MAX_LISTED = 1000


def register(app: typer.Typer) -> None:
    app.command()(check)


def check(
    command: Annotated[
        Path, typer.Argument(help="As `ros2 topic echo` prints it, a rosbag or a dataset.")
    ],
    profile: Profile,
    state: Annotated[Path | None, typer.Option(help="A JointState to start from.")] = None,
    controller: options.Controller = "",
    rate: Annotated[
        float | None, typer.Option(help="Of a file's stream, in Hz. Default: the command_rate.")
    ] = None,
    units: options.Units = None,
    calibration: options.Calibration = None,
    joint: options.Joints = None,
    json: Json = False,
    urdf: Urdf = None,
    picture: Annotated[
        Path | None, typer.Option(help="Draw the first rejection, as a PNG.")
    ] = None,
) -> None:
    """Judge commands as the guard would, with no robot."""
    from meta_agent_ros.guard.offline.source import Source
    from meta_agent_ros.hardware.importing.importer import load_with_urdf
    from meta_agent_ros.hardware.motion.command_files import trajectory_document
    from meta_agent_ros.validation.hooks import HookChain

    if rate is not None and not 0.1 <= rate <= 10_000:
        raise InputError(f"--rate: {rate:g} Hz is not within 0.1 to 10,000")
    source = Source(command, options.mapping(units, calibration, joint, controller), state, rate)
    loaded = load_with_urdf(profile, urdf)
    if picture and not loaded.urdf:
        raise InputError("--picture needs a URDF: give --urdf, or `urdf:` in the profile")
    _, judgements = source.judged(loaded, HookChain.installed(), report_warning)
    count, rejected, changed, held_back, slow_down = 0, 0, 0, 0, None
    violations: list[dict[str, Any]] = []
    changes: list[str] = []
    drawn = None
    for judged in judgements:
        run = judged.run
        changed += judged.verdict.outcome == "adapted"
        held_back += judged.verdict.accepted and judged.verdict.is_held_back
        if judged.verdict.is_adapted and len(changes) < _MAX_LISTED:
            changes.append(f"{judged.where}: {judged.verdict.message}")
        drawn = drawn if rejected else run
        count, rejected = count + 1, rejected + (not judged.verdict.accepted)
        if judged.verdict.findings and rejected <= _MAX_LISTED:
            slow_down = judged.verdict.slow_down
            violations += [
                f.to_dict() | {"command": judged.where} for f in judged.verdict.violations
            ]
            if not json:
                print(f"{judged.where}: {judged.verdict.message}")
    if not count:
        raise InputError(f"{command}: it holds no command")
    if picture:
        from meta_agent_ros.guard.offline.picture import save_picture

        save_picture(loaded, drawn, picture)
    if json:
        sent = run.trajectory if count == 1 and run and not rejected else None
        counts = {
            "commands": count,
            "rejected": rejected,
            "changed": changed,
            "held_back": held_back,
            "slow_down": slow_down if count == 1 else None,
            "adapted": changes,
            "sent": sent and trajectory_document(sent),
        }
        print_json({"accepted": not rejected, "violations": violations} | counts)
    else:
        said = f"rejected {rejected}" if rejected else f"accepted {count - changed}"
        adapted = f", adapted {changed}, of which {held_back} held back" if changed else ""
        print(f"{said} of {count}{adapted}")
    raise typer.Exit(1 if rejected or held_back else 0)
