"""Where stopped joints are held. The place gives way to a hand, so that nothing springs back."""

import math

import numpy as np

from meta_agent_ros.guard.checks.limits import Limits
from meta_agent_ros.hardware.motion.trajectory import Array

_LONGEST_STEP = 0.1
_WIND_UP_MARGIN = 1.5  # we see the error only on ticks


class Hold:
    """A joint may lean on its controller as it did when it came to rest, and a tolerance more.

    That error carries its load. Holding the measured position instead would let it sink.
    """

    def __init__(self, limits: Limits, first_slack: Array | float, integrates: bool = True) -> None:
        """Until a joint has come to rest, its error may be as large as `first_slack`."""
        self._limits, self._integrates = limits, integrates
        self._slack = np.broadcast_to(first_slack, limits.tolerance.shape).astype(float)
        self.tolerances = 1  # by which a joint at rest may be pushed before the hold gives way
        self._sag = np.full_like(self._slack, np.nan)
        self._dragged = np.zeros(len(self._slack), bool)
        self._wound_up = np.zeros(len(self._slack))  # the integral of the error that a hand made
        self._looked_at = math.inf

    @property
    def sag(self) -> Array:
        """Command - position, at rest."""
        return np.asarray(np.nan_to_num(self._sag))

    def give_way(
        self, held: Array, measured: Array, moves: np.ndarray, rests: np.ndarray, now: float
    ) -> Array:
        """The positions to hold from now on, instead of `held`."""
        limits = self._limits
        error = limits.difference(held, measured)
        first_rest = rests & np.isnan(self._sag)
        # An integrator that a hand has wound up pushes back once the hand lets go. Giving way to
        # that push too would take the joint back to where it was.
        unknown, margin = np.isnan(self._sag), self.tolerances * limits.tolerance
        least, most = np.minimum(self.sag, 0) - margin, np.maximum(self.sag, 0) + margin
        least = np.where(unknown | (self._wound_up > 0), -self._slack, least)
        most = np.where(unknown | (self._wound_up < 0), self._slack, most)
        kept = np.clip(error, least, most)
        self._dragged |= (moves | first_rest) & (kept != error)
        self._sag = np.where(first_rest, kept, self._sag)
        if self._integrates:
            self._follow_integrator(error - self.sag, now)
        wanted = np.where(moves, kept, np.where(rests & self._dragged, self.sag, error))
        self._dragged &= ~rests
        low, high = np.minimum(limits.low, held), np.maximum(limits.high, held)
        return np.asarray(np.clip(held + (wanted - error), low, high))

    def _follow_integrator(self, error: Array, now: float) -> None:
        seconds, self._looked_at = min(max(now - self._looked_at, 0), _LONGEST_STEP), now
        before, after = self._wound_up, self._wound_up + error * seconds * _WIND_UP_MARGIN
        unwinds = before * error < 0
        after = np.where(unwinds, before + error * seconds, after)
        winds = self._dragged & ~unwinds
        self._wound_up = np.where(
            winds | (unwinds & (before * after > 0)), after, before * ~unwinds
        )
