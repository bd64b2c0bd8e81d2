"""Limits in space: a mobile base, and the workspace of an arm's tool."""

import json
import math
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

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

_MAX_SCANNERS = 8
Acceleration = Annotated[float, in_unit("m/s^2"), Positive]
Polygon = Annotated[tuple[tuple[Metres, Metres], ...], Field(min_length=3, max_length=64)]


def _corners(footprint: Any) -> Any:
    """Nav2's files give the list as text."""
    return json.loads(footprint[:10_000]) if isinstance(footprint, str) else footprint


class Scanner(Section):
    """A planar laser scanner, and where it sits in the base's frame."""

    topic: RosName = "scan"  #: Of its scans
    x: Metres = 0.0  #: Its place on the base
    y: Metres = 0.0  #: To the left
    yaw: Annotated[float, in_unit("rad")] = 0.0  #: Its heading
    timeout: Seconds = 0.3  #: An older scan is stale
    clearance: Annotated[Metres, NotNegative] = 0.05  #: To keep from obstacles
    #: In a direction that no scanner sees. Turning is checked only against what is seen
    max_blind_velocity: Annotated[float, in_unit("m/s"), NotNegative] = 0.0
    #: A direction is unseen if a blind sector within 60° of it is wider than this
    max_gap: Annotated[float, in_unit("rad"), Positive] = math.radians(10)
    #: What is nearer the centre is the robot itself
    own_radius: Annotated[Metres, NotNegative] = 0.0
    upside_down: bool = False  #: It sweeps clockwise
    zero_is_free: bool = False  #: It reports 0 where it sees nothing


class Base(Section):
    """A limit for slowing down or for reversing that is not stated is the one for going forward."""

    max_linear_velocity: Speed  #: Going forward
    max_angular_velocity: Annotated[float, in_unit("rad/s"), Positive]  #: Turning
    max_linear_acceleration: Acceleration  #: Going forward
    max_angular_acceleration: Annotated[float, in_unit("rad/s^2"), Positive]  #: Turning
    max_linear_deceleration: Acceleration | None = None  #: Where it differs
    max_reverse_velocity: Annotated[float, in_unit("m/s"), NotNegative] | None = None  #: The same
    max_reverse_acceleration: Acceleration | None = None  #: The same
    max_reverse_deceleration: Acceleration | None = None  #: The same
    max_sideways_velocity: Speed | None = None  #: For a base that takes `linear.y`
    max_sideways_acceleration: Acceleration | None = None  #: The same
    wheelbase: Annotated[Metres, Positive] | None = None  #: Of a car-like base
    #: The same
    max_steering_angle: Annotated[float, in_unit("rad"), Field(gt=0, le=math.pi / 2)] | None = None
    radius: Annotated[Metres, Positive] | None = None  #: Of a circle round the turning centre
    #: Or a polygon, as in Nav2
    footprint: Annotated[Polygon, BeforeValidator(_corners)] | None = None
    scanner: Scanner | None = None  #: The base must have room to brake before all that it sees
    #: A list of more
    scanners: Annotated[tuple[Scanner, ...], Field(max_length=_MAX_SCANNERS)] = ()
    odometry: RosName = "odom"  #: The topic by which a stop sees the base move

    @model_validator(mode="after")
    def _keys_go_together(self) -> Self:
        for pair in (
            ("max_sideways_velocity", "max_sideways_acceleration"),
            ("wheelbase", "max_steering_angle"),
        ):
            for key, other in pair, pair[::-1]:
                if getattr(self, key) is None and getattr(self, other) is not None:
                    raise FieldError((key,), f"required with {other}")
        if self.all_scanners and not self.outer_radius:
            raise FieldError(("radius",), "required with a scanner, unless there is a footprint")
        if any(scanner.own_radius > self.outer_radius for scanner in self.all_scanners):
            where = ("scanner", "own_radius") if self.scanner else ("scanners",)
            raise FieldError(where, f"is above the base's radius {self.outer_radius:g}")
        if len({scanner.topic for scanner in self.all_scanners}) < len(self.all_scanners):
            raise FieldError(("scanners",), "each needs a topic of its own")
        return self

    @property
    def all_scanners(self) -> tuple[Scanner, ...]:
        return (self.scanner, *self.scanners) if self.scanner else self.scanners

    @property
    def outer_radius(self) -> float:
        return max(math.hypot(*corner) for corner in self.footprint or [(self.radius or 0.0, 0.0)])

    @property
    def axes(self) -> tuple[str, ...]:
        return ("linear", "angular", "sideways")[: 3 if self.max_sideways_velocity else 2]

    @property
    def max_curvature(self) -> float | None:
        if self.wheelbase and self.max_steering_angle:
            return math.tan(self.max_steering_angle) / self.wheelbase
        return None

    def velocity_limits(self, speed: float) -> list[float]:
        """For each of `axes`, while the base goes forward or back as `speed` does."""
        reverse = self.max_reverse_velocity
        linear = reverse if speed < 0 and reverse is not None else self.max_linear_velocity
        sideways = [self.max_sideways_velocity] if self.max_sideways_velocity else []
        return [linear, self.max_angular_velocity, *sideways]

    def acceleration_limits(self, old_speed: float, new_speed: float) -> list[float]:
        """For each of `axes`, while the forward speed changes from one to the other."""
        forward = self.max_linear_acceleration
        slowing = self.max_linear_deceleration or forward
        if new_speed > old_speed:
            ahead, behind = forward, self.max_reverse_deceleration or slowing
        else:
            ahead, behind = slowing, self.max_reverse_acceleration or forward
        linear = min(
            ahead if max(old_speed, new_speed) > 0 else math.inf,
            behind if min(old_speed, new_speed) < 0 else math.inf,
        )
        sideways = [self.max_sideways_acceleration] if self.max_sideways_acceleration else []
        return [
            linear if math.isfinite(linear) else forward,
            self.max_angular_acceleration,
            *sideways,
        ]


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
    tool: str  #: A link of the URDF
    tool_offset: Point = (0.0, 0.0, 0.0)  #: Of the tool point, in that link's frame
    payload: Annotated[float, in_unit("kg"), NotNegative] = 0.0  #: At the tool point
    max_tool_speed: Speed | None = None  #: Of the tool point
    #: To stay in: `{min: [x, y, z], max: [x, y, z]}` in the root link's frame
    box: Box | None = None
    keep_out: dict[str, Box] = {}  #: By name, such boxes to stay out of

    @property
    def has_zones(self) -> bool:
        return bool(self.box or self.keep_out)
