"""Every rule that needs only messages. The doctor, the model and `explain` all come here."""

from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

from meta_agent_ros.diagnosis.alarms import ACTIVITY, DIAGNOSTICS, LOG
from meta_agent_ros.diagnosis.arrivals import arrival_findings
from meta_agent_ros.diagnosis.commands import command_findings, is_stream_of_commands
from meta_agent_ros.diagnosis.events import GUARD_STATUS, event_findings
from meta_agent_ros.diagnosis.finding import Finding
from meta_agent_ros.diagnosis.forces import OutsideForce, force_findings, outside_forces
from meta_agent_ros.diagnosis.joints import JointMotion, joint_findings
from meta_agent_ros.diagnosis.sensors import sensor_findings
from meta_agent_ros.diagnosis.states import GUARDED_STATE, motions_on, state_findings
from meta_agent_ros.diagnosis.window import CLOCK, HEAVY, JOINT_STATES, REPORTS, SENSORS, Window
from meta_agent_ros.errors import InputError
from meta_agent_ros.hardware.profile import HardwareProfile

if TYPE_CHECKING:
    from meta_agent_ros.guard.checks.body import Body

_READ = {JOINT_STATES, LOG, DIAGNOSTICS, ACTIVITY, GUARD_STATUS, GUARDED_STATE}
_READ |= REPORTS | SENSORS | HEAVY


def is_read(topic: str, kind: str) -> bool:
    """By some rule, even with no profile."""
    return kind in _READ or topic == CLOCK or is_stream_of_commands(topic, kind)


class Examination:
    """The findings of one window, and the motions and forces that they rest on."""

    def __init__(self, window: Window) -> None:
        self.window = window
        self.motions: list[JointMotion] = []  # of the profile's joints, as they were reported
        self.trusted: list[JointMotion] = []  # the same, up to the first false state
        self.findings = list(self._apply_rules())

    @cached_property
    def forces(self) -> list[OutsideForce]:
        window, profile = self.window, self.window.profile
        if not (profile and self.trusted):
            return []
        try:
            body = _body(profile.model_dump_json()) if profile.urdf else None
        except InputError:
            body = None
        forces = outside_forces(body, self.trusted) if body and body.has_inertia else []
        if not forces:
            needs = "the URDF with its inertias, and a second of each joint's position and effort"
            window.unchecked.append(f"forces from outside, which need {needs}")
        return forces

    def _apply_rules(self) -> Iterator[Finding]:
        window = self.window
        for rule in arrival_findings, sensor_findings, command_findings, event_findings:
            yield from rule(window)
        for topic in window.joint_topics:
            motions = motions_on(window, topic)
            self.motions += motions if topic in window.own_joint_topics else ()
            yield from state_findings(window, topic, motions)
            self.trusted += motions if topic in window.own_joint_topics else ()
            yield from joint_findings(*motions)
        yield from force_findings(self.forces)


@lru_cache(maxsize=1)
def _body(profile_json: str) -> "Body":
    from meta_agent_ros.guard.checks.body import Body

    profile = HardwareProfile.model_validate_json(profile_json)
    assert profile.urdf
    return Body(profile, profile.urdf)
