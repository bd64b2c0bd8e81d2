"""V&V of one evaluation: finite outputs in the right units, and the study's own checks."""

import math
from collections.abc import Mapping

from meta_agent_ros.campaign.expression import calculate
from meta_agent_ros.campaign.study import Stage
from meta_agent_ros.campaign.values import Point, in_si
from meta_agent_ros.campaign.worker import UNNAMED
from meta_agent_ros.errors import InputError
from meta_agent_ros.units import parse_quantity
from meta_agent_ros.validation.verdict import Finding


def read_outputs(stage: Stage, given: Mapping[str, float | str]) -> dict[str, float]:
    """In SI. Raises InputError. Text that is no quantity is left out, unless it is needed."""
    if list(given) == [UNNAMED] and len(stage.units) == 1:
        given = {next(iter(stage.units)): given[UNNAMED]}
    outputs = {}
    for name, value in given.items():
        if not isinstance(value, str) and not math.isfinite(value):
            raise InputError(f"{name} is {value}")
        unit = stage.units.get(name)
        try:
            outputs[name] = parse_quantity(value, unit) if unit else in_si(value)[0]
        except InputError as error:
            if name in stage.units:
                raise InputError(f"{name}: {error}") from None
    if missing := stage.units.keys() - outputs.keys():
        raise InputError(f"it gave no {min(missing)}, only {', '.join(outputs) or 'nothing'}")
    if not outputs:
        raise InputError("it gave no number")
    return outputs


def failed_checks(stage: Stage, point: Point, outputs: Mapping[str, float]) -> list[Finding]:
    findings = []
    for check in stage.checks:
        try:
            if not calculate(check, {**point, **outputs}):
                findings.append(Finding(f"it fails the check {check}", quantity="check"))
        except InputError as error:
            findings.append(Finding(str(error), quantity="check"))
    return findings
