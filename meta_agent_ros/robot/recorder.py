"""Collects joint states during a motion into a Recording."""

import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from meta_agent_ros.hardware.motion.curve import Curve
from meta_agent_ros.hardware.motion.readings import JointState
from meta_agent_ros.hardware.motion.trajectory import Array, Trajectory
from meta_agent_ros.robot.protocol import Recording

Reference = Callable[[Array], Array]
"""Gives (times, joints) for times since the command."""

_UNKNOWN = JointState(math.nan, math.nan, math.nan, math.nan)


class Recorder:
    """One thread may add while another reads. Reading costs only what was added since."""

    def __init__(self, joints: Sequence[str]) -> None:
        self.joints = tuple(joints)
        self._pending: list[tuple[float, list[JointState]]] = []
        self._last_time = -math.inf
        self._times = np.empty(1024)
        self._tables = np.empty((4, 1024, len(joints)))
        self._count = 0
        self._origin: float | None = None
        self._reference: Reference | None = None

    def add(self, states: Mapping[str, JointState]) -> None:
        row = [states.get(name, _UNKNOWN) for name in self.joints]
        time = max((state.time for state in row if state is not _UNKNOWN), default=-math.inf)
        if time > self._last_time:
            self._last_time = time
            self._pending.append((time, row))

    def start(self, origin: float, reference: Reference | None = None) -> None:
        """The command was sent at `origin`. Earlier states are dropped."""
        self._reference = reference
        self._origin = origin

    def revise(self) -> None:
        """For when the reference is known better than it was as the states came."""
        if self._reference and self._count:
            self._tables[3, : self._count] = self._reference(self._times[: self._count])

    @property
    def started(self) -> bool:
        return self._origin is not None

    def recording(self) -> Recording:
        if self._origin is not None:
            self._absorb(self._origin)
        return Recording(self.joints, self._times[: self._count], *self._tables[:, : self._count])

    def _absorb(self, origin: float) -> None:
        taken = self._pending[:]
        del self._pending[: len(taken)]
        rows = [(time - origin, row) for time, row in taken if time >= origin]
        if not rows:
            return
        new = slice(self._count, self._count + len(rows))
        if new.stop > len(self._times):
            self._times = np.pad(self._times, (0, new.stop))
            self._tables = np.pad(self._tables, ((0, 0), (0, new.stop), (0, 0)))
        self._times[new] = [time for time, _ in rows]
        self._tables[:3, new] = np.array([row for _, row in rows]).transpose(2, 0, 1)[:3]
        self._tables[3, new] = self._reference(self._times[new]) if self._reference else math.nan
        self._count = new.stop


def trajectory_reference(sent: Trajectory, start: Array, joints: Sequence[str]) -> Reference:
    """`start` (3, joints of `sent`) is the state that the guard checked it from."""
    curve, is_sent = Curve.through(sent, start), [name in sent.joints for name in joints]
    columns = [sent.joints.index(name) if name in sent.joints else 0 for name in joints]
    return lambda times: np.where(is_sent, curve.sample(times)[:, columns], np.nan)


def stream_reference(rows: Array, sent_at: list[float]) -> Reference:
    """`sent_at` grows, as the rows are sent, by their times since the first."""

    def reference(times: Array) -> Array:
        return rows[np.maximum(np.searchsorted(sent_at[:], times, side="left") - 1, 0)]

    return reference
