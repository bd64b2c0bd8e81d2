"""The plugin's record of the true motion: one row for each control cycle."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from meta_agent_ros.hardware.motion.trajectory import Array
from meta_agent_ros.sim.truth import TrueMotion

_CLOCKS, _PER_JOINT = 2, 8


@dataclass(frozen=True, eq=False)
class Cycles:
    time: Array  # on the manager's clock
    physics_time: Array
    true: Array  # (cycles, 2, joints): position and velocity
    effort: Array  # (cycles, joints)
    measured: Array  # (cycles, 2, joints), as the controllers read it
    commands: Array  # (cycles, 3, joints): position, velocity and effort; NaN if not commanded

    def add_to(self, truth: TrueMotion, period: float) -> None:
        """A cycle that came late stands for those that it missed."""
        spans = np.diff(self.physics_time, prepend=self.physics_time[:1] - period)
        ticks = np.round(np.cumsum(spans) / period).astype(int)
        for row, count in enumerate(np.diff(ticks, prepend=0).tolist()):
            before = self.true[max(row - 1, 0)]
            for tick in range(1, count + 1):
                truth.add(before + (self.true[row] - before) * tick / count, self.effort[row])


class Record:
    def __init__(self, path: Path, joints: Sequence[str]) -> None:
        self._path, self._joints = path, len(joints)
        self._offset = 0

    def read(self) -> Cycles:
        """The cycles since the last call."""
        width = _CLOCKS + _PER_JOINT * self._joints
        count = (self._path.stat().st_size - self._offset) // (8 * width) * width
        rows = np.fromfile(self._path, count=count, offset=self._offset).reshape(-1, width)
        self._offset += rows.nbytes
        table = rows[:, _CLOCKS:].reshape(-1, self._joints, _PER_JOINT).transpose(0, 2, 1)
        return Cycles(
            rows[:, 0], rows[:, 1], table[:, :2], table[:, 2], table[:, 3:5], table[:, 5:]
        )
