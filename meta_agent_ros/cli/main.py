"""The entry point: gathers the commands and turns errors into exit codes."""

import importlib
import io
import pkgutil
import sys

import typer

from meta_agent_ros.cli import commands
from meta_agent_ros.cli.output import report_error
from meta_agent_ros.errors import InputError, MetaAgentError

PROMPT_COMMAND = "ask"


def build_app() -> typer.Typer:
    app = typer.Typer(
        help='An engineering agent for ROS 2 robots. `meta-agent "a prompt"` is short for `ask`.',
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    app.callback()(lambda: None)
    for module in pkgutil.iter_modules(commands.__path__):
        importlib.import_module(f"{commands.__name__}.{module.name}").register(app)
    return app


def main(argv: list[str] | None = None) -> None:
    arguments = sys.argv[1:] if argv is None else argv
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    group = typer.main.get_group(build_app())
    if not arguments or arguments[0] not in (*group.commands, "--help"):
        arguments = [PROMPT_COMMAND, *arguments]
    try:
        group(arguments, prog_name="meta-agent")
    except MetaAgentError as error:
        report_error(str(error))
        sys.exit(2 if isinstance(error, InputError) else 1)
