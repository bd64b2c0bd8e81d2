"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

Json = Annotated[bool, typer.Option("--json", help="Print only JSON on stdout.")]
DataDir = Annotated[
    Path | None,
    typer.Option("--data-dir", help="Where records go. Default: meta_agent under ROS_HOME."),
]
Namespace = Annotated[str, typer.Option("--namespace", help="The ROS namespace of the robot.")]
Profile = Annotated[str, typer.Option("--profile", help="A file, or a shipped profile's name.")]
Urdf = Annotated[
    Path | None,
    typer.Option("--urdf", help="Your robot's URDF, for the profile: check torque and collisions."),
]
Config = Annotated[Path | None, typer.Option("--config", help="The agent's settings, as YAML.")]
Simulate = Annotated[
    str, typer.Option("--simulate", help="Simulate this profile in this process, without ROS.")
]
