"""`meta-agent check`"""

from pathlib import Path
from typing import Annotated, Any

import typer

from meta_agent_ros.cli.options import Json, Profile, Urdf
from meta_agent_ros.cli.output import print_json, report_warning
from meta_agent_ros.errors import InputError

_MAX_LISTED = 1000


def register(app: typer.Typer) -> None:
    app.command()(check)


def check(
    command: Annotated[Path, typer.Argument(help="As `ros2 topic echo` prints it, or a rosbag.")],
    profile: Profile,
    state: Annotated[Path | None, typer.Option(help="A JointState to start from.")] = None,
    controller: Annotated[str, typer.Option(help="Which one a streamed command is for.")] = "",
    json: Json = False,
    urdf: Urdf = None,
    picture: Annotated[
        Path | None, typer.Option(help="Draw the first rejection, as a PNG.")
    ] = None,
) -> None:
    """Judge commands as the guard would, with no robot."""
    from meta_agent_ros.guard.offline.recorded import JudgedRun, check_bag, examine_file
    from meta_agent_ros.hardware.importing.importer import load_with_urdf
    from meta_agent_ros.hardware.motion.command_files import trajectory_document
    from meta_agent_ros.recordings.bag import is_bag
    from meta_agent_ros.validation.hooks import HookChain

    loaded, hooks = load_with_urdf(profile, urdf), HookChain.installed()
    if not is_bag(command):
        judgements = examine_file(loaded, command, state, controller, hooks)
    elif state or controller:
        raise InputError("--state and --controller are for files; a bag has its own")
    else:
        judgements = (JudgedRun(j, None) for j in check_bag(loaded, command, hooks, report_warning))
    count, rejected, slow_down = 0, 0, None
    violations: list[dict[str, Any]] = []
    changes: list[str] = []
    drawn = None
    for each in judgements:
        judged, run = each.judged, each.run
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
            "slow_down": slow_down if count == 1 else None,
            "adapted": changes,
            "sent": sent and trajectory_document(sent),
        }
        print_json({"accepted": not rejected, "violations": violations} | counts)
    else:
        print(f"rejected {rejected} of {count}" if rejected else f"accepted {count} of {count}")
    raise typer.Exit(1 if rejected else 0)
