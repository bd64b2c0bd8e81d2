"""Notices a measured limit that is exceeded, at any time and in any joint of the profile."""

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from meta_agent_ros.hardware.motion.readings import JointState
from meta_agent_ros.hardware.profile import HardwareProfile
from meta_agent_ros.hardware.profile.joint import Joint
from meta_agent_ros.validation.verdict import Finding

# A real joint overshoots its command a little; a measured speed or effort may be this far over.
MEASURED_MARGIN = 1.05
_OVER_AFTER = 1.0  # seconds within the limit, so that a flicker across it is one breach
# Seconds. A driver that divides a step by an uneven cycle reports speeds that the joint never had.
_OVERSPEED_LASTS = 0.015


def measured(name: str, joint: Joint, quantity: str, value: float, limit: float) -> Finding:
    unit = joint.unit(quantity)
    return Finding("measured", joint=name, quantity=quantity, value=value, limit=limit, unit=unit)


class Breach(NamedTuple):
    finding: Finding
    is_new: bool  # it has just begun, or the position has gone further out
    was_found: bool  # it was so in the joint's very first state


class Breaches:
    def __init__(self, profile: HardwareProfile) -> None:
        self._joints = profile.limits
        self._tolerances = {name: profile.position_tolerance(name) for name in profile.joints}
        self._open: dict[tuple[str, str], tuple[Finding, float]] = {}  # and when it was last seen
        self._heard: set[str] = set()
        self._too_fast_since: dict[str, float] = {}

    @property
    def present(self) -> list[Finding]:
        return [finding for finding, _ in self._open.values()]

    def look(self, states: Mapping[str, JointState], now: float) -> list[Breach]:
        breaches = []
        for name, state in states.items():
            for finding in self._exceeded(name, state):
                key = name, finding.quantity
                told = self._open[key][0] if key in self._open else None
                is_new = told is None or self._is_further_out(finding, told)
                breaches.append(Breach(finding, is_new, name not in self._heard))
                self._open[key] = (finding if is_new or told is None else told), now
        self._heard.update(states)
        if self._open:
            self._open = {k: v for k, v in self._open.items() if abs(now - v[1]) < _OVER_AFTER}
        return breaches

    def _exceeded(self, name: str, state: JointState) -> Iterator[Finding]:
        joint, position, tolerance = self._joints[name], state.position, self._tolerances[name]
        for sign, end in (-1, joint.min_position), (1, joint.max_position):
            if end is not None and sign * (position - end) > tolerance:
                yield measured(name, joint, "position", position, end)
        if joint.max_velocity and abs(state.velocity) > joint.max_velocity * MEASURED_MARGIN:
            since = self._too_fast_since.setdefault(name, state.time)
            if abs(state.time - since) >= _OVERSPEED_LASTS:
                yield measured(name, joint, "velocity", abs(state.velocity), joint.max_velocity)
        else:
            self._too_fast_since.pop(name, None)
        if joint.max_effort and abs(state.effort) > joint.max_effort * MEASURED_MARGIN:
            yield measured(name, joint, "effort", abs(state.effort), joint.max_effort)

    def _is_further_out(self, finding: Finding, told: Finding) -> bool:
        now, before = (abs((f.value or 0) - (f.limit or 0)) for f in (finding, told))
        step = self._tolerances[finding.joint] if finding.quantity == "position" else math.inf
        return now > before + step
