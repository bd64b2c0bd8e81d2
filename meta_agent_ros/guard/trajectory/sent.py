"""Works out which of the trajectories that were sent a controller's report is of."""

from dataclasses import dataclass

import numpy as np

from meta_agent_ros.guard.checks.limits import Limits
from meta_agent_ros.guard.trajectory.active import ActiveTrajectory, straight_on
from meta_agent_ros.guard.trajectory.start import OutgoingTrajectory
from meta_agent_ros.hardware.control.report import ControllerReport

_KEPT = 16


@dataclass(eq=False, kw_only=True)
class SentTrajectory(ActiveTrajectory):
    outgoing: OutgoingTrajectory
    before: ControllerReport  # the last report before it was sent
    overdue: float  # a report from after this must show it
    is_stop: bool
    seen: bool  # `elapsed` is a reported one
    tries: int = 1  # copies sent, less those that were seen to start it again

    def observe(self, report: ControllerReport) -> None:
        if self.seen and report.elapsed < self.elapsed:
            self.tries -= 1
        self.seen, self.elapsed, self.time = True, report.elapsed, report.time
        self.speed_scaling = report.speed_scaling


class SentTrajectories:
    def __init__(self, limits: Limits, latency: float, period: float) -> None:
        self.all: list[SentTrajectory] = []  # the one that it was seen on, then those on their way
        self._limits, self._latency, self._period = limits, latency, period

    @property
    def latest(self) -> SentTrajectory | None:
        return self.all[-1] if self.all else None

    def add(self, sent: SentTrajectory) -> None:
        self.all = [*self.all[-_KEPT:], sent]

    def present(self, report: ControllerReport) -> ActiveTrajectory:
        """What the controller runs, or is about to."""
        sent = self.latest
        if sent and sent.seen and self._explains(sent, report):
            sent.observe(report)
        elif not sent or sent.seen:
            return straight_on(self._limits.names, report)
        elif sent.trajectory.stamp:
            # Where our clock is behind the controller's, a report's time is only when it was heard.
            # The controller goes by stamps, and any difference would be a step in the next copy.
            began = report.time - (report.stamp - sent.before.stamp)
            if abs(began - sent.time) <= self._latency:  # more is a leap of the clock
                sent.time = began
        return sent

    def follow(self, report: ControllerReport) -> bool:
        """Take a report. False if it shows that the controller has left all of them.

        Each begins with a copy of the one before, so positions alone may fit several. The newest
        whose clock agrees is then the one; under speed scaling none may agree.
        """

        def agreement(sent: SentTrajectory) -> float:
            if sent.seen:
                expected = sent.elapsed_at(report.time)
            elif sent.trajectory.stamp:
                expected = report.stamp - sent.trajectory.stamp
            else:  # it begins on arrival, so its clock may read anything
                return 0.5 if report.speed_scaling == 1 else 0.0
            return float(abs(report.elapsed - expected) <= self._period / 2)

        for sent in sorted(self.all, key=agreement)[::-1]:
            if self._explains(sent, report):
                sent.observe(report)
                del self.all[: self.all.index(sent)]
                return True
        return not (self.all[-1].seen or self._began_anew(self.all[-1], report))

    def _explains(self, sent: SentTrajectory, report: ControllerReport) -> bool:
        goes_on = report.elapsed >= sent.elapsed or sent.tries > 1
        if not (goes_on if sent.seen else self._began_anew(sent, report)):
            return False
        gap = np.abs(sent.curve.sample(report.elapsed)[0] - report.reference[0])
        return bool((gap <= self._limits.tolerance / 10).all())

    def _began_anew(self, sent: SentTrajectory, report: ControllerReport) -> bool:
        """Whatever the controller runs, it began after this was sent."""
        jitter = min(sent.before.elapsed / 2, self._latency)
        return report.elapsed <= report.stamp - sent.before.stamp + jitter + 1e-6
