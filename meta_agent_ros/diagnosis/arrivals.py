"""Topics that should flow steadily, and stall, slow down or come late."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from meta_agent_ros.diagnosis.finding import Finding
from meta_agent_ros.diagnosis.streams import MAX_SKEW, rate_findings
from meta_agent_ros.diagnosis.window import CLOCK, HEAVY, SENSORS, Window, stretches

_LATE = 0.15  # seconds more than a topic's best
_LATE_FOR = 1.0  # seconds; a busy machine makes shorter delays
_ALWAYS_LATE = 0.1, 0.3  # between these, two of its periods: a scan is stamped as it begins
_NEARLY = 0.9  # of a timeout, since the guard goes by stamps and has its own delay
_CLOCK_JUMP = 1.0


def arrival_findings(window: Window) -> Iterator[Finding]:
    for topic, heard in window.topics.items():
        is_needed = topic in window.timeouts or topic in window.joint_topics
        if is_needed or heard[0].type in SENSORS | HEAVY:
            stalls = list(_stalls(window, topic))
            yield from stalls or _rate(window, topic)
            yield from _lateness(window, topic)
    yield from _clock_jumps(window)


def _stalls(window: Window, topic: str) -> Iterator[Finding]:
    if not (timeout := window.timeouts.get(topic)):
        return
    stream, sent = window.stream(topic), window.sent(topic)
    gaps = np.diff(window.robot_time(np.append(sent, sent[-1] + window.end - stream.heard[-1])))
    for index in np.flatnonzero(gaps > _NEARLY * timeout)[-20:]:
        how_long = " or more" if index == len(gaps) - 1 else ", and then went on"
        cause = f"{stream.publisher} sent nothing for {gaps[index]:.2g} s{how_long}."
        cause += f" Its timeout is {timeout:g} s"
        remedy = "see whether it was deactivated, died or was held up, and its link to the device"
        since = stream.heard[index]
        yield Finding("topic_stalled", topic, cause, remedy).during(since, since + gaps[index])


def _rate(window: Window, topic: str) -> Iterator[Finding]:
    stream, rates = window.stream(topic), window.baseline.rates
    if len(stream.heard) < 3:
        window.unchecked.append(f"the rate of {topic}: too few messages came")
    elif len(window.publishers.get(topic) or window.senders(topic)) <= 1:
        claims = [(rates.get(topic, 0.0), "earlier it came at")]
        if (scan_time := getattr(window.topics[topic][-1].message, "scan_time", 0)) > 0:
            claims.append((1 / scan_time, "its scan_time says"))
        rate, claim = max(claims)
        yield from rate_findings(replace(stream, claimed_rate=rate, claim=claim))
        if np.ptp(stream.heard) > 1:
            rates[topic] = max(stream.rate, claims[0][0])


def _lateness(window: Window, topic: str) -> Iterator[Finding]:
    stream, ages = window.stream(topic), window.ages(topic)
    if not stream.is_stamped or np.isnan(ages).all():
        return
    known, timeout = window.baseline.ages, window.timeouts.get(topic, np.inf)
    best = known[topic] = min(float(np.nanquantile(ages, 0.02)), known.get(topic, np.inf))
    usual = max(best, 0.0)
    is_late = ages > min(usual + _LATE, _NEARLY * timeout)
    allowed = np.clip(2 * np.ptp(stream.heard) / len(stream.heard), *_ALWAYS_LATE)
    if allowed < best < MAX_SKEW and window.topics[topic][0].type not in HEAVY:
        is_late = ages > 0
    for first, last in stretches(is_late):
        since, until, worst = stream.heard[first], stream.heard[last], ages[first : last + 1].max()
        if until - since < _LATE_FOR and worst < _NEARLY * timeout:
            continue
        cause = f"its messages arrive up to {worst:.2g} s after their stamps"
        cause += f", against {usual:.2g} s at best" if worst > usual + _LATE else ""
        on_the_way = (stream.heard - window.sent(topic))[first : last + 1].max()
        remedy = "look for a queue in its publisher or on the network, and compare the clocks"
        if np.isfinite(window.topics[topic][0].sent):
            place = f"on the way from {stream.publisher}, or by its clock"
            is_inside = on_the_way < worst / 2
            cause += f". The time is lost {f'inside {stream.publisher}' if is_inside else place}"
        yield Finding("late_messages", topic, cause, remedy).during(since, until)


def _clock_jumps(window: Window) -> Iterator[Finding]:
    heard, said = window.clock
    steps, waits = np.diff(said), np.diff(heard)
    if len(window.senders(CLOCK)) > 1:
        return
    for index in np.flatnonzero((steps < -0.01) | (steps > _CLOCK_JUMP + 20 * waits))[:1]:
        cause = f"it jumped by {steps[index]:+.3g} s"
        remedy = "stop the robot before you reset the simulator or loop a bag"
        yield Finding("clock_jump", CLOCK, cause, remedy).during(heard[index + 1])
