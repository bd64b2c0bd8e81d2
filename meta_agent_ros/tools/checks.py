"""V&V for any tool: units, order of magnitude, physical constraints and known failures."""

import math
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from meta_agent_ros.documents import FieldError, Section
from meta_agent_ros.errors import InputError
from meta_agent_ros.experience.store import ExperienceStore
from meta_agent_ros.provenance.store import ProvenanceStore
from meta_agent_ros.units import parse_quantity
from meta_agent_ros.validation.hooks import Action, Hook, Stage
from meta_agent_ros.validation.verdict import Finding, Severity

NEAR = 0.05  # settings this close to ones that failed count as the same

Amount = str | float | None
AsRecorded = Callable[[Mapping[str, Any]], Mapping[str, Any]]


class Expect(Section):
    """What one number must be like. A bare number, here or in the call, is in `unit`."""

    unit: str = ""
    min: Amount = None
    max: Amount = None
    typical: Amount = None
    decades: Annotated[float, Field(gt=0)] = 1.0  # how far from typical it may be

    @model_validator(mode="after")
    def _amounts_fit(self) -> Self:
        for name in "unit", "min", "max", "typical":
            try:
                self._amount(f"1 {self.unit}" if name == "unit" else getattr(self, name))
            except InputError as error:
                raise FieldError((name,), str(error)) from None
        if self._amount(self.typical) == 0:
            raise FieldError(("typical",), "zero has no order of magnitude")
        return self

    def findings(self, name: str, given: Any) -> Iterator[Finding]:
        """A wrong dimension or a broken bound rejects; an odd size is put to a person."""
        try:
            value = parse_quantity(given, self.unit)
        except InputError as error:
            yield Finding(f"{name}: {error}")
            return
        low, high, typical = map(self._amount, (self.min, self.max, self.typical))
        if low is not None and value < low:
            yield Finding(quantity=name, value=value, limit=low, unit=self.unit)
        elif high is not None and value > high:
            yield Finding(quantity=name, value=value, limit=high, unit=self.unit)
        elif typical and (not value or abs(math.log10(abs(value / typical))) > self.decades):
            amounts = (f"{each:.4g} {self.unit}".strip() for each in (value, typical))
            yield Finding(f"{name} {' is far from the typical '.join(amounts)}", Severity.ERROR)

    def _amount(self, given: Amount) -> float | None:
        return None if given is None else parse_quantity(given, self.unit)


class Checks(Section):
    """Names are paths, such as `targets.elbow`. A tool's one bare output is named `result`."""

    inputs: dict[str, Expect] = {}
    outputs: dict[str, Expect] = {}
    known_failures: bool = False

    def hooks(self, store: ExperienceStore | None, as_recorded: AsRecorded) -> Iterator[Hook]:
        if self.inputs:
            yield Hook("inputs", lambda action: judge(self.inputs, action.inputs, required=False))
        if self.outputs:
            yield Hook("outputs", lambda action: judge(self.outputs, action.outputs), Stage.AFTER)
        if self.known_failures and store:
            yield Hook("known_failures", partial(_known_failures, store, as_recorded))


def constraint(
    claim: str, holds: Callable[[Mapping[str, Any]], object], stage: Stage = Stage.BEFORE
) -> Hook:
    """A law among several values. `holds` sees the inputs, and after the call the outputs too."""

    def check(action: Action) -> list[Finding]:
        values = {**action.inputs, **action.outputs}
        return [] if holds(values) else [Finding(f"it must hold that {claim}")]

    return Hook("constraint", check, stage)


def judge(expected: Mapping[str, Expect], values: Any, required: bool = True) -> Iterator[Finding]:
    for name, expect in expected.items():
        value = value_at(values, name)
        if value is None and required:
            yield Finding(f"{name} is missing")
        value = value.tolist() if hasattr(value, "tolist") else value
        single = [] if value is None else [value]
        for each in value if isinstance(value, list | tuple) else single:
            if found := next(expect.findings(name, each), None):
                yield found
                break


def value_at(values: Any, path: str) -> Any:
    for key in path.split("."):
        if isinstance(values, Mapping):
            values = values.get(key)
        elif isinstance(values, list | tuple):
            values = values[int(key)] if key.isdecimal() and int(key) < len(values) else None
        else:
            values = getattr(values, key, None)
    return values


def _known_failures(
    store: ExperienceStore, as_recorded: AsRecorded, action: Action
) -> Iterator[Finding]:
    """Only warns: what failed once may work after a repair."""
    for last in ProvenanceStore(store.database).with_inputs(
        action.name, as_recorded(action.inputs), 1
    ):
        if last.status != "ok":
            cause = f"the same call failed last time ({last.id}): {str(last.outputs)[:200]}"
            yield Finding(cause, Severity.WARNING)
    for record in store.recent(subject=action.name, outcome="failure", limit=200):
        pairs = [(value_at(action.inputs, name), was) for name, was in record.config.items()]
        if pairs and all(
            isinstance(now, int | float) and math.isclose(now, was, rel_tol=NEAR)
            for now, was in pairs
        ):
            reason = record.failure_reason or record.summary
            yield Finding(f"inputs like these have failed: {reason[:200]}", Severity.WARNING)
            return
