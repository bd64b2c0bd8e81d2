"""What a model says that a joint will do on the test motion, checked against its limits."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from meta_agent_ros.hardware.motion.trajectory import Array
from meta_agent_ros.hardware.profile.controller import Gains
from meta_agent_ros.hardware.profile.joint import Joint
from meta_agent_ros.tuning.design.loop import Loop
from meta_agent_ros.tuning.identify.plant import Spectrum
from meta_agent_ros.tuning.live.excitation import DURATION, Excitation
from meta_agent_ros.validation.verdict import Finding

MARGIN = 0.8  # of each limit, for what the model leaves out
_STEP, _SAMPLES = 4 * DURATION / 4096, 4096


class Prediction(NamedTuple):
    """Peaks. The position is an offset from home."""

    error: float
    lowest: float
    highest: float
    velocity: float
    acceleration: float
    effort: float

    def findings(self, name: str, limits: Joint, home: float) -> list[Finding]:
        cause = "predicted, with a margin"
        found = [
            Finding(
                cause, joint=name, quantity=q, value=peak, limit=MARGIN * limit, unit=limits.unit(q)
            )
            for q in ("velocity", "acceleration", "effort")
            if (peak := getattr(self, q))
            > MARGIN * (limit := getattr(limits, f"max_{q}") or math.inf)
        ]
        # A joint that starts at its limit may stay there.
        for offset, end in (self.lowest, limits.min_position), (self.highest, limits.max_position):
            if end is not None and abs(offset) > max(
                abs(end - home), 0.05 * (self.highest - self.lowest)
            ):
                found.append(
                    Finding(cause, joint=name, quantity="position", value=home + offset, limit=end)
                )
        return found


def predict(
    loop: Loop,
    gains: Gains,
    excitation: Excitation,
    velocity_loop: bool,
    load: float,
    feedforward: Callable[[Array], Spectrum],
) -> Prediction:
    """For a stable loop. `load` is the effort that holds the joint still.

    `effort` is the PID's output, without the `feedforward` from the reference.
    """
    asked = np.fft.rfft(
        excitation.sample(np.arange(_SAMPLES, dtype=float) * _STEP)[int(velocity_loop)]
    )
    w = 2 * math.pi * np.fft.rfftfreq(_SAMPLES, _STEP)
    w[0] = 1e-3 * w[1]
    control = loop.law.response(gains, w)
    plant, fed = loop.plant.response(w), feedforward(w)
    error = asked * (1 - plant * fed) / (1 + plant * control)
    rate = (asked - error) * (1 if velocity_loop else 1j * w)
    errors, velocity, acceleration, effort = np.fft.irfft(
        [error, rate, 1j * w * rate, control * error]
    )
    position = np.cumsum(velocity) * _STEP
    return Prediction(
        float(np.abs(errors).max()),
        float(position.min()),
        float(position.max()),
        float(np.abs(velocity).max()),
        float(np.abs(acceleration).max()),
        float(np.abs(effort).max() + abs(load) + abs(loop.plant.friction)),
    )
