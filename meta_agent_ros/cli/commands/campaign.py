"""`meta-agent campaign run|status|resume|approve|cancel|report|claims`"""

from pathlib import Path
from typing import Annotated

import typer

from meta_agent_ros.cli.options import DataDir, Json, Namespace
from meta_agent_ros.errors import InputError

Id = Annotated[str, typer.Argument(metavar="ID", help="The start of a campaign's id, or `last`.")]
Workers = Annotated[int, typer.Option(min=0, help="Local processes. Default: one for each core.")]
Cluster = Annotated[str, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler.")]


def register(app: typer.Typer) -> None:
    group = typer.Typer(help="Run studies that survive a crash.", no_args_is_help=True)
    for command in run, status, resume, approve, cancel, report, claims:
        group.command()(command)
    app.add_typer(group, name="campaign")


def run(
    study: Annotated[str, typer.Argument(help="A file, or a shipped study's name.")],
    fresh: Annotated[bool, typer.Option("--fresh", help="Reuse no earlier result.")] = False,
    on_agent: Annotated[bool, typer.Option("--on-agent", help="Run on the agent node.")] = False,
    workers: Workers = 0,
    cluster: Cluster = "",
    namespace: Namespace = "",
    data_dir: DataDir = None,
    as_json: Json = False,
) -> None:
    """Start a campaign. It exits with 1 if it stops at a checkpoint, or its answer is no."""
    from meta_agent_ros.campaign.runner import Campaign
    from meta_agent_ros.cli import campaign_terminal as terminal

    if on_agent:
        if fresh or data_dir:
            raise InputError("--on-agent goes with neither --fresh nor --data-dir")
        terminal.run_on_agent(study, workers, cluster, namespace, as_json)
        return
    with terminal.resources(data_dir, workers, cluster, namespace) as resources:
        terminal.run(Campaign.from_file(resources, study, fresh), as_json)


def resume(
    identity: Id = "last",
    workers: Workers = 0,
    cluster: Cluster = "",
    namespace: Namespace = "",
    data_dir: DataDir = None,
    as_json: Json = False,
) -> None:
    """Go on after a crash, a cancel or a failure. No finished point runs again."""
    from meta_agent_ros.campaign.runner import Campaign
    from meta_agent_ros.cli import campaign_terminal as terminal

    with terminal.resources(data_dir, workers, cluster, namespace) as resources:
        terminal.run(Campaign.load(resources, identity), as_json)


def approve(
    identity: Id,
    workers: Workers = 0,
    cluster: Cluster = "",
    namespace: Namespace = "",
    data_dir: DataDir = None,
    as_json: Json = False,
) -> None:
    """Pass the checkpoint at which a campaign waits, and go on."""
    from meta_agent_ros.campaign.runner import Campaign
    from meta_agent_ros.cli import campaign_terminal as terminal

    with terminal.resources(data_dir, workers, cluster, namespace) as resources:
        terminal.run(Campaign.load(resources, identity), as_json, approved=True)


def status(identity: Id = "", data_dir: DataDir = None, as_json: Json = False) -> None:
    """Show one campaign, or list the latest."""
    from meta_agent_ros.campaign.records import Records
    from meta_agent_ros.cli.campaign_terminal import show_list, show_state
    from meta_agent_ros.store.database import Database

    with Database(data_dir) as database:
        if identity:
            show_state(Records(database).find(identity), as_json)
        else:
            show_list(Records(database).states(), as_json)


def cancel(identity: Id, data_dir: DataDir = None, as_json: Json = False) -> None:
    """Stop a campaign, in whichever process it runs. It can resume."""
    from meta_agent_ros.campaign import runner
    from meta_agent_ros.campaign.records import Records
    from meta_agent_ros.cli.campaign_terminal import show_state
    from meta_agent_ros.store.database import Database

    with Database(data_dir) as database:
        show_state(runner.cancel(Records(database), identity), as_json)


def report(identity: Id = "last", data_dir: DataDir = None, as_json: Json = False) -> None:
    """Write the CSV and the report from the points so far."""
    from meta_agent_ros.campaign.runner import Campaign
    from meta_agent_ros.cli import campaign_terminal as terminal

    with terminal.resources(data_dir) as resources:
        campaign = Campaign.load(resources, identity)
        campaign.write_files()
        terminal.show_state(campaign.state, as_json, campaign.conclusion.table)


def claims(
    paper: Annotated[Path, typer.Argument(help="A PDF or a text file.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The study to write.")],
    config: Annotated[Path | None, typer.Option(help="The agent's settings, as YAML.")] = None,
) -> None:
    """Have the model draw a paper's claims into a study, for you to check and run."""
    import os

    import yaml

    from meta_agent_ros.agent.config import load_config
    from meta_agent_ros.campaign.paper.drafting import draft_study
    from meta_agent_ros.campaign.paper.study import PaperStudy
    from meta_agent_ros.campaign.paper.text import read_pages
    from meta_agent_ros.cli.output import report_warning
    from meta_agent_ros.documents import write_whole

    if output.exists() or not output.parent.is_dir():
        raise InputError(f"{output}: expected a new file in a folder that exists")
    pages, place = read_pages(paper), os.path.relpath(paper.resolve(), output.resolve().parent)
    data = draft_study(load_config(config).model_client(), pages, paper.stem, place, report_warning)
    with write_whole(output) as file:
        yaml.safe_dump(data, file, sort_keys=False, allow_unicode=True)
    doubts = PaperStudy.model_validate(data).doubts(output.parent)
    for number, doubt in enumerate(doubts, 1):
        if doubt:
            report_warning(f"claim {number}: {doubt}")
    print(
        f"{len(doubts)} claims are in {output}. Check them, then: meta-agent campaign run {output}"
    )
