"""Gains that end an oscillation, from its frequency alone."""

import cmath

import numpy as np

from meta_agent_ros.hardware.controller import Gains
from meta_agent_ros.tuning.loop import Law

MIN_LAG = 0.05  # rad


def calmed(gains: Gains, law: Law, w: float, velocity_loop: bool) -> Gains:
    """Where a loop sustains an oscillation, the plant's response is -1 / C(jw).

    For a position loop that gives the inertia and, from the controller's phase lead, the lag.
    """
    control = complex(law.response(gains, np.array([w]))[0])
    if velocity_loop:
        if gains.ki / w > gains.kp:  # the integral rings against the inertia
            return Gains(0.7 * abs(control), 0.15 * gains.ki, 0.0)
        return Gains(0.35 * gains.kp, 0.12 * gains.ki, 0.2 * gains.kd)
    inertia = abs(control) / w**2
    crossover = w * min(0.8, 0.35 / max(cmath.phase(control), MIN_LAG))
    kp = inertia * crossover**2 / 3
    return Gains(kp, kp * crossover / 12 if gains.ki else 0.0, inertia * crossover)
