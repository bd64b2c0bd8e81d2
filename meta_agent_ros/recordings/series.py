"""One recorded signal."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Series(NamedTuple):
    """Samples in the order in which they were recorded, which may be uneven or repeat a time."""

    time: NDArray[np.float64]  # seconds
    values: NDArray[np.float64]


class Samples(NamedTuple):
    """A signal from messages, with both of their times."""

    heard: NDArray[np.float64]
    stamps: NDArray[np.float64]  # 0 where a message has none
    values: NDArray[np.float64]


def on_one_clock(signals: Sequence[Samples]) -> bool:
    """Whether all are stamped. A simulator's first stamp may be 0."""
    return all(each.stamps[1:].all() and each.stamps[-1] for each in signals)
