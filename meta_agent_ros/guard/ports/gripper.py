"""A gripper's action controller. It takes one goal at a time, and says itself when that is done."""

import math
from functools import partial

import numpy as np

from meta_agent_ros.guard.checks.collision import Collision
from meta_agent_ros.guard.checks.interface import Instant
from meta_agent_ros.guard.checks.space.movements import Line, Movement
from meta_agent_ros.guard.checks.sweeps import way_to_rest
from meta_agent_ros.guard.ports.port import Context, Port
from meta_agent_ros.guard.run import Run
from meta_agent_ros.guard.stop.machine import Event
from meta_agent_ros.hardware.motion.grip import Grip, GripGoal
from meta_agent_ros.hardware.motion.outcome import ARRIVED, Ending, Outcome, interrupted
from meta_agent_ros.validation.verdict import Cause, Finding, RejectionError, Verdict, adapted

_REPLACED = Outcome(Ending.REPLACED, "replaced by a newer goal")
_CANCEL_PERIOD = 0.1  # while it is seen to move under a latched stop


class GripperPort(Port):
    """A stop cancels a goal under way. It leaves a grip alone, which may be holding something."""

    required_limits = ("max_effort",)

    def __init__(self, name: str, context: Context) -> None:
        super().__init__(name, context)
        self._gripper = context.gate.gripper(name)
        self._position, self._cancelled_at = 0.0, -math.inf

    def prepare(self, goal: GripGoal, now: float) -> tuple[GripGoal, Verdict]:
        """The goal as it would be sent. Raises RejectionError."""
        limits, joint = self.limits, self.limits.joints[0]
        if not math.isfinite(sum(goal)):
            cause = f"the goal {tuple(goal)} is not made of usable numbers"
            raise RejectionError(Finding(cause, joint=self.axes[0], quantity="format"))
        self._context.robot_state.require(self.axes, now)
        self.require_ready(now)
        most = float(limits.effort[0]), float(limits.velocity[0])
        rates = (min(x, top) if x > 0 else top for x, top in zip(goal[1:], most, strict=True))
        sent = GripGoal(joint.nearest(goal.position), *rates)
        excesses = [
            limits.exceeded(0, quantity, asked, allowed)
            for quantity, asked, allowed in zip(
                ("position", "effort", "velocity"), goal, sent, strict=True
            )
            if asked != allowed and (quantity == "position" or asked > 0)
        ]
        if excesses and not self.controller.adapt:
            return sent, Verdict(tuple(excesses), adapt_would_pass=True)
        self._require_room(sent.position, now)
        return sent, Verdict(tuple(map(_limit_sent, excesses)))

    def start(self, run: Run, goal: GripGoal, now: float) -> None:
        previous, self.run = self.run, run
        self.enter(Event.SEND)
        self.enter(Event.CONFIRM)
        self._position = goal.position
        run.started, run.under_way = now, True
        self.take_joints(now)
        self._note_state(run, now)
        if previous:
            previous.end(_REPLACED)
        self._gripper.send(goal, partial(self._take_result, run))

    def may_be_driving(self, now: float) -> bool:
        """A grip often takes more effort than its limit says, and must not be let go."""
        return False

    def movement(self, now: float) -> Movement | None:
        goal = np.array([self._position])
        return Line(self.axes, self.last_seen_or([self._position]), goal) if self.run else None

    def tick(self, now: float, is_latched: bool) -> Finding | None:
        if not (run := self.run):
            return None
        try:
            self._context.robot_state.require(self.axes, now)
            self.require_ready(now)
        except RejectionError as error:
            self.brake(now, interrupted(str(error)))
            return error.verdict.findings[0]
        self._note_state(run, now)
        return None

    def brake(self, now: float, outcome: Outcome) -> None:
        run, self.run = self.run, None
        try:
            if self.moving(now):
                self._cancel(now)
        finally:
            if run:
                run.end(outcome)

    def enforce_stop(self, now: float) -> None:
        if self.seen_moving(now) and abs(now - self._cancelled_at) >= _CANCEL_PERIOD:
            self._cancel(now)

    def clock_jumped(self, seconds: float) -> None:
        self._cancelled_at += seconds

    def _require_room(self, position: float, now: float) -> None:
        context = self._context
        if context.body and context.profile.collision:
            pose, others = context.pose(self.axes, now), self.movements_around(now)
            travel = position - pose.get(self.axes[0], position)
            way = way_to_rest(context.body, pose, self.axes, [travel], [position], others)
            instant = Instant(now, self.limits, (), (), 0.0, way=way)
            if findings := list(Collision().of_instant(instant)):
                raise RejectionError(*findings)

    def _cancel(self, now: float) -> None:
        self.enter(Event.YIELD)
        self._cancelled_at = now
        self._gripper.cancel()

    def _note_state(self, run: Run, now: float) -> None:
        if states := self.fresh_states(now):
            run.feedback = Grip(states[0].position, states[0].effort)

    def _take_result(self, run: Run, grip: Grip) -> None:
        if run is self.run:
            # Results differ in what they give: Franka's has the whole width, and not one finger's.
            if states := self.fresh_states(self._context.clock()):
                grip = grip._replace(position=states[0].position)
            self.run, run.feedback = None, grip
            self.enter(Event.YIELD)  # the grip is its controller's to hold
            run.end(Outcome(Ending.FELL_SHORT, grip.failure) if grip.failure else ARRIVED)


def _limit_sent(excess: Finding) -> Finding:
    change, deviation = f"{excess.message}, so the limit is sent", excess.limit or 0.0
    return adapted(Cause.RANGE, change, [excess.joint], [deviation - (excess.value or 0.0)], excess)
