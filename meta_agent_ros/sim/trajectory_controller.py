"""joint_trajectory_controller, with the habits that make a careless command kick."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from meta_agent_ros.hardware.control.settings import ControllerSettings
from meta_agent_ros.hardware.motion.trajectory import Array, Trajectory
from meta_agent_ros.hardware.profile.controller import Controller
from meta_agent_ros.sim.controller import (
    ACCELERATION,
    EFFORT,
    POSITION,
    VELOCITY,
    SimulatedController,
)
from meta_agent_ros.sim.playback import Playback


class TrajectoryController(SimulatedController):
    def __init__(
        self,
        controller: Controller,
        settings: ControllerSettings,
        wraps: Sequence[bool],
        closed: Sequence[bool],
    ) -> None:
        super().__init__(controller, settings, wraps, closed)
        self.speed_scaling = 1.0
        self.scale_speed(settings.get("speed_scaling.initial_scaling_factor", 1.0))
        self.reference = np.zeros((4, len(self.joints)))  # as it reports it
        self._last_command = self.reference
        self._arrived: tuple[Trajectory, float] | None = None
        self._playback: Playback | None = None
        self._holding = True
        self._position_only = settings.command_interfaces == ("position",)
        self._reads_velocity = "velocity" in settings.get("state_interfaces", ())
        self._tolerances = {
            kind: np.array([settings.tolerance(joint, kind) or np.inf for joint in self.joints])
            for kind in ("trajectory", "goal")
        }
        self._may_abort = bool(
            np.isfinite(self._tolerances["trajectory"]).any()
            or settings.get("constraints.goal_time", 0.0)
        )

    @property
    def elapsed(self) -> float:
        return self._playback.elapsed if self._playback else 0.0

    def scale_speed(self, factor: float) -> None:
        if factor >= 0 and self.settings.command_interfaces == ("position",):
            self.speed_scaling = factor

    def hold(self, positions: Array) -> None:
        self._arrived = Trajectory.from_arrays(self.joints, [0.0], [positions]), 0.0
        self._last_command = np.vstack([positions, np.zeros((3, len(positions)))])
        self._holding = True

    def refusal(self, trajectory: Trajectory, delay: float) -> str:
        settings = self.settings
        if not set(trajectory.joints) <= set(self.joints):
            return "unknown joint"
        partial = len(trajectory.joints) < len(self.joints)
        if partial and not settings.get("allow_partial_joints_goal", False):
            return "joints are missing"
        if np.abs(trajectory.values[1, :, -1]).max() > np.finfo(np.float32).eps:
            return "the last point's velocity is not zero"
        if trajectory.efforts is not None and "effort" not in settings.command_interfaces:
            return "efforts need an effort interface"
        return "it ends in the past" if trajectory.duration + delay < 0 else ""

    def follow(self, trajectory: Trajectory, delay: float) -> None:
        """From the next cycle. It is stamped `delay` s after that."""
        self._arrived, self._holding = (trajectory, delay), False

    def update(self, measured: Array, period: float) -> None:
        step, first = period * self.speed_scaling, self._arrived is not None
        if self._arrived:
            self._playback, self._arrived = self._begin(*self._arrived, measured, period), None
        elif self._playback:
            self._playback.advance(step)
        assert self._playback
        self.reference, coming = self._playback.sample(step, period)
        (wanted, wanted_rates), (seen, rates) = self.reference[:2].tolist(), measured.tolist()
        errors = list(map(self._position_error, range(len(seen)), wanted, seen))
        if self._may_abort and not self._holding and self._aborts(errors, rates, first, period):
            self.hold(measured[POSITION])
            return
        self._last_command = coming
        self.commands[:EFFORT] = coming[:EFFORT]
        if self._position_only:
            self.commands[VELOCITY : ACCELERATION + 1] = np.nan
        for column, pid in self._loops:
            error_rate = (wanted_rates[column] - rates[column]) * self._reads_velocity
            fed = pid.law.velocity_feedforward * coming.item(VELOCITY, column)
            fed += coming.item(EFFORT, column) * (pid.law.commands == "effort")
            self._write(column, pid, fed + pid.command(errors[column], error_rate, period))

    def _begin(
        self, trajectory: Trajectory, delay: float, measured: Array, period: float
    ) -> Playback:
        whole = self._with_all_joints(trajectory, measured)
        if self.settings.starts_from_command:
            start, age = self._last_command.copy(), period
        else:
            # The whole of the last effort command becomes a feed-forward, on top of the integral.
            velocity, effort = measured[VELOCITY] * self._reads_velocity, self.commands[EFFORT]
            start = np.array([measured[POSITION], velocity, 0 * velocity, np.nan_to_num(effort)])
            age = 0.0
        turns = np.round((whole.values[POSITION, :, 0] - start[POSITION]) / (2 * np.pi))
        start[POSITION] += 2 * np.pi * turns * self._wraps
        return Playback(whole, start, delay, age, self.settings.interpolates)

    def _with_all_joints(self, trajectory: Trajectory, measured: Array) -> Trajectory:
        columns = [self.joints.index(joint) for joint in trajectory.joints]
        values = np.zeros((4, len(self.joints), len(trajectory.times)))
        commanded = self.commands[POSITION]
        values[POSITION] = np.where(np.isnan(commanded), measured[POSITION], commanded)[:, None]
        values[:EFFORT, columns] = trajectory.values
        if trajectory.efforts is not None:
            values[EFFORT, columns] = trajectory.efforts
        return replace(trajectory, joints=self.joints, values=values[:3], efforts=values[EFFORT])

    def _aborts(self, errors: list[float], rates: list[float], first: bool, period: float) -> bool:
        assert self._playback
        overdue = self._playback.elapsed - self._playback.duration
        under_way = overdue + period < -1e-10
        if (under_way or first) and (np.abs(errors) > self._tolerances["trajectory"]).any():
            return True
        if not 0 < self.settings.get("constraints.goal_time", 0.0) < overdue:
            return False
        still = self.settings.get("constraints.stopped_velocity_tolerance", 0.0) or np.inf
        moving = bool(self.pids) and self._reads_velocity and max(map(abs, rates)) > still
        return moving or bool((np.abs(errors) > self._tolerances["goal"]).any())
