"""`meta-agent doctor`"""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from meta_agent_ros.callbacks import never
from meta_agent_ros.checkup import Check
from meta_agent_ros.cli.options import DataDir, Json, Namespace
from meta_agent_ros.cli.output import print_checks
from meta_agent_ros.cli.ros_setup import require_ros
from meta_agent_ros.errors import InputError, MetaAgentError


def register(app: typer.Typer) -> None:
    app.command()(doctor)


def doctor(
    profile: Annotated[str, typer.Option(help="Hold this profile against the live graph.")] = "",
    graph: Annotated[
        bool, typer.Option("--graph", help="Check the graph with no profile.")
    ] = False,
    bag: Annotated[Path | None, typer.Option(help="Check this recording instead.")] = None,
    incident: Annotated[str, typer.Option(help="Check this incident instead, or `last`.")] = "",
    seconds: Annotated[float, typer.Option(min=0.5, max=60, help="How long to listen.")] = 4.0,
    use_sim_time: Annotated[bool, typer.Option("--use-sim-time", help="Follow /clock.")] = False,
    config: Annotated[Path | None, typer.Option(help="The agent's settings.")] = None,
    namespace: Namespace = "",
    data_dir: DataDir = None,
    json: Json = False,
) -> None:
    """Check the robot, the model, the sandbox and the store. It moves nothing."""
    if bag or incident:
        from meta_agent_ros.diagnosis.bags import examine_bag
        from meta_agent_ros.hardware.profile import load_profile
        from meta_agent_ros.incidents.folder import find_incident

        if graph or (bag and incident):
            raise InputError("give one of --graph, --bag and --incident")
        path = bag or find_incident(incident, data_dir)
        found = examine_bag(path, load_profile(profile) if profile else None, namespace)
        raise typer.Exit(0 if print_checks(found.checks(), json) else 1)
    robot = _robot(profile, namespace, seconds, use_sim_time) if profile or graph else ()
    checks = [*robot, _model(config), _sandbox(), _store(data_dir)]
    raise typer.Exit(0 if print_checks(checks, json) else 1)


def _robot(name: str, namespace: str, seconds: float, use_sim_time: bool) -> Iterator[Check]:
    from meta_agent_ros.guard.core import Guard
    from meta_agent_ros.hardware.profile import load_profile

    if profile := load_profile(name) if name else None:
        count, remedy = len(profile.controllers), "list them under controllers in the profile"
        yield Check("profile", bool(count), f"{count} controllers", remedy)
        for controller, verdict in Guard(profile, float).unusable.items():
            yield Check(controller, False, verdict.message, "add it to the profile")
    try:
        require_ros()
        from meta_agent_ros.ros.client.session import ros_session
        from meta_agent_ros.ros.introspection.graph_view import GraphView

        arguments = ["--ros-args", "-p", "use_sim_time:=true"] if use_sim_time else []
        with ros_session(namespace, arguments) as node:
            ours = f"{node.get_namespace().rstrip('/')}/", "/clock"
            for check in GraphView(node).diagnose(profile, seconds, never).checks():
                elsewhere = check.subject.startswith("/") and not check.subject.startswith(ours)
                yield replace(check, essential=False) if elsewhere else check
    except MetaAgentError as error:
        yield Check("ROS", False, str(error), "see docs/start.md")


def _model(config: Path | None) -> Check:
    from meta_agent_ros.agent.config import load_config

    try:
        names = [endpoint.model for endpoint in load_config(config).model_client().endpoints]
    except MetaAgentError as error:
        return Check("model", False, "none is usable; prompts need one", str(error), False)
    return Check("model", True, f"{', then '.join(names)} is set; it was not called")


def _sandbox() -> Check:
    from meta_agent_ros.jobs.sandbox import sandbox_obstacle, sandbox_remedy

    remedy = f"{sandbox_remedy()}; until then a person must approve each shell command"
    obstacle = sandbox_obstacle()
    return Check("sandbox", not obstacle, obstacle or "bubblewrap runs", remedy, False)


def _store(data_dir: Path | None) -> Check:
    from meta_agent_ros.experience.store import ExperienceStore
    from meta_agent_ros.store.database import Database

    remedy = "free its disk, restore it from a backup, or give another --data-dir"
    try:
        with Database(data_dir) as database, database.transaction():
            ExperienceStore(database)
            state = database.query("PRAGMA quick_check(1)")[0][0]
    except MetaAgentError as error:
        return Check("store", False, str(error), remedy)
    return Check("store", state == "ok", f"{database.path}: {state}", remedy)
