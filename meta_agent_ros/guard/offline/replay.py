"""Judges recorded commands with a guard whose clock the recording sets."""

import math
from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from meta_agent_ros.guard import inputs
from meta_agent_ros.guard.checks.limits import Limits
from meta_agent_ros.guard.core import Guard
from meta_agent_ros.guard.outputs import NoOutputs
from meta_agent_ros.guard.ports.port import TICK_PERIOD
from meta_agent_ros.guard.ports.stream import StreamPort
from meta_agent_ros.guard.ports.velocity import VelocityPort
from meta_agent_ros.guard.run import Run, refused
from meta_agent_ros.guard.stop.machine import IDLE
from meta_agent_ros.guard.trajectory.snapshot import StateSnapshot
from meta_agent_ros.guard.trajectory.start import StartState
from meta_agent_ros.hardware.motion import messages
from meta_agent_ros.hardware.motion.trajectory import Trajectory
from meta_agent_ros.hardware.profile import HardwareProfile
from meta_agent_ros.hardware.profile.controller import ASSUMED_RATE
from meta_agent_ros.validation.hooks import HookChain
from meta_agent_ros.validation.verdict import Finding, RejectionError, Verdict

_ROUNDING = 1e-3  # of a period
_LONGEST_FINISH = 60.0  # seconds
_BETWEEN_EPISODES = 10.0  # seconds, after which the guard has forgotten a stream


class Judged(NamedTuple):
    where: str  # a line of the file, or a topic or an episode and a time
    verdict: Verdict
    episode: str = ""
    time: float = 0.0  # since that began
    controller: str = ""
    target: Sequence[float] = ()  # of a stream of positions
    run: Run | None = None  # of a trajectory


