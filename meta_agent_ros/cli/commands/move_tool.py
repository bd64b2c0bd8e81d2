"""`meta-agent move-tool`"""

from typing import Annotated

import typer

from meta_agent_ros.cli.options import Json, Namespace, Simulate
from meta_agent_ros.cli.output import print_json
from meta_agent_ros.cli.robot_session import robot_session
from meta_agent_ros.errors import InputError

Three = tuple[str, str, str]


def register(app: typer.Typer) -> None:
    app.command("move-tool")(move_tool)


def move_tool(
    by: Annotated[Three | None, typer.Option(help="An offset X Y Z, such as 0 0 5cm.")] = None,
    to: Annotated[Three | None, typer.Option(help="A position X Y Z.")] = None,
    rpy: Annotated[Three | None, typer.Option(help="An orientation; with --by, a turn.")] = None,
    link: Annotated[str, typer.Option(help="Default: the workspace's tool.")] = "",
    speed: Annotated[float, typer.Option(help="A share of the limits.")] = 0.25,
    simulate: Simulate = "",
    namespace: Namespace = "",
    json: Json = False,
) -> None:
    """Move the tool in a straight line, in the frame of the URDF's root link."""
    from meta_agent_ros.hardware.motion.tool_goal import ToolGoal, quaternion_of
    from meta_agent_ros.units import parse_quantity

    if not (position := by or to) or (by and to):
        raise InputError("give either --by or --to")
    turn = quaternion_of([parse_quantity(angle, "rad") for angle in rpy]) if rpy else []
    goal = ToolGoal([parse_quantity(length, "m") for length in position], turn, bool(by), link)
    with robot_session(simulate, namespace) as robot:
        motion = robot.move_tool(goal, speed=speed)
    if json:
        print_json(
            motion.verdict.to_dict() | {"completed": motion.completed, "reason": motion.reason}
        )
    else:
        print("arrived" if motion.completed else motion.reason)
    raise typer.Exit(0 if motion.completed else 1)
