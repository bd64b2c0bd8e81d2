"""What the guard has heard of a running controller: its parameters, lifecycle and reports."""

import math
from collections.abc import Callable
from typing import Any

from meta_agent_ros.hardware.control.guarded import GuardedState
from meta_agent_ros.hardware.control.report import ControllerReport
from meta_agent_ros.hardware.control.settings import UNKNOWN_BEHAVIOURS, ControllerSettings
from meta_agent_ros.hardware.profile.controller import Controller

_CATCHING_UP = 0.05  # after we were busy, a report may be queued behind newer joint states


class ControllerStatus:
    """A controller outside ros2_control reports nothing, and counts as active."""

    def __init__(self, controller: Controller) -> None:
        self.settings = ControllerSettings()
        self.unknown = ""  # why its settings are not known, if it seems to have some
        self.lifecycle = ""  # by its controller_manager
        self.chained_behind = ""  # the controller that it obeys, in place of its topic
        self.successors: tuple[str, ...] = ()  # the active controllers that have its joints
        self.can_report = True  # we have the message type
        self.guarded: GuardedState | None = None  # the last report of a GuardedController
        self.guarded_at = -math.inf
        self._node = controller.node_name
        self._report: ControllerReport | None = None
        self._unread: Callable[[], ControllerReport | None] | None = None
        self._tells_time = False
        self._missed_at = math.inf
        self._heeded_from = -math.inf

    def hear(self, read: Callable[[], ControllerReport | None]) -> None:
        """Reports come in every control cycle, so one is unpacked only when it is asked for."""
        self._unread = read

    def take(self, report: ControllerReport) -> None:
        if report.time >= self._heeded_from:
            self._report = report
        self._tells_time |= bool(report.elapsed or not report.speed_scaling)

    def forget_report(self, until: float = -math.inf) -> None:
        """Reports from before `until` may still be queued, and are ignored too."""
        self._report = self._unread = None
        self._missed_at, self._heeded_from = math.inf, until

    def memory(self) -> tuple[Any, ...]:
        """For a process that has not been asking."""
        return self.settings, self.unknown, self.lifecycle, self.can_report, self._tells_time

    def recall(self, memory: tuple[Any, ...]) -> None:
        self.settings, self.unknown, self.lifecycle, self.can_report, self._tells_time = memory

    @property
    def report(self) -> ControllerReport | None:
        self._unpack()
        return self._report

    @property
    def is_followed(self) -> bool:
        """Its reports say how far along its trajectory it is, as they do from version 4.34."""
        self._unpack()
        return self._tells_time

    def inactivity(self, now: float, silent_since: float) -> str:
        """Why it does not command its joints. It is silent if its last report is older."""
        if self.chained_behind:
            cause = f"{self._node} obeys {self.chained_behind}, and not its own topic"
            return f"{cause}: deactivate {self.chained_behind} to command it"
        may_be_active = self.lifecycle in ("", "active")
        if self.settings.follows_trajectories and self.can_report:
            if (report := self.report) and report.time >= silent_since:
                self._missed_at = math.inf
                return ""
            self._missed_at = min(self._missed_at, now)
            if may_be_active and self._tells_time and now - self._missed_at < _CATCHING_UP:
                return ""
        elif may_be_active:
            return ""
        if self.successors:
            return f"{self._node} is not active: {' and '.join(self.successors)} has its joints"
        if not may_be_active:
            return f"{self._node} is {self.lifecycle}, not active"
        return f"{self._node} is not active: it sends nothing on {self._node}/controller_state"

    def misconfiguration(self) -> str:
        """Why a trajectory would not run as it was checked."""
        settings, report = self.settings, self.report
        if self.unknown or not settings.follows_trajectories:
            return self.unknown
        if not settings.interpolates:
            remedy = "set its interpolation_method to splines"
            return f"{self._node} would jump between points: {remedy}"
        for name, harm in UNKNOWN_BEHAVIOURS.items():
            if settings.get(name, False):
                return f"{self._node} would {harm}: set its {name} to false"
        if report and report.speed_scaling > 1:
            return (
                f"{self._node} has a speed scaling of {report.speed_scaling:g}: set it to 1 or less"
            )
        if not self.is_followed and not settings.starts_from_command:
            other = "update it to 4.34" if self.can_report else "give the guard control_msgs"
            return (
                f"{self._node} would kick at each new trajectory:"
                f" set its interpolate_from_desired_state to true, or {other}"
            )
        return ""

    def _unpack(self) -> None:
        read, self._unread = self._unread, None
        if read and (report := read()):
            self.take(report)
