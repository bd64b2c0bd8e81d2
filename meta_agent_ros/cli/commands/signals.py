"""`meta-agent signals`"""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any

import typer

from meta_agent_ros.cli.options import Json, Namespace
from meta_agent_ros.cli.output import print_json, print_table, print_yaml
from meta_agent_ros.errors import InputError

Moment = Annotated[float | None, typer.Option(min=0, help="Seconds since the first sample.")]


def register(app: typer.Typer) -> None:
    app.command()(signals)


def signals(
    names: Annotated[
        list[str] | None,
        typer.Argument(help="Such as /joint_states/position[elbow]. With none, it lists topics."),
    ] = None,
    bag: Annotated[Path | None, typer.Option(help="A bag or a CSV file. Default: live.")] = None,
    lag: Annotated[bool, typer.Option("--lag", help="Of the second behind the first.")] = False,
    text: Annotated[str, typer.Option(help="Print this topic's text, such as /rosout.")] = "",
    plot: Annotated[Path | None, typer.Option(help="Draw them into this PNG file.")] = None,
    seconds: Annotated[float, typer.Option(min=0.1, max=120, help="How long to listen.")] = 5.0,
    start: Moment = None,
    end: Moment = None,
    namespace: Namespace = "",
    json: Json = False,
) -> None:
    """Show signals' rate, age, statistics, oscillations or lag, live or from a recording."""
    from meta_agent_ros.tools.signal_source import SignalSource

    if lag and len(names or ()) != 2:
        raise InputError("--lag: name two signals")
    with ExitStack() as held:
        graph = None if bag else _graph(held, namespace)
        source = SignalSource(bag, graph, seconds, start, end)
        if text:
            lines = source.text(text)
            rows = [list(each.values()) for each in lines]
            return print_json(lines) if json else print_table(["at (s)", "text", "times"], rows)
        if not names:
            return (print_json if json else _print_topics)(source.topics())
        found, picture = (
            (source.lag(names[0], names[1]), b"") if lag else source.summary(names, bool(plot))
        )
    (print_json if json else print_yaml)(found)
    try:
        if plot and picture:
            plot.write_bytes(picture)
    except OSError as error:
        raise InputError(f"--plot: {plot}: {error.strerror}") from error


def _graph(held: ExitStack, namespace: str) -> Any:
    from meta_agent_ros.cli.ros_setup import require_ros

    require_ros()
    from meta_agent_ros.ros.client.session import ros_session
    from meta_agent_ros.ros.introspection.graph_view import GraphView

    view = GraphView(held.enter_context(ros_session(namespace)))
    view.get_acquainted()
    return view


def _print_topics(topics: Any) -> None:
    rows = [
        (
            name,
            each["type"],
            each.get("rate_hz"),
            each.get("gaps"),
            each.get("age_s", {}).get("max"),
            " ".join(each.get("fields", ())[:4]),
        )
        for name, each in topics.items()
    ]
    print_table(["topic", "type", "Hz", "gaps", "greatest age (s)", "first fields"], rows)
