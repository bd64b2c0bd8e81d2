"""What the nodes said themselves: stops, stalls, deaths, faults of hardware, and warnings."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

from meta_agent_ros.diagnosis.alarms import ACTIVITY, DIAGNOSTICS, LOG, Alarms
from meta_agent_ros.diagnosis.finding import Finding
from meta_agent_ros.diagnosis.window import Window
from meta_agent_ros.recordings.heard import Heard
from meta_agent_ros.recordings.incident import Note

GUARD_STATUS = "meta_agent_ros/msg/GuardStatus"
_WARNING = 30  # a log level
_REPEATS = 5
_MAX_TEXT = 300
_HELD_UP = "give the guard cores of its own, and look for swapping or a debugger"
_LONG_CHECK = 1.0  # seconds for which the checker may be busy without answering


def event_findings(window: Window) -> Iterator[Finding]:
    yield from _stops(window)
    yield from _stalls(window)
    alarms = Alarms(window.namespace)
    for each in window.of_type(LOG, DIAGNOSTICS, ACTIVITY):
        for alarm in alarms.take(each.type, each.message):
            remedy = "read its driver's log and the drive's own fault code, then activate it again"
            kind = "hardware_fault" if alarm.trigger == "hardware" else "controller_aborted"
            remedy = remedy if alarm.trigger == "hardware" else "see `meta-agent explain last`"
            yield Finding(kind, alarm.subject, alarm.text[:_MAX_TEXT], remedy).during(each.time)
    for lines in warnings(window):
        if len(lines) >= _REPEATS:
            last, remedy = (
                lines[-1].message,
                "a warning that repeats is usually a fault: look it up",
            )
            cause = f"it logged {len(lines)} times: {last.msg[:_MAX_TEXT]}"
            found = Finding("repeated_warning", last.name, cause, remedy, "warning")
            yield found.during(lines[0].time, lines[-1].time)


def warnings(window: Window) -> list[list[Heard]]:
    """And errors. Lines that differ only in their numbers are together."""
    alike = defaultdict(list)
    for each in window.of_type(LOG):
        if each.message.level >= _WARNING:
            text = re.sub(r"[-+]?\d[\d.e+-]*", "", each.message.msg[:_MAX_TEXT])
            alike[each.message.name, text].append(each)
    return list(alike.values())


def _stops(window: Window) -> Iterator[Finding]:
    for before, after in pairwise(window.on("guard/status")):
        if (reason := after.message.stop_reason) and not before.message.stop_reason:
            remedy = "see `meta-agent explain last`; an operator must run `meta-agent reset`"
            found = Finding("stopped", "guard", f"a stop is latched: {reason}", remedy)
            yield found.during(after.time)


def _stalls(window: Window) -> Iterator[Finding]:
    """Those that are long enough to matter to this robot."""
    stalls = [note for note in window.notes if note.kind == "stall"]
    own = [note for note in stalls if note.subject == "recorder"]
    least = window.profile.safety.state_timeout if window.profile else 0.1
    for note in stalls:
        long = _LONG_CHECK if note.subject == "checker" else least
        if note.subject == "recorder" or note.seconds < 0.9 * long:
            continue
        found = Finding(
            "process_stalled", note.subject, f"it was held up for {note.seconds:.2g} s", _HELD_UP
        )
        if any(_overlap(note, each) > 0.7 * note.seconds for each in own):
            cause = f"the {note.subject} and the recorder both stood still for {note.seconds:.2g} s"
            remedy = "look for a suspend, swapping, a busy host or a throttled processor"
            found = Finding("machine_stalled", "this machine", cause, remedy)
        yield found.during(note.time, note.time + note.seconds)


def _overlap(one: Note, other: Note) -> float:
    return min(one.time + one.seconds, other.time + other.seconds) - max(one.time, other.time)
