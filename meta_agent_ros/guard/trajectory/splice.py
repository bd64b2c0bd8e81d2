"""Joins a new trajectory to the reference that a controller has, with no step between them."""

from dataclasses import dataclass, replace

import numpy as np

from meta_agent_ros.guard.checks.limits import Limits
from meta_agent_ros.guard.trajectory import planning
from meta_agent_ros.guard.trajectory.active import followed_by
from meta_agent_ros.guard.trajectory.start import OutgoingTrajectory, StartState
from meta_agent_ros.hardware.control.report import ControllerReport
from meta_agent_ros.hardware.motion.curve import Curve
from meta_agent_ros.hardware.motion.trajectory import Array, Trajectory
from meta_agent_ros.validation.verdict import RejectionError

_SHORTEST_BLEND = 0.02
_SHORTEST_MERGE = 0.1  # of a moving reference into a trajectory that is already under way


@dataclass(frozen=True, eq=False, kw_only=True)
class Splice(StartState):
    """`lead` repeats the reference from the report until the new trajectory can be there.

    The controller skips the part of a stamped trajectory that is past. So whenever this arrives,
    it goes on exactly as it was, and neither the measured state nor its last effort plays a part.
    """

    state: Array
    commands: int  # how often the controller's trajectory had changed
    lead: Trajectory
    report: ControllerReport
    present: Array  # (2, joints): the reference's position now, and the measured one
    limits: Limits
    period: float  # of the controller
    # A controller that does not report is made to start this long after it is sent.
    assumed_start: float = 0.0

    def still_holds(self, present: "Splice", now: float) -> bool:
        if present.commands != self.commands or now > self.valid_until:
            return False
        if self.lead.duration:
            return present.report.speed_scaling == self.report.speed_scaling
        gap = np.abs(self.limits.difference(present.state[0], self.state[0]))
        most = self.limits.tolerance / (1 if self.assumed_start else 10)
        return not present.lead.duration and bool((gap <= most).all())

    def pack(self, trajectory: Trajectory, checked: Curve, now: float) -> OutgoingTrajectory:
        """`now` is when it will be sent."""
        # Shifted by whole turns, or the controller would step a continuous joint's command.
        values = trajectory.values.copy()
        values[0] += (
            2 * np.pi * np.round((self.state[0] - checked.sample(0)[0]) / (2 * np.pi))[:, None]
        )
        rest = replace(trajectory, values=values, stamp=0.0)
        if self.lead.duration or not self.assumed_start:
            return spliced(self.lead, rest, self.report, now + self.period)
        whole = followed_by(self.lead, rest)
        whole = replace(whole, times=np.round(whole.times + self.assumed_start, 9), stamp=now)
        return OutgoingTrajectory(whole, Curve.through(whole, self.state), self.assumed_start)

    def ways_into(self, trajectory: Trajectory, named: np.ndarray) -> list[Trajectory]:
        """Senders plan from the measured position, which sag and lag keep from the reference."""
        first, (reference, measured) = trajectory.values[0, :, 0], self.present
        if trajectory.times[0] == 0:
            self._require_near(first, named)
            if self.wait and trajectory.values[1, named, 0].any() and len(trajectory.times) > 1:
                return [self._merged(trajectory)]
            return [self._blended(trajectory)]
        if self.wait:
            return [trajectory]
        there = first - self.limits.difference(first, np.where(named, measured, reference))
        via = np.dstack([np.array([there, 0 * there, 0 * there]), trajectory.values])
        efforts = trajectory.efforts
        efforts = None if efforts is None else np.hstack([0 * efforts[:, :1], efforts])
        times, given = np.append(0.0, trajectory.times), np.append(3, trajectory.given)
        return [
            trajectory,
            self._blended(Trajectory(trajectory.joints, times, via, given, efforts)),
        ]

    def _require_near(self, first: Array, named: np.ndarray) -> None:
        steps = np.abs(self.limits.difference(first, self.present)).min(axis=0) * named
        if far := list(self.limits.steps_exceeded(steps, self.limits.tolerance)):
            raise RejectionError(*far)

    def _blended(self, trajectory: Trajectory) -> Trajectory:
        """Put off for as long as a way to its first point takes, at about half of the limits."""
        limits, (position, velocity, acceleration) = self.limits, self.state
        gap = np.abs(limits.difference(trajectory.values[0, :, 0], position))
        speed = np.abs(velocity)
        blend = np.max(
            [
                4 * gap / limits.velocity,
                np.sqrt(12 * gap / limits.acceleration) + 6 * speed / limits.acceleration,
                np.cbrt(120 * gap / limits.jerk)
                + np.sqrt(72 * speed / limits.jerk)
                + 18 * np.abs(acceleration) / limits.jerk,
            ],
            initial=_SHORTEST_BLEND,
        )
        times = np.round(trajectory.times + blend, 9)
        return replace(trajectory, times=times, given=np.append(3, trajectory.given[1:]))

    def _merged(self, trajectory: Trajectory) -> Trajectory:
        """It keeps its timing, and loses the points that the lead has passed."""
        earliest = self.wait + _SHORTEST_MERGE
        first = min(int(np.searchsorted(trajectory.times, earliest)), len(trajectory.times) - 1)
        times = np.maximum(trajectory.times[first:], earliest) - self.wait
        efforts = None if trajectory.efforts is None else trajectory.efforts[:, first:]
        values, given = trajectory.values[:, :, first:], trajectory.given[first:]
        return Trajectory(trajectory.joints, np.round(times, 9), values, given, efforts)


def spliced(
    lead: Trajectory, rest: Trajectory, report: ControllerReport, due: float
) -> OutgoingTrajectory:
    """`lead` begins at the report, and the controller is expected to take the whole at `due`."""
    whole, scaling, skipped = followed_by(lead, rest), report.speed_scaling, 0.0
    if lead.duration:
        # The controller skips a stamp's past at full speed, whatever its scaling. So a delay
        # that we misjudge becomes a step: the lesser of 1 - scaling and scaling times it.
        delay = due - report.time
        if scaling > 0.5:
            whole = replace(whole, stamp=report.stamp + (1 - scaling) * delay)
        elif (skipped := min(scaling * delay, lead.duration)) < whole.duration:
            whole = planning.from_moment(whole, skipped)
    return OutgoingTrajectory(
        whole, Curve.through(whole, whole.values[:, :, 0]), lead.duration - skipped, skipped
    )
