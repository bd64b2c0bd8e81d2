"""What a check found, and what follows from it."""

import math
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from enum import IntEnum, StrEnum
from typing import Any


class Severity(IntEnum):
    INFO = 0
    WARNING = 1
    ERROR = 2
    CRITICAL = 3


class Response(StrEnum):
    CONTINUE = "continue"
    WARN = "warn"
    PAUSE = "pause"  # and ask a person; where there is nobody to ask, the answer is no
    ABORT = "abort"


_RESPONSES = dict(zip(Severity, Response, strict=True))
ADAPTED = "adapted"
OUTCOMES = "accepted", ADAPTED, "rejected"
ADAPT_WOULD_PASS = "with `adapt: true` on the controller, the nearest safe command would be sent"


class Cause(StrEnum):
    RANGE = "range"  # a value was brought within its limit
    FAR = "far"  # a target is approached slowly
    OUTLIER = "outlier"  # a target is ignored until another confirms it
    SLOWED = "slowed"
    OVERSHOOT = "overshoot"
    RETIMED = "retimed"
    HELD_BACK = "held_back"  # a check keeps the joints from where they were asked to go


@dataclass(frozen=True)
class Intervention:
    """One way in which the guard changed a command."""

    cause: Cause
    joints: tuple[str, ...] = ()
    deviations: tuple[float, ...] = ()  # for each joint, what was sent less what was asked
    limit: str = ""  # the check that made it necessary, if one did


@dataclass(frozen=True)
class Finding:
    """One result of a check. With no `cause`, it says that `value` passed `limit`."""

    cause: str = ""
    severity: Severity = Severity.CRITICAL
    joint: str = ""
    quantity: str = ""
    time: float | None = None
    value: float | None = None
    limit: float | None = None
    unit: str = ""
    hook: str = ""
    wording: str = ""  # the message, if it was put into words elsewhere
    involved: tuple[str, ...] = ()  # the joints that bear on it, where not all do
    intervention: Intervention | None = None

    @property
    def message(self) -> str:
        if self.wording:
            return self.wording
        subject = f"{self.joint}: " if self.joint else ""
        if self.value is None or self.limit is None:
            return subject + self.cause
        unit = f" {self.unit}" if self.unit else ""
        when = "" if self.time is None else f" at t = {self.time:.3g} s"
        # Enough digits that the rounding cannot be taken for the excess, or hide it.
        gap = abs(self.value - self.limit)
        shown = (
            (n, float(f"{self.value:.{n}g}") - float(f"{self.limit:.{n}g}")) for n in range(3, 12)
        )
        digits = next((n for n, rounded in shown if not abs(abs(rounded) - gap) > gap / 4), 3)
        relation = "is below" if self.value < self.limit else "exceeds"
        return (
            f"{subject}{self.quantity.replace('_', ' ')} {self.value:.{digits}g}{unit}{when}"
            f" {relation} {self.limit:.{digits}g}{unit}{f' ({self.cause})' if self.cause else ''}"
        )

    def to_dict(self) -> dict[str, Any]:
        fields = {
            key: None if isinstance(value, float) and not math.isfinite(value) else value
            for key, value in asdict(self).items()
            if key not in ("wording", "involved") and (value or key != "intervention")
        }
        return fields | {"severity": self.severity.name.lower(), "message": self.message}


@dataclass(frozen=True)
class Verdict:
    findings: tuple[Finding, ...] = ()
    slow_down: float | None = None  # stretching time by this much makes a trajectory pass
    approved: bool = False  # a person said to go on after a pause
    adapt_would_pass: bool = False  # of a rejected command, on a controller without `adapt`

    @property
    def is_adapted(self) -> bool:
        return any(finding.intervention for finding in self.findings)

    @property
    def interventions(self) -> list[Intervention]:
        return [finding.intervention for finding in self.findings if finding.intervention]

    @property
    def outcome(self) -> str:
        """One of OUTCOMES."""
        return OUTCOMES[self.is_adapted if self.accepted else -1]

    @property
    def is_held_back(self) -> bool:
        return any(each.cause is Cause.HELD_BACK for each in self.interventions)

    def telling_of(self, *changes: Finding) -> "Verdict":
        return replace(self, findings=(*changes, *self.findings)) if changes else self

    @property
    def response(self) -> Response:
        return _RESPONSES[max((f.severity for f in self.findings), default=Severity.INFO)]

    @property
    def accepted(self) -> bool:
        if not self.findings:
            return True
        return self.approved if self.response is Response.PAUSE else not self.violations

    @property
    def violations(self) -> tuple[Finding, ...]:
        return tuple(f for f in self.findings if f.severity >= Severity.ERROR)

    @property
    def message(self) -> str:
        parts = [finding.message for finding in self.findings]
        if self.slow_down:
            parts.append(f"{self.slow_down:g} times slower would pass")
        if self.adapt_would_pass:
            parts.append(ADAPT_WOULD_PASS)
        return "; ".join(parts) or "accepted"

    def to_dict(self) -> dict[str, Any]:
        return {
            "accepted": self.accepted,
            "violations": [finding.to_dict() for finding in self.violations],
            "notes": [f.to_dict() for f in self.findings if f.severity < Severity.ERROR],
            "slow_down": self.slow_down,
            "message": self.message,
        }


ACCEPTED = Verdict()


def adapted(
    cause: Cause,
    change: str,
    joints: Iterable[str] = (),
    deviations: Iterable[float] = (),
    by: Finding | None = None,
) -> Finding:
    """A note of a change that `adapt` made, `by` what a check found. It omits unchanged joints."""
    changed = {j: float(d) for j, d in zip(joints, deviations, strict=True) if d}
    limit = " ".join(filter(None, (by.joint, by.quantity, by.cause))) if by else ""
    intervention = Intervention(cause, tuple(changed), tuple(changed.values()), limit)
    severity = Severity.WARNING if cause in (Cause.FAR, Cause.OVERSHOOT) else Severity.INFO
    return Finding(f"adapted: {change}", severity, quantity=ADAPTED, intervention=intervention)


class RejectionError(Exception):
    """Ends a check early, when the rest of it would make no sense."""

    def __init__(self, *findings: Finding) -> None:
        self.verdict = Verdict(findings)
        super().__init__(self.verdict.message)
