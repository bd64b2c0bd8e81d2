"""Forces from outside: what the motors' efforts and the URDF's dynamics leave unexplained.

Friction, the rotors and a payload are not in the URDF, so they are fitted to the record itself.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.ndimage import gaussian_filter1d, maximum_filter1d
from scipy.optimize import lsq_linear

from meta_agent_ros.diagnosis.finding import Finding
from meta_agent_ros.diagnosis.joints import JointMotion
from meta_agent_ros.diagnosis.window import stretches
from meta_agent_ros.hardware.motion.trajectory import Array

if TYPE_CHECKING:
    from meta_agent_ros.guard.checks.body import Body

_STEP, _EVERY = 0.002, 5  # seconds between the samples that are smoothed, and the share then kept
_SMOOTHING = 0.03  # seconds
_LEAST_FORCE = 0.05  # of the joint's effort limit
_STANDS_OUT = 4  # standard deviations of what is unexplained
_MODEL_ERROR = 0.1  # of the effort that the acceleration takes
_OPPOSITE = 0.4  # of the URDF's effort, within which minus the reported one matches it
_SKEW = 0.02  # seconds by which efforts and positions may be out of step
_SLIDING = 0.02  # rad/s, from which dry friction has its full size
_LONGEST_GAP = 0.05
_LONGEST_RECORD = 200.0
_AT_ONCE, _SAME_EVENT = 0.1, 0.3  # seconds


@dataclass(frozen=True, eq=False)
class OutsideForce:
    motion: JointMotion
    heard: Array
    force: Array
    threshold: Array
    driven: Array  # the motor's effort, beyond what it usually is
    has_wrong_sign: bool  # all of its effort is the opposite of the URDF's


def outside_forces(body: "Body", motions: Sequence[JointMotion]) -> list[OutsideForce]:
    """None unless each of the body's joints is measured, and has an effort."""
    by_name = {each.name: each for each in motions}
    joints = [by_name[name] for name in body.joints if name in by_name]
    if len(joints) < len(body.joints) or not all(map(_is_usable, joints)):
        return []
    fine = np.arange(max(m.time[0] for m in joints), min(m.time[-1] for m in joints), _STEP)
    if len(fine) < 1 / _STEP:
        return []

    # The dynamics are not linear, so most of the smoothing must come after them.
    def sampled(tables: Iterable[Array]) -> Array:
        even = [np.interp(fine, m.time, table) for m, table in zip(joints, tables, strict=True)]
        return _smooth(np.column_stack(even), 0.7 * _EVERY)

    position, effort = (
        sampled(np.unwrap(m.position) for m in joints),
        sampled(m.effort for m in joints),
    )
    velocity = np.gradient(position, _STEP, axis=0)
    tables = position, velocity, np.gradient(velocity, _STEP, axis=0), effort, fine
    position, velocity, acceleration, effort, time = (table[::_EVERY] for table in tables)
    model = body.loads(position, velocity, acceleration)[:, :-1]
    inertial = model - body.loads(position, 0 * velocity, 0 * velocity)[:, :-1]
    tables = model, inertial, acceleration, effort, np.tanh(velocity / _SLIDING)
    model, inertial, acceleration, effort, sliding = (
        _smooth(table, _SMOOTHING / _STEP / _EVERY) for table in tables
    )
    change = np.gradient(effort, _STEP * _EVERY, axis=0)
    near = round(8 * _SMOOTHING / _STEP / _EVERY)
    found = []
    for column, motion in enumerate(joints):
        least = _LEAST_FORCE * (motion.limits.max_effort or np.abs(motion.effort).max() or 1)
        own = (table[:, column] for table in (acceleration, velocity, sliding))
        terms = np.column_stack([np.ones(len(time)), *own, model - inertial])
        gaps = np.diff(motion.time)[np.searchsorted(motion.time[1:-1], time)] > _LONGEST_GAP
        gaps[[0, -1]] = True
        is_blind = maximum_filter1d(gaps, near + 1)
        force = _unexplained(model[:, column] - effort[:, column], terms, least, ~is_blind)
        doubt = _MODEL_ERROR * np.abs(inertial[:, column]) + _SKEW * np.abs(change[:, column])
        spread = 1.48 * np.quantile(np.abs(force), 0.25) / 0.47  # a force may last half the time
        threshold = np.maximum(max(least, _STANDS_OUT * spread), maximum_filter1d(doubt, near))
        driven = effort[:, column] - np.median(effort[: len(time) // 4, column])
        heard = np.interp(time, motion.time, motion.heard)
        needed, gap = (_rms(model[:, column] + share * effort[:, column]) for share in (0, 1))
        is_opposite = needed > least and gap < _OPPOSITE * needed
        found.append(OutsideForce(motion, heard, force * ~is_blind, threshold, driven, is_opposite))
    return found


def force_findings(forces: Sequence[OutsideForce]) -> Iterator[Finding]:
    """A force on one link is felt by the joints that carry it too, so they share a finding."""
    if wrong := [each.motion.name for each in forces if each.has_wrong_sign]:
        cause = "its effort has the opposite sign to what the URDF's weights and motion take"
        for name in wrong:
            remedy = f"set joints.{name}.effort_scale: -1, unless the URDF is upside down"
            yield Finding("joint_reversed", name, cause, remedy, "warning")
        return
    events = sorted(
        (each.heard[first], each.heard[last], place, first, last + 1)
        for place, each in enumerate(forces)
        for first, last in stretches(np.abs(each.force) > each.threshold)
    )
    while events:
        group = [events.pop(0)]
        while events and events[0][0] < max(each[1] for each in group) + _SAME_EVENT:
            group.append(events.pop(0))
        # What comes later may be an effect of the first.
        parts = [
            (forces[place], slice(first, end))
            for since, _, place, first, end in group
            if since < group[0][0] + _AT_ONCE
        ]
        strongest = max(parts, key=lambda p: np.abs(p[0].force / p[0].threshold)[p[1]].max())
        yield _finding(*strongest).during(group[0][0], max(each[1] for each in group))


def _finding(outside: OutsideForce, part: slice) -> Finding:
    motion, force = outside.motion, outside.force[part]
    # A motor that holds against a force equals it. A reversed one seems to meet twice its own.
    start = slice(part.start, part.start + round(_SAME_EVENT / _STEP / _EVERY))
    early, driven = outside.force[start], outside.driven[start]
    times = -(early @ driven) / max(float(driven @ driven), 1e-12)
    if 1.25 < times < 2.6 and np.linalg.norm(early + times * driven) < 0.25 * np.linalg.norm(early):
        cause = "it accelerates against its motor's effort, and by as much as that should move it"
        remedy = "flip the sign of its motor or of its encoder"
        return Finding("joint_reversed", motion.name, cause, remedy)
    peak, seconds = force[np.abs(force).argmax()], np.ptp(outside.heard[part]) + _STEP * _EVERY
    cause = f"something acted on it with up to {peak:.3g} {motion.limits.effort_unit} for"
    cause += f" {seconds:.2g} s, which its motor and the URDF's dynamics do not explain"
    remedy = "look for what it met, a snagged cable, a brake, or a load that changed"
    return Finding("external_force", motion.name, cause, remedy, "warning")


def _rms(values: Array) -> float:
    return float(np.sqrt(np.mean(values**2)))


def _smooth(table: Array, samples: float) -> Array:
    return np.asarray(gaussian_filter1d(table, samples, axis=0, mode="nearest"))


def _is_usable(motion: JointMotion) -> bool:
    is_measured = len(motion.time) > 20 and np.isfinite(motion.position + motion.effort).all()
    is_in_order = is_measured and (np.diff(motion.time) >= 0).all()
    return bool(is_in_order and np.ptp(motion.time) < _LONGEST_RECORD and motion.effort.any())


def _unexplained(difference: Array, terms: Array, least: float, usable: Any) -> Array:
    """A fit that ignores outliers. It sets out from the start, which is likeliest to be sound."""
    left, count = difference - np.median(difference[: len(difference) // 4]), terms.shape[1]
    most = np.full(count, np.inf)
    most[1:4] = 0  # rotors and friction only ever take effort
    for scale in least * np.array([2, 2, 1, 1, 1, 0.5, 0.5, 0.5]):
        weighted = terms.T * usable / (1 + (left / scale) ** 2) ** 2
        root = np.linalg.cholesky(weighted @ terms + 0.1 * np.eye(count))
        wanted = np.linalg.solve(root, weighted @ difference)
        left = difference - terms @ lsq_linear(root.T, wanted, (-np.inf, most), "bvls").x
    return np.asarray(left)
