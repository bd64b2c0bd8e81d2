"""Faults that show in a joint's motion: saturation, a wrong sign, and too little damping."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from meta_agent_ros.diagnosis.finding import Finding, Severity
from meta_agent_ros.hardware.motion.trajectory import Array
from meta_agent_ros.hardware.profile import HardwareProfile

POOR_DAMPING = 0.15  # a damping ratio; about 17 degrees of phase margin
_SUSTAINED = 0.01  # a damping ratio that cannot be told from none
_LEAST_SAMPLES = 20
_AT_LIMIT = 0.97
_TOO_FAST = 1.05  # of a velocity limit, as the guard has it
_SATURATED_FOR = 0.25  # seconds
_OPPOSITE = -0.8  # a correlation
_LEAST_TRAVEL = 3  # tolerances
_LEAST_SWING = 0.03  # of the tolerance, from peak to trough
_LEAST_TURNS = 4
_IRREGULAR = 0.3  # the spread of the times between turns, as a share of their mean
_LEAST_CYCLES_IN_MOTION = 3  # the changes of a move's acceleration alone make up to two
_SAME_SWING = 0.1  # the share by which two frequencies may differ
_AT_REST = 1e-9  # a reference's change between samples
_SMOOTH = 0.05  # of a reference's top speed, by which it may waver
_RETUNE = "tune it. A slow swing means too much p or i for its d; a fast buzz, too much d"
_UNITS_SPAN = 0.1  # seconds over which velocities are added up, to compare with the positions
_OTHER_UNIT = 3  # times too large or too small
_IN_PROPORTION = 0.95  # a correlation
_LEAST_COUNTS = 10
_COMMANDED_BELOW = 2.0  # Hz; with no reference to tell by, a slower swing may be meant


@dataclass(frozen=True)
class Limits:
    """What is known of a joint. The tolerance is how far off it may be through noise or sag."""

    max_effort: float | None = None
    low: float | None = None
    high: float | None = None
    tolerance: float = 0.01
    unit: str = "rad"
    effort_unit: str = "N*m"
    max_velocity: float | None = None

    @classmethod
    def of(cls, profile: HardwareProfile, name: str) -> "Limits":
        joint = profile.limits[name]
        ends = joint.min_position, joint.max_position
        units = joint.unit(), joint.unit("effort")
        tolerance = profile.position_tolerance(name)
        return cls(joint.max_effort, *ends, tolerance, *units, joint.max_velocity)


@dataclass(frozen=True, eq=False)
class JointMotion:
    """What the hardware does not report is NaN, as is a reference that is not known."""

    name: str
    time: Array
    position: Array
    velocity: Array
    effort: Array
    reference: Array
    limits: Limits
    arrivals: Array | None = None  # in wall time, where `time` is another clock's

    @property
    def heard(self) -> Array:
        return self.time if self.arrivals is None else self.arrivals

    @property
    def error(self) -> Array:
        return self.reference - self.position

    def between(self, since: float, until: float) -> "JointMotion":
        kept = (self.heard >= since) & (self.heard < until)
        tables = self.time, self.position, self.velocity, self.effort, self.reference
        time, position, velocity, effort, reference = (table[kept] for table in tables)
        measured = time, position, velocity, effort
        return JointMotion(self.name, *measured, reference, self.limits, self.heard[kept])

    def dated(self, finding: Finding, when: Any) -> Finding:
        """`when` is a mask of the samples at which it holds."""
        return finding.during(*self.heard[when][[0, -1]])


@dataclass(frozen=True)
class Ringing:
    frequency: float
    amplitude: float
    damping: float  # the ratio; below 0 it grows
    cycles: float
    span: tuple[float, float]  # the times of its first and last turn


def joint_findings(*motions: JointMotion) -> Iterator[Finding]:
    """Of the joints of one robot. One that swings shakes the others, which are not to blame."""
    swings = []
    for motion in motions:
        finite = np.isfinite(motion.position)
        if len(motion.time) < _LEAST_SAMPLES or not finite.any():
            continue
        if not finite.all():
            cause, remedy = "some of its positions are not numbers", "check its encoder and driver"
            yield motion.dated(Finding("joint_state_invalid", motion.name, cause, remedy), ~finite)
            continue
        yield from (misread := list(_units(motion)))
        if any(finding.severity == "error" for finding in misread):
            continue  # the other rules would blame the joint
        yield from _range(motion)
        yield from (reversals := list(_reversal(motion)))
        if swing := _oscillation(motion) or _ringing_in_motion(motion):
            during = (motion.time >= swing[0].span[0]) & (motion.time <= swing[0].span[1])
            swings.append((swing[0], motion.dated(swing[1], during)))
        if not reversals:
            yield from _saturation(motion, bool(swing))
    for own, finding in swings:
        alike = [
            each for each, _ in swings if abs(each.frequency / own.frequency - 1) < _SAME_SWING
        ]
        if own.amplitude >= max(each.amplitude for each in alike) / 2:
            yield finding


def ringing(time: Array, values: Array, least_swing: float) -> Ringing | None:
    """A regular swing of at least a cycle and a half. Noise and a flickering count are none."""
    from scipy.signal import find_peaks

    levels = np.unique(values)
    if len(time) < _LEAST_SAMPLES or len(levels) < 4:
        return None
    # Third differences hold the noise and hardly any of a motion that is well sampled.
    noise = np.median(np.abs(np.diff(values, 3))) / 3
    least = max(least_swing, 2.5 * np.diff(levels).min(), min(8 * noise, np.ptp(values) / 3))
    turns = np.sort(np.concatenate([find_peaks(s * values, prominence=least)[0] for s in (1, -1)]))
    if len(turns) < _LEAST_TURNS:
        return None
    # Once the swing has died away, slower changes add a few turns of their own.
    halves = np.diff(time[turns])
    steps = np.diff(time)
    # Where samples were lost, turns were too: such a stretch neither counts nor ends the swing.
    whole = np.maximum.reduceat(steps[: turns[-1]], turns[:-1]) < max(
        np.median(halves) / 2, 1.5 * np.median(steps)
    )
    pauses = np.flatnonzero(whole & (halves > 2 * np.median(halves)))
    regular = max(np.split(np.arange(len(turns)), pauses + 1), key=len)
    counted = regular[:-1][whole[regular[:-1]]]
    if len(regular) < 2 * len(turns) / 3 or len(counted) + 1 < _LEAST_TURNS:
        return None
    all_swings = np.abs(np.diff(values[turns]))
    halves, swings = halves[counted], all_swings[counted]
    travel, turns = all_swings[regular[:-1]].sum(), turns[regular]
    if halves.std() > _IRREGULAR * halves.mean() or not swings.all():
        return None
    between = values[turns[0] : turns[-1] + 1]
    if np.abs(np.diff(between)).sum() > 2 * travel or np.diff(turns).mean() < 2:
        return None  # most of its travel is noise
    decay = -np.polyfit(counted, np.log(swings), 1)[0]
    damping = float(decay / math.hypot(decay, math.pi))
    span = time[turns[0]], time[turns[-1]]
    return Ringing(0.5 / halves.mean(), swings.max() / 2, damping, len(halves) / 2, span)


def _units(motion: JointMotion) -> Iterator[Finding]:
    """A servo's driver may pass its registers on as they are."""
    from scipy.integrate import cumulative_trapezoid

    limits, name = motion.limits, motion.name
    _, marks = np.unique((motion.time - motion.time[0]) // _UNITS_SPAN, return_index=True)
    steps = np.diff(np.unwrap(motion.position)[marks])
    said = np.diff(cumulative_trapezoid(motion.velocity, motion.time, initial=0)[marks])
    seen, heard = np.linalg.norm(steps), np.linalg.norm(said)
    if len(steps) >= _LEAST_TURNS and np.ptp(motion.position) > _LEAST_TRAVEL * limits.tolerance:
        is_fast = np.abs(said).max() > _LEAST_COUNTS * limits.tolerance
        fits = abs(steps @ said) > _IN_PROPORTION * seen * heard
        if (heard > _OTHER_UNIT * seen and (is_fast or fits)) or (
            fits and heard < seen / _OTHER_UNIT
        ):
            cause = f"its reported velocity is {heard / seen:.3g} times what its positions show"
            scale = f"{steps @ said / heard**2:.3g}" if fits else "ignore"
            remedy = f"mend its driver, or set joints.{name}.velocity_scale: {scale}"
            yield Finding("joint_state_units", name, cause, remedy)
    levels = np.unique(motion.effort[np.isfinite(motion.effort)])
    is_huge = np.median(np.abs(motion.effort)) > _OTHER_UNIT * (limits.max_effort or math.inf)
    is_whole = len(levels) >= _LEAST_COUNTS and (levels == levels.round()).all()
    if is_huge or is_whole:
        sign = "always a whole number" if is_whole else f"far past {limits.max_effort:g}"
        cause = f"its effort, up to {np.abs(levels).max():g}, is {sign}: raw counts, it seems"
        remedy = f"set joints.{name}.effort_scale to the {limits.effort_unit} of a count, or ignore"
        yield Finding("joint_state_units", name, cause, remedy, "error" if is_huge else "warning")


def _range(motion: JointMotion) -> Iterator[Finding]:
    limits, speed = motion.limits, np.abs(motion.velocity)
    if (too_fast := speed > _TOO_FAST * (limits.max_velocity or math.inf)).sum() > 1:
        cause = f"it reached {speed[too_fast].max():.3g} {limits.unit}/s"
        cause += f", past its limit of {limits.max_velocity:.3g}"
        remedy = "see who moved it; the guard checks only what is sent through it"
        yield motion.dated(Finding("joint_too_fast", motion.name, cause, remedy), too_fast)
    for end, side in (limits.low, -1), (limits.high, 1):
        if end is not None and (out := side * (motion.position - end) > limits.tolerance).any():
            position, tense = side * (side * motion.position).max(), "is" if out[-1] else "was"
            cause = f"it {tense} at {position:.4g} {limits.unit}, past its limit of {end:.4g}"
            remedy = "move it back in, or correct its limits or its encoder's zero"
            yield motion.dated(Finding("joint_out_of_range", motion.name, cause, remedy), out)


def _reversal(motion: JointMotion) -> Iterator[Finding]:
    far = _LEAST_TRAVEL * motion.limits.tolerance
    if np.ptp(motion.position) < far:
        return
    if np.ptp(motion.reference) >= far and _likeness(motion.position, motion.reference) < _OPPOSITE:
        cause = "it moves the opposite way to its reference"
        remedy = "flip the sign of its motor, its encoder or its transmission, or its URDF axis"
        yield Finding("joint_reversed", motion.name, cause, remedy)
    steps, expected = np.diff(motion.position), motion.velocity[1:] * np.diff(motion.time)
    if (size := np.linalg.norm(steps) * np.linalg.norm(expected)) > 0 and (
        steps @ expected / size < _OPPOSITE
    ):
        cause = "its reported velocity has the opposite sign to the change in its position"
        remedy = "flip one of the two in its driver: a D term would drive the joint, not damp it"
        yield Finding("joint_reversed", motion.name, cause, remedy)


def _saturation(motion: JointMotion, swinging: bool) -> Iterator[Finding]:
    limits, effort = motion.limits, np.abs(motion.effort)
    error, durations = np.abs(motion.reference - motion.position), np.diff(motion.time)
    off = f", {error[-1]:.3g} {limits.unit} from its reference" if error[-1] > 0 else ""
    pinned = effort[1:] >= _AT_LIMIT * (limits.max_effort or math.inf)
    last = motion.time >= motion.time[-1] - 1.0
    stands_off = not np.ptp(motion.reference[last]) and error[last].min() > 3 * limits.tolerance
    if durations[pinned].sum() >= _SATURATED_FOR:
        share, limit = pinned.mean(), f"{limits.max_effort:g} {limits.effort_unit}"
        cause = f"its effort is at its limit of {limit} for {share:.0%} of the time{off}"
        remedy = "look for an overload or an obstacle; more gain will not help"
        remedy = "its oscillation does this: cure that first" if swinging else remedy
        found = Finding("joint_saturated", motion.name, cause, remedy)
        yield motion.dated(found, np.append(False, pinned))
    elif stands_off and effort[-1] > 0 and np.ptp(effort[last]) < 1e-6 * effort[-1]:
        cause = f"its effort is stuck at {effort[-1]:.4g} {limits.effort_unit}{off}"
        remedy = "look at its controller's u_clamp and i_clamp, and its drive's current limit"
        yield Finding("joint_saturated", motion.name, cause, remedy)
    elif stands_off and np.ptp(motion.position[last]) < limits.tolerance:
        remedy = "look for a low i gain or i_clamp, friction, a brake or an obstacle"
        yield Finding("standing_error", motion.name, f"it stands still{off}", remedy, "warning")


def _oscillation(motion: JointMotion) -> tuple[Ringing, Finding] | None:
    """Only where the reference rests, since a joint that follows a swing does what it should."""
    known = bool(np.isfinite(motion.reference).all())
    rests = _parts(np.abs(np.diff(motion.reference)) > _AT_REST, len(motion.time))
    least = _LEAST_SWING * motion.limits.tolerance
    found = (ringing(motion.time[r], motion.position[r], least) for r in rests)
    worst = min(filter(None, found), key=lambda each: each.damping, default=None)
    if not worst or worst.damping > POOR_DAMPING:
        return None
    if not known and worst.frequency < _COMMANDED_BELOW:
        return None
    swing = f"at {worst.frequency:.3g} Hz, by up to {worst.amplitude:.2g} {motion.limits.unit}"
    swing += ", while its reference rests" if known else "; its reference is not known"
    if worst.damping < _SUSTAINED:
        cause = f"it oscillates {swing}. It does not die away: the loop is unstable"
    else:
        damping = f"Its damping ratio is {worst.damping:.2f}"
        cause = f"it rings {swing}. {damping}: the loop is close to instability"
    severity: Severity = "error" if known else "warning"
    return worst, Finding("loop_oscillates", motion.name, cause, _RETUNE, severity)


def _ringing_in_motion(motion: JointMotion) -> tuple[Ringing, Finding] | None:
    """Dry friction can hide a poorly damped loop at rest, but not while the joint slides."""
    from scipy.signal import find_peaks

    steps = np.diff(motion.reference)
    ways = np.sign(steps) * (np.abs(steps) > _AT_REST)
    for part in _parts(np.diff(ways) != 0, len(steps)):
        if abs(ways[part[0]]) != 1:
            continue
        time, error = motion.time[part], (motion.reference - motion.position)[part]
        speed = np.abs(steps[part]) / np.maximum(motion.time[part + 1] - time, 1e-9)
        if len(find_peaks(speed, prominence=_SMOOTH * speed.max())[0]) > 1:
            continue  # the reference itself wavers
        error = error - np.polynomial.Polynomial.fit(time, error, 3)(time)
        found = ringing(time, error, _LEAST_SWING * motion.limits.tolerance)
        if found and found.cycles >= _LEAST_CYCLES_IN_MOTION and found.damping < POOR_DAMPING:
            swing = f"{found.frequency:.3g} Hz, by up to {found.amplitude:.2g} {motion.limits.unit}"
            cause = f"while it follows a smooth move, its error rings at {swing}"
            cause += ": the loop is close to instability, unless this is a gear's ripple"
            remedy = f"a ripple's frequency changes with speed. If this one does not, {_RETUNE}"
            return found, Finding("loop_oscillates", motion.name, cause, remedy, "warning")
    return None


def _parts(is_cut_after: Any, count: int) -> Iterator[Any]:
    """The indices of each stretch that is long enough to judge."""
    edges = np.concatenate([[0], np.flatnonzero(is_cut_after) + 1, [count]])
    for place in np.flatnonzero(np.diff(edges) >= _LEAST_SAMPLES):
        yield np.arange(edges[place], edges[place + 1])


def _likeness(one: Array, other: Array) -> float:
    return float(np.corrcoef(one, other)[0, 1])
