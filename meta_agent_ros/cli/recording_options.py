"""How `check` and `replay` are told what a recording's numbers mean."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from meta_agent_ros.errors import InputError

if TYPE_CHECKING:
    from meta_agent_ros.hardware.motion.lerobot_mapping import MappingOptions

Units = Annotated[str | None, typer.Option(help="A dataset's: normalized, degrees or radians.")]
Calibration = Annotated[Path | None, typer.Option(help="LeRobot's calibration file of the arm.")]
Joints = Annotated[
    list[str] | None, typer.Option(help="MOTOR=JOINT, or as in MOTOR=-JOINT+1.57. Repeatable.")
]
Controller = Annotated[str, typer.Option(help="Which one a streamed command is for.")]


def mapping(
    units: str | None, calibration: Path | None, joints: list[str] | None, controller: str
) -> "MappingOptions":
    from meta_agent_ros.hardware.motion.lerobot_mapping import MappingOptions

    for pair in (pair for pair in joints or () if "=" not in pair):
        raise InputError(f"--joint {pair}: expected MOTOR=JOINT")
    given = dict(pair.split("=", 1) for pair in joints or ())
    return MappingOptions(units or "", calibration, given, controller)
