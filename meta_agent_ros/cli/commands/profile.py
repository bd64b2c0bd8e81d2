"""`meta-agent profile show|import`"""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from meta_agent_ros.cli.options import Json
from meta_agent_ros.cli.output import print_json, print_table, report_warning
from meta_agent_ros.cli.ros_setup import require_ros
from meta_agent_ros.errors import InputError, MetaAgentError

if TYPE_CHECKING:
    from meta_agent_ros.hardware.importing.importer import Draft
    from meta_agent_ros.hardware.profile import HardwareProfile
    from meta_agent_ros.ros.introspection.live_import import LiveRobot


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
    from meta_agent_ros.guard.checks.derived import completed, derivations
    from meta_agent_ros.hardware.profile import load_profile

    loaded = completed(load_profile(profile))
    for warning in *loaded.missing_limits(), *derivations(loaded):
        report_warning(warning)
    _print(loaded, json)


def import_files(
    output: Annotated[Path, typer.Option("--output", "-o", help="The profile to write.")],
    urdfs: Annotated[
        list[Path] | None, typer.Option("--urdf", help="A URDF or xacro file.")
    ] = None,
    live: Annotated[bool, typer.Option("--live", help="Read the running robot instead.")] = False,
    limits: Annotated[list[Path] | None, typer.Option(help="A joint_limits.yaml.")] = None,
    controllers: Annotated[list[Path] | None, typer.Option(help="ros2_control's YAML.")] = None,
    srdf: Annotated[Path | None, typer.Option(help="MoveIt's SRDF.")] = None,
    package: Annotated[list[str] | None, typer.Option(help="NAME=DIR, for package://.")] = None,
    xacro_arg: Annotated[list[str] | None, typer.Option(help="NAME:=VALUE, for xacro.")] = None,
    var: Annotated[list[str] | None, typer.Option(help="NAME=VALUE, for $(var NAME).")] = None,
    namespaces: Annotated[
        list[str] | None, typer.Option("--namespace", help="The ROS namespace of each robot.")
    ] = None,
    prefixes: Annotated[
        list[str] | None,
        typer.Option(
            "--prefix", help="Of several robots: for each one's joints. Default: NAMESPACE_."
        ),
    ] = None,
    places: Annotated[
        list[str] | None,
        typer.Option("--place", help="Of several robots: each one's X,Y,Z[,ROLL,PITCH,YAW]."),
    ] = None,
    json: Json = False,
) -> None:
    """Draft a profile from a robot's files. A profile already at the output is kept as .bak."""
    from meta_agent_ros.documents import Document, write_keeping_old
    from meta_agent_ros.guard.checks.derived import completed
    from meta_agent_ros.hardware.importing.draft_text import profile_text
    from meta_agent_ros.hardware.importing.importer import import_profile
    from meta_agent_ros.hardware.profile import load_profile
    from meta_agent_ros.sim.draft import simulator_text

    def write(path: Path, text: str) -> Path:
        if kept := write_keeping_old(path, text):
            report_warning(f"{path} existed; it is kept as {kept}")
        return path

    def draft_one(urdf: Path | None, namespace: str, stem: Path) -> "Draft":
        all_limits: list[Path | Document] = [*(limits or ())]
        all_controllers: list[Path | Document] = [*(controllers or ())]
        warnings, running, semantics = list[str](), None, srdf
        if urdf is None:
            robot = _running_robot(namespace)
            urdf = write(stem.with_suffix(".live.urdf"), robot.urdf)
            if robot.srdf and not srdf:
                semantics = write(stem.with_suffix(".live.srdf"), robot.srdf)
            all_limits += robot.limits
            all_controllers += robot.controllers
            warnings, running = robot.warnings, robot.running
        folders = _pairs("--package", package, "=")
        draft = import_profile(
            urdf,
            stem,
            all_limits,
            all_controllers,
            _pairs("--xacro-arg", xacro_arg, ":="),
            variables=_pairs("--var", var, "="),
            packages={name: Path(at).expanduser() for name, at in folders.items()},
            srdf=semantics,
            running=running,
        )
        draft.warnings[:0] = warnings
        return draft

    if live == bool(urdfs):
        raise InputError("give either --urdf or --live")
    count = max(len(urdfs or ()), len(namespaces or ()), 1)
    if count == 1 and not (prefixes or places):
        draft = draft_one(urdfs[0] if urdfs else None, "".join(namespaces or ()), output)
    else:
        from meta_agent_ros.hardware.importing.joining import Member, joined

        members = []
        for index, (namespace, prefix, place) in enumerate(
            _places(count, urdfs, namespaces, prefixes, places)
        ):
            stem = output.with_name(f"{output.stem}.{index + 1}.yaml")
            own = draft_one(urdfs[index] if urdfs else None, namespace, stem)
            members.append(Member(own, prefix, namespace, place))
        draft = joined(members, output)
    write(output, profile_text(draft))
    if draft.profile.urdf and not (simulator := output.with_suffix(".sim.yaml")).exists():
        write(simulator, simulator_text(draft))
    profile = completed(load_profile(output))
    notes, obstacle = _notes(profile)
    for warning in *draft.warnings, *profile.missing_limits(), *notes:
        report_warning(warning)
    _print(profile, json)
    if obstacle:
        raise MetaAgentError(f"{output} is written, but no guard will start with it: {obstacle}")


def _places(
    count: int,
    urdfs: list[Path] | None,
    namespaces: list[str] | None,
    prefixes: list[str] | None,
    places: list[str] | None,
) -> Iterator[tuple[str, str, tuple[float, ...]]]:
    """Each robot's namespace, prefix and place."""
    from meta_agent_ros.units import parse_quantity

    spaces = [name.strip("/") for name in namespaces or ()]
    prefixes = prefixes or [f"{name.replace('/', '_')}_" for name in spaces]
    given = {
        "namespace": spaces,
        "place": places or [],
        "prefix": prefixes,
        "urdf": urdfs or spaces,
    }
    for option, values in given.items():
        if len(values) != count or count == 1 or not all(values):
            raise InputError(f"to join robots, give --{option} once for each of two or more")
    for namespace, prefix, place in zip(spaces, prefixes, places or (), strict=True):
        if len(parts := place.split(",")) not in (3, 6):
            raise InputError(f"--place {place}: expected X,Y,Z or X,Y,Z,ROLL,PITCH,YAW")
        try:
            numbers = tuple(map(parse_quantity, [*parts, 0, 0, 0], ["m"] * 3 + ["rad"] * 3))
        except InputError as error:
            raise InputError(f"--place {place}: {error}") from None
        yield namespace, prefix, numbers


def _notes(profile: "HardwareProfile") -> tuple[list[str], str]:
    """And why no guard will start. The shapes are read now, to find a missing mesh."""
    from meta_agent_ros.guard.checks.derived import derivations
    from meta_agent_ros.guard.judge import Judge
    from meta_agent_ros.validation.hooks import HookChain

    try:
        return Judge(profile, HookChain()).notes, ""
    except InputError as error:
        return list(derivations(profile)), str(error)


def _pairs(option: str, given: list[str] | None, sign: str) -> dict[str, str]:
    if any(sign not in pair for pair in given or ()):
        raise InputError(f"{option}: expected NAME{sign}VALUE")
    return {name.rstrip(":"): value for name, _, value in (p.partition(sign) for p in given or ())}


def _running_robot(namespace: str) -> "LiveRobot":
    require_ros()
    from meta_agent_ros.ros.client.session import ros_session
    from meta_agent_ros.ros.introspection.live_import import read_robot

    with ros_session(namespace) as node:
        return read_robot(node)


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
