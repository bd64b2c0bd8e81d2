"""A joint trajectory, as arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from meta_agent_ros.validation.verdict import Finding, RejectionError

Array = NDArray[np.float64]

MAX_POINTS = 20_000
MAX_JOINTS = 256
MAX_DURATION = 3600.0
MAX_MAGNITUDE = 1e9  # keeps the spline arithmetic far from overflow
MIN_STEP = 1e-6
_FIELDS = ("positions", "velocities", "accelerations")


class Waypoint(NamedTuple):
    time: float
    positions: Sequence[float]
    velocities: Sequence[float] = ()
    accelerations: Sequence[float] = ()
    effort: Sequence[float] = ()


@dataclass(frozen=True, eq=False)
class Trajectory:
    """Build one with `from_arrays` or `from_points`, which refuse what is malformed."""

    joints: tuple[str, ...]
    times: Array  # (points,) seconds from the start
    values: Array  # (3, joints, points): position, velocity, acceleration; 0 where not given
    given: NDArray[np.int_]  # (points,) how many of those three each point gives
    efforts: Array | None = None  # (joints, points) feed-forward
    stamp: float = 0.0  # when it starts, on the controller's clock; 0 means on arrival

    def __post_init__(self) -> None:
        # A hook must not be able to change what has been checked.
        for array in self.times, self.values, self.given, self.efforts:
            if array is not None:
                array.flags.writeable = False

    @classmethod
    def from_arrays(
        cls,
        joints: Sequence[str],
        times: ArrayLike,
        positions: ArrayLike,
        velocities: ArrayLike | None = None,
        accelerations: ArrayLike | None = None,
    ) -> "Trajectory":
        """Each array has one row per time and one column per joint."""
        stamps = np.array(times, dtype=float).ravel()
        check_size(joints, len(stamps))
        if accelerations is not None and velocities is None:
            raise malformed("accelerations without velocities")
        arrays = [array for array in (positions, velocities, accelerations) if array is not None]
        values = np.zeros((3, len(joints), len(stamps)))
        for order, array in enumerate(arrays):
            try:
                values[order] = _as_rows(array, len(stamps), len(joints)).T
            except ValueError:
                shape = f"{len(stamps)} rows of {len(joints)}"
                raise malformed(f"{_FIELDS[order]} must have {shape}") from None
        return cls(tuple(joints), stamps, values, np.full(len(stamps), len(arrays)))._checked()

    @classmethod
    def from_points(cls, joints: Sequence[str], points: Sequence[Waypoint]) -> "Trajectory":
        check_size(joints, len(points))
        count = len(joints)
        for index, point in enumerate(points):
            for name, row in zip(Waypoint._fields[1:], point[1:], strict=True):
                if len(row) != count and (len(row) or name == "positions"):
                    raise malformed(f"point {index} has {len(row)} {name} for {count} joints")
            if len(point.accelerations) and not len(point.velocities):
                # joint_trajectory_controller accepts these and then commands position zero.
                raise malformed(f"point {index} has accelerations without velocities")
        zeros = [0.0] * count

        def table(column: int) -> Array:
            rows: list[Any] = [point[column] for point in points]
            return np.array([row if len(row) else zeros for row in rows], dtype=float).T

        return cls(
            tuple(joints),
            np.array([point.time for point in points], dtype=float),
            np.array([table(1), table(2), table(3)]),
            np.array([1 + bool(len(p.velocities)) + bool(len(p.accelerations)) for p in points]),
            table(4) if any(len(point.effort) for point in points) else None,
        )._checked()

    @property
    def duration(self) -> float:
        return float(self.times[-1])

    def points(self) -> list[Waypoint]:
        rows = self.values.transpose(2, 0, 1).tolist()
        efforts = [()] * len(rows) if self.efforts is None else self.efforts.T.tolist()
        return [
            Waypoint(time, *row[:given])._replace(effort=effort)
            for time, row, given, effort in zip(
                self.times.tolist(), rows, self.given.tolist(), efforts, strict=True
            )
        ]

    def slowed(self, factor: float) -> "Trajectory":
        """The same path, taking `factor` times as long."""
        scale = factor ** -np.arange(3.0)
        return replace(self, times=self.times * factor, values=self.values * scale[:, None, None])

    def _checked(self) -> "Trajectory":
        tables = dict(zip(("position", "velocity", "acceleration"), self.values, strict=True))
        if self.efforts is not None:
            tables["effort"] = self.efforts
        for quantity, table in tables.items():
            if not np.abs(table).max() <= MAX_MAGNITUDE:
                joint, point = np.argwhere(~(np.abs(table) <= MAX_MAGNITUDE))[0]
                cause = f"{quantity} at point {point} is {table[joint, point]}, not a usable number"
                time = float(self.times[point])
                raise RejectionError(
                    Finding(cause, joint=self.joints[joint], quantity=quantity, time=time)
                )
        outside = ~((self.times >= 0) & (self.times <= MAX_DURATION))
        if outside.any():
            point = outside.argmax()
            cause = f"point {point} has time {self.times[point]}, outside 0 to {MAX_DURATION:g} s"
            raise malformed(cause, "time")
        stalled = np.diff(self.times) < MIN_STEP
        if stalled.any():
            point = stalled.argmax() + 1
            before, after = self.times[point - 1 : point + 1]
            cause = f"times must increase, but point {point} is at {after:g} s after {before:g} s"
            raise malformed(cause, "time")
        return self


def _as_rows(array: ArrayLike, points: int, joints: int) -> Array:
    rows = np.asarray(array, dtype=float)
    if rows.shape != (points, joints) and not (rows.ndim == 1 and 1 in (points, joints)):
        raise ValueError(rows.shape)
    return rows.reshape(points, joints)


def check_size(joints: Sequence[str], points: int) -> None:
    if points > MAX_POINTS:
        raise RejectionError(Finding(quantity="points", value=points, limit=MAX_POINTS))
    if len(joints) > MAX_JOINTS:
        raise RejectionError(Finding(quantity="joints", value=len(joints), limit=MAX_JOINTS))
    if not len(joints) or not points:
        raise malformed(f"the trajectory has no {'points' if joints else 'joint names'}")
    if len(set(joints)) < len(joints):
        seen: set[str] = set()
        for joint in joints:
            if joint in seen:
                raise RejectionError(Finding("repeated joint", joint=joint, quantity="joint"))
            seen.add(joint)


def malformed(cause: str, quantity: str = "format") -> RejectionError:
    return RejectionError(Finding(cause, quantity=quantity))
