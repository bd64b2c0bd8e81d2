"""`meta-agent wiring`"""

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
        str, typer.Argument(help="moveit, servo, nav2, teleop or ros2_control. Default: all.")
    ] = "",
    namespace: Namespace = "",
    json: Json = False,
) -> None:
    """Print the settings for MoveIt, Servo, Nav2, teleop and ros2_control to use the guard."""
    from meta_agent_ros.hardware import wiring as settings
    from meta_agent_ros.hardware.profile import load_profile

    loaded = load_profile(profile)
    every = settings.wiring(loaded, namespace)
    if not (texts := {name: text for name, text in every.items() if program.lower() in ("", name)}):
        others = f"; it has some for {', '.join(every)}" if every else ""
        raise InputError(f"{profile} has no controller for {program or 'these programs'}{others}")
    if plain := [name for name, controller in loaded.controllers.items() if not controller.adapt]:
        report_warning(f"{', '.join(plain)}: add `adapt: true`, or most commands will be rejected")
    if json:
        print_json(texts)
    else:
        print("\n".join(texts.values()), end="")
