"""Gives a trajectory the efforts that the profile's model of its joints calls for.

They are 0 at both ends, so that the integrator goes on holding the load. A stop, or a trajectory
that has none, then takes nothing away from a robot at rest.
"""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from meta_agent_ros.hardware.motion.curve import Curve
from meta_agent_ros.hardware.motion.trajectory import MAX_POINTS, MIN_STEP, Array, Trajectory
from meta_agent_ros.hardware.profile.controller import Controller

if TYPE_CHECKING:
    from meta_agent_ros.guard.checks.body import Body

POINT_STEP = 0.01  # a controller draws straight lines between efforts
SLIDING = 0.01  # of a joint's top speed on the path, at which friction has turned in full


def with_efforts(
    trajectory: Trajectory,
    curve: Curve,
    controller: Controller,
    body: "Body | None",
    pose: Mapping[str, float],
) -> Trajectory | None:
    """The same path through more points. None where it has corners, or would have too many."""
    counts = np.ceil(np.diff(curve.knots) / POINT_STEP).astype(int)
    if trajectory.given.min() < 2 or counts.sum() >= MAX_POINTS or curve.duration < POINT_STEP:
        return None
    spans = zip(curve.knots, curve.knots[1:], counts, strict=False)
    times = np.concatenate([[0.0], *(np.linspace(a, b, n + 1)[1:] for a, b, n in spans)])
    values = np.array([curve.sample(times, order).T for order in range(3)])
    values[1, :, -1] = 0.0
    position, velocity, acceleration = values
    efforts = np.zeros_like(position)
    if body and body.has_inertia:
        efforts = _of_links(
            body, pose, curve.joints, times, values, bool(controller.gravity_compensated)
        )
    for row, joint in enumerate(curve.joints):
        if model := controller.feedforward.get(joint):
            turning = max(SLIDING * np.abs(velocity[row]).max(), MIN_STEP)
            efforts[row] += model.added_inertia * acceleration[row] + model.damping * velocity[row]
            efforts[row] += model.friction * np.clip(velocity[row] / turning, -1, 1)
        else:
            efforts[row] = 0.0
    efforts[:, -1] = 0.0
    given = np.full(len(times), 3 if curve.is_quintic else 2)
    values[2] *= curve.is_quintic
    kept = slice(int(trajectory.times[0] > 0), None)
    return Trajectory(curve.joints, times[kept], values[:, :, kept], given[kept], efforts[:, kept])


def _of_links(
    body: "Body",
    pose: Mapping[str, float],
    joints: tuple[str, ...],
    times: Array,
    values: Array,
    is_weightless: bool,
) -> Array:
    """The URDF's inverse dynamics, less a gravity that changes evenly from one end to the other."""

    def needed(position: Array, velocity: Array, acceleration: Array) -> Array:
        here = {**pose, **dict(zip(joints, position.tolist(), strict=True))}
        return body.efforts(here, joints, velocity, acceleration)

    rest = np.zeros(len(joints))
    efforts = np.array([needed(*state) for state in values.transpose(2, 0, 1)])
    if is_weightless:  # the drives add all of gravity
        return np.asarray((efforts - [needed(row, rest, rest) for row in values[0].T]).T)
    first, last = (needed(values[0, :, end], rest, rest) for end in (0, -1))
    return np.asarray((efforts - first - np.outer(times / times[-1], last - first)).T)
