"""One fault, as plain code found it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from meta_agent_ros.checkup import Check

Severity = Literal["error", "warning"]  # a warning may be what its owner meant


@dataclass(frozen=True)
class Finding:
    kind: str  # such as qos_mismatch; docs/faults.md lists them
    subject: str  # the topic, node, frame, controller or joint
    cause: str
    remedy: str
    severity: Severity = "error"

    def check(self) -> Check:
        return Check(self.subject, False, self.cause, self.remedy, self.severity == "error")


def ranked(findings: Iterable[Finding]) -> list[Finding]:
    """Each once, the errors first."""
    return sorted(dict.fromkeys(findings), key=lambda finding: finding.severity != "error")


def listed(names: Iterable[str], most: int = 6) -> str:
    ordered = sorted(set(names))
    more = f" and {len(ordered) - most} more" if len(ordered) > most else ""
    return ", ".join(ordered[:most]) + more
