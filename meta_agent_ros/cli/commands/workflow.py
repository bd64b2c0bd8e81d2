"""`meta-agent workflow init|status|phases|complete|advance|reset`"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from meta_agent_ros.cli.options import DataDir, Json
from meta_agent_ros.cli.output import print_json, print_table
from meta_agent_ros.errors import InputError

if TYPE_CHECKING:
    from meta_agent_ros.workflow.progress import RunCommand, WorkflowProgress

Workspace = Annotated[Path, typer.Option(help="The project's folder.")]


def register(app: typer.Typer) -> None:
    group = typer.Typer(help="A project's phases and gates.", no_args_is_help=True)
    for command in init, status, phases, complete, advance, reset:
        group.command()(command)
    app.add_typer(group, name="workflow")


def init(workspace: Workspace = Path()) -> None:
    """Give the workspace the workflow "simulate, then bench, then robot", for you to edit."""
    from meta_agent_ros.share import share_dir
    from meta_agent_ros.workflow.definition import FILE

    path = workspace.expanduser() / FILE
    try:
        path.parent.mkdir(exist_ok=True)
        with path.open("xb") as file:
            file.write((share_dir() / "config" / FILE.name).read_bytes())
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    print(path)


def status(workspace: Workspace = Path(), data_dir: DataDir = None, as_json: Json = False) -> None:
    """The current phase, and its gates."""
    with _shown(workspace, data_dir, as_json):
        pass


def phases(workspace: Workspace = Path(), as_json: Json = False) -> None:
    """Every phase, and its gates."""
    from meta_agent_ros.workflow.definition import load_workflow

    workflow = load_workflow(workspace.expanduser())
    if as_json:
        print_json(workflow.model_dump())
        return
    rows = [(p.name, ", ".join(g.name for g in p.gates), p.description) for p in workflow.phases]
    print_table(("phase", "gates", "description"), rows, workflow.name)


def complete(
    gate: str,
    evidence: Annotated[str, typer.Option(help="A provenance id. Default: the newest.")] = "",
    workspace: Workspace = Path(),
    data_dir: DataDir = None,
    as_json: Json = False,
) -> None:
    """Try a gate. For an approval gate, running this is your approval."""
    with _shown(workspace, data_dir, as_json) as (progress, run):
        progress.complete(gate, run, lambda question: True, evidence)


def advance(workspace: Workspace = Path(), data_dir: DataDir = None, as_json: Json = False) -> None:
    """Go on to the next phase, if every gate is passed."""
    with _shown(workspace, data_dir, as_json) as (progress, run):
        progress.advance(run)


def reset(workspace: Workspace = Path(), data_dir: DataDir = None, as_json: Json = False) -> None:
    """Go back to the first phase, with every gate open."""
    with _shown(workspace, data_dir, as_json) as (progress, _):
        progress.reset()


@contextmanager
def _shown(
    workspace: Path, data_dir: Path | None, as_json: bool
) -> Iterator[tuple["WorkflowProgress", "RunCommand"]]:
    """Prints the status after the block."""
    from meta_agent_ros.agent.config import load_config
    from meta_agent_ros.cli.terminal import Terminal
    from meta_agent_ros.experience.store import ExperienceStore
    from meta_agent_ros.store.database import Database
    from meta_agent_ros.tools.context import ToolContext
    from meta_agent_ros.tools.sets.workflow import gate_command
    from meta_agent_ros.workflow.progress import WorkflowProgress

    workspace = workspace.expanduser().resolve()
    with Database(data_dir) as database:
        context = ToolContext(
            workspace=workspace,
            store=ExperienceStore(database),
            settings=load_config(),
            person=Terminal(as_json).person,
        )
        progress = WorkflowProgress(database, workspace)
        yield progress, partial(gate_command, context)
        now, gates = progress.status(), progress.phase.gates
    if as_json:
        print_json(now)
        return
    states = (each["passed"] or "open" for each in now["gates"])
    rows = [(g.name, g.kind, g.demand, state) for g, state in zip(gates, states, strict=True)]
    print_table(("gate", "kind", "needs", "state"), rows, f"{now['workflow']}: {now['phase']}")
