"""The simulated controllers. Like ros2_control's, they check no limit and have no timeout."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from meta_agent_ros.hardware.controller import Controller, Gains
from meta_agent_ros.hardware.curve import Curve
from meta_agent_ros.hardware.profile import HardwareProfile
from meta_agent_ros.hardware.trajectory import Array, Trajectory
from meta_agent_ros.sim.arm import STEP, Arm

DEFAULT_RATE = 500.0
_SAMPLES_AHEAD = 256


class Controllers:
    """All of an arm's controllers, in one loop. A joint obeys the last that was commanded."""

    def __init__(self, profile: HardwareProfile, arm: Arm) -> None:
        self._arm = arm
        self._controllers = {n: c for n, c in profile.controllers.items() if c.kind != "base"}
        rate = max(
            (c.rate or DEFAULT_RATE for c in self._controllers.values()), default=DEFAULT_RATE
        )
        self.steps = max(1, round(1 / rate / STEP))
        self.period = self.steps * STEP
        self._columns = {
            name: np.array([arm.names.index(joint) for joint in controller.joints])
            for name, controller in self._controllers.items()
        }
        count = len(arm.names)
        self._wraps = np.array(
            [n in profile.joints and profile.joints[n].type == "continuous" for n in arm.names]
        )
        self.measured = arm.read_encoders()
        self._desired = np.zeros((3, count))
        self._desired[0] = arm.motor_state()[0]
        self._feed_forward = np.zeros(count)
        self._kinds = np.full(count, "trajectory")
        self._filter = np.zeros(count)
        self._runs: dict[str, _Playback] = {}
        self._has_pid = np.array([joint.gains is not None for joint in arm.joints])
        self._gains = np.array(
            [(g.kp, g.ki, g.kd) if (g := joint.gains) else (0, 0, 0) for joint in arm.joints], float
        ).T
        # As if the integrators had long settled.
        self._integral = arm.holding_effort() * (self._gains[1] > 0)
        self._last_error, self._error_rate = np.zeros((2, count))
        for name in reversed(self._controllers):
            if self._controllers[name].kind != "effort":
                self._activate(name)
        self._classify()

    def has_gains(self, joint: str) -> bool:
        return bool(self._has_pid[self._arm.names.index(joint)])

    def gains(self, joint: str) -> Gains:
        return Gains(*self._gains[:, self._arm.names.index(joint)].tolist())

    def set_gains(self, joint: str, gains: Gains) -> None:
        self._gains[:, self._arm.names.index(joint)] = gains.kp, gains.ki, gains.kd

    def follow(self, name: str, trajectory: Trajectory, delay: float = 0.0) -> str:
        """Start a trajectory stamped `delay` s from now. Returns why it is refused, if it is."""
        controller = self._controllers[name]
        if refusal := _refusal(controller, trajectory, delay):
            return refusal
        self._activate(name)
        columns = np.array([self._arm.names.index(joint) for joint in trajectory.joints])
        if not controller.interpolate_from_desired_state:
            own = self._columns[name]
            self._desired[:2, own], self._desired[2, own] = self.measured[:, own], 0.0
        start = self._desired[:, columns]
        turns = (
            np.round((trajectory.values[0, :, 0] - start[0]) / (2 * np.pi)) * self._wraps[columns]
        )
        start[0] += 2 * np.pi * turns
        self._desired[1:, self._columns[name]] = 0.0
        self._runs[name] = _Playback(trajectory, start, delay, columns, self.period)
        return ""

    def command(self, name: str, values: Sequence[float]) -> None:
        columns, kind = self._columns[name], self._controllers[name].kind
        if len(values) != len(columns) or not np.isfinite(values).all():
            return
        self._activate(name)
        self._desired[1:, columns] = 0.0
        if kind == "effort":
            self._feed_forward[columns] = values
        else:
            self._desired[int(kind == "velocity"), columns] = values

    def update(self) -> Array:
        """One control cycle: the efforts to apply."""
        desired, period = self._desired, self.period
        self.measured = measured = self._arm.read_encoders()
        for run in self._runs.values():
            sample = run.next()
            desired[:, run.columns], self._feed_forward[run.columns] = sample[:3], sample[3]
        error, error_rate = desired[:2] - measured
        if self._any_wrap:
            error -= 2 * np.pi * np.round(error / (2 * np.pi)) * self._wraps
        if self._any_stream:
            desired[0] += self._is_velocity * desired[1] * period
            error = np.where(self._is_velocity, error_rate, error)
            # pid_controller differences its error; joint_trajectory_controller is given velocities.
            error_rate = np.where(self._is_stream, (error - self._last_error) / period, error_rate)
        self._last_error = error
        self._error_rate += (error_rate - self._error_rate) * self._smoothing
        kp, ki, kd = self._gains
        self._integral += ki * error * period * self._is_pid
        pid = kp * error + self._integral + kd * self._error_rate
        efforts: Array = self._feed_forward + pid * self._is_pid
        if self._any_servo:
            target = desired.copy()
            target[0] -= 2 * np.pi * np.round((target[0] - measured[0]) / (2 * np.pi)) * self._wraps
            efforts += self._arm.servo_effort(target, self._is_servo) * self._is_servo
        return efforts

    def _activate(self, name: str) -> None:
        controller, columns = self._controllers[name], self._columns[name]
        switched = columns[self._kinds[columns] != controller.kind]
        if len(switched) or (self._filter[columns] != controller.derivative_filter).any():
            self._desired[:, switched] = 0.0
            self._desired[0, switched] = self._arm.motor_state()[0, switched]
            self._feed_forward[switched] = 0.0
            self._kinds[columns], self._filter[columns] = (
                controller.kind,
                controller.derivative_filter,
            )
            self._runs = {
                n: r for n, r in self._runs.items() if not np.isin(r.columns, switched).any()
            }
            self._classify()

    def _classify(self) -> None:
        closed = self._kinds != "effort"
        self._is_pid, self._is_servo = closed & self._has_pid, closed & ~self._has_pid
        self._is_velocity, self._is_stream = self._kinds == "velocity", self._kinds != "trajectory"
        self._any_servo, self._any_stream = self._is_servo.any(), self._is_stream.any()
        self._any_wrap = self._wraps.any()
        self._smoothing = self.period / (self._filter + self.period)


