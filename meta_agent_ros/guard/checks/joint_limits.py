"""Holds joints to their position, velocity, acceleration and jerk limits, in continuous time."""

from collections.abc import Iterator

import numpy as np

from meta_agent_ros.guard.checks.extrema import TOLERANCE, control_points, peaks_above, rise_above
from meta_agent_ros.guard.checks.interface import Check, Excess, Instant, Path
from meta_agent_ros.guard.checks.limits import QUANTITIES, Limits
from meta_agent_ros.hardware.motion.curve import Curve
from meta_agent_ros.hardware.motion.trajectory import Array
from meta_agent_ros.validation.verdict import Finding

_JUMP_CAUSES = {
    2: "velocity jumps here, within one control period; give every point velocities",
    3: "acceleration jumps here, within one control period; give every point accelerations",
}


class JointLimits(Check):
    def of_path(self, path: Path) -> list[Excess]:
        return check_curve(
            path.curve, path.start, path.limits, path.rate, may_recover=path.may_recover
        )

    def of_instant(self, instant: Instant) -> Iterator[Finding]:
        """Each joint must have room to brake before the end of its range."""
        for index, joint in enumerate(instant.limits.joints):
            velocity = instant.velocities[index]
            end = joint.max_position if velocity > 0 else joint.min_position
            rest = instant.positions[index] + velocity * instant.lasting
            if end is not None and (rest - end) * velocity > 0:
                yield instant.limits.exceeded(
                    index, "position", rest, end, cause="no room to brake"
                )


def check_curve(
    curve: Curve, start: Array, limits: Limits, rate: float, *, may_recover: bool
) -> list[Excess]:
    """`start` is the state (3, joints) before the curve, and `rate` the controller's."""
    blocks, found = curve.blocks(), list[Excess]()
    for block in blocks:
        found += _positions(block, start[0] if may_recover else None, limits)
        before = start if block is blocks[0] else None
        found += _derivatives(block, before, block is blocks[-1], limits, rate)
    return found


def velocity_jumps(curve: Curve, start: Array, limits: Limits) -> Array:
    """(knots, joints), with their signs."""
    return _jumps(control_points(curve, 1), start[1], limits.rest_velocity).T


def _derivatives(
    curve: Curve, start: Array | None, ends: bool, limits: Limits, rate: float
) -> Iterator[Excess]:
    below = None
    for order, limit in enumerate((limits.velocity, limits.acceleration, limits.jerk), 1):
        if np.isinf(limit).all():  # a joint with a jerk limit has the other two
            break
        control = control_points(curve, order)
        yield from _rates(control, curve.knots, order, limit, limits)
        if below is not None:
            # What seems a jump at the start may be noise in the measured velocity.
            noise = limits.rest_velocity if order == 2 else 0.0
            jumps = _jumps(below, below[0, :, 0] if start is None else start[order - 1], noise)
            jumps[:, -1] *= ends
            yield from _jump_excesses(
                np.abs(jumps) * rate, curve.knots, order, limit, limits, curve.is_quintic
            )
        below = control


def _positions(curve: Curve, measured: Array | None, limits: Limits) -> Iterator[Excess]:
    control = control_points(curve, 0)
    for sign, bound in (1.0, limits.high), (-1.0, limits.low):
        signed, limit = (control, bound) if sign > 0 else (-control, -bound)
        allowed = limit if measured is None else np.maximum(limit, sign * measured)
        peaks = {peak.joint: peak for peak in peaks_above(signed, curve.knots, allowed)}
        for joint in np.flatnonzero(allowed > limit).tolist():
            if joint not in peaks and (
                rise := rise_above(signed, curve.knots, joint, limit[joint])
            ):
                peaks[joint] = rise
        for joint, time, value in peaks.values():
            is_outside = allowed[joint] > limit[joint]
            cause = "outside its limits, it may only move back in" if is_outside else ""
            yield Excess(
                limits.exceeded(joint, "position", sign * value, bound[joint], time, cause)
            )


def _rates(
    control: Array, knots: Array, order: int, limit: Array, limits: Limits
) -> Iterator[Excess]:
    peaks = peaks_above(control, knots, limit) + peaks_above(-control, knots, limit)
    worst = {peak.joint: peak for peak in sorted(peaks, key=lambda peak: peak.value)}
    for joint, time, value in sorted(worst.values()):
        at_points = np.abs(control[[0, -1], joint]).max()
        is_between = order == 1 and len(knots) > 2 and at_points <= limit[joint] * (1 + TOLERANCE)
        cause = "between the points, on the controller's curve" if is_between else ""
        finding = limits.exceeded(joint, QUANTITIES[order], value, limit[joint], time, cause)
        yield Excess(finding, (value / limit[joint]) ** (1 / order))


def _jumps(control: Array, before: Array, noise: Array | float) -> Array:
    """(joints, knots): the step at each knot. After the last, the curve rests."""
    jumps = np.zeros((control.shape[1], control.shape[2] + 1))
    jumps[:, :-1] = control[0]
    jumps[:, 0] -= before
    jumps[:, 1:] -= control[-1]
    jumps[:, 0] -= np.clip(jumps[:, 0], -noise, noise)
    return jumps


def _jump_excesses(
    jumps: Array, knots: Array, order: int, limit: Array, limits: Limits, gives_accelerations: bool
) -> Iterator[Excess]:
    for joint in np.flatnonzero(jumps.max(axis=1) > limit * (1 + TOLERANCE)).tolist():
        knot = jumps[joint].argmax()
        value, time = float(jumps[joint, knot]), float(knots[knot])
        cause = _JUMP_CAUSES[order] if knot else "a jump from the motion that it starts with"
        if order == 3 and knot == len(knots) - 1 and gives_accelerations:
            cause = "the last point's acceleration is not 0"
        elif order == 3 and knot == 0 and gives_accelerations:
            cause += "; the first point's acceleration is not the joint's"
        finding = limits.exceeded(joint, QUANTITIES[order], value, limit[joint], time, cause)
        yield Excess(finding, (value / limit[joint]) ** (1 / (order - 1)))
