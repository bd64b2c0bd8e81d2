"""An incident's first cause, with what else the record shows."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from meta_agent_ros.diagnosis.causes import Certainty, first_cause
from meta_agent_ros.diagnosis.events import warnings
from meta_agent_ros.diagnosis.finding import Finding, merged
from meta_agent_ros.diagnosis.rules import Examination
from meta_agent_ros.diagnosis.window import recorded_window
from meta_agent_ros.recordings.incident import Incident

_MOST_LINES = 8


@dataclass
class Explanation:
    path: Path
    incident: Incident
    examined: Examination
    cause: Finding
    certainty: Certainty
    earlier: list[dict[str, Any]] = field(default_factory=list)  # incidents like it, newest first

    @property
    def findings(self) -> list[Finding]:
        """All but the stop itself, in the order in which they began."""
        found = (each for each in merged(self.examined.findings) if each.kind != "stopped")
        return sorted(found, key=lambda each: each.since or self.incident.time)

    @property
    def headline(self) -> str:
        return f"{self.cause.subject}: {self.cause.cause}"

    def to_dict(self) -> dict[str, Any]:
        """Times are seconds from the trigger."""
        incident, cause, window = self.incident, self.cause, self.examined.window
        others = [f for f in self.findings if (f.kind, f.subject) != (cause.kind, cause.subject)]
        lines = sorted((each[0] for each in warnings(window)), key=lambda each: each.time)
        logged = [
            {"at_s": round(each.time - incident.time, 2), "node": each.message.name}
            | {"text": each.message.msg[:300]}
            for each in lines
            if incident.reason not in each.message.msg
        ]
        logged = sorted(logged, key=lambda each: abs(each["at_s"]))[:_MOST_LINES]
        return {
            "id": self.path.stem,
            "robot": incident.robot,
            "time": incident.time,
            "trigger": incident.trigger,
            "reason": incident.reason,
            "certainty": self.certainty,
            "cause": cause.to_dict(incident.time),
            "also_seen": [each.to_dict(incident.time) for each in others[:_MOST_LINES]],
            "logged": sorted(logged, key=lambda each: each["at_s"]),
            "recorded_s": [round(at - incident.time, 1) for at in (window.start, window.end)],
            "not_checked": list(dict.fromkeys(window.unchecked)),
            "earlier_like_it": self.earlier,
            "file": str(self.path),
        }


def explain_file(path: Path) -> Explanation:
    incident, window = recorded_window(path)
    examined = Examination(window)
    return Explanation(path, incident, examined, *first_cause(incident, examined))
