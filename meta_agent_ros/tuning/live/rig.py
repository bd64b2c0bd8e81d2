"""One joint of a robot as a loop under test, whichever kind of controller closes it."""

import math
from collections.abc import Callable, Mapping
from dataclasses import astuple, replace

import numpy as np

from meta_agent_ros.callbacks import ignore
from meta_agent_ros.hardware.control.settings import ControllerSettings
from meta_agent_ros.hardware.control.terms import parameter_name
from meta_agent_ros.hardware.motion.trajectory import Array, Trajectory
from meta_agent_ros.hardware.profile.controller import ASSUMED_RATE, Gains
from meta_agent_ros.robot.protocol import (
    WATCH_PERIOD,
    Motion,
    Recording,
    Robot,
    Watch,
    fresh_values,
)
from meta_agent_ros.tuning.design.constraints import Limits
from meta_agent_ros.tuning.design.loop import Law
from meta_agent_ros.tuning.identify.plant import Spectrum
from meta_agent_ros.tuning.live.excitation import DURATION, USUAL_SIZE, Excitation, blend, is_wheel
from meta_agent_ros.tuning.live.latency import aligned
from meta_agent_ros.tuning.live.trace import Trace
from meta_agent_ros.tuning.live.watch import ACCELERATION_SHARE, LIMIT_SHARE, Alarm, Trouble

POINT_STEP = 0.008
LEAD_TIME = 0.5  # to reach home from wherever the joint has settled
SETTLE_TIME = 0.4
STREAM_MEMORY = 1.0  # for which the guard watches a joint after its command has timed out


