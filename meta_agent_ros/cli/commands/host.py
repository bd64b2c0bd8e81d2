"""`meta-agent host …`"""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from meta_agent_ros.cli.options import DataDir, Json
from meta_agent_ros.cli.output import print_checks, print_json
from meta_agent_ros.errors import InputError

Project = Annotated[Path | None, typer.Option(help="For this folder alone, not for the user.")]
PolicyFile = Annotated[Path | None, typer.Option(help="A policy that the harness exported.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Say what would be written.")]


class Host(StrEnum):
    OPENCODE = "opencode"


def register(app: typer.Typer) -> None:
    group = typer.Typer(help="Share experience with another agent.", no_args_is_help=True)
    for command in install, upgrade, doctor, event, events:
        group.command()(command)
    app.add_typer(group, name="host")


def install(
    host: Host,
    project: Project = None,
    policy: PolicyFile = None,
    dry_run: DryRun = False,
    data_dir: DataDir = None,
) -> None:
    """Add our adapter to the host's plugins."""
    from meta_agent_ros.hosts import opencode

    print(opencode.install(opencode.plugin_path(project), data_dir, policy, dry_run))


def upgrade(host: Host, project: Project = None, dry_run: DryRun = False) -> None:
    """Bring an installed adapter up to date, keeping its settings."""
    from meta_agent_ros.hosts import opencode

    if not (path := opencode.plugin_path(project)).exists():
        raise InputError(f"{path} does not exist: run meta-agent host install {host}")
    print(opencode.install(path, None, None, dry_run))


def doctor(host: Host, project: Project = None, json: Json = False) -> None:
    """Check the host and our adapter."""
    from meta_agent_ros.hosts import opencode

    raise typer.Exit(not print_checks(opencode.examine(opencode.plugin_path(project)), json))


def event(data_dir: DataDir = None) -> None:
    """For adapters: take one event as JSON on stdin, and answer in JSON."""
    from meta_agent_ros.documents import load_stdin
    from meta_agent_ros.experience.store import ExperienceStore
    from meta_agent_ros.hosts.adapter import HostAdapter, HostEvent
    from meta_agent_ros.store.database import Database

    told = load_stdin().validate(HostEvent)
    with Database(data_dir) as database:
        print_json(HostAdapter(ExperienceStore(database)).handle(told))


def events(data_dir: DataDir = None) -> None:
    """What adapters have reported lately, as JSON lines."""
    from meta_agent_ros.experience.store import ExperienceStore
    from meta_agent_ros.hosts.adapter import HostAdapter
    from meta_agent_ros.store.database import Database

    with Database(data_dir) as database:
        for logged in HostAdapter(ExperienceStore(database)).events():
            print_json(logged)
