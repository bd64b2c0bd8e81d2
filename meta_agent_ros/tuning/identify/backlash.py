"""Finds the play between a motor and its link, from the motor's position and effort alone.

When the push on the link reverses, the link coasts across the play, and the motor is light until
they meet again. So the link is simulated for many plays, to see which explains the effort.
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy.ndimage import gaussian_filter1d, minimum_filter1d, shift

from meta_agent_ros.hardware.motion.trajectory import Array
from meta_agent_ros.tuning.identify.body import Body, Terms, estimator
from meta_agent_ros.tuning.identify.noise import noise_level
from meta_agent_ros.tuning.identify.sliding import ONE_WAY
from meta_agent_ros.tuning.identify.spectra import Experiment

PLAYS = np.append(0.0, np.geomspace(5e-4, 0.15, 80))  # as shares of the travel
SMOOTHING = 0.012  # seconds, as a standard deviation
DELAYS = np.arange(-0.004, 0.021, 0.002)  # of the position, after the effort
UNKNOWN_START = 0.3  # seconds, in which the link may be anywhere in its play
SLIDING = 0.1  # of the top speed
CLEAR = 0.83  # of a rigid body's misfit, for a play to be believed; a coarse encoder leaves 0.75
AS_GOOD = 1.2  # times the least misfit
PARTING = 0.5  # of the peak acceleration; gravity that pulls harder keeps the teeth together
MISSED = 20.0  # times the noise in the position: a play that could go unseen
UNEXPLAINED = 0.35  # of the inertial force, beyond which nothing is claimed


def fit_backlash(experiments: Sequence[Experiment]) -> Body | None:
    """Its backlash is NaN where the motion cannot show it, as when gravity loads the teeth."""
    plays = PLAYS * max(np.ptp(e.output) for e in experiments)
    middle, pull = float(experiments[0].output.mean()), np.zeros(2)
    for _ in range(2):  # the first fit tells how gravity pulls on the link
        parts = [_equations(e, plays, middle, pull) for e in experiments]
        links, motor, efforts = (np.concatenate(each) for each in zip(*parts, strict=True))
        if len(motor) < 50 or abs(motor[:, 2].mean()) > ONE_WAY:
            return None
        fits = [np.column_stack([link, motor]) for link in links.T]
        left = np.array([(efforts - t @ (estimator(t) @ efforts)).std(axis=0) for t in fits])
        misfits = left.min(axis=1)
        best = int(misfits.argmin()) * bool(misfits.min() < CLEAR * misfits[0])
        inverse = estimator(fits[best])
        link, *values = inverse @ efforts[:, left[best].argmin()]
        values[0], inverse[1] = values[0] + link, inverse[0] + inverse[1]
        if min(inertia := link if best else values[0], values[0]) <= 0:
            return None
        pull = -np.array(values[3:]) / inertia
    # Smoothing ties neighbouring samples together.
    together = math.sqrt(4 * SMOOTHING / experiments[0].step)
    errors = np.linalg.norm(inverse[1:], axis=1) * misfits[best] * together
    # The misfit's square is a parabola in the delay, whose lowest point lies between those tried.
    near = np.argsort(left[best])[:3]
    curve, slope, _ = np.polyfit(DELAYS[near], left[best, near] ** 2, 2)
    delay = float(np.clip(-slope / (2 * curve), DELAYS[0], DELAYS[-1]))
    body = Body(Terms(*map(float, values)), Terms(*errors.tolist()), middle, delay=delay)
    alike = plays[misfits <= AS_GOOD * misfits[best]]
    if best:
        is_shown, doubt = alike.max() < plays[-1], max(np.ptp(alike) / 2, 0.1 * plays[best])
    else:
        is_shown = abs(pull[1]) < PARTING * np.abs(motor[:, 0]).max()
        doubt = max(plays[1], MISSED * noise_level(experiments[0].output))
    if is_shown and misfits[best] < UNEXPLAINED * values[0] * motor[:, 0].std():
        return body._replace(backlash=(float(plays[best]), float(doubt)))
    return body


def _equations(
    experiment: Experiment, plays: Array, middle: float, pull: Array
) -> tuple[Array, Array, Array]:
    """By sliding sample: the link's acceleration by play, the motor's terms, efforts by delay."""
    step, position = experiment.step, experiment.output - middle

    def smoothed(signal: Array, order: int = 0) -> Array:
        signal = gaussian_filter1d(signal, SMOOTHING / step, axis=0, mode="nearest")
        for _ in range(order):
            signal = np.gradient(signal, step, axis=0)
        return signal

    motor = gaussian_filter1d(position, SMOOTHING / step / 2, mode="nearest")
    links = np.full((len(motor), len(plays)), motor[0])
    for row in range(2, len(motor)):
        free = 2 * links[row - 1] - links[row - 2] + (pull[0] * motor[row] + pull[1]) * step**2
        links[row] = free.clip(motor[row] - plays / 2, motor[row] + plays / 2)
    speed = smoothed(position, 1)
    sliding = minimum_filter1d(np.abs(speed), round(4 * SMOOTHING / step) | 1)
    used = (sliding > SLIDING * np.abs(speed).max()) & (
        np.arange(len(motor)) * step > UNKNOWN_START
    )
    terms = [smoothed(position, 2), speed, np.sign(speed), position, np.ones(len(motor))]
    effort = smoothed(experiment.input)
    efforts = [shift(effort, delay / step, order=1, mode="nearest") for delay in DELAYS]
    followed = smoothed(links + (position - motor)[:, None], 2)
    return followed[used], np.array(terms).T[used], np.array(efforts).T[used]
