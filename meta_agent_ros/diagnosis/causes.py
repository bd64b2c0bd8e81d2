"""From an incident's last symptom to its first cause.

The guard's reason says which kinds of finding could have led to it. Of those that held at the
time, the one furthest upstream is the cause. If none did, nothing is made up.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from meta_agent_ros.diagnosis.finding import Finding, listed
from meta_agent_ros.diagnosis.joints import JointMotion, joint_findings
from meta_agent_ros.diagnosis.rules import Examination
from meta_agent_ros.recordings.incident import Incident

Certainty = Literal["sure", "likely", "unknown"]

# Each can lead to those after it.
_MACHINE = "machine_stalled", "hardware_fault", "clock_jump"
_FALSE_STATES = "rival_publishers", "state_leap", "state_frozen", "joint_state_invalid"
_ARRIVALS = "late_messages", "topic_stalled", "process_stalled"
_SENSORS = tuple(
    f"sensor_{how}" for how in ("rivals", "invalid", "glitch", "jump", "trend", "at_limit")
)
_COMMANDS = "around_the_guard", "rival_commanders", "stale_commands"
_JOINTS = "joint_reversed", "external_force", "loop_oscillates", "joint_saturated", "joint_lags"
_VISIBLE = *_COMMANDS, *_JOINTS[:-1], "base_weaves"  # what makes a person stop a robot
_MOTION = *_MACHINE, *_FALSE_STATES, *_COMMANDS, *_JOINTS
_ANY = *_MACHINE, *_FALSE_STATES, *_ARRIVALS, *_SENSORS, *_VISIBLE

_BEFORE, _AFTER = 1.0, 0.15  # seconds round the trigger in which a cause must have held
_REACTION = 3.0  # seconds that a person takes
_TAILS = 1.0, 3.0  # seconds before the trigger that are examined on their own
_CLEAR = 2.5  # thresholds
_UNKNOWN = "look at the plots, and at the log of the node that reported it"


class _Symptom(NamedTuple):
    pattern: str  # in the guard's reason; a group is the subject
    causes: tuple[str, ...]
    kind: str = ""  # the symptom's own, if it is a cause where nothing led to it
    remedy: str = ""


_BY_HAND = "ask who did it, and why; nothing in the record led to it"
_RESTARTED = "a new one is started. Look in its output and in `dmesg`, as for lack of memory"
_HELD_UP = "look for a hook that blocks, swapping or a debugger; give the guard cores of its own"
_ACTIVATE = "the manager's log says who switched it off; activate it again"
_SYMPTOMS = (
    _Symptom("^the (emergency stop) was pressed", _VISIBLE, "estop_pressed", _BY_HAND),
    _Symptom("(e-stop) topic", _MACHINE[:1], "estop_lost", "look at the button's node and link"),
    _Symptom("^the guard's (checker|backup) died", (), "process_died", _RESTARTED),
    _Symptom("^the (guard)'s process", (), "process_died", _RESTARTED),
    _Symptom("^the (?:guard's )?(\\w+) was frozen", _MACHINE[:1], "process_stalled", _HELD_UP),
    _Symptom("^the clock jumped", ("clock_jump", "machine_stalled", "process_stalled")),
    _Symptom("false state", _FALSE_STATES),
    _Symptom("frozen state", (*_MACHINE, *_FALSE_STATES, *_JOINTS[:-1])),
    _Symptom("stale state|sensor is silent", (*_MACHINE, *_FALSE_STATES, *_ARRIVALS)),
    _Symptom(": sensor ", _SENSORS),
    _Symptom(
        "(commander) (?:\\S+ )?fell silent",
        ("machine_stalled", "process_stalled"),
        "commander_silent",
        "see whether that program crashed or was held up",
    ),
    _Symptom("another commander", _COMMANDS[:1]),
    _Symptom(
        "^(\\S+) is (?:.+, not active|not active: .* has its joints)",
        _MACHINE,
        "controller_inactive",
        _ACTIVATE,
    ),
    _Symptom("^(\\S+) is not active", (*_MACHINE, *_ARRIVALS), "controller_inactive", _ACTIVATE),
    _Symptom("measured|tracking error|tolerance|aborted|short of", _MOTION),
)
_REQUESTED = _Symptom("()", _VISIBLE, "stop_requested", _BY_HAND)


def first_cause(incident: Incident, examined: Examination) -> tuple[Finding, Certainty]:
    window, time = examined.window, incident.time
    if incident.trigger == "request":
        found = [each for each in examined.findings if each.kind in _ANY] or examined.findings
        if found:
            return min(found, key=lambda each: each.since or time), "likely"
        return Finding("none", "robot", "no rule found a fault in the record", ""), "unknown"
    reason, symptom, subject = _symptom(incident, examined)
    is_by_hand = symptom.causes is _VISIBLE
    candidates = [
        each
        for each in (*examined.findings, *_just_before(examined, time))
        if each.kind in symptom.causes
        and _held(each, time, _REACTION if is_by_hand else _BEFORE, is_by_hand)
        and _is_about(each, reason, examined)
    ]
    if candidates:
        candidates.sort(key=lambda f: (symptom.causes.index(f.kind), f.subject not in reason))
        cause = candidates[0]
        alternatives = {each.kind for each in candidates} & {"external_force", "loop_oscillates"}
        is_doubtful = is_by_hand or cause.kind == "joint_lags" or len(alternatives) > 1
        is_doubtful |= cause.kind in _JOINTS[2:] and not examined.forces
        is_doubtful |= cause.kind == "external_force" and not _stands_out(cause, examined)
        is_doubtful |= cause.kind == "loop_oscillates" and cause.severity == "warning"
        return cause, "likely" if is_doubtful else "sure"
    if symptom.kind:
        if symptom.kind == "estop_pressed" and window.profile:
            presses = window.on(window.profile.safety.estop_topic or "")
            senders = listed(each.sender for each in presses if each.message.data)
            reason += f", by a message from {senders}" if senders else ""
        beats = window.on("guard/heartbeat") if symptom.kind == "commander_silent" else []
        if senders := listed(
            b.sender for b in beats if b.message.data and b.message.data in reason
        ):
            reason += f"; its heartbeats came from {senders}"
        return Finding(symptom.kind, subject, reason, symptom.remedy).during(time), "sure"
    text = "the record cannot tell what led to this"
    return Finding("unknown", incident.robot, text, _UNKNOWN).during(time), "unknown"


def _symptom(incident: Incident, examined: Examination) -> tuple[str, _Symptom, str]:
    window, reason = examined.window, incident.reason
    requests = (note for note in window.notes if note.kind == "stop_requested")
    if any(abs(n.time - incident.time) < 1 and n.subject == reason for n in requests):
        return f"a client called guard/stop: {reason}", _REQUESTED, "guard"
    if incident.trigger == "hardware":
        return reason, _Symptom("", ("hardware_fault",)), ""
    if incident.trigger == "death":  # the backup knows whether it had to end the guard
        said = (each.message.msg for each in window.on("/rosout") if each.time > incident.time - 1)
        if any(text.startswith("the guard was frozen") for text in said):
            reason = "the guard was frozen, so its backup ended it"
    for symptom in _SYMPTOMS:
        if match := re.search(symptom.pattern, reason):
            return reason, symptom, match[1] if match.lastindex else ""
    return reason, _Symptom("", ()), ""


def _held(finding: Finding, time: float, before: float, must_precede: bool) -> bool:
    since, until = finding.since, finding.until
    if since is None or until is None:
        return False
    # An unstable loop may show clearly only once the reference rests.
    is_lasting = finding.kind == "loop_oscillates" and finding.severity == "error"
    after = 0.0 if must_precede else 1.5 if is_lasting else _AFTER
    after = 1.0 if finding.kind == "hardware_fault" else after  # it is told of late
    return since <= time + after and until >= time - before


def _stands_out(finding: Finding, examined: Examination) -> bool:
    """On real hardware, the model's own errors pass the threshold of a force now and then."""
    outside = next(each for each in examined.forces if each.motion.name == finding.subject)
    during = (outside.heard >= (finding.since or 0)) & (outside.heard <= (finding.until or 0))
    return bool((np.abs(outside.force) > _CLEAR * outside.threshold)[during].any())