class _Playback:
    """Samples a trajectory once per cycle, computing a batch at a time."""

    def __init__(
        self, trajectory: Trajectory, start: Array, delay: float, columns: np.ndarray, period: float
    ) -> None:
        self.columns = columns
        self._skip = 0.0
        if trajectory.times[0] + delay > 0:
            trajectory = replace(trajectory, times=trajectory.times + delay)
        else:
            self._skip = -delay
        self._trajectory, self._curve = trajectory, Curve.through(trajectory, start)
        self._period, self._cycle = period, 0
        self._batch = np.empty(0)

    def next(self) -> Array:
        """(4, joints): position, velocity, acceleration and effort."""
        if not (index := self._cycle % _SAMPLES_AHEAD):
            times = self._skip + (self._cycle + np.arange(_SAMPLES_AHEAD)) * self._period
            self._batch = np.zeros((_SAMPLES_AHEAD, 4, len(self.columns)))
            for order in range(3):
                self._batch[:, order] = self._curve.sample(times, order)
            if self._trajectory.efforts is not None:
                for column, efforts in enumerate(self._trajectory.efforts):
                    self._batch[:, 3, column] = np.interp(times, self._trajectory.times, efforts)
        self._cycle += 1
        sample: Array = self._batch[index]
        return sample


def _refusal(controller: Controller, trajectory: Trajectory, delay: float) -> str:
    if not set(trajectory.joints) <= set(controller.joints):
        return "unknown joint"
    if len(trajectory.joints) < len(controller.joints) and not controller.allow_partial_joints_goal:
        return "joints are missing"
    if np.abs(trajectory.values[1, :, -1]).max() > np.finfo(np.float32).eps:
        return "the last point's velocity is not zero"
    return "it ends in the past" if trajectory.duration + delay < 0 else ""
