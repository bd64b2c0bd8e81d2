"""Runs a campaign from a terminal, and shows how it stands."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

from meta_agent_ros.campaign.progress import in_words
from meta_agent_ros.campaign.records import State
from meta_agent_ros.campaign.resources import Resources
from meta_agent_ros.campaign.runner import Campaign
from meta_agent_ros.cli.output import (
    confirm,
    print_json,
    print_table,
    report_progress,
    report_warning,
)
from meta_agent_ros.cli.ros_setup import connected_robot, require_ros
from meta_agent_ros.errors import MetaAgentError
from meta_agent_ros.events import Event
from meta_agent_ros.experience.store import ExperienceStore
from meta_agent_ros.report.page import Table
from meta_agent_ros.store.database import Database


@contextmanager
def resources(
    data_dir: Path | None, workers: int = 0, cluster: str = "", namespace: str = ""
) -> Iterator[Resources]:
    with Database(data_dir) as database:
        yield Resources(
            ExperienceStore(database),
            emit=_show_event,
            approve=_confirm,
            connect=lambda joints: connected_robot(namespace, joints),
            workers=workers,
            cluster=cluster,
        )


def run(campaign: Campaign, as_json: bool, approved: bool = False) -> None:
    state = campaign.run(approved)
    show_state(state, as_json, campaign.conclusion.table, brief=True)
    if state.status == "waiting":
        raise MetaAgentError(f"{state.message}\nTo go on: meta-agent campaign approve {state.id}")
    if not state.success:
        raise MetaAgentError(state.message)


def run_on_agent(study: str, workers: int, cluster: str, namespace: str, as_json: bool) -> None:
    require_ros()
    from meta_agent_ros.ros.client.campaign import request_campaign
    from meta_agent_ros.ros.client.session import ros_session

    # A file that is not here may be on the agent's machine.
    study = str(Path(study).resolve()) if Path(study).is_file() else study
    with ros_session(namespace) as node:
        summary = request_campaign(
            node,
            study,
            workers=workers,
            cluster=cluster,
            emit=report_progress,
            approve=_confirm if sys.stdin.isatty() else None,
        )
    if as_json:
        print_json(summary)
    else:
        show_state(State.model_validate(summary | {"folder": "."}), False, brief=True)
    if not summary["success"]:
        raise MetaAgentError(summary["message"])


def show_state(
    state: State, as_json: bool, table: Table | None = None, brief: bool = False
) -> None:
    """`brief` leaves a message that is not one of success to the error that follows."""
    if as_json:
        print_json(state.summary())
        return
    if table:
        print_table(table.header, table.rows)
    print(f"Campaign {state.id} ({state.name}): {state.status}")
    if state.status != "finished" and state.progress.stage:
        print(in_words(state.progress))
    if state.message and (state.success or not brief):
        print(state.message)
    for name, path in ("Results", state.csv_path), ("Report", state.report_path):
        if path:
            print(f"{name}: {path}")


def show_list(states: Sequence[State], as_json: bool) -> None:
    if as_json:
        print_json([state.model_copy(update={"conclusion": {}}).summary() for state in states])
        return
    rows = [
        [s.id, f"{datetime.fromtimestamp(s.created):%F %R}", s.name, s.status, in_words(s.progress)]
        for s in states
    ]
    print_table(["id", "started", "study", "status", "progress"], rows)


def _show_event(event: Event) -> None:
    if event.kind == "warning":
        report_warning(event.message)
    else:
        report_progress(event)


def _confirm(question: str) -> bool:
    """With nobody at the terminal, the campaign waits for `approve`."""
    return sys.stdin.isatty() and confirm(question)
