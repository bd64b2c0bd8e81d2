"""`meta-agent experience list|show`"""

from datetime import datetime
from typing import Annotated

import typer

from meta_agent_ros.cli.options import DataDir, Json
from meta_agent_ros.cli.output import print_json, print_table


def register(app: typer.Typer) -> None:
    group = typer.Typer(help="What was tried, and how it went.", no_args_is_help=True)
    group.command("list")(list_records)
    group.command()(show)
    app.add_typer(group, name="experience")


def list_records(
    robot: str = "",
    subject: Annotated[str, typer.Option(help="A joint, tool or study.")] = "",
    kind: str = "",
    outcome: Annotated[str, typer.Option(help="success, failure or neutral.")] = "",
    limit: Annotated[int, typer.Option(min=1)] = 50,
    data_dir: DataDir = None,
    json: Json = False,
) -> None:
    """The newest records."""
    from meta_agent_ros.experience.store import ExperienceStore
    from meta_agent_ros.store.database import Database

    with Database(data_dir) as database:
        store = ExperienceStore(database)
        records = store.recent(
            robot=robot, subject=subject, kind=kind, outcome=outcome, limit=limit
        )
    if json:
        print_json({"records": [record.model_dump() for record in records]})
        return
    rows = [
        (
            r.id[:8],
            f"{datetime.fromtimestamp(r.created):%Y-%m-%d %H:%M}",
            r.kind,
            r.robot,
            r.outcome,
            r.summary,
        )
        for r in records
    ]
    print_table(("id", "when", "kind", "robot", "outcome", "summary"), rows)


def show(
    record_id: Annotated[str, typer.Argument(metavar="ID", help="Its first characters will do.")],
    data_dir: DataDir = None,
    json: Json = False,
) -> None:
    """One record. With --json, its trace too."""
    import yaml

    from meta_agent_ros.experience.store import ExperienceStore
    from meta_agent_ros.store.database import Database

    with Database(data_dir) as database:
        store = ExperienceStore(database)
        record = store.get(record_id)
        if json:
            print_json(record.model_dump() | {"trace": store.trace(record.id)})
        else:
            print(
                yaml.safe_dump(record.model_dump(mode="json"), sort_keys=False, allow_unicode=True),
                end="",
            )
