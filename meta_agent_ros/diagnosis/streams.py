"""Faults of topics that should flow steadily: their rates, and the clocks of their stamps."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from meta_agent_ros.diagnosis.finding import Finding
from meta_agent_ros.hardware.motion.trajectory import Array

FALLEN = 0.6  # of the rate that a topic had, or claims
MAX_SKEW = 1.0  # seconds between a stamp and its clock
_LEAST_MESSAGES = 8
_GAP_PERIODS = 6
_LEAST_GAP = 0.5  # seconds; a busy machine makes shorter ones
_BURST = 0.002  # seconds; stamps this close were probably made in one go
YEAR_2001 = 1e9  # no wall clock is earlier
_LOAD = "look at its publisher's load, its log and its link to the device"


@dataclass(frozen=True, eq=False)
class Stream:
    """The messages of one topic that came while we listened."""

    topic: str
    publisher: str
    heard: Array  # our wall time
    stamps: Array  # 0 where a message has none
    until: float  # our wall time when we stopped listening
    claimed_rate: float = 0.0  # what its messages, its QoS or an earlier look say it should be
    claim: str = ""

    @cached_property
    def is_stamped(self) -> bool:
        return len(self.stamps) > 1 and bool(self.stamps.all()) and bool(np.ptp(self.stamps))

    @cached_property
    def periods(self) -> Array:
        """On the publisher's clock where it stamps, so that a slow simulator is no fault."""
        return np.diff(self.stamps if self.is_stamped else self.heard)

    @property
    def rate(self) -> float:
        return _rate(self.periods)


@dataclass(frozen=True)
class SimulatedTime:
    """The first and last that /clock said while we listened."""

    first: float
    last: float


def rate_findings(stream: Stream) -> Iterator[Finding]:
    periods = stream.periods
    if len(periods) < 2 or not stream.rate:
        return

    def finding(cause: str, since: float = stream.heard[0], until: float = stream.until) -> Finding:
        cause = f"{cause} (from {stream.publisher})"
        return Finding("rate_dropping", stream.topic, cause, _LOAD).during(since, until)

    usual, third = float(np.median(periods)), len(periods) // 3
    longest = max(_LEAST_GAP, _GAP_PERIODS * max(usual, 1 / stream.rate))
    silence = stream.until - stream.heard[-1]
    if silence > max(3 * _LEAST_GAP, _GAP_PERIODS * np.diff(stream.heard).mean()):
        yield finding(
            f"it came at {stream.rate:.3g} Hz, then nothing for {silence:.1f} s", stream.heard[-1]
        )
    elif stream.rate < FALLEN * stream.claimed_rate:
        claimed = f"{stream.claim} {stream.claimed_rate:.3g} Hz"
        yield finding(f"it comes at {stream.rate:.3g} Hz, but {claimed}")
    elif len(periods) < _LEAST_MESSAGES:
        return
    elif periods.max() > longest:
        cause = f"it has a gap of {periods.max():.2g} s, against a usual {usual:.2g} s"
        yield finding(cause, *stream.heard[periods.argmax() :][:2])
    elif (late := _rate(periods[-third:])) < FALLEN * (early := _rate(periods[:third])) and (
        periods[-third:].sum() > 2 * _LEAST_GAP
    ):
        yield finding(f"its rate fell from {early:.3g} Hz to {late:.3g} Hz")
    elif stream.is_stamped and stream.rate * usual < FALLEN and _on_a_beat(periods, usual):
        lost = 1 - stream.rate * usual
        yield finding(f"{lost:.0%} of its messages at {1 / usual:.3g} Hz are missing")


def clock_findings(
    subject: str, stamp: float, heard: float, simulated: SimulatedTime | None
) -> Iterator[Finding]:
    """Of something that was just sent with this stamp. `heard` is our wall time."""
    behind = heard - stamp
    if simulated:
        if simulated.first - MAX_SKEW <= stamp <= simulated.last + MAX_SKEW:
            return
        on_wall = abs(behind) < MAX_SKEW
        clock = "wall time" if on_wall else f"{stamp:.1f} s"
        cause = f"it is stamped with {clock}, but /clock is at {simulated.last:.1f} s"
        remedy = "give its publisher use_sim_time:=true, and let it stamp with its node's clock"
    elif abs(behind) < MAX_SKEW:
        return
    elif stamp < YEAR_2001:
        cause = f"it is stamped {stamp:.1f} s, which is not wall time, and no /clock is heard"
        remedy = "give every node the same use_sim_time, and stamp with the node's clock"
    else:
        cause = f"its stamps are {abs(behind):.3g} s {'old' if behind > 0 else 'in the future'}"
        remedy = "synchronise the machines' clocks, as with chrony, or look for a queue on its way"
    yield Finding("mixed_clocks", subject, cause, remedy)


def _on_a_beat(periods: Array, usual: float) -> bool:
    """Lost messages leave gaps of whole periods. A publisher that sends in bursts does not."""
    if usual <= _BURST:
        return False
    beats = periods / usual
    return bool(np.mean((np.abs(beats - np.round(beats)) < 0.25) & (beats > 0.5)) > 0.8)


def _rate(periods: Array) -> float:
    return len(periods) / total if (total := float(periods.sum())) > 0 else 0.0
