"""The simulator's own record of the true motion, by which the guard and tuner are judged."""

from collections.abc import Mapping, Sequence

import numpy as np

from meta_agent_ros.hardware.motion.trajectory import Array
from meta_agent_ros.hardware.profile.joint import Joint
from meta_agent_ros.validation.verdict import Finding

# Encoder noise makes the motor's torque flicker, so acceleration is a mean over this time.
ACCELERATION_SPAN = 0.05
_BATCH = 500


class TrueMotion:
    """The extremes of every control cycle, in constant memory."""

    def __init__(self, names: Sequence[str], period: float) -> None:
        self._names = tuple(names)
        self._lag = max(1, round(ACCELERATION_SPAN / period))
        self._span = self._lag * period
        self._rows = np.empty((_BATCH + self._lag, 3, len(names)))
        self.clear()

    def clear(self) -> None:
        self._count = 0
        self._lowest = np.full(len(self._names), np.inf)
        self._highest = np.full((4, len(self._names)), -np.inf)

    def add(self, state: Array, effort: Array) -> None:
        self._rows[self._count, :2], self._rows[self._count, 2] = state, effort
        self._count += 1
        if self._count == len(self._rows):
            self._fold()

    def extremes(self) -> dict[str, dict[str, float]]:
        """By joint, under the names of the profile's limits."""
        self._fold()
        keys = "min_position", "max_position", "max_velocity", "max_effort", "max_acceleration"
        columns = np.vstack([self._lowest, self._highest]).T.tolist()
        return {
            name: dict(zip(keys, column, strict=True))
            for name, column in zip(self._names, columns, strict=True)
        }

    def of(self, state: Array) -> dict[str, dict[str, float]]:
        """The extremes, with the present position and velocity from `state` (2, joints)."""
        now = [{"position": p, "velocity": v} for p, v in state.T.tolist()]
        extremes = self.extremes()
        return {name: each | extremes[name] for name, each in zip(self._names, now, strict=True)}

    def violations(self, limits: Mapping[str, Joint]) -> list[Finding]:
        found = []
        for name, extremes in self.extremes().items():
            for key, value in extremes.items():
                limit = getattr(limits.get(name), key, None)
                if limit is not None and (
                    value < limit if key == "min_position" else value > limit
                ):
                    quantity, unit = key[4:], limits[name].unit(key[4:])
                    found.append(
                        Finding(joint=name, quantity=quantity, value=value, limit=limit, unit=unit)
                    )
        return found

    def _fold(self) -> None:
        rows, lag = self._rows[: self._count], self._lag
        if not len(rows):
            return
        change = np.abs(rows[lag:, 1] - rows[:-lag, 1]).max(axis=0, initial=0) / self._span
        peaks = [rows[:, 0].max(axis=0), *np.abs(rows[:, 1:]).max(axis=0), change]
        self._lowest = np.minimum(self._lowest, rows[:, 0].min(axis=0))
        self._highest = np.maximum(self._highest, peaks)
        self._count = min(lag, self._count)
        self._rows[: self._count] = rows[-lag:].copy()
