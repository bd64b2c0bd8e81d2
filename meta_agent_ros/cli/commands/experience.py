"""`meta-agent experience …`"""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from meta_agent_ros.cli.options import DataDir, Json
from meta_agent_ros.cli.output import print_json, print_table, print_yaml, report_warning
from meta_agent_ros.errors import InputError

if TYPE_CHECKING:
    from meta_agent_ros.experience.record import Record
    from meta_agent_ros.experience.store import ExperienceStore

Id = Annotated[str, typer.Argument(metavar="ID", help="Its first characters will do.")]
Limit = Annotated[int, typer.Option(min=1)]
_HEADER = "id", "when", "kind", "robot", "outcome", "status", "summary"


def register(app: typer.Typer) -> None:
    group = typer.Typer(help="What was tried, and how it went.", no_args_is_help=True)
    group.command("list")(list_records)
    for command in show, search, approve, edit, retire, export, sync:
        group.command()(command)
    group.command("import")(import_file)
    app.add_typer(group, name="experience")


def list_records(
    robot: str = "",
    subject: Annotated[str, typer.Option(help="A joint, tool or study.")] = "",
    kind: str = "",
    outcome: Annotated[str, typer.Option(help="success, failure or neutral.")] = "",
    status: Annotated[str, typer.Option(help="active, pending (for review) or retired.")] = "",
    limit: Limit = 50,
    data_dir: DataDir = None,
    json: Json = False,
) -> None:
    """The newest records."""
    with _opened(data_dir) as store:
        records = store.recent(
            robot=robot, subject=subject, kind=kind, outcome=outcome, status=status, limit=limit
        )
    if json:
        print_json({"records": [record.model_dump() for record in records]})
    else:
        print_table(_HEADER, map(_row, records))


def show(record_id: Id, data_dir: DataDir = None, json: Json = False) -> None:
    """One record. With --json, its trace and earlier versions too."""
    with _opened(data_dir) as store:
        record = store.get(record_id)
        if json:
            earlier = [version.model_dump() for version in store.revisions(record.id)]
            print_json(record.model_dump() | {"trace": store.trace(record.id), "earlier": earlier})
        else:
            print_yaml(record.model_dump())


def search(
    text: str,
    profile: Annotated[str, typer.Option(help="Prefer this profile's robot.")] = "",
    limit: Limit = 10,
    data_dir: DataDir = None,
    json: Json = False,
) -> None:
    """The records that best match, whatever their status, each with its score explained."""
    from meta_agent_ros.documents import Document
    from meta_agent_ros.experience.query import Query
    from meta_agent_ros.hardware.profile import load_profile

    asked = {"text": text, "text_required": True, "any_status": True, "limit": limit}
    if profile:
        loaded = load_profile(profile)
        asked |= {"robot": loaded.name, "profile_hash": loaded.hash}
    with _opened(data_dir) as store:
        hits = store.retrieve(Document("search", asked).validate(Query))
    if json:
        print_json({"records": [hit.to_dict() for hit in hits]})
    elif not hits:
        print("No record has any of these words.")
    else:
        rows = (
            (*_row(h.record), h.explanation + ("; other profile" if h.other_profile else ""))
            for h in hits
        )
        print_table((*_HEADER, "score"), rows)


def approve(record_id: Id, data_dir: DataDir = None, json: Json = False) -> None:
    """Let tasks use what a model wrote, or bring back a retired record."""
    _revise(record_id, {"status": "active"}, data_dir, json)


def retire(record_id: Id, data_dir: DataDir = None, json: Json = False) -> None:
    """Keep a record on disk, but out of use. Gains whose failure is retired may be tried again."""
    _revise(record_id, {"status": "retired"}, data_dir, json)


def edit(
    record_id: Id,
    summary: str | None = None,
    failure_reason: str | None = None,
    outcome: str | None = None,
    scope: Annotated[str | None, typer.Option(help="task, workspace, robot or global.")] = None,
    tag: Annotated[list[str] | None, typer.Option(help="Replaces its tags. May repeat.")] = None,
    data_dir: DataDir = None,
    json: Json = False,
) -> None:
    """Change a record. The earlier version is kept."""
    given = {"summary": summary, "failure_reason": failure_reason, "outcome": outcome}
    changes = {k: v for k, v in (given | {"scope": scope, "tags": tag}).items() if v is not None}
    if not changes:
        raise InputError("say what to change, such as --summary")
    _revise(record_id, changes, data_dir, json)


def export(file: Path, robot: str = "", data_dir: DataDir = None, json: Json = False) -> None:
    """Write the records and their traces to one file."""
    from meta_agent_ros.experience.exchange import export_records

    with _opened(data_dir) as store:
        (print_json if json else print_yaml)({"exported": export_records(store, file, robot)})


def import_file(file: Path, data_dir: DataDir = None, json: Json = False) -> None:
    """Merge an export into the store. A second time changes nothing."""
    from meta_agent_ros.experience.exchange import import_records

    with _opened(data_dir) as store:
        (print_json if json else print_yaml)({"imported": import_records(store, file)})


def sync(
    repository: Annotated[str, typer.Argument(help="The team's git repository: URL or folder.")],
    branch: Annotated[str, typer.Option(help="Default: the repository's own.")] = "",
    data_dir: DataDir = None,
    json: Json = False,
) -> None:
    """Take the team's records, and share ours, except those that wait for review."""
    from meta_agent_ros.experience.sync import sync as sync_with

    with _opened(data_dir) as store:
        synced = sync_with(store, repository, branch)
    for problem in synced.unreadable:
        report_warning(f"left out: {problem}")
    (print_json if json else print_yaml)(vars(synced))


@contextmanager
def _opened(data_dir: Path | None) -> Iterator["ExperienceStore"]:
    from meta_agent_ros.experience.store import ExperienceStore
    from meta_agent_ros.store.database import Database

    with Database(data_dir) as database:
        yield ExperienceStore(database)


def _revise(record_id: str, changes: dict[str, Any], data_dir: Path | None, json: bool) -> None:
    with _opened(data_dir) as store:
        record = store.revise(record_id, **changes)
    if json:
        print_json(record.model_dump())
    else:
        print_table(_HEADER, [_row(record)])


def _row(r: "Record") -> tuple[str, ...]:
    when = f"{datetime.fromtimestamp(r.created):%Y-%m-%d %H:%M}"
    return r.id[:12], when, r.kind, r.robot, r.outcome, r.status, r.summary
