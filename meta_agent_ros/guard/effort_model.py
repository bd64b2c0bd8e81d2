"""What the URDF says of a controller's effort joints, for the GuardedController that holds them."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from meta_agent_ros.hardware.control.guarded import HOLD_RATE, GuardedModel
from meta_agent_ros.hardware.motion.trajectory import Array

if TYPE_CHECKING:
    from meta_agent_ros.guard.checks.body import Body

_LEAST_INERTIA = 1e-9  # for a link with no mass
_SLOWEST_HOLD_RATE = 10.0  # kd over inertia. Nobody tunes a slower one, so the URDF is too heavy


def effort_model(
    body: "Body",
    pose: Mapping[str, float],
    names: Sequence[str],
    yielding: Sequence[str],
    kd: Array,
    motion_loads: Array,
    carries_weight: bool,
) -> GuardedModel:
    """URDFs leave out the rotors, and some guess the rest. So the `hold` gains bound inertia.

    `yielding` are other controllers' effort joints, which give way to these.
    """
    whole = body.inertia(pose, (*names, *yielding))
    inverse = np.linalg.inv(whole + _LEAST_INERTIA * np.eye(len(whole)))[: len(names), : len(names)]
    inertia, felt = np.linalg.inv(inverse), 1 / np.diag(inverse)  # felt while the others give way
    trust = min(1.0, *(kd / (_SLOWEST_HOLD_RATE * felt)))
    inertia = trust * inertia + np.diag(np.maximum(kd / HOLD_RATE - trust * felt, 0))
    weights, slopes = body.weights(pose, names)
    return GuardedModel(
        np.array([pose[name] for name in names]),
        weights * carries_weight,
        trust * motion_loads,
        trust * slopes * carries_weight,
        inertia,
        np.linalg.inv(inertia),
    )
