"""`meta-agent harness …`"""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from meta_agent_ros.cli.options import DataDir, Json
from meta_agent_ros.cli.output import print_json, print_yaml
from meta_agent_ros.errors import InputError

_COMMANDS = {
    "log-artifact": "Record a task: summary, outcome, failure_reason, tags, verified_by, …",
    "promote-memory": "Keep a lesson: summary, scope and evidence (record ids).",
    "query-history": "Rank records for text, robot, workspace, task_type, tags and config.",
    "prepare-session": "Make a packet: as query-history, with token_budget and policy.",
    "evaluate-packet": "Score retrieval on against off: fixtures, split, policy, objective.",
    "run-candidate-search": "Search policies: fixtures, candidates, mutations, objective.",
    "export-candidate-policy": "Write a run's winner: run_dir, output and perhaps candidate.",
    "build-fixture-artifacts": "Write the fixtures' histories and JSON schemas into output_dir.",
}


def register(app: typer.Typer) -> None:
    group = typer.Typer(help="Use experience, and measure how it helps.", no_args_is_help=True)
    for name, text in _COMMANDS.items():
        group.command(name, help=text)(_command(name))
    app.add_typer(group, name="harness")


def _command(name: str) -> Callable[..., None]:
    def run(
        text: Annotated[str | None, typer.Option("--input", help="JSON or YAML.")] = None,
        input_file: Annotated[Path | None, typer.Option(help="The same; - is stdin.")] = None,
        data_dir: DataDir = None,
        json: Json = False,
    ) -> None:
        from meta_agent_ros.documents import load_document, load_stdin, parse_document
        from meta_agent_ros.experience.store import ExperienceStore
        from meta_agent_ros.harness import commands
        from meta_agent_ros.store.database import Database

        if text is not None and input_file:
            raise InputError("give --input or --input-file, not both")
        if input_file == Path("-"):
            document = load_stdin()
        elif input_file:
            document = load_document(input_file)
        else:
            document = parse_document(text or "{}", "--input")
        command = document.validate(getattr(commands, name.title().replace("-", "")))
        with Database(data_dir) as database:
            (print_json if json else print_yaml)(command.run(ExperienceStore(database)))

    return run
