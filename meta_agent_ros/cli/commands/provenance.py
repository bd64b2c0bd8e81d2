"""`meta-agent provenance show|list|duplicate|lineage`"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from meta_agent_ros.cli.options import DataDir, Json
from meta_agent_ros.cli.output import print_json, print_table, print_yaml, report_error
from meta_agent_ros.errors import InputError

if TYPE_CHECKING:
    from meta_agent_ros.provenance.record import Provenance
    from meta_agent_ros.provenance.store import ProvenanceStore

Id = Annotated[str, typer.Argument(metavar="ID", help="Its first characters will do.")]


def register(app: typer.Typer) -> None:
    group = typer.Typer(help="Where each result came from.", no_args_is_help=True)
    group.command("list")(list_recent)
    for command in show, duplicate, lineage:
        group.command()(command)
    app.add_typer(group, name="provenance")


def list_recent(
    tool: str = "",
    task: str = "",
    limit: Annotated[int, typer.Option(min=1, max=10**6)] = 20,
    data_dir: DataDir = None,
    as_json: Json = False,
) -> None:
    """The newest recorded calls."""
    with _store(data_dir) as store:
        _print_all(store.recent(tool=tool, task_id=task, limit=limit), as_json)


def show(record_id: Id, data_dir: DataDir = None, as_json: Json = False) -> None:
    """One call: its inputs, outputs, verdicts, parents, files and commit."""
    with _store(data_dir) as store:
        _print_one(store.get(record_id), as_json)


def duplicate(
    tool: str,
    inputs: Annotated[str, typer.Argument(help="As JSON or YAML, without those at their default.")],
    data_dir: DataDir = None,
    as_json: Json = False,
) -> None:
    """The last successful call with these inputs, if its files are unchanged. Otherwise exit 1."""
    from meta_agent_ros.documents import parse_document

    if not isinstance(given := parse_document(inputs, "inputs").data, dict):
        raise InputError("inputs: expected keys and values, such as {bag: run1}")
    with _store(data_dir) as store:
        found = store.find_duplicate(tool, given)
    if found is None:
        report_error(f"no such call of {tool} is on record, or its files have changed")
        raise typer.Exit(1)
    _print_one(found, as_json)


def lineage(
    record_id: Id,
    descendants: Annotated[bool, typer.Option("--descendants", help="What came of it.")] = False,
    data_dir: DataDir = None,
    as_json: Json = False,
) -> None:
    """The calls and files that led to a record."""
    with _store(data_dir) as store:
        _print_all(store.lineage(record_id, descendants=descendants), as_json)


@contextmanager
def _store(data_dir: Path | None) -> Iterator["ProvenanceStore"]:
    from meta_agent_ros.provenance.store import ProvenanceStore
    from meta_agent_ros.store.database import Database

    with Database(data_dir) as database:
        yield ProvenanceStore(database)


def _print_one(record: "Provenance", as_json: bool) -> None:
    (print_json if as_json else print_yaml)(record.model_dump(mode="json"))


def _print_all(records: Sequence["Provenance"], as_json: bool) -> None:
    if as_json:
        print_json({"records": [record.model_dump() for record in records]})
        return
    rows = [
        (
            record.id,
            f"{datetime.fromtimestamp(record.created):%Y-%m-%d %H:%M}",
            record.tool,
            record.status,
            ", ".join(f"{key}={value!r}"[:100] for key, value in record.inputs.items())[:200],
            " ".join(parent[:8] for parent in record.parents[:4])
            + (" ..." if record.parents[4:] else ""),
        )
        for record in records
    ]
    print_table(("id", "when", "tool", "status", "inputs", "parents"), rows)