class Rig:
    def __init__(self, robot: Robot, joint: str, size: float | None = None) -> None:
        """`size` is the test motion's top speed, as a share of the limit."""
        self.robot, self.joint = robot, joint
        self.controller_name, self.settings = robot.tunable_controller(joint)
        self.profile = profile = robot.profile.preferring(self.controller_name)
        self.control = self.settings.law(joint)
        self.commands_velocity = self.control.commands == "velocity"
        self.controller = profile.controllers[self.controller_name]
        self.limits = profile.limits[joint]
        self.velocity_loop = self.controller.kind == "velocity"
        self.unit = self.limits.unit("velocity" if self.velocity_loop else "position")
        streamed = self.controller.kind != "trajectory"
        period = 1 / (self.controller.rate or ASSUMED_RATE)
        # The model is identified through this controller, so its hold is in the model's delay.
        self.law = Law(self.controller.derivative_filter + streamed * period / 2)
        self.rate = min(1 / period, self.controller.command_rate if streamed else math.inf)
        self.output_unit = self.limits.unit("velocity" if self.commands_velocity else "effort")
        bounds = Limits.of(profile, joint)
        # Noise in a velocity command goes through the drive's own gain, so less of it is allowed.
        most = (
            (self.limits.max_velocity or 0.0) / 3 if self.commands_velocity else bounds.max_effort
        )
        self.bounds = replace(bounds, max_effort=most)
        self._period = period
        self.size = size or (USUAL_SIZE if self.velocity_loop and is_wheel(self.limits) else None)
        self.home = self.positions()
        self._held: Array | None = None  # the last row of a stream that ran to its end

    def positions(self) -> dict[str, float]:
        return fresh_values(self.robot, self.controller.joints, "position")

    def feedforward(self, w: Array) -> Spectrum:
        """From the reference to the command. The velocity is that of the cycle to come."""
        control, s = self.control, 1j * w
        velocity = control.velocity_feedforward * s * np.exp(s * self._period)
        return np.asarray(control.reference_feedforward + velocity)

    def assume(self, terms: Mapping[str, float]) -> None:
        """The law from now on is the controller's own, but for these terms."""
        changed = {parameter_name(self.joint, term): value for term, value in terms.items()}
        self.control = ControllerSettings({**self.settings.parameters, **changed}).law(self.joint)

    def bounded(self, gains: Gains) -> Gains:
        low, high = astuple(self.bounds.lowest), astuple(self.bounds.highest)
        return Gains(*np.clip(astuple(gains), low, high).tolist())

    def excitation(self) -> Excitation:
        """The largest test motion that the guard accepts here, in either direction."""
        full = Excitation.within(
            self.joint, self.limits, self.home[self.joint], self.rate, self.size
        )
        if self.controller.kind != "trajectory":
            return full
        for share in 1.0, 0.5, 0.25:
            for each in full, replace(full, travel=-full.travel):
                trajectory = self._trajectory(each.scaled(share), 4 * LEAD_TIME)
                if self.robot.validate(trajectory, exact=True).accepted:
                    return each.scaled(share)
        return full  # the guard will say why not

    def alarm(self, excitation: Excitation, max_error: float = math.inf) -> Alarm:
        profile, limits = self.robot.profile, self.limits
        if self.velocity_loop:
            quiet, room = profile.rest_velocity(self.joint), (limits.max_velocity or 0.0) / 2
        else:
            quiet = profile.position_tolerance(self.joint) / 4
            room = LIMIT_SHARE * (limits.max_tracking_error or 1.5 * abs(excitation.travel))
        # The controller's own abort would stop the joint dead.
        room = min(
            room, LIMIT_SHARE * (self.settings.tolerance(self.joint, "trajectory") or room * 2)
        )
        if not self.commands_velocity and self.control.max_output < (limits.max_effort or math.inf):
            limits = limits.model_copy(update={"max_effort": self.control.max_output})
        shaking, lateness = excitation.acceleration / 2, 2 * profile.safety.latency
        push = ACCELERATION_SHARE * (limits.max_acceleration or math.inf)
        return Alarm(
            limits, min(room, max_error), quiet, shaking, self.velocity_loop, lateness, push
        )

    def run(
        self,
        gains: Gains,
        excitation: Excitation,
        alarm: Alarm,
        cancelled: Callable[[], bool],
        on_trouble: Callable[[Trouble], object] = ignore,
    ) -> tuple[Motion, Trace, Trouble | None]:
        """`on_trouble` is called as soon as the joint has been told to halt."""
        if self.controller.kind == "position" and self._held is None:
            self._outwait_last_stream()
        troubles = list[Trouble]()
        # The way home is timed from the measured position, and the reference may be further off.
        for slowing in 1, 2, 4:
            lead = slowing * self._lead_time()
            motion = self._move(
                excitation, lead, self.watch(alarm, cancelled, troubles, lead, on_trouble)
            )
            if not motion.verdict.slow_down or cancelled():
                break
        trace = Trace.of(motion.recording, self.joint, lead, self.velocity_loop)
        if motion.ran_to_end:
            trace = aligned(
                trace, gains, self.velocity_loop, self.controller.kind == "trajectory", self.control
            )
        return motion, trace, next(iter(troubles), None)

    def watch(
        self,
        alarm: Alarm,
        cancelled: Callable[[], bool],
        troubles: list[Trouble],
        lead: float = 0.0,
        on_trouble: Callable[[Trouble], object] = ignore,
    ) -> Watch:
        def watch(recording: Recording) -> str | None:
            if cancelled():
                return "cancelled"
            trouble = alarm.check(Trace.of(recording, self.joint, lead, self.velocity_loop))
            if trouble:
                troubles.append(trouble)
                self.robot.halt(trouble.message)
                on_trouble(trouble)
            return trouble.message if trouble else None

        return watch

    def take_over(self, earlier: "Rig") -> None:
        """A stream must go on from the last one's row, which a lagging joint has not reached."""
        if earlier.controller_name == self.controller_name:
            self._held = earlier._held

    def forget_command(self) -> None:
        """After something else has moved the joints."""
        self._held = None

    def _move(self, excitation: Excitation, lead: float, watch: Watch) -> Motion:
        if self.controller.kind == "trajectory":
            trajectory = self._trajectory(excitation, lead)
            return self.robot.execute(trajectory, settle=SETTLE_TIME, watch=watch, exact=True)
        rows = self._rows(excitation, lead)
        motion = self.robot.stream(self.controller_name, rows, watch=watch, exact=True)
        self._held = rows[-1] if motion.ran_to_end else None
        return motion

    def _outwait_last_stream(self) -> None:
        """Until then, the guard holds a new stream to a command that we do not know."""
        robot = self.robot
        until = robot.now() + STREAM_MEMORY + robot.profile.safety.command_timeout + 0.1
        while robot.now() < until and robot.state():
            robot.wait(WATCH_PERIOD)

    def _lead_time(self) -> float:
        """Long enough for the way home to use a small share of the limits."""
        now = self.positions()[self.joint]
        way = 0.0 if self.velocity_loop else abs(now - self.home[self.joint])
        limits, speed = self.limits, abs(self.robot.state()[self.joint].velocity)
        acceleration = limits.max_acceleration or math.inf
        return max(
            LEAD_TIME,
            5 * way / (limits.max_velocity or math.inf),
            math.sqrt(20 * way / acceleration),
            10 * speed / acceleration,
            (200 * way / (limits.max_jerk or math.inf)) ** (1 / 3),
        )

    def _trajectory(self, excitation: Excitation, lead: float) -> Trajectory:
        times = np.linspace(0, DURATION, round(DURATION / POINT_STEP) + 1)
        offset, velocity, acceleration = excitation.sample(times)
        position = self.home[self.joint] + offset
        return Trajectory.from_arrays([self.joint], lead + times, position, velocity, acceleration)

    def _rows(self, excitation: Excitation, lead: float) -> Array:
        joints = self.controller.joints
        times = np.arange(-lead, DURATION + SETTLE_TIME, 1 / self.controller.command_rate)
        rows = np.zeros((len(times), len(joints)))
        if not self.velocity_loop:
            now, home = (
                np.array([at[name] for name in joints]) for at in (self.positions(), self.home)
            )
            # A joint lags its command, and a stream that set out from the joint would jump.
            now = now if self._held is None else self._held
            rows += now + np.outer(blend(np.minimum(1 + times / lead, 1)), home - now)
        rows[:, joints.index(self.joint)] += excitation.sample(times)[int(self.velocity_loop)]
        return rows
