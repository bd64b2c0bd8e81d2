"""What the robot's links must stay clear of: each other, the floor, and shapes in the room."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from meta_agent_ros.documents import FieldError, Section
from meta_agent_ros.hardware.profile.fields import (
    Metres,
    NotNegative,
    Number,
    Point,
    Positive,
    RosName,
    in_unit,
)

MAX_SHAPES = 256
Length = Annotated[Metres, Positive]
Radians = Annotated[float, in_unit("rad")]


class Shape(Section):
    """A box has a `size`, a sphere a `radius`, and a cylinder a `radius` and a `length` along z."""

    size: tuple[Length, Length, Length] | None = None
    radius: Length | None = None
    length: Length | None = None
    at: Point = (0.0, 0.0, 0.0)  # its centre
    rpy: tuple[Radians, Radians, Radians] = (0.0, 0.0, 0.0)

    @model_validator(mode="after")
    def _is_one_shape(self) -> Self:
        if bool(self.size) == bool(self.radius) or (self.size and self.length):
            raise FieldError(("size",), "give a size, or a radius, or a radius and a length")
        return self


class HeldShape(Shape):
    link: str  # in whose frame it is placed


class RestPose(Section):
    """Links that may touch each other, but only while the joints are within these ranges."""

    joints: Annotated[dict[str, tuple[Number, Number]], Field(min_length=1)]  # in SI
    touching: tuple[tuple[str, str], ...]

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        for name, (low, high) in self.joints.items():
            if low >= high:
                raise FieldError(("joints", name), f"{low:g} is not below {high:g}")
        return self


class PlanningSceneSource(Section):
    topic: RosName = "monitored_planning_scene"
    service: RosName = "get_planning_scene"


def _by_switch(value: object) -> object:
    """`true` stands for move_group's usual names."""
    return ({} if value else None) if isinstance(value, bool) else value


class Collision(Section):
    """Where links are checked, the workspace's box and zones hold for each of them too."""

    #: MoveIt's link pairs to leave out. Without one, they are found by sampling
    srdf: Path | None = None
    packages: dict[str, Path] = {}  #: The folder of each `package://NAME` that ROS does not know
    clearance: Annotated[Metres, NotNegative, Field(le=1)] = 0.005  #: That every pair must keep
    floor: Metres | None = None  #: Its height in the frame of the URDF's root link
    #: By name, shapes in that frame: a `size`, a `radius`, or a `radius` and a `length`, with `at`
    #: and `rpy`
    keep_out: Annotated[dict[str, Shape], Field(max_length=MAX_SHAPES)] = {}
    #: The same, each on a `link`
    held: Annotated[dict[str, HeldShape], Field(max_length=MAX_SHAPES)] = {}
    #: `true` to add MoveIt's objects, or its `topic` and `service`
    planning_scene: Annotated[PlanningSceneSource | None, BeforeValidator(_by_switch)] = None
    #: Pairs that may touch: links, shapes, `floor` or `box`
    ignore: tuple[tuple[str, str], ...] = ()
    #: By name, `touching` pairs that go unchecked while `joints` are within these ranges, in SI
    rest_poses: Annotated[dict[str, RestPose], Field(max_length=MAX_SHAPES)] = {}
