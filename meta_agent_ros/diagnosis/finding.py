"""One fault, as plain code found it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from meta_agent_ros.checkup import Check

Severity = Literal["error", "warning"]  # a warning may be what its owner meant
_SOON = 30.0  # seconds


@dataclass(frozen=True)
class Finding:
    kind: str  # such as qos_mismatch; docs/guides/faults.md lists them
    subject: str  # the topic, node, frame, controller or joint
    cause: str
    remedy: str
    severity: Severity = "error"
    since: float | None = field(default=None, compare=False)  # wall times, where they are known
    until: float | None = field(default=None, compare=False)

    def during(self, since: float, until: float | None = None) -> "Finding":
        return replace(self, since=float(since), until=float(since if until is None else until))

    def to_dict(self, origin: float = 0.0) -> dict[str, Any]:
        """With its times in seconds from `origin`."""
        words = {
            key: getattr(self, key) for key in ("kind", "subject", "cause", "remedy", "severity")
        }
        times = {"from_s": self.since, "to_s": self.until}
        return words | {k: round(at - origin, 2) for k, at in times.items() if at and origin}

    def check(self, origin: float = 0.0) -> Check:
        when = ""
        if origin and self.since and self.until:
            since, until = (f"{max(at - origin, 0):.1f}" for at in (self.since, self.until))
            when = f" (at {since} s)" if since == until else f" (from {since} to {until} s)"
        return Check(self.subject, False, self.cause + when, self.remedy, self.severity == "error")


@dataclass
class Diagnosis:
    findings: list[Finding]
    reported: list[str] = field(default_factory=list)  # troubles in the nodes' own words
    checked: str = ""
    unchecked: list[str] = field(default_factory=list)
    passed: list[Check] = field(default_factory=list)
    began: float = 0.0  # the wall time from which findings' times are shown

    def checks(self) -> Iterator[Check]:
        yield from self.passed
        yield from (each.check(self.began) for each in self.findings)
        yield from (Check("a node reports", False, each, "", False) for each in self.reported)
        yield from (Check("not checked", False, each, "", False) for each in self.unchecked)
        if all(each.kind != "nothing_seen" for each in self.findings):
            yield Check("checked", True, self.checked)


def ranked(findings: Iterable[Finding]) -> list[Finding]:
    """Each once, the errors first."""
    return sorted(merged(list(findings)), key=lambda finding: finding.severity != "error")


def merged(findings: Sequence[Finding]) -> list[Finding]:
    """A fault that soon comes again, or goes on into the next window, is listed once."""
    found = list(dict.fromkeys(each for each in findings if not each.since))
    places: dict[tuple[str, str], int] = {}
    for each in sorted((f for f in findings if f.since), key=lambda f: f.since or 0):
        place = places.get((each.kind, each.subject))
        last = each if place is None else found[place]
        assert each.since and each.until and last.since and last.until
        if place is None or each.since > last.until + _SOON:
            places[each.kind, each.subject] = len(found)
            found.append(each)
        else:
            worse = each if (each.severity, last.severity) == ("error", "warning") else last
            found[place] = worse.during(last.since, max(last.until, each.until))
    return found


def listed(names: Iterable[str], most: int = 6) -> str:
    ordered = sorted(set(names))
    more = f" and {len(ordered) - most} more" if len(ordered) > most else ""
    return ", ".join(ordered[:most]) + more
