"""`meta-agent status` and `watch`"""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

import typer

from meta_agent_ros.cli.options import Json, Namespace
from meta_agent_ros.cli.output import inert, print_json
from meta_agent_ros.cli.ros_setup import require_ros

if TYPE_CHECKING:
    from meta_agent_ros.ros.client.overview import OverviewClient

_PERIOD, _PERIOD_IN_A_PIPE = 0.2, 1.0


def register(app: typer.Typer) -> None:
    for command in status, watch:
        app.command()(command)


def status(namespace: Namespace = "", json: Json = False) -> None:
    """Show the latch, the controllers' senders and the margins. Exits 1 unless it is ready."""
    with _connected(namespace) as client:
        found = client.read()
        print_json(found) if json else print(_text(client))
    raise typer.Exit(bool(not found["guard_heard"] or found["stop_reason"] or found["unready"]))


def watch(namespace: Namespace = "", json: Json = False) -> None:
    """As `status`, but live, until Ctrl-C."""
    from rich.console import Console
    from rich.live import Live
    from rich.text import Text

    with suppress(KeyboardInterrupt), _connected(namespace) as client:
        while json or not sys.stdout.isatty():
            print_json(client.read()) if json else print(_text(client), end="\n\n", flush=True)
            time.sleep(_PERIOD_IN_A_PIPE)
        # Redrawing needs the terminal's control codes, so only the text is made inert.
        with Live(console=Console(file=sys.__stdout__), auto_refresh=False) as screen:
            while True:
                screen.update(Text(inert(_text(client))), refresh=True)
                time.sleep(_PERIOD)


def _text(client: "OverviewClient") -> str:
    from meta_agent_ros.cli.status_text import status_lines

    return "\n".join(status_lines(client.read(), client.profile))


@contextmanager
def _connected(namespace: str) -> Iterator["OverviewClient"]:
    require_ros()
    from meta_agent_ros.ros.client.overview import OverviewClient
    from meta_agent_ros.ros.client.session import ros_session

    with ros_session(namespace) as node:
        yield OverviewClient(node)
