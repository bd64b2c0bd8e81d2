"""Judges recorded commands with a guard in shadow mode, whose clock the recording sets."""

from collections.abc import Container
from functools import partial
from typing import Any

import numpy as np

from meta_agent_ros.guard import inputs
from meta_agent_ros.guard.channels.stream import StreamChannel
from meta_agent_ros.guard.channels.trajectory.planning import starting_in
from meta_agent_ros.guard.channels.velocity import VelocityStream
from meta_agent_ros.guard.checks.limits import Limits
from meta_agent_ros.guard.checks.registry import checks_for
from meta_agent_ros.guard.checks.trajectory import TrajectoryCheck
from meta_agent_ros.guard.core import Guard
from meta_agent_ros.hardware.motion import messages
from meta_agent_ros.hardware.profile import HardwareProfile
from meta_agent_ros.hardware.profile.controller import ASSUMED_RATE
from meta_agent_ros.validation.hooks import Action, HookChain, Stage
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
            base = base.model_copy(update={"scanner": None})
        self.time = 0.0
        self.profile = profile.model_copy(update={"sensors": kept, "base": base})
        self.guard = Guard(self.profile, lambda: self.time, hooks=hooks)
        self.pose = {name: joint.home() for name, joint in profile.limits.items()}
        self.knows_pose = False
        self._hooks = hooks
        self._begun: set[str] = set()

    def lone_trajectory(self, message: Any, measured: bool, delay: float = 0.0) -> Verdict:
        """From the measured state, or else from rest at its first point. It needs no controller."""
        profile, senses, body = self.profile, self.guard.senses, self.guard.body
        pose = {name: joint.home() for name, joint in profile.limits.items()}
        latest = senses.joints.latest.items()
        pose |= {name: state.position for name, state in latest if np.isfinite(state.position)}
        try:
            trajectory = starting_in(messages.trajectory_of(message), delay)
            limits, starts = Limits.of(profile, trajectory.joints), []
            if measured:
                states = senses.require(trajectory.joints, self.time)
                starts = [np.array([(s.position, s.velocity, 0.0) for s in states]).T]
            rate = max(
                (c.rate for c in profile.controllers.values() if c.rate), default=ASSUMED_RATE
            )
            sweep = partial(body.sweep, pose=pose) if body else None
            check = TrajectoryCheck(limits, starts, rate, checks=checks_for(profile), sweep=sweep)
            verdict = check.judge(trajectory)
        except RejectionError as error:
            return error.verdict
        action = Action("trajectory", "", {"trajectory": trajectory}, profile=profile)
        return self._hooks.run(Stage.BEFORE, action) if verdict.accepted else verdict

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
            values = messages.values_of(message, controller)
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
