"""Holds the tool point to the workspace's speed limit."""

from collections.abc import Iterator

from meta_agent_ros.guard.checks.interface import Check, Excess, Instant, Path
from meta_agent_ros.validation.verdict import Finding


class ToolSpeed(Check):
    needs_sweep = True

    def __init__(self, limit: float) -> None:
        self._limit = limit

    def of_path(self, path: Path) -> Iterator[Excess]:
        assert path.sweep
        speed, time = path.sweep.peak_tool_speed
        if speed > self._limit:
            yield Excess(self._finding(speed, time), speed / self._limit)

    def of_instant(self, instant: Instant) -> Iterator[Finding]:
        assert instant.way
        if (speed := instant.way.loads[-1]) > self._limit:
            yield self._finding(speed, 0.0)

    def _finding(self, speed: float, time: float) -> Finding:
        return Finding(quantity="tool_speed", time=time, value=speed, limit=self._limit, unit="m/s")
