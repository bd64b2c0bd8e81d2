"""Applies the rules to a bag or an incident, a window at a time."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

from meta_agent_ros.callbacks import never
from meta_agent_ros.diagnosis.events import warnings
from meta_agent_ros.diagnosis.finding import Diagnosis, Finding, merged, ranked
from meta_agent_ros.diagnosis.rules import Examination, is_read
from meta_agent_ros.diagnosis.window import HEAVY, Window, recorded_window
from meta_agent_ros.hardware.profile import HardwareProfile
from meta_agent_ros.recordings.bag import list_topics, read_messages
from meta_agent_ros.recordings.heard import Heard
from meta_agent_ros.recordings.incident import is_incident

_LENGTH, _OVERLAP = 30.0, 4.0  # seconds
_MOST_MESSAGES = 150_000  # of a window, which otherwise ends early
_MOST_FINDINGS, _MOST_REPORTED = 200, 8


def examine_bag(
    path: Path,
    profile: HardwareProfile | None = None,
    namespace: str = "/",
    cancelled: Callable[[], object] = never,
) -> Diagnosis:
    """An incident brings its own profile."""
    lost: list[str] = []
    windows = (
        [recorded_window(path)[1]]
        if is_incident(path)
        else _windows(path, profile, namespace, lost)
    )
    found, topics, end = Diagnosis([]), set[str](), 0.0
    reported: dict[str, str] = {}
    for window in windows:
        found.began, end = found.began or window.start, window.end
        found.findings = merged([*found.findings, *Examination(window).findings])[:_MOST_FINDINGS]
        found.unchecked = list(dict.fromkeys([*found.unchecked, *window.unchecked]))
        topics.update(window.topics)
        for first, *_ in warnings(window)[: _MOST_REPORTED - len(reported)]:
            name, text = first.message.name, first.message.msg[:300]
            reported.setdefault(
                name + text, f"{name} logged at {first.time - found.began:.1f} s: {text}"
            )
        if cancelled():
            break
    if not topics:
        cause = "it has no messages that a rule reads, such as joint states, odometry or commands"
        found.findings.append(Finding("nothing_seen", str(path), cause, "record those too"))
    found.unchecked += [*lost, "QoS, names, controllers' states and TF, which need the live graph"]
    checked = f"{len(topics)} topics over {end - found.began:.0f} s"
    return replace(
        found, findings=ranked(found.findings), reported=[*reported.values()], checked=checked
    )


def _windows(
    path: Path, profile: HardwareProfile | None, namespace: str, lost: list[str]
) -> Iterator[Window]:
    shared = Window([], 0.0, 0.0, profile, f"/{namespace.strip('/')}")
    wanted = [
        t for t, kind in list_topics(path).items() if is_read(t, kind) or t in shared.timeouts
    ]
    kept: list[Heard] = []
    for topic, kind, time, message in read_messages(path, wanted, lost.append, required=False):
        if kept and (time - kept[0].time > _LENGTH or len(kept) > _MOST_MESSAGES):
            yield replace(shared, messages=kept, start=kept[0].time, end=time, unchecked=[])
            kept = [each for each in kept[len(kept) // 2 :] if each.time > time - _OVERLAP]
        light = SimpleNamespace(header=message.header) if kind in HEAVY else message
        kept.append(Heard(topic, kind, time, light))
    if kept:
        yield replace(shared, messages=kept, start=kept[0].time, end=kept[-1].time, unchecked=[])
