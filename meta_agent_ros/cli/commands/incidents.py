"""`meta-agent incidents` and `explain`"""

import time
from pathlib import Path
from typing import Annotated

import typer

from meta_agent_ros.cli.options import DataDir, Json, Namespace
from meta_agent_ros.cli.output import print_json, print_table, report_warning
from meta_agent_ros.cli.ros_setup import require_ros
from meta_agent_ros.errors import MetaAgentError, StoreError

_SAVING = 60.0  # seconds


def register(app: typer.Typer) -> None:
    for command in incidents, explain:
        app.command()(command)


def incidents(
    save: Annotated[bool, typer.Option("--save", help="First save the last 30 s.")] = False,
    limit: Annotated[int, typer.Option(min=1, help="How many of the newest.")] = 20,
    namespace: Namespace = "",
    data_dir: DataDir = None,
    json: Json = False,
) -> None:
    """List what the recorder has saved round each stop."""
    from meta_agent_ros.experience.store import ExperienceStore
    from meta_agent_ros.incidents.listing import list_incidents
    from meta_agent_ros.store.database import Database

    if save:
        _save(namespace, data_dir)
    with Database(data_dir) as database:
        found = list_incidents(ExperienceStore(database), limit)
    if json:
        print_json(found)
    elif found:
        keys = "id", "robot", "reason", "cause"
        print_table(keys, [[each[key] for key in keys] for each in found])
    else:
        print(f"There are no incidents in {database.data_dir}.")


def explain(
    incident: Annotated[str, typer.Argument(help="Its id, `last`, or an .mcap file.")] = "last",
    page: Annotated[Path | None, typer.Option(help="Default: beside the incident.")] = None,
    data_dir: DataDir = None,
    json: Json = False,
) -> None:
    """Name an incident's first cause, with its evidence and a remedy. It needs no model."""
    from meta_agent_ros.experience.store import ExperienceStore
    from meta_agent_ros.incidents.explanation import explain_file
    from meta_agent_ros.incidents.folder import find_incident
    from meta_agent_ros.incidents.history import add_history
    from meta_agent_ros.incidents.page import local_time, summary_lines, write_incident_page
    from meta_agent_ros.store.database import Database

    is_file = Path(incident).suffix or "/" in incident
    found = explain_file(Path(incident) if is_file else find_incident(incident, data_dir))
    try:  # a full disk must not hide the explanation
        with Database(data_dir) as database:
            add_history(found, ExperienceStore(database))
    except StoreError as error:
        report_warning(f"earlier incidents were not looked up: {error}")
    told, page = found.to_dict(), page or found.path.with_suffix(".html")
    try:
        write_incident_page(found, page)
        told["page"] = str(page)
    except OSError as error:
        report_warning(f"{page} was not written: {error.strerror}")
    if json:
        print_json(told)
        return
    print(f"{told['id']}: {told['robot']}, {local_time(told['time'])}")
    for label, text in *summary_lines(told), ("page", told.get("page", "none")):
        print(f"{label:14}{text}")


def _save(namespace: str, data_dir: Path | None) -> None:
    require_ros()
    from meta_agent_ros.incidents.folder import incident_folder
    from meta_agent_ros.ros.client.overview import request_incident
    from meta_agent_ros.ros.client.session import ros_session

    with ros_session(namespace) as node:
        path = incident_folder(data_dir) / f"{request_incident(node)}.mcap"
    deadline = time.monotonic() + _SAVING
    while not path.exists():
        if time.monotonic() > deadline:
            raise MetaAgentError(f"{path} has not appeared: see the guard's log and its data_dir")
        time.sleep(0.1)
