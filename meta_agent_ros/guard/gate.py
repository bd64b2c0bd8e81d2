"""The one way to the controllers. Commands, stops and holds all pass here, and none may step.

A sender's command has met all of the checks before. A stop keeps to a way that was checked with
the command that it ends. The gate trusts neither: it holds both to the controller's reference.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from meta_agent_ros.guard.checks.joint_limits import check_curve
from meta_agent_ros.guard.checks.limits import Limits
from meta_agent_ros.guard.outputs import Gripper, Outputs, WayToRest
from meta_agent_ros.guard.trajectory.start import OutgoingTrajectory
from meta_agent_ros.hardware.control.guarded import GuardedModel, GuardedStep
from meta_agent_ros.hardware.motion.trajectory import Array, Trajectory
from meta_agent_ros.validation.verdict import Finding, RejectionError, Severity, Verdict

_NO_STEP = 0.2  # of position_tolerance; a report and our copy of its curve agree to half of this
_RIPPLE = 1.05  # of a velocity limit, for the cubics through a stop's points
_ROUNDING = 1 + 1e-5
_NOTICEABLE = 1e-3  # in SI, of a step that is cut back

Report = Callable[[str, Verdict], None]


class Gate:
    def __init__(self, outputs: Outputs, report: Report) -> None:
        self._outputs, self._report = outputs, report

    def is_heard(self, controller: str) -> bool:
        return self._outputs.is_heard(controller)

    def gripper(self, controller: str) -> Gripper:
        return self._outputs.gripper(controller)

    def for_steps(self, controller: str, rows: list[list[float]]) -> "StepGate":
        return StepGate(self._outputs, self._report, controller, rows)

    def send_model(self, controller: str, model: GuardedModel) -> None:
        """It is no command. The controller takes it up without a step."""
        self._outputs.send_model(controller, model)

    def send_trajectory(
        self, controller: str, outgoing: OutgoingTrajectory, reference: Array, limits: Limits
    ) -> None:
        """Raises RejectionError unless it begins on the positions `reference`."""
        steps = np.abs(limits.difference(outgoing.curve.sample(0)[0], reference))
        allowed = _NO_STEP * limits.tolerance + limits.velocity * outgoing.skipped
        for joint in np.flatnonzero(~(steps <= allowed)).tolist():
            cause = "it does not begin on the controller's reference"
            raise RejectionError(
                limits.exceeded(joint, "position_step", steps[joint], allowed[joint], 0, cause)
            )
        self._outputs.send_trajectory(controller, outgoing.trajectory)

    def send_stop(
        self, controller: str, stop: OutgoingTrajectory, reference: Array, limits: Limits
    ) -> bool:
        """From `reference` (2, joints). If it fails, what runs goes on, and that ends at rest."""
        try:
            _require_range_and_speed(stop, reference, limits)
            self.send_trajectory(controller, stop, reference[0], limits)
        except RejectionError as error:
            cause = f"a stop failed its check, and is planned again: {error}"
            self._report(controller, Verdict((Finding(cause, Severity.WARNING, quantity="stop"),)))
            return False
        return True

    def abort_goals(self, controller: str, stop: Trajectory) -> None:
        self._outputs.abort_goals(controller, stop)


def _require_range_and_speed(stop: OutgoingTrajectory, reference: Array, limits: Limits) -> None:
    """Where the reference is past a limit already, the stop may be too, but by no more."""
    if not np.isfinite(stop.trajectory.values).all():
        raise RejectionError(Finding("it is not made of usable numbers", quantity="format"))
    slack, unbounded = _NO_STEP * limits.tolerance, np.full(len(limits.names), np.inf)
    relaxed = replace(
        limits,
        low=np.minimum(limits.low, reference[0]) - slack,
        high=np.maximum(limits.high, reference[0]) + slack,
        velocity=np.maximum(limits.velocity, np.abs(reference[1])) * _RIPPLE,
        acceleration=unbounded,
        jerk=unbounded,
    )
    if excesses := check_curve(stop.curve, stop.curve.state(0), relaxed, 0.0, may_recover=False):
        raise RejectionError(excesses[0].finding)


class StepGate:
    """Keeps its own record of what a streamed controller was sent, and cuts back what would step.

    It never withholds a step, since the last one would then stay in force.
    """

    def __init__(
        self, outputs: Outputs, report: Report, controller: str, rows: list[list[float]]
    ) -> None:
        """Each row is an axis's least and most value, and the most of its first two rates."""
        self._outputs, self._report, self._controller = outputs, report, controller
        self._rows = rows
        self._was_cut = False
        self.deliver: Callable[[Sequence[float], WayToRest], None] = lambda values, _: (
            self.send_values(values)
        )
        self.start_from([0.0] * len(rows))

    def start_from(self, values: Sequence[float], rates: Sequence[float] = ()) -> None:
        """The reference is no longer what was last sent, and this is the best knowledge of it."""
        self._values, self._rates, self._seconds = values, rates or [0.0] * len(values), 0.0

    def send(self, wanted: Sequence[float], seconds: float, way: WayToRest) -> Sequence[float]:
        """`seconds` after the last. Returns what was sent."""
        values, rates, longer = [], [], max(seconds, self._seconds)
        for value, last, rate, (low, high, most_rate, most_change) in zip(
            wanted, self._values, self._rates, self._rows, strict=True
        ):
            new_rate = (value - last) / seconds if seconds else math.nan
            is_smooth = abs(new_rate) <= most_rate and abs(new_rate - rate) <= most_change * longer
            if is_smooth and low <= value <= high:  # nearly always, and far quicker
                values.append(value)
                rates.append(new_rate)
                continue
            least, most = min(low, last), max(high, last)
            if most_rate < math.inf:
                gain = most_change * longer if most_change < math.inf else math.inf
                span = seconds * _ROUNDING
                least = max(least, last + max(min(rate, 0) - gain, -most_rate) * span)
                most = min(most, last + min(max(rate, 0) + gain, most_rate) * span)
            value = last if math.isnan(value) else min(max(value, least), most)
            values.append(value)
            rates.append((value - last) / seconds if seconds else rate)
        self.deliver(values, way)
        self._values, self._rates, self._seconds = values, rates, seconds or self._seconds
        self._tell_if_cut(wanted, values)
        return values

    def send_values(self, values: Sequence[float]) -> None:
        """This and `send_step` are for `deliver`, which is given only what has passed."""
        self._outputs.send_values(self._controller, values)

    def send_step(self, step: GuardedStep) -> None:
        self._outputs.send_step(self._controller, step)

    def _tell_if_cut(self, wanted: Sequence[float], sent: list[float]) -> None:
        was_cut = self._was_cut
        self._was_cut = sent != wanted and not math.dist(sent, wanted) < _NOTICEABLE
        if self._was_cut and not was_cut:
            cause = "a step of the guard's own would have jumped, and was cut back"
            self._report(
                self._controller, Verdict((Finding(cause, Severity.WARNING, quantity="stop"),))
            )
