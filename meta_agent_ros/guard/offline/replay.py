"""Judges recorded commands with a guard in shadow mode, whose clock the recording sets."""

import math
from collections.abc import Container
from typing import Any

import numpy as np

from meta_agent_ros.guard import inputs
from meta_agent_ros.guard.channels.stream import StreamChannel
from meta_agent_ros.guard.channels.trajectory.brief import Brief
from meta_agent_ros.guard.channels.trajectory.run import Run, refused
from meta_agent_ros.guard.channels.trajectory.steering import Departure
from meta_agent_ros.guard.channels.velocity import VelocityStream
from meta_agent_ros.guard.checks.limits import Limits
from meta_agent_ros.guard.core import Guard
from meta_agent_ros.hardware.motion import messages
from meta_agent_ros.hardware.motion.trajectory import Trajectory
from meta_agent_ros.hardware.profile import HardwareProfile
from meta_agent_ros.hardware.profile.controller import ASSUMED_RATE
from meta_agent_ros.validation.hooks import HookChain
from meta_agent_ros.validation.verdict import RejectionError, Verdict


class Replay:
    def __init__(
        self,
        profile: HardwareProfile,
        hooks: HookChain,
        sensors: Container[str] = (),
        has_scans: bool = False,
    ) -> None:
        """Sensors and scans that the recording lacks are left out of the checks."""
        kept = {name: sensor for name, sensor in profile.sensors.items() if name in sensors}
        base = profile.base
        if base and not has_scans:
            base = base.model_copy(update={"scanner": None, "scanners": ()})
        self.time = 0.0
        self.profile = profile.model_copy(update={"sensors": kept, "base": base})
        self.guard = Guard(self.profile, lambda: self.time, hooks=hooks)
        self.pose = {name: joint.home() for name, joint in profile.limits.items()}
        self.knows_pose = False
        self._begun: set[str] = set()

    def lone_trajectory(self, message: Any, measured: bool, delay: float = 0.0) -> Verdict:
        return self.lone_run(message, measured, delay).verdict

    def lone_run(self, message: Any, measured: bool, delay: float = 0.0) -> Run:
        """From the measured state, or else from rest at its first point. It needs no controller."""
        try:
            trajectory = messages.trajectory_of(message)
            return self.guard.judge.trajectory(self._brief(trajectory, measured), trajectory, delay)
        except RejectionError as error:
            return refused(error)

    def _brief(self, trajectory: Trajectory, measured: bool) -> Brief:
        profile, senses, joints = self.profile, self.guard.senses, trajectory.joints
        pose = {name: joint.home() for name, joint in profile.limits.items()}
        latest = senses.joints.latest.items()
        pose |= {name: state.position for name, state in latest if np.isfinite(state.position)}
        limits, starts, held = Limits.of(profile, joints), [], trajectory.values[0, :, 0]
        if measured:
            states = senses.require(joints, self.time)
            starts = [np.array([(s.position, s.velocity, 0.0) for s in states]).T]
        controllers = profile.controllers.values()
        fitting = [c for c in controllers if c.kind == "trajectory" and {*joints} <= {*c.joints}]
        return Brief(
            controller="",
            time=self.time,
            limits=limits,
            departure=Departure(starts, held, math.inf, 0),
            measured=held,
            pose=pose,
            max_step=limits.tolerance,
            rate=max((c.rate for c in controllers if c.rate), default=ASSUMED_RATE),
            allows_partial_goals=True,
            command_interfaces=(),
            stop_time=profile.safety.stop_time,
            lateness=None,
            adapts=bool(fitting) and fitting[0].adapt,
        )

    def streamed(self, name: str, message: Any, measured: bool) -> Verdict:
        """Where nothing is measured, the joints are taken to follow each command exactly."""
        controller, channel = self.profile.controllers[name], self.guard.channels.get(name)
        if name not in self._begun:
            self._begin(name, message)
        if not measured:
            still = [0.0] * len(self.pose)
            self.guard.senses.joints.update(
                list(self.pose), list(self.pose.values()), still, (), self.time
            )
        verdict = inputs.take_streamed(self.guard, message, name)
        values = channel.last.values if isinstance(channel, StreamChannel) else ()
        for joint, value in zip(controller.joints, values, strict=False):
            if joint in self.pose and controller.kind == "position":
                self.pose[joint] = value
            elif joint in self.pose and controller.kind == "velocity":
                self.pose[joint] += value / controller.command_rate
        return verdict

    def _begin(self, name: str, message: Any) -> None:
        """What came before a recording is unknown, so its first command is not taken for a jump."""
        controller, channel = self.profile.controllers[name], self.guard.channels.get(name)
        try:
            values = inputs.streamed_values(self.profile, message, name)
        except RejectionError:
            return
        if not isinstance(channel, StreamChannel) or len(values) != len(channel.axes):
            return
        if np.isfinite(values).all():
            self._begun.add(name)
            if isinstance(channel, VelocityStream):
                channel.last = channel.last._replace(values=values)
            elif controller.kind == "position" and not self.knows_pose:
                # Never outside the limits, or a command out there would pass for standing still.
                for joint, limits, value in zip(
                    channel.axes, channel.limits.joints, values, strict=True
                ):
                    self.pose[joint] = limits.nearest(value)