class Replay:
    def __init__(
        self,
        profile: HardwareProfile,
        hooks: HookChain,
        sensors: Container[str] = (),
        has_scans: bool = False,
        commands: bool = False,
    ) -> None:
        """Sensors and scans that the recording lacks are left out of the checks.

        If it `commands`, a rejection brakes the robot. Otherwise the guard is in shadow mode.
        """
        kept = {name: sensor for name, sensor in profile.sensors.items() if name in sensors}
        base = profile.base
        if base and not has_scans:
            base = base.model_copy(update={"scanner": None, "scanners": ()})
        self.time = 0.0
        profile = profile.model_copy(update={"sensors": kept, "base": base})
        self.guard = Guard(profile, lambda: self.time, NoOutputs() if commands else None, hooks)
        self.guard.robot_state.joints.doubt_nothing()
        self.profile = self.guard.profile
        self.pose = {name: joint.home() for name, joint in profile.limits.items()}
        self.knows_pose = False
        self._begun: set[str] = set()

    def rest_at(self, pose: Mapping[str, float]) -> None:
        """The robot is put there by hand, some time later."""
        for port in self.guard.ports.values():
            port.yield_joints()
        self.pose |= pose
        self.time += _BETWEEN_EPISODES

    def lone_run(self, message: Any, measured: bool, delay: float = 0.0) -> Run:
        """From the measured state, or else from rest at its first point. It needs no controller."""
        try:
            trajectory = messages.trajectory_of(message)
            return self.guard.judge.trajectory(
                self._snapshot(trajectory, measured), trajectory, delay
            )
        except RejectionError as error:
            return refused(error)

    def _snapshot(self, trajectory: Trajectory, measured: bool) -> StateSnapshot:
        profile, robot_state, joints = self.profile, self.guard.robot_state, trajectory.joints
        pose = {name: joint.home() for name, joint in profile.limits.items()}
        latest = robot_state.joints.latest.items()
        pose |= {name: state.position for name, state in latest if np.isfinite(state.position)}
        limits, start, held = Limits.of(profile, joints), None, trajectory.values[0, :, 0]
        if measured:
            states = robot_state.require(joints, self.time)
            start = np.array([(s.position, s.velocity, 0.0) for s in states]).T
        controllers = profile.controllers.values()
        fitting = [c for c in controllers if c.kind == "trajectory" and {*joints} <= {*c.joints}]
        return StateSnapshot(
            controller="",
            time=self.time,
            limits=limits,
            start_state=StartState(start, held),
            measured=held,
            pose=pose,
            rate=max((c.rate for c in controllers if c.rate), default=ASSUMED_RATE),
            allows_partial_goals=True,
            command_interfaces=(),
            adapts=bool(fitting) and fitting[0].adapt,
            detour=fitting[0].detour if fitting else 0.0,
        )

    def streamed(self, name: str, message: Any, measured: bool) -> Judged:
        """Where nothing is measured, the joints are taken to follow each step exactly."""
        if name not in self._begun:
            self._begin(name, message)
        if not measured:
            self._stand_in_for_states()
        verdict = inputs.take_streamed(self.guard, message, name)
        self.follow(name)
        target: Sequence[float] = ()
        if self.profile.controllers[name].kind == "position":
            with suppress(RejectionError):
                target = list(inputs.streamed_values(self.profile, message, name))
        return Judged("", verdict, "", self.time, name, target)

    def advance(self, time: float, measured: bool) -> None:
        """Run the smoothers up to this time, as the running guard does."""
        streams, period = self.guard.streams, self.guard.streams.period or TICK_PERIOD
        commanding = () if self.guard.shadow else self.guard.ports.values()
        while (tick := (math.floor(self.time / period + _ROUNDING) + 1) * period) <= time:
            if tick <= self.time:  # a stamp so large that the period is lost in rounding
                break
            self.time = tick
            if not measured:
                self._stand_in_for_states()
            moving = [p for p in commanding if p.name not in streams.smoothed and p.moving(tick)]
            for port in moving:
                port.tick(tick, is_latched=False)
            if not (streams.smooth() or moving):
                break
            for name in (*streams.smoothed, *(port.name for port in moving)):
                self._follow(name, period)
        self.time = time
        if not measured:
            self._stand_in_for_states()

    def follow(self, name: str) -> None:
        """After a command. A smoother's steps are followed as time passes."""
        if name not in self.guard.streams.smoothed:
            self._follow(name, 1 / self.profile.controllers[name].command_rate)

    def to_the_end(self, verdicts: Iterator[Judged]) -> Iterator[Judged]:
        """The joints go on to the last target. If they are held back, its verdict says so."""
        last = next(verdicts, None)
        for judged in verdicts:
            assert last
            yield last
            last = judged
        streams, end = self.guard.streams, self.time + _LONGEST_FINISH
        held: list[Finding] = []
        while streams.period and self.time < end and streams.smooth():
            held = streams.obstacles() or held
            self.advance(self.time + streams.period, measured=False)
        if last:
            is_told = last.verdict.is_held_back or not last.verdict.accepted
            yield last if is_told else last._replace(verdict=last.verdict.telling_of(*held))

    def _stand_in_for_states(self) -> None:
        names, positions = list(self.pose), list(self.pose.values())
        self.guard.robot_state.joints.update(names, positions, [0.0] * len(names), (), self.time)

    def _follow(self, name: str, seconds: float) -> None:
        controller, port = self.profile.controllers[name], self.guard.ports.get(name)
        values = port.last.values if isinstance(port, StreamPort) and port.state is not IDLE else ()
        for joint, value in zip(controller.joints, values, strict=False):
            if joint in self.pose and controller.kind == "position":
                self.pose[joint] = value
            elif joint in self.pose and controller.kind == "velocity":
                self.pose[joint] += value * seconds

    def _begin(self, name: str, message: Any) -> None:
        """What came before a recording is unknown, so its first command is not taken for a jump."""
        controller, port = self.profile.controllers[name], self.guard.ports.get(name)
        try:
            values = inputs.streamed_values(self.profile, message, name)
        except RejectionError:
            return
        if not isinstance(port, StreamPort) or len(values) != len(port.axes):
            return
        if np.isfinite(values).all():
            self._begun.add(name)
            if isinstance(port, VelocityPort):
                port.set_out_from(values)
            elif controller.kind == "position" and not self.knows_pose:
                # Never outside the limits, or a command out there would pass for standing still.
                for joint, limits, value in zip(port.axes, port.limits.joints, values, strict=True):
                    self.pose[joint] = limits.nearest(value)
