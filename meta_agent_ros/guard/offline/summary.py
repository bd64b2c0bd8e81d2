"""Sums up the verdicts on one episode, in constant memory."""

from collections import Counter
from dataclasses import dataclass, field

from meta_agent_ros.guard.offline.replay import Judged

_MOST_STRETCHES = 10
_GAP = 0.25  # seconds; changes of one kind that are nearer than this are one stretch
REJECTED = "rejected"


@dataclass
class Stretch:
    """Of commands that were changed for one cause."""

    cause: str
    begin: float
    end: float
    commands: int = 0
    deviations: dict[str, float] = field(default_factory=dict)  # each joint's greatest, in size
    why: str = ""  # as it was said where the deviation was greatest


@dataclass
class EpisodeSummary:
    name: str
    commands: int = 0
    changed: int = 0
    held_back: int = 0  # of those changed
    rejected: int = 0
    causes: Counter[str] = field(default_factory=Counter)
    stretches: list[Stretch] = field(default_factory=list)  # the longest, in order

    def add(self, judged: Judged) -> None:
        verdict = judged.verdict
        self.commands += 1
        if not verdict.accepted:
            self.rejected += 1
            self._extend(REJECTED, judged.time, {}, verdict.message)
        elif verdict.findings:
            self.changed += verdict.is_adapted
            self.held_back += verdict.is_held_back
            for finding in verdict.findings:
                if each := finding.intervention:
                    sizes = dict(zip(each.joints, map(abs, each.deviations), strict=True))
                    why = finding.message.removeprefix("adapted: ")
                    self._extend(each.cause, judged.time, sizes, why)

    def _extend(self, cause: str, time: float, sizes: dict[str, float], why: str) -> None:
        self.causes[cause] += 1
        stretch = next(
            (s for s in self.stretches if s.cause == cause and time - s.end < _GAP), None
        )
        if not stretch:
            if len(self.stretches) >= _MOST_STRETCHES:
                self.stretches.remove(
                    min(self.stretches, key=lambda s: (time - s.end < _GAP, s.commands))
                )
            self.stretches.append(stretch := Stretch(cause, time, time, why=why))
        if max(sizes.values(), default=0) > max(stretch.deviations.values(), default=0):
            stretch.why = why
        for joint, size in sizes.items():
            stretch.deviations[joint] = max(size, stretch.deviations.get(joint, 0.0))
        stretch.end, stretch.commands = time, stretch.commands + 1
