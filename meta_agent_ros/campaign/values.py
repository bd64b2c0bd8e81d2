"""Points, and the names and quantities in them."""

import keyword
from collections.abc import Mapping
from contextlib import suppress
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, PlainValidator

from meta_agent_ros.errors import InputError
from meta_agent_ros.units import parse_quantity, ros_unit, split_quantity

Value = float | int | str | bool
Point = dict[str, Value]


def in_si(written: object) -> tuple[float, str]:
    """The size in SI, and that unit. A bare number has none. Kelvin and Celsius both stay."""
    number, unit = split_quantity(written)
    if not unit:
        return number, ""
    si = ros_unit(unit)
    if si == "degC" and not parse_quantity(f"0 {unit}", "K"):
        si = "K"
    return parse_quantity(written, si), si


def read_value(written: object) -> tuple[Value, str]:
    """As `in_si`, but whole numbers stay whole, and text that is no quantity stays text."""
    if not isinstance(written, str | int):
        return in_si(written)
    if isinstance(written, str):
        with suppress(InputError):
            size, unit = in_si(written)
            if split_quantity(written)[1]:
                return size, unit
    return written, ""


def describe(point: Point) -> str:
    pairs = (f"{n}={v:.4g}" if isinstance(v, float) else f"{n}={v}" for n, v in point.items())
    return ", ".join(pairs)


def labelled(name: str, units: Mapping[str, str]) -> str:
    return f"{name} ({units[name]})" if units.get(name) else name


def _name(text: str) -> str:
    if not text.isidentifier() or keyword.iskeyword(text):
        raise ValueError(f"{text!r} cannot be a name: use letters, digits and _, and no keyword")
    return text


def _listed(value: Any) -> Any:
    return () if value is None else value if isinstance(value, list | tuple) else [value]


Name = Annotated[str, AfterValidator(_name)]
Input = Annotated[Value, PlainValidator(lambda written: read_value(written)[0])]
OneOrMore = BeforeValidator(_listed)
