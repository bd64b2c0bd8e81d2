"""A joint's limits, and how its actuator and mimic joints narrow them."""

from collections.abc import Container, Iterable
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, ValidationInfo, field_validator, model_validator

from meta_agent_ros.documents import FieldError, Section
from meta_agent_ros.hardware.profile.fields import AnyCase, Number, Positive
from meta_agent_ros.units import parse_quantity

RATES = ("max_velocity", "max_acceleration", "max_jerk")
LIMITS = ("min_position", "max_position", *RATES, "max_effort")
_PER_TIME = {"velocity": "/s", "acceleration": "/s^2", "jerk": "/s^3"}


def joint_unit(joint_type: str, quantity: str) -> str:
    if quantity == "effort":
        return "N" if joint_type == "prismatic" else "N*m"
    return ("m" if joint_type == "prismatic" else "rad") + _PER_TIME.get(quantity, "")


def _scale(value: Any) -> Any:
    if str(value).strip().lower() == "ignore":
        return "ignore"
    if not (scale := parse_quantity(value, "")):
        raise ValueError("0 would hide all motion; write ignore to do without the reading")
    return scale


Scale = Annotated[float | Literal["ignore"], BeforeValidator(_scale)]


def with_prefix(names: Iterable[str], prefix: str, known: Container[str]) -> list[str]:
    """A driver's names for its joints, as the profile has them. The profile's own pass too."""
    return [prefix + name if prefix + name in known else name for name in names]


class Mimic(Section):
    """position = multiplier * the leader's position + offset, in SI."""

    joint: str
    multiplier: Number = 1.0
    offset: Number = 0.0


class Joint(Section):
    """SI limits. None means not stated; without position and velocity limits it never moves."""

    #: `revolute`, `prismatic` or `continuous`, which has no range
    type: Annotated[Literal["revolute", "prismatic", "continuous"], AnyCase] = "revolute"
    min_position: float | None = None  #: Without a range and `max_velocity` it never moves
    max_position: float | None = None  #: The other end
    max_velocity: Annotated[float, Positive] | None = None  #: In either direction
    #: Derived if it is missing, except for a gripper
    max_acceleration: Annotated[float, Positive] | None = None
    max_jerk: Annotated[float, Positive] | None = None  #: Stops do not keep to it
    max_effort: Annotated[float, Positive] | None = None  #: An effort command or a gripper needs it
    #: A larger gap between command and measurement stops the robot
    max_tracking_error: Annotated[float, Positive] | None = None
    #: `{joint, multiplier, offset}`. It narrows its leader, and takes no commands
    mimic: Mimic | None = None
    #: Times what the driver reports. With `ignore`, it comes from the positions
    velocity_scale: Scale = 1.0
    effort_scale: Scale = 1.0  #: The same. With `ignore`, the effort is not watched

    @field_validator(*LIMITS, "max_tracking_error", mode="before")
    @classmethod
    def _in_si(cls, value: Any, info: ValidationInfo) -> float | None:
        unit = joint_unit(info.data.get("type", "revolute"), str(info.field_name)[4:])
        return None if value is None else parse_quantity(value, unit)

    @model_validator(mode="after")
    def _range_makes_sense(self) -> Self:
        low, high = self.min_position, self.max_position
        if self.type == "continuous" and (low, high) != (None, None):
            name = "max_position" if low is None else "min_position"
            raise FieldError((name,), "a continuous joint has no position limits; use revolute")
        if low is not None and high is not None and low >= high:
            raise FieldError(("min_position",), f"{low:g} is not below max_position {high:g}")
        return self

    def unit(self, quantity: str = "position") -> str:
        return joint_unit(self.type, quantity)

    def missing_limits(self) -> list[str]:
        needed = LIMITS[2:3] if self.type == "continuous" else LIMITS[:3]
        return [name for name in needed if getattr(self, name) is None]

    def nearest(self, position: float) -> float:
        """The nearest position within the limits."""
        if self.min_position is not None:
            position = max(position, self.min_position)
        return position if self.max_position is None else min(position, self.max_position)

    def home(self) -> float:
        """Zero, or the middle of a range that does not surround zero."""
        low, high = self.min_position, self.max_position
        return 0.0 if low is None or high is None or low < 0 < high else (low + high) / 2

    def narrowed(self, **limits: float | None) -> "Joint":
        """A copy in which the tighter of each pair of limits holds."""
        changes = {}
        for name, value in limits.items():
            if value is None or (self.type == "continuous" and name.endswith("position")):
                continue
            own = getattr(self, name)
            tighter = max if name == "min_position" else min
            changes[name] = value if own is None else tighter(own, value)
        return self.model_copy(update=changes)

    def narrowed_by_follower(self, follower: "Joint") -> "Joint":
        """The limits within which this leader also keeps its mimic joint within its own."""
        if follower.mimic is None or follower.mimic.multiplier == 0:
            return self
        scale, offset = follower.mimic.multiplier, follower.mimic.offset
        ends = [follower.min_position, follower.max_position][:: 1 if scale > 0 else -1]
        low, high = (None if end is None else (end - offset) / scale + 0.0 for end in ends)
        rates = {name: (rate := getattr(follower, name)) and rate / abs(scale) for name in RATES}
        return self.narrowed(min_position=low, max_position=high, **rates)


class Actuator(Section):
    """A motor's own limits."""

    joint: str  #: That it drives
    #: Motor radians for each radian or metre of the joint
    gear_ratio: Annotated[Number, Positive] = 1.0
    max_velocity: Annotated[float, Positive] | None = None  #: The motor's own
    max_effort: Annotated[float, Positive] | None = None  #: The motor's own

    @field_validator("max_velocity", "max_effort", mode="before")
    @classmethod
    def _in_si(cls, value: Any, info: ValidationInfo) -> float | None:
        unit = joint_unit("revolute", str(info.field_name)[4:])
        return None if value is None else parse_quantity(value, unit)

    def narrow(self, joint: Joint) -> Joint:
        return joint.narrowed(
            max_velocity=self.max_velocity and self.max_velocity / self.gear_ratio,
            max_effort=self.max_effort and self.max_effort * self.gear_ratio,
        )
