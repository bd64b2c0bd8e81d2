"""Quantities between a model and the robot. Each one carries its unit, in both directions."""

import math
from collections.abc import Collection, Mapping
from typing import Annotated

from pydantic import WithJsonSchema

from meta_agent_ros.errors import InputError
from meta_agent_ros.hardware.profile import HardwareProfile
from meta_agent_ros.units import parse_quantity, split_quantity

Quantity = Annotated[str | float, WithJsonSchema({"type": "string"})]


def read(name: str, value: str | float, unit: str) -> float:
    """A bare number is refused: from a model, 3 may be degrees as easily as radians."""
    try:
        number, written = split_quantity(value)
        if number and not written:
            example = f'"{number:g} {unit}"'
            degrees = f" or {example.replace('rad', 'deg')}" if unit.startswith("rad") else ""
            raise InputError(f"{value} has no unit; write {example}{degrees}")
        return parse_quantity(value, unit)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None


def show(value: float, unit: str) -> str:
    if not math.isfinite(value):
        return "unknown"
    text = f"{round(value, 6) + 0.0:.5g} {unit}".strip()
    if unit.startswith("rad"):
        return f"{text} ({round(math.degrees(value), 2) + 0.0:g} {unit.replace('rad', 'deg')})"
    return text


def read_positions(profile: HardwareProfile, given: Mapping[str, str | float]) -> dict[str, float]:
    check_joints(profile, given)
    return {name: read(name, value, profile.joints[name].unit()) for name, value in given.items()}


def check_joints(profile: HardwareProfile, names: Collection[str]) -> None:
    for name in names or [""]:
        if name not in profile.joints:
            raise InputError(f"{name[:64]!r} is not a joint; joints: {', '.join(profile.joints)}")
