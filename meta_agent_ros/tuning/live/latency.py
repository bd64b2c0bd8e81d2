"""Finds when the controller really began a motion.

A trajectory starts when it arrives, which may be tens of milliseconds after it was sent, and
differently each time. Left in, that would pass for tracking error and for delay within the loop.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from meta_agent_ros.hardware.control.law import ControlLaw
from meta_agent_ros.hardware.motion.trajectory import Array
from meta_agent_ros.hardware.profile.controller import Gains
from meta_agent_ros.tuning.live.clamps import acting
from meta_agent_ros.tuning.live.inertia import ASSUMED_DELAY, sliding_motion
from meta_agent_ros.tuning.live.trace import MIN_SAMPLES, Trace

EARLIEST, LATEST = -0.02, 0.35  # seconds; early only if two clocks disagree
UNEXPLAINED = 0.25  # of the controller's output, for the reported effort to count as that output
THRIFT = 0.05


class _Match(NamedTuple):
    latency: float
    unexplained: float


def aligned(
    trace: Trace, gains: Gains, velocity_loop: bool, swept: bool, control: ControlLaw
) -> Trace:
    """With the reference as the controller saw it, and time 0 where that began the test.

    The latency is the one at which the PID law gives the reported effort. Without a usable effort,
    it is the one at which the law explains the motion, which takes a `swept` test.
    """
    if len(trace.since(0).time) < MIN_SAMPLES or control.commands != "effort":
        return trace
    even = trace.evened()
    gains = acting(even, gains, control)
    asked = even.smoothed(even.pid(gains, even.reference) + even.feedforward(control))
    fed_back = even.smoothed(even.pid(gains, even.output, None if velocity_loop else even.velocity))
    used, match = even.time >= 0, _Match(0.0, np.inf)
    if np.isfinite(even.effort).all():
        effort = [even.smoothed(even.effort, order) for order in (0, 1)]
        match = _best(even.time, asked, fed_back, effort, used)
    if not match.unexplained < UNEXPLAINED:
        columns, sliding = sliding_motion(even)
        if not swept or (used & sliding).sum() < MIN_SAMPLES:
            return trace
        later = [np.interp(even.time + ASSUMED_DELAY, even.time, column) for column in columns]
        match = _best(even.time, asked, fed_back, later, used & sliding)
    time = trace.time - match.latency
    return replace(trace, time=time, reference=np.interp(time, trace.time, trace.reference))


def _best(
    time: Array, asked: Array, fed_back: Array, columns: list[Array], used: np.ndarray
) -> _Match:
    basis = np.linalg.qr(np.array([*columns, np.ones(len(time))]).T[used])[0]
    latencies = np.arange(EARLIEST, LATEST, 0.002)
    for _ in range(2):
        outputs = np.array([np.interp(time[used] - each, time, asked) for each in latencies])
        outputs -= fed_back[used]
        left = np.std(outputs - outputs @ basis @ basis.T, axis=1)
        # A tight loop's latency looks like inertia and damping. The least output is the likeliest.
        best = int(np.argmin(left + THRIFT * np.std(outputs, axis=1)))
        match = _Match(float(latencies[best]), float(left[best] / (np.std(outputs[best]) + 1e-300)))
        latencies = match.latency + np.linspace(-0.002, 0.002, 81)
    return match
