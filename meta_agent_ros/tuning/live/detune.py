"""Gains that end an oscillation, from its frequency alone."""

import cmath

import numpy as np

from meta_agent_ros.hardware.profile.controller import Gains
from meta_agent_ros.tuning.design.loop import Law

MIN_LAG = 0.05  # rad


def detuned(
    gains: Gains, law: Law, w: float, velocity_loop: bool, commands_velocity: bool = False
) -> Gains:
    """Where a loop sustains an oscillation, the plant's response is -1 / C(jw).

    For a position loop that gives the inertia and, from the controller's phase lead, the lag.
    """
    if commands_velocity:  # the drive has its own loop, and less of ours is always steadier
        return Gains(0.4 * gains.kp, 0.1 * gains.ki, 0.3 * gains.kd)
    control = complex(law.response(gains, np.array([w]))[0])
    if velocity_loop:
        if gains.ki / w > gains.kp:  # the integral rings against the inertia
            return Gains(0.7 * abs(control), 0.15 * gains.ki, 0.0)
        return Gains(0.35 * gains.kp, 0.12 * gains.ki, 0.2 * gains.kd)
    inertia = abs(control) / w**2
    crossover = w * min(0.8, 0.35 / max(cmath.phase(control), MIN_LAG))
    kp = inertia * crossover**2 / 3
    kd = inertia * crossover
    # If it is a resonance that rings, the inertia is far higher. These shares keep that stable too.
    share = min(1.0, kd / gains.kd) if gains.kd else 1.0
    return Gains(min(kp, share * gains.kp), min(kp * crossover / 12, share**2 * gains.ki), kd)
