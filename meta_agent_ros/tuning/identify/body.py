"""The rigid body with friction that every fit of a joint's effort comes down to.

input = inertia x'' + damping x' + friction sign(x') + stiffness x + gravity
"""

import math
from typing import NamedTuple

import numpy as np

from meta_agent_ros.hardware.motion.trajectory import Array

_DEPENDENT = 1e-9  # of the strongest combination of terms; a weaker one is left out


class Terms(NamedTuple):
    inertia: float
    damping: float
    friction: float  # Coulomb
    stiffness: float  # how gravity or a spring changes with the position
    gravity: float  # the input that holds it still


class Body(NamedTuple):
    values: Terms
    errors: Terms  # standard deviations
    position: float  # at which the gravity holds
    backlash: tuple[float, float] = (math.nan, math.nan)  # the whole play, and its uncertainty
    delay: float = 0.0  # of the position after the input, where the fit of backlash found it


def estimator(terms: Array) -> Array:
    """(values, samples): what turns the input into the least-squares value of each term.

    The length of each row is that value's standard deviation, under an error of 1 in each sample.
    """
    size = np.linalg.norm(terms, axis=0)
    size[size == 0] = 1.0
    return np.asarray(np.linalg.pinv(terms / size, _DEPENDENT) / size[:, None])
