"""`meta-agent jobs list|show|cancel`"""

from dataclasses import asdict
from datetime import datetime
from typing import Annotated

import typer

from meta_agent_ros.cli.options import DataDir, Json
from meta_agent_ros.cli.output import print_json, print_table
from meta_agent_ros.errors import MetaAgentError

Id = Annotated[str, typer.Argument(metavar="ID")]
_TIMEOUT = 15.0


def register(app: typer.Typer) -> None:
    group = typer.Typer(help="Background commands and sub-agents.", no_args_is_help=True)
    group.command("list")(list_jobs)
    group.command()(show)
    group.command()(cancel)
    app.add_typer(group, name="jobs")


def list_jobs(
    limit: Annotated[int, typer.Option(min=1, max=10**6)] = 20,
    data_dir: DataDir = None,
    as_json: Json = False,
) -> None:
    """Those that run, then the newest."""
    from meta_agent_ros.jobs.store import Jobs
    from meta_agent_ros.store.database import Database

    with Database(data_dir) as database:
        jobs = Jobs(database).recent(limit=limit)
    if as_json:
        print_json({"jobs": [asdict(job) for job in jobs]})
        return
    rows = [
        (
            job.id,
            f"{datetime.fromtimestamp(job.started):%Y-%m-%d %H:%M}",
            job.kind,
            job.status,
            job.title[:60],
            job.progress[:60],
        )
        for job in jobs
    ]
    print_table(("id", "started", "kind", "status", "title", "progress"), rows)


def show(job_id: Id, data_dir: DataDir = None, as_json: Json = False) -> None:
    """One job, with its output or answer."""
    from meta_agent_ros.jobs.store import Jobs
    from meta_agent_ros.store.database import Database

    with Database(data_dir) as database:
        job = Jobs(database).get(job_id)
    if as_json:
        print_json(asdict(job))
        return
    for name, value in (job.overview() | dict(job.details) | dict(job.result)).items():
        if value not in ("", None):
            print(f"{name}: {value}".rstrip())


def cancel(job_id: Id, data_dir: DataDir = None, as_json: Json = False) -> None:
    """End a job, and wait until it has ended."""
    from meta_agent_ros.jobs.store import Jobs
    from meta_agent_ros.store.database import Database

    with Database(data_dir) as database:
        jobs = Jobs(database)
        jobs.cancel(job_id)
        job = jobs.wait(job_id, _TIMEOUT)
    if job.status == "running":
        raise MetaAgentError(f"{job.id} was told to end, and has not yet")
    if as_json:
        print_json(asdict(job))
    else:
        print(f"{job.id}: {job.status}")
