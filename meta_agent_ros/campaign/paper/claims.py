"""A figure that a paper states, and whether an experiment bears it out."""

import math
import re
import unicodedata
from collections.abc import Sequence
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import Field, model_validator

from meta_agent_ros.campaign.study import Label, Result
from meta_agent_ros.campaign.values import Input, Name, in_si
from meta_agent_ros.documents import FieldError, Section
from meta_agent_ros.errors import InputError
from meta_agent_ros.units import parse_quantity, split_quantity

Prose = Annotated[str, Field(max_length=1000, coerce_numbers_to_str=True)]
Finding = Literal["reproduced", "not reproduced", "not tried"]


class Judgement(NamedTuple):
    finding: Finding
    measured: float | None = None  # in the claim's unit
    reason: str = ""


class Claim(Section):
    statement: Annotated[Prose, Field(min_length=1)]
    value: Any  # a number, with its unit here or in `unit`
    unit: str = ""
    tolerance: Any  # in the claim's unit, in another, or as a percentage of the value
    page: Annotated[int, Field(ge=1)] | None = None  # of the file, counted from 1
    quote: Prose = ""
    experiment: Label | None = None
    inputs: dict[Name, Input] = {}
    output: str = ""  # which of the experiment's outputs; needless if it has only one

    @model_validator(mode="after")
    def _has_sizes(self) -> Self:
        for name, read in ("value", lambda: self.stated), ("tolerance", lambda: self.allowed):
            try:
                read()
            except InputError as error:
                raise FieldError((name,), str(error)) from None
        return self

    @property
    def stated(self) -> tuple[float, str]:
        """The value, and the unit in which the claim has it."""
        number, written = split_quantity(self.value)
        if written and self.unit:
            return parse_quantity(self.value, self.unit), self.unit
        return number, written or self.unit.strip()

    @property
    def allowed(self) -> float:
        """The tolerance, in the claim's unit."""
        text = re.sub(r"^\s*(±|\+/?-)", "", str(self.tolerance))
        (number, written), (value, unit) = split_quantity(text), self.stated
        if number < 0:
            raise InputError("must not be negative")
        if written == "%" and unit == "%":
            raise InputError(
                "could be points or a share of the value; give points as a bare number"
            )
        if written == "%":
            return abs(value) * number / 100
        if not written or written == unit:
            return number
        return parse_quantity(text, unit) - parse_quantity(f"0 {written}", unit)

    def judge(self, result: Result | None) -> Judgement:
        if self.experiment is None:
            return Judgement("not tried", reason="it has no experiment")
        if result is None:
            return Judgement("not tried", reason="its experiment has not run")
        if result.error:
            return Judgement("not tried", reason=f"its experiment failed: {result.error}")
        outputs = result.outputs
        name = self.output or (next(iter(outputs)) if len(outputs) == 1 else "")
        if name not in outputs:
            return Judgement("not tried", reason=f"its output must be one of {', '.join(outputs)}")
        value, unit = self.stated
        measured = _from_si(outputs[name], unit)
        miss = abs(measured - value)
        close = miss <= self.allowed or math.isclose(miss, self.allowed)
        return Judgement("reproduced" if close else "not reproduced", measured)

    def doubt(self, pages: Sequence[str]) -> str:
        """Why the paper's text does not back it, if it does not. Nothing here needs a model."""
        if not self.quote or self.page is None:
            return "it has no quote and page to check"
        if self.page > len(pages) or _letters(self.quote) not in _letters(pages[self.page - 1]):
            return f"its quote is not on page {self.page}"
        numbers = re.findall(r"\d*\.?\d+(?:[eE][-+]?\d+)?", re.sub(r"(?<=\d),", ".", self.quote))
        if not any(math.isclose(float(n), abs(split_quantity(self.value)[0])) for n in numbers):
            return "its value is not in its quote"
        return ""


def _from_si(size: float, unit: str) -> float:
    """A unit that is not known, such as dB, is taken to be the experiment's own."""
    try:
        si = in_si(f"1 {unit}")[1]
    except InputError:
        return size
    return parse_quantity(f"{size!r} {si}" if si else f"{size * 100!r} %", unit) if unit else size


def _letters(text: str) -> str:
    """A PDF's spaces and hyphens follow its layout, not its words."""
    return re.sub(r"[\s\-\xad]", "", unicodedata.normalize("NFKC", text)).casefold()
