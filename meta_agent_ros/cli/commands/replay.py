"""`meta-agent replay`"""

import sys
from collections import Counter
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from meta_agent_ros.cli import recording_options as options
from meta_agent_ros.cli.options import Json, Profile, Urdf
from meta_agent_ros.cli.output import print_json, print_table, report_warning
from meta_agent_ros.errors import InputError

if TYPE_CHECKING:
    from meta_agent_ros.guard.offline.needs import Need, Needs
    from meta_agent_ros.guard.offline.summary import EpisodeSummary

_COUNTS = "commands", "changed", "held_back", "rejected"


def register(app: typer.Typer) -> None:
    app.command()(replay)


def replay(
    recording: Annotated[Path, typer.Argument(help="A LeRobot dataset's folder, or a rosbag.")],
    profile: Profile,
    units: options.Units = None,
    calibration: options.Calibration = None,
    joint: options.Joints = None,
    controller: options.Controller = "",
    episode: Annotated[list[int] | None, typer.Option(help="Only this one. Repeatable.")] = None,
    allow: Annotated[
        float, typer.Option(help="Exit with 0 if at most this % is held back or rejected.")
    ] = 0.0,
    json: Json = False,
    urdf: Urdf = None,
) -> None:
    """Report what the guard would change in a recording, and suggest lines for the profile."""
    from meta_agent_ros.guard.offline.needs import Needs
    from meta_agent_ros.guard.offline.source import Source
    from meta_agent_ros.guard.offline.summary import EpisodeSummary
    from meta_agent_ros.hardware.importing.importer import load_with_urdf
    from meta_agent_ros.validation.hooks import HookChain

    if not 0 <= allow <= 100:
        raise InputError(f"--allow: {allow:g} is no percentage")
    mapping = options.mapping(units, calibration, joint, controller)
    source = Source(recording, mapping, episodes=episode or None)
    played, verdicts = source.judged(
        load_with_urdf(profile, urdf), HookChain.installed(), report_warning
    )
    needs, totals, episodes = Needs(played.guard), Counter[str](), []
    for name, own in groupby(verdicts, lambda judged: judged.episode):
        summary = EpisodeSummary(name or recording.name)
        for judged in own:
            summary.add(judged)
            needs.add(judged)
        needs.end_episode()
        totals.update({key: getattr(summary, key) for key in _COUNTS})
        if json:
            episodes.append(vars(summary) | {"stretches": list(map(vars, summary.stretches))})
        else:
            _print_episode(summary)
    if not totals:
        raise InputError(f"{recording}: it holds no {'such episode' if episode else 'command'}")
    passed = 100 * (totals["held_back"] + totals["rejected"]) <= allow * totals["commands"]
    if json:
        limits = [need._asdict() | {"acts": need.acts} for need in needs.limits()]
        found = {"needs": limits, "never_act": needs.idle_limits(), "suggested": needs.suggested()}
        print_json({"passed": passed, **totals, "episodes": episodes, **found})
    else:
        _print_needs(needs)
        print(f"In all: {_shares(totals)}")
    raise typer.Exit(0 if passed else 1)


def _shares(counts: dict[str, Any]) -> str:
    total = counts["commands"]
    shares = (f"{counts[k]} {k.replace('_', ' ')} ({counts[k] / total:.1%})" for k in _COUNTS[1:])
    return f"{total} commands, {', '.join(shares)}"


def _print_episode(summary: "EpisodeSummary") -> None:
    print(f"{summary.name}: {_shares(vars(summary))}")
    for each in summary.stretches:
        sizes = sorted(each.deviations.items(), key=lambda item: -item[1])
        by = ", ".join(f"{joint} by {size:.2g}" for joint, size in sizes[:3])
        what = ", ".join(filter(None, [each.cause.replace("_", " "), by]))
        print(f"  {each.begin:.2f} to {each.end:.2f} s: {what}: {each.why}")
    sys.stdout.flush()


def _of_its_limit(need: "Need") -> str:
    limit = "" if need.limit is None else f" of {need.limit:.4g}"
    return f"{need.needed:.4g}{limit}{' !' * need.acts}"


def _print_needs(needs: "Needs") -> None:
    import yaml

    rows = [
        [joint, *map(_of_its_limit, own)]
        for joint, own in groupby(needs.limits(), lambda need: need.joint)
    ]
    if rows:
        header = "joint", "min position", "max position", "velocity", "acceleration"
        print_table(header, rows, "What the data needs, of each limit. Only those with ! act.")
    if idle := [key for key in needs.idle_limits() if "max_effort" in key or "joints." not in key]:
        print(f"These never act either: {', '.join(idle)}\n")
    if lines := needs.suggested():
        print("These lines would let more of it pass. Add only those that your robot allows:\n")
        print(yaml.safe_dump(lines, sort_keys=False, default_flow_style=None, allow_unicode=True))
