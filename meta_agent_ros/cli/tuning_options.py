"""The options that `meta-agent tune` and `meta-agent identify` share, and how they are read."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from meta_agent_ros.errors import InputError

if TYPE_CHECKING:
    from meta_agent_ros.hardware.profile.controller import Gains


def option(name: str, metavar: str | None, text: str) -> Any:
    return typer.Option(name, metavar=metavar, help=text)


MoreLogs = Annotated[list[Path] | None, typer.Argument(metavar="[FILE]...", hidden=True)]
Joints = Annotated[list[str] | None, option("--joint", "NAME", "A joint. May be repeated.")]
Approval = Annotated[bool, option("--require-approval", None, "Ask before each trial.")]
Size = Annotated[
    str | None,
    option("--size", "SHARE", "The test motion's top speed, as a share of the joint's limit."),
]
Logs = Annotated[
    list[Path] | None,
    option("--from-log", "FILE...", "CSV files or rosbags of one loop. Needs no robot."),
]
Time = Annotated[
    str, option("--time", "COLUMN", "The log's time. Default: time, time_ms or the like.")
]
TimeUnit = Annotated[
    str, option("--time-unit", "UNIT", "Of the log's time, where its heading does not say.")
]
SampleTime = Annotated[
    str | None, option("--sample-time", "TIME", "Between the rows of a log with no time column.")
]
Input = Annotated[
    str, option("--input", "COLUMN", "What drives the plant: the controller's output.")
]
Reference = Annotated[
    str,
    option("--reference", "COLUMN", "The loop's reference. Its gains are then the ones to beat."),
]
InputBefore = Annotated[
    float | None,
    option("--input-before", "VALUE", "The input before a log that begins with its step."),
]
Rate = Annotated[
    str | None,
    option(
        "--rate", "RATE", "For a log: the controller's rate, or continuous. Default: the log's."
    ),
]
DerivativeFilter = Annotated[
    str | None,
    option("--derivative-filter", "TIME", "For a log: a fixed tf. Default: kd / kp / 10."),
]


def refuse(options: dict[str, object], needs: str) -> None:
    for name, value in options.items():
        if value:
            raise InputError(f"{name} goes only with {needs}")


def quantity(name: str, text: str | None, unit: str) -> float | None:
    from meta_agent_ros.units import parse_quantity

    try:
        return None if text is None else parse_quantity(text, unit)
    except ValueError as error:
        raise InputError(f"{name}: {error}") from None


def rate(text: str | None) -> float | None:
    return math.inf if text and text.lower() == "continuous" else quantity("--rate", text, "Hz")


def share(name: str, text: str | None) -> float | None:
    if text is None:
        return None
    try:
        return float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        raise InputError(f"{name} is {text!r}; expected a share such as 10% or 0.1") from None


def gains(name: str, text: str | None) -> "Gains | None":
    from meta_agent_ros.hardware.profile.controller import Gains

    if text is None:
        return None
    values = [quantity(name, part, "") or 0.0 for part in text.split(",")]
    if len(values) != 3 or not values[0]:
        raise InputError(f"{name} is {text!r}; expected kp,ki,kd with kp not 0")
    return Gains(*values)
