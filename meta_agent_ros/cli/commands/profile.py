"""`meta-agent profile show|import`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from meta_agent_ros.cli.options import Json
from meta_agent_ros.cli.output import print_json, print_table, report_warning
from meta_agent_ros.errors import InputError

if TYPE_CHECKING:
    from meta_agent_ros.hardware.profile import HardwareProfile

_HEADING = "# Bare numbers are SI. Units such as `170 deg` or `40 Nm` may be written too.\n"


def register(app: typer.Typer) -> None:
    group = typer.Typer(help="Show or draft a HardwareProfile.", no_args_is_help=True)
    group.command("show")(show)
    group.command("import")(import_files)
    app.add_typer(group, name="profile")


def show(
    profile: Annotated[str, typer.Argument(help="A file, or the name of a shipped profile.")],
    json: Json = False,
) -> None:
    """Check a profile and print the limits in force, in SI."""
    from meta_agent_ros.hardware.profile import load_profile

    loaded = load_profile(profile)
    for warning in loaded.missing_limits():
        report_warning(warning)
    _print(loaded, json)


def import_files(
    urdf: Annotated[Path, typer.Option(help="A URDF or xacro file.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The profile to write.")],
    limits: Annotated[list[Path] | None, typer.Option(help="A joint_limits.yaml.")] = None,
    controllers: Annotated[Path | None, typer.Option(help="ros2_control's YAML.")] = None,
    xacro_arg: Annotated[list[str] | None, typer.Option(help="NAME:=VALUE, for xacro.")] = None,
    json: Json = False,
) -> None:
    """Draft a profile from a robot's files. A profile already at the output is kept as .bak."""
    import yaml

    from meta_agent_ros.documents import write_keeping_old
    from meta_agent_ros.hardware.importing.importer import import_profile

    if any(":=" not in argument for argument in xacro_arg or ()):
        raise InputError("--xacro-arg: expected NAME:=VALUE")
    arguments = {name: value for name, _, value in (a.partition(":=") for a in xacro_arg or ())}
    draft = import_profile(urdf, output, limits or (), controllers, arguments)
    data = draft.profile.model_dump(mode="json", exclude_defaults=True)
    for name, joint in draft.profile.joints.items():
        blanks = dict.fromkeys(() if joint.mimic else joint.missing_limits())
        data["joints"][name] = {"type": joint.type} | blanks | data["joints"][name]
    text = _HEADING + yaml.safe_dump({"version": 1} | data, sort_keys=False, allow_unicode=True)
    if kept := write_keeping_old(output, text):
        report_warning(f"{output} existed; it is kept as {kept}")
    for warning in draft.warnings + draft.profile.missing_limits():
        report_warning(warning)
    _print(draft.profile, json)


def _print(profile: "HardwareProfile", json: bool) -> None:
    from meta_agent_ros.hardware.profile.joint import LIMITS

    joints = {name: joint.model_dump() for name, joint in profile.limits.items()}
    if json:
        print_json(profile.model_dump(mode="json") | {"joints": joints, "hash": profile.hash})
        return
    print(f"{profile.name} ({profile.hash})")
    keys = ("type", *LIMITS)
    tables = {
        ("joint", *(key.replace("_", " ") for key in keys)): [
            (name, *(joint[key] for key in keys)) for name, joint in joints.items()
        ],
        ("controller", "kind", "topic", "joints", "tunable"): [
            (name, c.kind, c.topic, " ".join(c.joints), " ".join(c.gains))
            for name, c in profile.controllers.items()
        ],
        ("sensor", "topic", "min", "max", "unit"): [
            (name, s.topic, s.min, s.max, s.unit) for name, s in profile.sensors.items()
        ],
        ("base", "value"): list(
            profile.base.model_dump(exclude={"scanner", "scanners"}, exclude_none=True).items()
        )
        if profile.base
        else [],
    }
    for header, rows in tables.items():
        if rows:
            print_table(header, rows)
