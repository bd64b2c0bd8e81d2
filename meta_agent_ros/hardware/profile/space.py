"""Limits in space: a mobile base, and the workspace of an arm's tool."""

import math
from typing import Annotated, Self

from pydantic import model_validator

from meta_agent_ros.documents import FieldError, Section
from meta_agent_ros.hardware.profile.fields import (
    Metres,
    NotNegative,
    Point,
    Positive,
    RosName,
    Seconds,
    Speed,
    in_unit,
)


class Scanner(Section):
    """A planar laser scanner, and where it sits in the base's frame."""

    topic: RosName = "scan"
    x: Metres = 0.0
    y: Metres = 0.0
    yaw: Annotated[float, in_unit("rad")] = 0.0
    timeout: Seconds = 0.3
    clearance: Annotated[Metres, NotNegative] = 0.05
    max_blind_velocity: Annotated[float, in_unit("m/s"), NotNegative] = 0.0
    max_gap: Annotated[float, in_unit("rad"), Positive] = math.radians(10)  # a blind sector's width
    own_radius: Annotated[Metres, NotNegative] = (
        0.0  # what is nearer the centre is the robot itself
    )
    upside_down: bool = False
    zero_is_free: bool = False  # it reports 0, and not infinity, where it sees nothing


class Base(Section):
    max_linear_velocity: Speed
    max_angular_velocity: Annotated[float, in_unit("rad/s"), Positive]
    max_linear_acceleration: Annotated[float, in_unit("m/s^2"), Positive]
    max_angular_acceleration: Annotated[float, in_unit("rad/s^2"), Positive]
    radius: Annotated[Metres, Positive] | None = None  # of a circle round the turning centre
    scanner: Scanner | None = None
    odometry: RosName = "odom"  # by which a stop sees the base move

    @model_validator(mode="after")
    def _scanner_needs_radius(self) -> Self:
        if self.scanner and self.radius is None:
            raise FieldError(("radius",), "required with a scanner")
        if self.scanner and self.radius and self.scanner.own_radius > self.radius:
            raise FieldError(
                ("scanner", "own_radius"), f"is above the base's radius {self.radius:g}"
            )
        return self


class Box(Section):
    """Aligned with the axes of the URDF's root link."""

    min: Point
    max: Point

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if any(low >= high for low, high in zip(self.min, self.max, strict=True)):
            raise FieldError(("min",), "each coordinate must be below that of max")
        return self


class Workspace(Section):
    tool: str  # a link of the URDF
    tool_offset: Point = (0.0, 0.0, 0.0)
    payload: Annotated[float, in_unit("kg"), NotNegative] = 0.0
    max_tool_speed: Speed | None = None
    box: Box | None = None
    keep_out: dict[str, Box] = {}

    @property
    def has_zones(self) -> bool:
        return bool(self.box or self.keep_out)
