"""What the URDF's bodies do along a path, and on a stream's way to rest."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import isnan
from typing import TYPE_CHECKING

import numpy as np

from meta_agent_ros.callbacks import never
from meta_agent_ros.guard.checks.loads import peak_loads
from meta_agent_ros.guard.checks.space.movements import Disturbance, Line, Movement, braking_from
from meta_agent_ros.hardware.motion.curve import Curve
from meta_agent_ros.hardware.motion.trajectory import Array
from meta_agent_ros.validation.verdict import Finding, RejectionError

if TYPE_CHECKING:
    from meta_agent_ros.guard.checks.body import Body

_AT_A_TIME = 64  # samples, between two looks at the clock


@dataclass(frozen=True, eq=False)
class Sweep:
    body: "Body"
    curve: Curve  # of the body's joints alone
    pose: Mapping[str, float]  # where the other joints stay
    others: Sequence[Movement] = ()  # what other controllers do meanwhile
    out_of_time: Callable[[], bool] = never

    @cached_property
    def columns(self) -> list[int]:
        return [self.body.linkage.columns[name] for name in self.curve.joints]

    @property
    def peak_efforts(self) -> dict[str, tuple[float, float]]:
        """By joint: a bound that is within its limit only if the effort always is, and when."""
        peaks, times = self._peaks
        return dict(zip(self.body.joints, zip(peaks, times, strict=True), strict=False))

    @property
    def peak_tool_speed(self) -> tuple[float, float]:
        peaks, times = self._peaks
        return peaks[-1], times[-1]

    def require_time(self) -> None:
        if self.out_of_time():
            cause = "too long to check while the robot moves; send it at rest, or in parts"
            raise RejectionError(Finding(cause, quantity="points"))

    def motion(self, times: Array, order: int = 0) -> Array:
        """(times, the body's joints) of the position or a derivative."""
        rows = np.tile(self.body.positions(self.pose) * (order == 0), (len(times), 1))
        rows[:, self.columns] = self.curve.sample(times, order)
        return rows

    def tool_points(self, times: Array) -> Array:
        return self._in_batches(self.body.tool_points, self.motion(times))

    def _in_batches(self, compute: Callable[..., Array], *tables: Array) -> Array:
        batches = []
        for first in range(0, len(tables[0]), _AT_A_TIME):
            if first:
                self.require_time()
            batches.append(compute(*(table[first : first + _AT_A_TIME] for table in tables)))
        return np.vstack(batches)

    def load_bounds(self, motion: Array) -> Array:
        """For (3, rows, the body's joints), with the other controllers' motion."""

        def bounds(*rows: Array) -> Array:
            return self.body.load_bounds(np.array(rows), self._disturbances)

        return _with_unheard(self.body, self.pose, self._in_batches(bounds, *motion))

    @cached_property
    def _disturbances(self) -> list[Disturbance]:
        return self.body.disturbances(self.curve.joints, self.pose, self.others)

    @cached_property
    def _peaks(self) -> tuple[list[float], list[float]]:
        def loads(times: Array) -> Array:
            return self.load_bounds(np.array([self.motion(times, order) for order in range(3)]))

        body, others = self.body, np.zeros((3, len(self.body.joints)))
        for columns, states in self._disturbances:
            others[:2, columns] = np.abs(states[:, 1:]).max(axis=0)
        peaks, times = peak_loads(
            self.curve, self.columns, others, body.slopes, loads, body.load_limits
        )
        return peaks.tolist(), times.tolist()


@dataclass(frozen=True, eq=False)
class InstantSweep:
    """One moment of a stream, and its way to rest."""

    body: "Body"
    pose: Mapping[str, float]
    state: Array  # (3, the body's joints), with the others at rest
    line: Line
    others: Sequence[Movement]
    knows_accelerations: bool

    @cached_property
    def loads(self) -> list[float]:
        """Each joint's effort, and then the tool's speed, with the other controllers' motion."""
        body, motion = self.body, self.state[:, None]
        disturbances = self.others and body.disturbances(self.line.joints, self.pose, self.others)
        # Otherwise its stop keeps the effort limits by the choice of its deceleration.
        if with_stop := bool(disturbances or body.is_overloaded):
            motion = np.stack([self.state, *self._stop()], axis=1)
        bounds = _with_unheard(body, self.pose, body.load_bounds(motion, disturbances or ()))
        loads: list[float] = (bounds.max(axis=0) if with_stop else bounds[0]).tolist()
        return loads

    def _stop(self) -> list[Array]:
        """States along its way to rest."""
        start, travel = braking_from(self.state, self.body.braking), 0 * self.state[0]
        columns = [self.body.linkage.columns[name] for name in self.line.joints]
        travel[columns] = self.line.last - self.line.first
        return [
            np.array([start[0] + share * travel, start[1] * (1 - share) ** 0.5, start[2]])
            for share in (0.0, 0.5, 1.0)
        ]


def sweep_along(
    body: "Body",
    curve: Curve,
    pose: Mapping[str, float],
    others: Sequence[Movement] = (),
    out_of_time: Callable[[], bool] = never,
) -> Sweep:
    """Joints that the curve does not move stay at `pose`."""
    return Sweep(body, body.own_part(curve), pose, others, out_of_time)


def way_to_rest(
    body: "Body",
    pose: Mapping[str, float],
    names: Sequence[str],
    velocities: Sequence[float],
    at_rest: Sequence[float],
    others: Sequence[Movement] = (),
    accelerations: Sequence[float] = (),
) -> InstantSweep:
    """For a stream: straight from `pose` to where the named joints would stop."""
    here, columns = body.positions(pose), body.linkage.columns
    rates, pushes, moved, last = [0.0] * len(here), [0.0] * len(here), [], []
    for index, (name, velocity, end) in enumerate(zip(names, velocities, at_rest, strict=True)):
        if name in pose and name in columns and not isnan(end):  # a wheel may have no position
            rates[columns[name]] = velocity
            pushes[columns[name]] = accelerations[index] if accelerations else 0.0
            moved.append(name)
            last.append(end)
    line = Line(tuple(moved), np.array([pose[name] for name in moved]), np.array(last))
    return InstantSweep(
        body, pose, np.array([here, rates, pushes]), line, others, bool(accelerations)
    )


def _with_unheard(body: "Body", pose: Mapping[str, float], bounds: Array) -> Array:
    """A joint that is not heard has no load of its own, and its weight may be anywhere."""
    if pose.keys() >= body.linkage.columns.keys():
        return bounds
    known = np.append(np.isin(body.joints, list(pose)), True)
    return np.asarray((bounds + np.append(body.tree.load_doubt(pose), 0.0)) * known)
