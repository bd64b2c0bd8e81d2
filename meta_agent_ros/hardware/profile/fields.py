"""Field types of the profile: quantities, names and ROS topics."""

import re
from functools import partial
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from meta_agent_ros.units import parse_quantity


def in_unit(unit: str) -> BeforeValidator:
    return BeforeValidator(partial(parse_quantity, unit=unit))


def as_list(value: Any) -> Any:
    """Words may be written on one line, and a key that is left empty lists nothing."""
    return value.replace(",", " ").split() if isinstance(value, str) else value or ()


def _lower(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _topic(name: str) -> str:
    if not re.fullmatch(r"/?[A-Za-z_]\w*(/[A-Za-z_]\w*)*", name, re.ASCII):
        raise ValueError(f"{name!r} is not a valid ROS name")
    return name


def _message_type(name: str) -> str:
    if not (match := re.fullmatch(r"(\w+)/(?:msg/)?(\w+)", name, re.ASCII)):
        raise ValueError(f"{name!r} is not a message type such as std_msgs/msg/Float64")
    return f"{match[1]}/msg/{match[2]}"


def _interface_type(name: str) -> str:
    if match := re.fullmatch(r"(\w+)/(?:action/)?(\w*GripperCommand)", name, re.ASCII):
        return f"{match[1]}/action/{match[2]}"
    return _message_type(name)


AnyCase = BeforeValidator(_lower)
Positive = Field(gt=0)
NotNegative = Field(ge=0)

Number = Annotated[float, in_unit("")]
Seconds = Annotated[float, in_unit("s"), Positive]
Hertz = Annotated[float, in_unit("Hz"), Positive]
Metres = Annotated[float, in_unit("m")]
Speed = Annotated[float, in_unit("m/s"), Positive]
Point = tuple[Metres, Metres, Metres]
Words = Annotated[tuple[str, ...], BeforeValidator(as_list)]
RosName = Annotated[str, AfterValidator(_topic)]
MessageType = Annotated[str, AfterValidator(_message_type)]
InterfaceType = Annotated[str, AfterValidator(_interface_type)]
