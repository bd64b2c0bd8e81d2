"""How far a stage has come, and how long it has left."""

import time
from collections.abc import Callable, Iterable

from meta_agent_ros.campaign.records import Progress
from meta_agent_ros.campaign.study import Result, Stage
from meta_agent_ros.campaign.values import describe

PERIOD = 2.0  # between reports
FAILURES_TOLD = 5  # in a stage; the report lists the rest


class Meter:
    def __init__(self, report: Callable[[Progress], None], warn: Callable[[str], None]) -> None:
        self._report, self._warn = report, warn
        self.progress = Progress()
        self._began, self._told, self._ran = 0.0, 0.0, 0
        self._unsaid = False

    def start(self, stage: Stage, finished: Iterable[Result]) -> None:
        errors = [bool(result.error) for result in finished]
        self.progress = Progress(
            stage=stage.name, done=len(errors), failed=sum(errors), total=stage.size
        )
        self._began = self._told = time.monotonic()
        self._ran = 0

    def count(self, result: Result) -> None:
        progress = self.progress
        progress.done += 1
        progress.failed += bool(result.error)
        self._ran += not result.reused
        if self._ran:
            each = (time.monotonic() - self._began) / self._ran
            progress.seconds_left = each * max(progress.total - progress.done, 0)
        if result.error and progress.failed <= FAILURES_TOLD:
            self._warn(f"{progress.stage}: {describe(result.point)} failed: {result.error}")
        self._unsaid = True
        self.tick()

    def tick(self) -> None:
        if self._unsaid and time.monotonic() - self._told >= PERIOD:
            self._told, self._unsaid = time.monotonic(), False
            self._report(self.progress)

    def finish(self) -> None:
        told = self._ran and not self._unsaid and self.progress.total == self.progress.done
        self.progress.total, self.progress.seconds_left = self.progress.done, 0.0
        if not told:
            self._report(self.progress)


def in_words(progress: Progress) -> str:
    parts = [f"{progress.stage}: {progress.done}/{progress.total} points"]
    if progress.failed:
        parts.append(f"{progress.failed} failed")
    if left := progress.seconds_left:
        size, unit = next((s, u) for s, u in ((3600, "h"), (60, "min"), (0, "s")) if left > 2 * s)
        parts.append(f"about {max(1, round(left / (size or 1)))} {unit} left")
    return ", ".join(parts)