def _is_about(finding: Finding, reason: str, examined: Examination) -> bool:
    """A silent camera does not explain a stale joint state."""
    window = examined.window
    sensors = window.profile.sensors if window.profile else {}
    named = {name: each for name, each in sensors.items() if f"{name}: " in reason}
    if finding.kind in _SENSORS:
        return finding.subject in named
    if finding.kind in _ARRIVALS[:2]:
        topics = [window.resolve(each.topic) for each in named.values()]
        return finding.subject in (topics or window.own_joint_topics)
    return finding.kind != "process_stalled" or finding.subject == "guard"


def _just_before(examined: Examination, time: float) -> Iterator[Finding]:
    """What half a minute of sound motion would hide."""
    for seconds in _TAILS:
        tails = [each.between(time - seconds, time + _AFTER) for each in examined.trusted]
        for finding in joint_findings(*tails):
            yield finding if finding.since else finding.during(time - seconds, time)
    tails = [each.between(time - _BEFORE, time) for each in examined.trusted]
    known = [m for m in tails if len(m.time) > 5 and np.isfinite(m.reference).all()]
    if known:
        yield from _lag(max(known, key=lambda m: np.abs(m.error).max() / m.limits.tolerance))


def _lag(motion: JointMotion) -> Iterator[Finding]:
    limits, worst = motion.limits, int(np.abs(motion.error).argmax())
    if (error := abs(motion.error[worst])) < limits.tolerance:
        return
    efforts = np.abs(motion.between(motion.heard[worst] - 0.05, motion.heard[worst] + 1e-3).effort)
    since = motion.heard[int(np.argmax(np.abs(motion.error) > error / 5))]
    cause = f"it fell {error:.3g} {limits.unit} behind its reference"
    remedy = "tune it, move more slowly, or allow it a larger error"
    found = Finding("joint_lags", motion.name, cause, remedy).during(since, motion.heard[-1])
    effort = f"{efforts.max():.3g} {limits.effort_unit}"
    is_flat = len(efforts) > 2 and np.ptp(efforts) < 1e-6 * efforts.max()
    if is_flat or efforts.min() > 0.97 * (limits.max_effort or np.inf):
        cause += f", with its effort stuck at {effort}"
        remedy = "look for an overload, and at the drive's current limit; more gain will not help"
        yield replace(found, kind="joint_saturated", cause=cause, remedy=remedy)
    elif efforts.max() > 0:
        yield replace(found, cause=f"{cause}, and used only {effort}: its loop is too soft")
    else:
        yield replace(found, cause=f"{cause}; with no efforts, an obstacle cannot be ruled out")
