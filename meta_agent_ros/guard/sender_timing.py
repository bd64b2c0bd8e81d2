"""When a sender meant its positions for, as told from when they arrive."""

import math

_WEIGHT = 0.05  # of each arrival in the estimates


class SenderTiming:
    """A sender keeps a steady period, and its commands can be late but never early."""

    def __init__(self, jitter: float) -> None:
        self._jitter = jitter
        self._stamp = self._heard_at = -math.inf
        self._period = 0.0

    def take(self, now: float, least_period: float) -> tuple[float, float]:
        """The stamp of a command that arrives now, and the sender's period."""
        period, interval = max(self._period, least_period), now - self._heard_at
        if 0 <= interval <= period + self._jitter:
            due = min(max(self._stamp + period, now - self._jitter), now)
            self._stamp = due + _WEIGHT * (now - due)
            self._period += _WEIGHT * (interval - self._period)
        else:
            self._stamp, self._period = now, period
        self._heard_at = now
        return self._stamp, max(self._period, least_period)
