"""Feed-forward and the integral clamp, where the profile lets the tuner set them."""

import numpy as np

from meta_agent_ros.hardware.control.terms import acting_terms, term_bounds
from meta_agent_ros.tuning.identify.body import Body
from meta_agent_ros.tuning.identify.plant import Plant
from meta_agent_ros.tuning.live.rig import Rig
from meta_agent_ros.tuning.live.trace import Trace

CLAMP_ROOM = 2.0  # times what the integrator needs here, for other poses and faster moves
_SLOW = np.array([3.0])  # rad/s, where a move has most of its speed


def feedforward_term(rig: Rig, plant: Plant, body: Body | None) -> dict[str, float]:
    """The controller's own term, at the value that makes a steady speed need no error."""
    if rig.controller.kind == "trajectory":
        term = "ff_velocity_scale"
    elif rig.velocity_loop and rig.settings.feeds_reference_forward:
        term = "feedforward_gain"
    else:
        return {}
    if rig.commands_velocity:
        speed = plant.response(_SLOW) * (1 if rig.velocity_loop else 1j * _SLOW)
        return {term: float(1 / np.abs(speed[0]))}
    return {term: body.values.damping} if body else {}


def error_but_for_latency(trace: Trace) -> float:
    """The mean error, less the part that a late start of the reference would explain.

    On a tight loop, a millisecond of doubt over that start outweighs all that a term can gain.
    """
    test = trace.since(0.0).evened()
    rate = np.gradient(test.reference)
    return float(np.abs(test.error - rate * (rate @ test.error) / (rate @ rate)).mean())


def wider_clamp(rig: Rig, needed: float) -> dict[str, float]:
    """Empty unless the profile allows one that holds the load."""
    low, high = rig.control.integral_clamp
    size = CLAMP_ROOM * needed
    terms = allowed(rig, {"i_clamp_min": min(low, -size), "i_clamp_max": max(high, size)})
    return terms if len(terms) == 2 and min(map(abs, terms.values())) > needed else {}


def allowed(rig: Rig, wanted: dict[str, float]) -> dict[str, float]:
    """Within the bounds. A term that starts outside them is left, as no undo could put it back."""
    bounds = term_bounds(rig.controller.gains[rig.joint])
    present = acting_terms(rig.settings.law(rig.joint))
    return {
        term: float(np.clip(float(f"{value:.4g}"), *bounds[term]))
        for term, value in wanted.items()
        if term in bounds and bounds[term][0] <= present[term] <= bounds[term][1]
    }
