"""The entry point: gathers the commands and turns errors into exit codes."""

import importlib
import io
import pkgutil
import sys
from importlib import metadata
from typing import Annotated

import typer

from meta_agent_ros.cli import commands
from meta_agent_ros.cli.arguments import command_first
from meta_agent_ros.cli.help import CommandsByJob
from meta_agent_ros.cli.output import inert_output, report_error
from meta_agent_ros.errors import InputError, MetaAgentError


def _print_version(asked: bool) -> None:
    if asked:
        print(f"meta-agent {metadata.version('meta_agent_ros')}")
        raise typer.Exit


def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


def build_app() -> typer.Typer:
    app = typer.Typer(
        help='An engineering agent for ROS 2 robots. `meta-agent "a prompt"` is short for `ask`.',
        cls=CommandsByJob,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    app.callback()(_options)
    for module in pkgutil.iter_modules(commands.__path__):
        importlib.import_module(f"{commands.__name__}.{module.name}").register(app)
    return app


def main(argv: list[str] | None = None) -> None:
    arguments = sys.argv[1:] if argv is None else argv
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    group = typer.main.get_command(build_app())
    with inert_output():
        try:
            group(command_first(arguments, group), prog_name="meta-agent")
        except MetaAgentError as error:
            report_error(str(error))
            sys.exit(2 if isinstance(error, InputError) else 1)
