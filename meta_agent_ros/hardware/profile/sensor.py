"""A sensor whose range or silence stops the robot."""

from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from meta_agent_ros.documents import FieldError, Section
from meta_agent_ros.errors import InputError
from meta_agent_ros.hardware.profile.fields import MessageType, RosName, Seconds
from meta_agent_ros.units import parse_quantity, ros_unit, split_quantity

# The units that standard messages give their fields, by the first of these names in the path.
_FIELD_UNITS = {
    "temperature": "degC",
    "voltage": "V",
    "current": "A",
    "range": "m",
    "force": "N",
    "torque": "N*m",
    "fluid_pressure": "Pa",
    "linear_acceleration": "m/s^2",
    "angular_velocity": "rad/s",
}


class Sensor(Section):
    """`min` and `max` are held in `unit`, which is the unit of the message's own values."""

    topic: RosName  #: Of its readings
    type: MessageType  #: Of their message
    #: A path such as `wrench.force.z` or `data.0`
    field: Annotated[str, Field(pattern=r"^[a-z]\w*(\.\w+)*$")] = "data"
    unit: str = ""  #: Of the message's values, if it is not ROS's usual one
    min: float | None = None  #: A lower reading is a stop
    max: float | None = None  #: A higher one too
    timeout: Seconds = 1.0  #: So is a longer silence

    @model_validator(mode="before")
    @classmethod
    def _limits_in_message_unit(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        given = {str(key).lower(): key for key in data}
        stated = str(data.get(given.get("unit"), ""))
        path = str(data.get(given.get("field"), "")).split(".")
        unit = stated or next((_FIELD_UNITS[part] for part in path if part in _FIELD_UNITS), "")
        converted = dict(data)
        for key in (given[name] for name in ("min", "max") if name in given):
            if data[key] is None:
                continue
            try:
                written = split_quantity(data[key])[1]
                if unit == "degC" and not (written or stated):
                    raise InputError(f"{data[key]} could be degC or K: write the unit")
                unit = unit or ros_unit(written)
                converted[key] = parse_quantity(data[key], unit)
            except InputError as error:
                raise FieldError((key,), str(error)) from error
        return converted | {given.get("unit", "unit"): unit}

    @model_validator(mode="after")
    def _range_makes_sense(self) -> Self:
        if self.min is not None and self.max is not None and self.min >= self.max:
            raise FieldError(("min",), f"{self.min:g} is not below max {self.max:g}")
        return self
