"""`meta-agent cron list|delete|run`"""

import time
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from meta_agent_ros.cli.options import Config, DataDir, Json, Namespace, Simulate
from meta_agent_ros.cli.output import print_json, print_table, report_error
from meta_agent_ros.errors import MetaAgentError

_POLL = 1.0


def register(app: typer.Typer) -> None:
    group = typer.Typer(help="Prompts that the agent has scheduled.", no_args_is_help=True)
    group.command("list")(list_entries)
    group.command()(delete)
    group.command()(run)
    app.add_typer(group, name="cron")


def list_entries(data_dir: DataDir = None, as_json: Json = False) -> None:
    """Every scheduled prompt, the next one first."""
    from meta_agent_ros.jobs.schedule import Schedule
    from meta_agent_ros.store.database import Database

    with Database(data_dir) as database:
        entries = Schedule(database).entries()
    if as_json:
        print_json({"entries": [asdict(entry) for entry in entries]})
    else:
        rows = [[*e.overview().values(), e.workspace] for e in entries]
        print_table(("id", "cron", "next", "prompt", "workspace"), rows)


def delete(
    entry_id: Annotated[str, typer.Argument(metavar="ID")], data_dir: DataDir = None
) -> None:
    """Remove a scheduled prompt."""
    from meta_agent_ros.jobs.schedule import Schedule
    from meta_agent_ros.store.database import Database

    with Database(data_dir) as database:
        Schedule(database).delete(entry_id)


def run(
    once: Annotated[bool, typer.Option("--once", help="Run what is due now, then exit.")] = False,
    config: Config = None,
    simulate: Simulate = "",
    namespace: Namespace = "",
    data_dir: DataDir = None,
    as_json: Json = False,
) -> None:
    """Run each prompt when it is due, until Ctrl-C. One that was missed runs once, at once."""
    from meta_agent_ros.agent.config import load_config
    from meta_agent_ros.agent.request import TaskRequest
    from meta_agent_ros.cli.task_runner import TaskRunner
    from meta_agent_ros.cli.terminal import Terminal
    from meta_agent_ros.jobs.schedule import Schedule

    failed = False
    with ExitStack() as held:
        runner = TaskRunner(load_config(config), Terminal(as_json), Path(), data_dir, held)
        schedule = Schedule(runner.store.database)
        runner.prepare(simulate, namespace, use_node=not (config or data_dir))
        runner.check()
        while (entry := schedule.take_due(time.time())) or not once:
            if entry is None:
                time.sleep(_POLL)
                continue
            runner.workspace = Path(entry.workspace)
            try:
                result = runner.run(TaskRequest(entry.prompt, config=entry.config))
            except MetaAgentError as error:
                report_error(f"{entry.id}: {error}")
                failed = True
                continue
            runner.terminal.show_result(result)
            failed |= not result.success
            if result.status == "interrupted":
                break
    raise typer.Exit(int(failed))
