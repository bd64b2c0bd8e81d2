"""Streamed efforts. Zero effort would drop the arm, so a stop is a ramp that ends in a hold."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from meta_agent_ros.guard.effort_model import effort_model
from meta_agent_ros.guard.ports.port import ASTRAY_TOLERANCES, TICK_PERIOD, Context, Port
from meta_agent_ros.guard.ports.stream import Step, StreamPort
from meta_agent_ros.guard.stop.hold import Hold
from meta_agent_ros.guard.stop.machine import BRAKING, HOLDING, IDLE, RUNNING, Event
from meta_agent_ros.hardware.control.guarded import GuardedModel
from meta_agent_ros.hardware.motion.outcome import Outcome
from meta_agent_ros.hardware.motion.readings import JointState
from meta_agent_ros.hardware.motion.trajectory import Array
from meta_agent_ros.validation.verdict import Finding, RejectionError

_SOFT_STOP = 1.4  # a joint on a spring goes this much further than its reference's ramp
_IN_SPACE = "clearance", "tool_clearance"
Rates = dict[str, tuple[float, float]]  # by joint: its velocity and acceleration


class EffortPort(StreamPort):
    """The guard runs the loop: a reference that slows to rest, the efforts that the URDF says it
    takes, and the `hold` gains on the error. Behind stale states, only the first two are left.
    """

    required_limits = ("max_effort",)
    repeat_time = math.inf

    def __init__(self, name: str, context: Context) -> None:
        super().__init__(name, context)
        hold = self.controller.hold
        for joint in self.axes:
            if joint not in hold:
                cause = f"missing limit: to stop it, controller {name} must give its hold gains"
                raise RejectionError(Finding(cause, joint=joint, quantity="joint"))
        if self.controller.gravity_compensated is None:
            cause = (
                f"controller {name} must say who carries the weight: gravity_compensated: true if"
                " its drives do (as Franka's and UR's), or false if its commands must"
            )
            raise RejectionError(Finding(cause, quantity="controller"))
        self._kp, self._kd = np.array([(hold[joint].kp, hold[joint].kd) for joint in self.axes]).T
        self._last_seen: dict[str, JointState] = {}  # a state that turns NaN or false is dropped
        self._position, self._velocity = np.zeros((2, len(self.axes)))  # of the reference
        self._held = Hold(self.limits, math.inf, integrates=False)
        self._carried: Rates = {}
        self._carried_at = -math.inf
        self._was_blind = False

    def effort_range(self) -> tuple[Array, Array]:
        """Of a command. Drives that carry the weight have only the rest of their limit to give."""
        most = self.limits.effort
        if not self.controller.gravity_compensated:
            return -most, most
        self._last_seen |= self._joints.latest
        weight = self._needed(self._seen_pose(), 0 * most, 0 * most)
        return np.clip(-most - weight, -most, 0), np.clip(most - weight, 0, most)

    def commanded_velocities(self, now: float) -> Sequence[float]:
        return self.last.velocities if self.state is BRAKING else ()

    def brake(self, now: float, outcome: Outcome) -> None:
        super().brake(now, outcome)
        # Unheard, another may have taken the joints away from the hold, which would pull them back.
        if self.state is HOLDING and self.seen_moving(now):
            self._begin_braking(now)

    def needs_the_guard(self, now: float) -> bool:
        return self.state is not IDLE

    def hear_another(self) -> None:
        """Someone else commands the controller, and a hold must not fight them."""
        if self.state is HOLDING:
            self.yield_joints()

    def clock_jumped(self, seconds: float) -> None:
        super().clock_jumped(seconds)
        back = min(seconds, 0)
        self._last_seen = {n: s._replace(time=s.time + back) for n, s in self._last_seen.items()}

    def _gate_rows(self) -> list[list[float]]:
        return [[-most, most, math.inf, math.inf] for most in self.limits.effort.tolist()]

    def _examine(self, values: Sequence[float], now: float) -> Step:
        """An effort says little about the motion that follows, so the measured one is checked."""
        states, exceeded = self._context.robot_state.require(self.axes, now), self.limits.exceeded
        self._last_seen |= self._joints.latest
        velocities = [self._velocity_of(index, state, now) for index, state in enumerate(states)]
        findings = [
            exceeded(index, "effort", abs(effort), high if effort > 0 else -low)
            for index, (effort, low, high) in enumerate(
                zip(values, *self.effort_range(), strict=True)
            )
            if not low <= effort <= high
        ] or [
            exceeded(index, "velocity", abs(velocity), row[2])
            for index, (velocity, row) in enumerate(zip(velocities, self._rows, strict=True))
            if abs(velocity) > row[2]
        ]
        lasting = self.reaction + _SOFT_STOP * self.braking_time(velocities) / 2
        positions = [state.position for state in states]
        step = self._with_way_to_rest(Step(values, findings, velocities), positions, lasting, now)
        if step.findings or (self.state is RUNNING and any(velocities)):
            return step
        # Joints that rest or are being braked show no direction, and would creep on with each try.
        push = np.array(values)
        if model := self._model(now):
            push = model.inverse_inertia @ (push - model.weights - model.motion_loads)
        crawl = push / max(np.abs(push / self.limits.crawl).max(), 1e-9)
        probe = self._with_way_to_rest(
            Step(values, [], crawl.tolist()), positions, self.reaction, now
        )
        return step._replace(findings=[f for f in probe.findings if f.quantity in _IN_SPACE])

    def _examine_again(self, now: float) -> Step:
        return self._examine(self.last.values, now)

    def _model(self, now: float) -> GuardedModel | None:
        self._last_seen |= self._joints.latest
        body, states, pose = self._context.body, self.fresh_states(now), self._seen_pose()
        if not (body and body.has_inertia and {*body.needs(self.axes), *self.axes} <= pose.keys()):
            return None
        # With no true states the joints are being braked, and still feel the others brake too.
        self._follow_carriers(now)
        velocity = np.array([state.velocity for state in states]) if states else self._velocity
        still = 0 * velocity
        moving = self._needed(pose, velocity, still, self._carried) - self._needed(
            pose, still, still
        )
        carries_weight = not self.controller.gravity_compensated
        loose = [port for port in self._carriers if isinstance(port, EffortPort)]
        yielding = {axis for port in loose if not port.is_switched_off for axis in port.axes}
        return effort_model(
            body, pose, self.axes, sorted(yielding), self._kd, moving, carries_weight
        )

    def _velocity_of(self, index: int, state: JointState, now: float) -> float:
        is_slow = abs(state.velocity) <= self.limits.rest_velocity[index]
        return 0.0 if is_slow or self._standstill.rests(self.axes[index], now) else state.velocity

    def _prepare_brake(self, now: float) -> None:
        self._last_seen |= self._joints.latest
        states = [self._last_seen[name] for name in self.axes]
        ages = np.clip([now - state.time for state in states], 0, self.reaction)
        velocity = np.array([self._velocity_of(i, s, now) for i, s in enumerate(states)])
        if self.fresh_states(now):
            confirmed = np.abs([self._joints.confirmed_velocity(name) for name in self.axes])
            most = confirmed + self.limits.acceleration * self._safety.latency
            velocity = np.clip(velocity, -most, most)
        self._position = np.array([state.position for state in states]) + velocity * ages
        self._velocity = velocity
        self._held, self._was_blind = Hold(self.limits, math.inf, integrates=False), False
        self._carried = {}

    def _next_braking_step(self, now: float, elapsed: float) -> Step:
        before = self._velocity
        needed = self.braking_time(before.tolist())
        self._velocity = np.array(self._slowed(before.tolist(), elapsed))
        self._position = self._position + (before + self._velocity) / 2 * min(elapsed, needed)
        return self._track(now, (self._velocity - before) / max(elapsed, TICK_PERIOD / 10))

    def _next_holding_step(self, now: float, is_latched: bool) -> Step:
        if not (self._was_blind or any(each.moving(now) for each in self._carriers)):
            # Without a latch it bears more load, but not a joint that another has taken away.
            self._held.tolerances = 1 if is_latched else ASTRAY_TOLERANCES
            self._position = self.give_way(self._held, self._position, now)
        step = self._track(now, 0 * self._position)
        if any(step.velocities):  # the states are back, and show motion
            self.enter(Event.BRAKE)
            self.stepped_at = now
        return step

    def _track(self, now: float, acceleration: Array) -> Step:
        self._last_seen |= self._joints.latest
        self._follow_carriers(now)
        if (states := self.fresh_states(now)) is None:
            # Feedback on an old state would push without end.
            self._was_blind = True
            efforts = self._feed_forward(self._position, self._velocity, acceleration)
        else:
            if self._was_blind:
                self._prepare_brake(now)
            position, velocity, _, time = np.array(states).T
            error = self.limits.difference(self._position, position + self._velocity * (now - time))
            # Late states would make the loop swing, so it is slowed to suit them.
            gain_scale = self._safety.latency / np.maximum(now - time, self._safety.latency)
            feedback = gain_scale**2 * self._kp * error + gain_scale * self._kd * (
                self._velocity - velocity
            )
            efforts = self._feed_forward(position, self._velocity, acceleration) + feedback
        return Step(np.clip(efforts, *self.effort_range()).tolist(), [], self._velocity.tolist())

    @cached_property
    def _carriers(self) -> list[Port]:
        """The controllers whose motion shakes these joints, which is no hand's doing."""
        body = self._context.body
        return [each for each in self.neighbours if body and body.are_coupled(self.axes, each.axes)]

    def _follow_carriers(self, now: float) -> None:
        if 0 <= (seconds := now - self._carried_at) < TICK_PERIOD / 2:
            return
        before, self._carried, self._carried_at = self._carried, {}, now
        for port in self._carriers:
            velocities = port.commanded_velocities(now) if port.moving(now) else ()
            for name, velocity, most in zip(
                port.axes, velocities, port.limits.acceleration.tolist(), strict=False
            ):
                gain = velocity - before.get(name, (velocity, 0.0))[0]
                self._carried[name] = (
                    velocity,
                    min(max(gain / max(seconds, TICK_PERIOD), -most), most),
                )

    def _feed_forward(self, position: Array, velocity: Array, acceleration: Array) -> Array:
        pose = self._seen_pose() | dict(zip(self.axes, position.tolist(), strict=True))
        efforts = self._needed(pose, velocity, acceleration, self._carried)
        if self.controller.gravity_compensated:
            return efforts - self._needed(pose, 0 * position, 0 * position)
        return efforts

    def _seen_pose(self) -> dict[str, float]:
        return {n: s.position for n, s in self._last_seen.items() if math.isfinite(s.position)}

    def _needed(
        self,
        pose: dict[str, float],
        velocity: Array,
        acceleration: Array,
        others: Rates | None = None,
    ) -> Array:
        others = others or {}
        body = self._context.body
        if not body or not body.needs(self.axes) <= pose.keys():
            return np.zeros(len(self.axes))
        rates = np.vstack([np.array([velocity, acceleration]).T, *others.values()]).T
        return body.efforts(pose, (*self.axes, *others), *rates)[: len(self.axes)]
