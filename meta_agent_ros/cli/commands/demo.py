"""`meta-agent demo`"""

import sys
from typing import Annotated

import typer

from meta_agent_ros.cli.options import DataDir, Json
from meta_agent_ros.cli.output import print_json, report_progress
from meta_agent_ros.cli.ros_setup import require_bench, require_ros
from meta_agent_ros.errors import MetaAgentError


def register(app: typer.Typer) -> None:
    app.command()(demo)


def demo(
    verbose: Annotated[bool, typer.Option("--verbose", help="Show the nodes' own logs.")] = False,
    data_dir: DataDir = None,
    json: Json = False,
    bench: Annotated[bool, typer.Option("--bench", help="Use the real ros2_control.")] = False,
) -> None:
    """Tune a simulated arm's sluggish elbow, over ROS. It needs no robot and no API key."""
    require_bench() if bench else require_ros()
    from meta_agent_ros.cli.tuning_result import show_tuning
    from meta_agent_ros.ros.demo import run_demo

    outcome = run_demo(data_dir, report_progress, sys.stderr if verbose else None, bench)
    if json:
        print_json(outcome.to_dict())
    else:
        show_tuning(outcome.tuning)
        passed = "; ".join(outcome.true_violations) or "no limit passed"
        print(f"The {'bench' if bench else 'simulator'}'s record of the true motion: {passed}")
        print(f"Records: meta-agent experience list{f' --data-dir {data_dir}' if data_dir else ''}")
    if outcome.failure:
        raise MetaAgentError(outcome.failure)
