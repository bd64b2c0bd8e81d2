"""What an identification found, whichever way it was fitted."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from meta_agent_ros.errors import MetaAgentError
from meta_agent_ros.hardware.motion.trajectory import Array
from meta_agent_ros.tuning.identify.body import Body
from meta_agent_ros.tuning.identify.plant import Plant

# In units of log likelihood.
PARAMETER_COST = 5.0  # which noise alone repays about once in 600 tries
AS_LIKELY_WITHIN = 6.0  # so that a model with one more parameter is always an alternative
MIN_FIT = 0.4
MAX_ERROR = 0.3  # of the response, at the frequency where it is known best
MOST_DOUBT = 2.0  # of the response; a wider disc would forbid nothing more


class PoorDataError(MetaAgentError):
    """The data does not support a model that gains could be designed on."""


class Deviation(NamedTuple):
    """The model, moved a little. Any figure's error follows from how far that moves the figure."""

    plant: Plant
    size: float  # in standard deviations


@dataclass(frozen=True, eq=False)
class Identified:
    plant: Plant
    fit: float  # 1 - error / signal, on the data that was left out
    noise: float  # standard deviation of the output, judged at the highest frequencies
    delay_error: float  # two standard deviations
    modelled: tuple[Array, ...]  # the output of each experiment; NaN before the delay has passed
    models_input: bool = False  # `modelled` is instead the input that the motion calls for
    suspects: tuple[Plant, ...] = ()  # models with a resonance that the data only hints at
    alternatives: tuple[Plant, ...] = ()  # other models that explain the data about as well
    from_rest: bool = False  # the model takes the plant to be at rest before the first sample
    deviations: tuple[Deviation, ...] = ()  # along each independent direction of its error
    body: Body | None = None  # where the model is a rigid body, fitted to a joint's slides
    drive: str = ""  # the dead band or saturation before the plant, in words
    slowest_excited: float = 0.0  # in rad/s, where the input has nothing slower, as in a cut sweep
    # By frequency, the highest resonance that the data could have missed.
    hidden_peak: Callable[[Array], Array] | None = None

    def summary(self) -> dict[str, object]:
        plant = self.plant
        facts = {name: getattr(plant, name) for name in ("num", "den", "delay", "friction", "band")}
        return facts | {
            "description": plant.describe(),
            "drive": self.drive,
            "delay_error": self.delay_error,
            "validation_fit": self.fit,
            "noise": self.noise,
            "suspects": [suspect.describe() for suspect in self.suspects],
            "rivals": [alternative.describe() for alternative in self.alternatives],
        }


def held_out(shares: Array) -> NDArray[np.bool_]:
    """At these shares of a record: every fourth of 24 stretches, on which a fit is checked."""
    return np.asarray((24 * shares).astype(int) % 4 == 2)


def error_grid(band: tuple[float, float]) -> Array:
    """The frequencies at which a model's error is stated, well past the band on both sides."""
    return np.geomspace(band[0] / 3, band[1] * 30, 120)


def capped(errors: Array, w: Array, slow: float = 0.0) -> Array:
    """Below `slow`, and below the frequency that is known best, the error is held small.

    Where the loop gain is high, a disc that holds zero would forbid all feedback, though the doubt
    is only over how slow the slowest pole is.
    """
    errors = np.nan_to_num(errors, nan=MOST_DOUBT)
    slow = max(slow, w[np.argmin(errors)])
    return np.minimum(errors, np.where(w < slow, 1.1 * MAX_ERROR, MOST_DOUBT))
