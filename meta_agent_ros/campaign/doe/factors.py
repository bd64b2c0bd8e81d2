"""What a study varies, and what it wants of the outputs."""

import math
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

from pydantic import Field, PlainValidator, ValidationInfo, field_validator, model_validator

from meta_agent_ros.campaign.values import Value, in_si, read_value
from meta_agent_ros.documents import FieldError, Section
from meta_agent_ros.errors import InputError
from meta_agent_ros.hardware.profile.fields import AnyCase
from meta_agent_ros.units import parse_quantity, split_quantity

Kind = Literal["continuous", "log", "integer", "categorical"]
Levels = Annotated[int, Field(ge=2, le=200_000)]


@dataclass(frozen=True)
class Factor:
    kind: Kind
    low: float = 0.0
    high: float = 0.0
    values: tuple[Value, ...] = ()
    unit: str = ""
    levels: int | None = None
    doubt: str = ""  # why it may not be what its writer meant

    def at(self, share: float) -> Value:
        """The value at a share, from 0 to 1, of its range."""
        if self.kind == "categorical":
            return self.values[min(int(share * len(self.values)), len(self.values) - 1)]
        if self.kind == "integer":
            return int(min(self.low + math.floor(share * (self.high - self.low + 1)), self.high))
        if self.kind == "log":
            return self.tidy(self.low * (self.high / self.low) ** share)
        return self.tidy(self.low + share * (self.high - self.low))

    def share(self, value: float) -> float:
        """The inverse of `at`, for a numeric factor."""
        if self.kind == "integer":
            return (value - self.low + 0.5) / (self.high - self.low + 1)
        if self.kind == "log":
            return math.log(value / self.low) / math.log(self.high / self.low)
        return (value - self.low) / (self.high - self.low)

    def tidy(self, value: float) -> float:
        """To twelve digits, so that the same point has the same value by whichever way it came."""
        return min(max(float(f"{value:.12g}"), self.low), self.high)

    def grid(self, levels: int) -> list[Value]:
        if self.kind == "categorical":
            return list(self.values)
        levels = self.levels or levels
        shares = [step / (levels - 1) for step in range(levels)]
        if self.kind == "integer":
            return list(dict.fromkeys(round(self.low + s * (self.high - self.low)) for s in shares))
        return [self.at(share) for share in shares]


class _Written(Section):
    type: Annotated[Kind, AnyCase] | None = None
    min: Any = None
    max: Any = None
    values: Annotated[list[Any], Field(max_length=10_000)] = []
    levels: Levels | None = None


def _read_factor(data: Any) -> Factor:
    """`[0, 10]` is a range. Any other list names the values."""
    if isinstance(data, list):
        is_range = len(data) == 2 and all(map(_is_quantity, data))
        if not is_range:
            return replace(_read_factor({"values": data}), doubt=_why_no_range(data))
        data = {"min": data[0], "max": data[1]}
    if not isinstance(data, Mapping):
        raise ValueError("expected a range such as [0, 4], a list of values, or min and max")
    written = _Written.model_validate(data)
    if written.values or written.type == "categorical":
        return _categorical(written)
    ends = {}
    for name in "min", "max":
        try:
            ends[name] = in_si(getattr(written, name))
        except InputError as error:
            cause = "required" if getattr(written, name) is None else str(error)
            raise FieldError((name,), cause) from None
    (low, high), unit = (size for size, _ in ends.values()), _one_unit(list(ends.values()))
    kind = written.type or "continuous"
    if not low < high or not math.isfinite(high - low):
        raise FieldError(("min",), f"{low:g} is not below max {high:g}, in SI")
    if kind == "log" and low <= 0:
        raise FieldError(("min",), "a log factor must be above 0")
    if kind == "integer" and not (low.is_integer() and high.is_integer()):
        raise FieldError(("min",), "an integer factor's ends must be whole numbers in SI")
    return Factor(kind, low, high, unit=unit, levels=written.levels)


def _why_no_range(written: list[Any]) -> str:
    """`[10 C, 40 C]` is more likely a mistyped range than two names, but `[8 bit, 16 bit]` not."""
    if len(written) == 2 and all(re.match(r"[-+]?[\d.]+([ ,]|$)", str(end)) for end in written):
        try:
            in_si(written[0]), in_si(written[1])
        except InputError as error:
            return f"read as two names, not a range: {error}. If they are names, use values:"
    return ""


def _is_quantity(written: object) -> bool:
    with suppress(InputError):
        return bool(in_si(written))
    return False


def _categorical(written: _Written) -> Factor:
    if (written.min, written.max, written.levels) != (None,) * 3 or written.type not in (
        None,
        "categorical",
    ):
        raise FieldError(("values",), "give values, or else min and max")
    read = [read_value(value) for value in written.values]
    values = tuple(value for value, _ in read)
    if not values or len(set(values)) < len(values):
        raise FieldError(("values",), "a value is repeated" if values else "required")
    unit = _one_unit(read)
    if len({isinstance(value, str) for value in values}) > 1 and unit:
        raise FieldError(("values",), "some are quantities and some are not; check their units")
    return Factor("categorical", values=values, unit=unit)


def _one_unit(read: list[tuple[Any, str]]) -> str:
    """`[10, 90 deg]` might mean 10 degrees, but a bare number is SI."""
    units = {unit for _, unit in read if unit}
    if len(units) > 1:
        raise ValueError(f"the values differ in dimension: {' and '.join(sorted(units))}")
    if units and any(not unit and size and not isinstance(size, str) for size, unit in read):
        raise ValueError("give every value its unit, or none of them")
    return units.pop() if units else ""


AnyFactor = Annotated[Factor, PlainValidator(_read_factor)]
_GOALS = {"min": "minimize", "minimise": "minimize", "max": "maximize", "maximise": "maximize"}


class Objective(Section):
    """Written in full, or as just its goal."""

    goal: Literal["minimize", "maximize"] = "minimize"
    unit: str = ""
    reference: float | None = None  # the worst value that the hypervolume counts

    @model_validator(mode="before")
    @classmethod
    def _from_goal(cls, data: Any) -> Any:
        return data if isinstance(data, Mapping) else {"goal": data}

    @field_validator("goal", mode="before")
    @classmethod
    def _any_spelling(cls, goal: Any) -> str:
        word = str(goal).strip().lower()
        return _GOALS.get(word, word)

    @field_validator("unit")
    @classmethod
    def _is_si(cls, unit: str) -> str:
        size, si = 1.0, unit
        with suppress(InputError):  # dB or EUR is only a label
            size, si = in_si(f"1 {unit}")
        if not math.isclose(size, 1):
            raise ValueError(f"outputs are in SI, so write {si or 'no unit'}")
        return unit

    @field_validator("reference", mode="before")
    @classmethod
    def _in_its_unit(cls, written: Any, info: ValidationInfo) -> float | None:
        if written is None:
            return None
        unit, (number, given) = info.data.get("unit", ""), split_quantity(written)
        if given == unit:
            return number
        # No unit, or a label such as "rad RMS", gives no dimension to check against.
        try:
            if unit and _is_quantity(f"1 {unit}"):
                return parse_quantity(written, unit)
        except InputError:
            if not (info.context and info.context["stored"]):
                raise
        return in_si(written)[0]

    @property
    def sign(self) -> float:
        """By which an output becomes a cost."""
        return 1.0 if self.goal == "minimize" else -1.0
