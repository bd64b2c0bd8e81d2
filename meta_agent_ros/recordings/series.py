"""One recorded signal."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Series(NamedTuple):
    """Samples in the order in which they were recorded, which may be uneven or repeat a time."""

    time: NDArray[np.float64]  # seconds
    values: NDArray[np.float64]
