"""`meta-agent wiring`"""

from pathlib import Path
from typing import Annotated

import typer

from meta_agent_ros.cli.options import Json, Namespace, Profile
from meta_agent_ros.cli.output import print_json, report_warning
from meta_agent_ros.errors import InputError


def register(app: typer.Typer) -> None:
    app.command()(wiring)


def wiring(
    profile: Profile,
    program: Annotated[
        str,
        typer.Argument(help="moveit, servo, nav2, teleop, policy or ros2_control. Default: all."),
    ] = "",
    into: Annotated[Path | None, typer.Option(help="Merge into this YAML file of yours.")] = None,
    namespace: Namespace = "",
    json: Json = False,
) -> None:
    """Give MoveIt, Servo, Nav2, teleop, a policy or ros2_control its settings for the guard."""
    from meta_agent_ros.hardware import wiring as settings
    from meta_agent_ros.hardware.profile import load_profile

    loaded = load_profile(profile)
    every = settings.wiring(loaded, namespace)
    if not (texts := {name: text for name, text in every.items() if program.lower() in ("", name)}):
        others = f"; it has some for {', '.join(every)}" if every else ""
        raise InputError(f"{profile} has no controller for {program or 'these programs'}{others}")
    if plain := [name for name, controller in loaded.controllers.items() if not controller.adapt]:
        report_warning(f"{', '.join(plain)}: add `adapt: true`, or most commands will be rejected")
    if into:
        diff, notes = settings.wire_file(into, program.lower(), loaded, namespace)
        for note in notes:
            report_warning(note)
        texts = {program.lower(): diff or f"{into} has these settings already\n"}
    if json:
        print_json(texts)
    else:
        print("\n".join(texts.values()), end="")
