"""Where stopped joints are held. The place gives way to a hand, so that nothing springs back."""

import numpy as np

from meta_agent_ros.guard.checks.limits import Limits
from meta_agent_ros.hardware.motion.trajectory import Array


class Hold:
    """A joint may lean on its controller as it did when it came to rest, and a tolerance more.

    That error carries its load. Holding the measured position instead would let it sink.
    """

    def __init__(self, limits: Limits, first_slack: Array | float) -> None:
        """Until a joint has come to rest, its error may be as large as `first_slack`."""
        self._limits = limits
        self._most = np.broadcast_to(first_slack, limits.tolerance.shape).astype(float)
        self._least = -self._most
        self._sag = np.full_like(self._most, np.nan)
        self._dragged = np.zeros(len(self._most), bool)

    @property
    def sag(self) -> Array:
        """Command - position, at rest."""
        return np.asarray(np.nan_to_num(self._sag))

    def give_way(self, held: Array, measured: Array, moves: np.ndarray, rests: np.ndarray) -> Array:
        """The positions to hold from now on, instead of `held`."""
        limits = self._limits
        error = limits.difference(held, measured)
        first_rest = rests & np.isnan(self._sag)
        kept = np.clip(error, self._least, self._most)
        self._dragged |= moves & (kept != error)
        self._sag = np.where(first_rest, kept, self._sag)
        self._dragged |= first_rest & (kept != error)
        self._least = np.where(first_rest, np.minimum(kept, 0) - limits.tolerance, self._least)
        self._most = np.where(first_rest, np.maximum(kept, 0) + limits.tolerance, self._most)
        wanted = np.where(moves, kept, np.where(rests & self._dragged, self.sag, error))
        self._dragged &= ~rests
        low, high = np.minimum(limits.low, held), np.maximum(limits.high, held)
        return np.asarray(np.clip(held + (wanted - error), low, high))
