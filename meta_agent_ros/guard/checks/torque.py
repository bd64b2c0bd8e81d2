"""Holds the effort that a path takes, by inverse dynamics, to each joint's limit."""

import math
from collections.abc import Iterator, Mapping

from meta_agent_ros.guard.checks.interface import Check, Excess, Path
from meta_agent_ros.hardware.profile.joint import Joint
from meta_agent_ros.validation.verdict import Finding

# Gravity's share does not shrink with the speed, so a slow-down is a guess that may be raised.
_LEAST_SLOW_DOWN = 1.2


class Torque(Check):
    needs_sweep = True

    def __init__(self, limits: Mapping[str, Joint]) -> None:
        self._limits = limits

    def of_path(self, path: Path) -> Iterator[Excess]:
        assert path.sweep
        for name, (needed, time) in path.sweep.peak_efforts.items():
            joint = self._limits[name]
            if joint.max_effort and needed > joint.max_effort:
                finding = Finding(
                    "by inverse dynamics",
                    joint=name,
                    quantity="effort",
                    time=time,
                    value=needed,
                    limit=joint.max_effort,
                    unit=joint.unit("effort"),
                )
                yield Excess(finding, max(_LEAST_SLOW_DOWN, math.sqrt(needed / joint.max_effort)))
