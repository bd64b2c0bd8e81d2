"""The guard. One thread calls it; it never waits, and it takes the time from `clock`."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from typing import Any, TypeVar

from meta_agent_ros.errors import InputError
from meta_agent_ros.guard.channels.channel import Channel, Context
from meta_agent_ros.guard.channels.effort import EffortStream
from meta_agent_ros.guard.channels.position import PositionStream
from meta_agent_ros.guard.channels.stream import StreamChannel
from meta_agent_ros.guard.channels.trajectory.channel import Run, TrajectoryChannel
from meta_agent_ros.guard.channels.trajectory.planning import starting_in
from meta_agent_ros.guard.channels.trajectory.steering import Departure
from meta_agent_ros.guard.channels.velocity import BaseStream, VelocityStream
from meta_agent_ros.guard.checks.limits import Limits
from meta_agent_ros.guard.gains.leases import Leases, Reply, check_gains
from meta_agent_ros.guard.gains.ramp import ramp
from meta_agent_ros.guard.outputs import NoOutputs, Outputs
from meta_agent_ros.guard.watch.senses import Senses
from meta_agent_ros.guard.watch.supervisor import Supervisor
from meta_agent_ros.hardware.motion.trajectory import Trajectory
from meta_agent_ros.hardware.profile import HardwareProfile
from meta_agent_ros.hardware.profile.controller import Gains
from meta_agent_ros.validation.hooks import Action, HookChain, Stage
from meta_agent_ros.validation.verdict import ACCEPTED, Finding, RejectionError, Verdict

_CHANNELS: dict[str, Callable[[str, Context], Channel]] = {
    "trajectory": TrajectoryChannel,
    "position": PositionStream,
    "velocity": VelocityStream,
    "effort": EffortStream,
    "base": BaseStream,
}
_FAILURE_SHOWN = 3.0  # seconds; no longer, since clients wait for `unready` to be empty
ChannelT = TypeVar("ChannelT", bound=Channel)


class Guard:
    def __init__(
        self,
        profile: HardwareProfile,
        clock: Callable[[], float],
        outputs: Outputs | None = None,
        hooks: HookChain | None = None,
        report: Callable[[str, Verdict], None] = lambda controller, verdict: None,
    ) -> None:
        """With no outputs it runs in shadow mode. `report` is told of each stop that it makes."""
        self.profile = profile
        self.shadow = outputs is None
        self.senses = Senses(profile)
        self.body = None
        if profile.urdf:
            from meta_agent_ros.guard.checks.body import Body

            self.body = Body(profile, profile.urdf)
        context = Context(profile, self.senses, outputs or NoOutputs(), self.body)
        self.channels: dict[str, Channel] = {}
        self.unusable: dict[str, Verdict] = {}  # controllers for which a limit is missing
        for name, controller in profile.controllers.items():
            try:
                self.channels[name] = _CHANNELS[controller.kind](name, context)
            except RejectionError as error:
                self.unusable[name] = error.verdict
        self._rivals = {
            name: [
                other
                for other in self.channels.values()
                if other is not channel and _share_a_drive(channel, other)
            ]
            for name, channel in self.channels.items()
        }
        self.clock = clock
        self._hooks = hooks or HookChain()
        self._stream_hooks = bool(self._hooks.select(Stage.BEFORE, "stream"))
        self.leases = Leases(context.outputs, profile.safety.max_lease, self._ramp)
        self.supervisor = Supervisor(
            context, self.channels, self.leases, self._hooks, clock, report, self.shadow
        )

    def submit(
        self,
        trajectory: Trajectory,
        controller: str = "",
        *,
        delay: float = 0.0,
        hold_others: bool = False,
        commander: str = "",
        dry_run: bool = False,
    ) -> Run:
        """Check a trajectory whose stamp is `delay` s from now, and send it if it passes."""
        return self._submit(trajectory, controller, commander, delay, hold_others, dry_run)

    def _submit(
        self,
        trajectory: Trajectory,
        controller: str,
        commander: str,
        delay: float = 0.0,
        hold_others: bool = False,
        dry_run: bool = False,
        planned: tuple[float, Departure, Mapping[str, float]] | None = None,
    ) -> Run:
        """A move was `planned` at a time, from a departure and for targets."""
        try:
            now, departure, targets = planned or (self.clock(), None, None)
            asker = None if dry_run else commander
            channel = self._trajectory_channel(trajectory.joints, controller, asker, now)
            left_out = [n for n in channel.limits.names if n not in trajectory.joints]
            if left_out and not (hold_others or channel.allows_partial_goals()):
                cause = f"left out, but {channel.name} does not allow partial joint lists"
                raise RejectionError(Finding(cause, joint=left_out[0], quantity="joint"))
            # Nothing is watched during a check, so while anything moves a check must be brief.
            busy = self.supervisor.moving()
            latency = self.profile.safety.latency
            deadline = now + latency if busy else math.inf
            run = channel.prepare(
                starting_in(trajectory, delay), now, lambda: self.clock() > deadline, departure
            )
            run.goal = targets or run.goal
            if run.verdict.accepted:
                run.verdict = self._before("trajectory", channel.name, trajectory=run.trajectory)
            moves_on = channel.moving(now) or (run.departure and run.departure.expires)
            if run.verdict.accepted and moves_on and self.clock() > now + latency:
                cause = "the joints moved on while it was checked; send it at rest, or in parts"
                raise RejectionError(Finding(cause, quantity="time"))
        except Exception as error:
            run = Run(_verdict_of(error), controller)
        if not run.verdict.accepted:
            run.end(run.verdict.message)
        elif self.shadow or dry_run:
            run.end("nothing was sent" + " (shadow mode)" * self.shadow)
        else:
            run.commander = commander
            self.supervisor.heartbeat(commander)
            channel.start(run, self.clock)
        return run

    def move(self, targets: Mapping[str, float], speed: float, commander: str = "") -> Run:
        """Plan a move to these positions, then treat it as any other trajectory."""
        try:
            if not 0 < speed <= 1:
                raise RejectionError(Finding(f"speed {speed} is not in (0, 1]", quantity="format"))
            # This refuses an empty request, and a position that is not a number.
            Trajectory.from_arrays(list(targets), [0.0], [list(targets.values())])
            now = self.clock()
            channel = self._trajectory_channel(tuple(targets), "", commander, now)
            departure = channel.departure(now)
            planned = channel.plan(targets, speed, now, departure)
        except Exception as error:
            verdict = _verdict_of(error)
            return Run(verdict, outcome=verdict.message)
        submit = partial(self._submit, planned=(now, departure, dict(targets)))
        run = submit(planned, channel.name, commander)
        # The planner knows nothing of torque or tool speed, and a moving joint's state changes
        # from one check to the next.
        for margin in 1.0, 1.25:
            if run.verdict.slow_down:
                planned = planned.slowed(run.verdict.slow_down * margin)
                run = submit(planned, channel.name, commander)
        return run

    def stream(self, controller: str, values: Sequence[float], dry_run: bool = False) -> Verdict:
        """Check one streamed command and send it. A rejected one brakes its controller."""
        now, step = self.clock(), None
        try:
            channel = self._open_channel(controller, StreamChannel, None, now)  # type: ignore[type-abstract]
            step = channel.prepare(values, now)
            verdict = Verdict(tuple(step.findings)) if step.findings else ACCEPTED
            if self._stream_hooks and not step.findings:
                verdict = self._before("stream", controller, values=tuple(step.values))
        except Exception as error:
            verdict = _verdict_of(error)
        if dry_run:
            return verdict
        # In shadow mode the robot gets its commands anyway, so the next follows on from this one.
        if step and (self.shadow or verdict.accepted):
            channel.send(step, now)
        else:
            self.refuse_stream(controller)
        return verdict

    def refuse_stream(self, controller: str) -> None:
        """The last command must not stay in force when the one after it is refused."""
        if isinstance(channel := self.channels.get(controller), StreamChannel):
            channel.brake(self.clock(), "")

    def lease_gains(self, joint: str, gains: Gains, commander: str, reply: Reply) -> None:
        try:
            now = self.clock()
            if not commander:
                raise RejectionError(Finding("a lease needs a commander", quantity="gains"))
            verdict = self.validate_gains(joint, gains, commander)
            if not verdict.accepted:
                raise RejectionError(*verdict.findings)
            self.supervisor.heartbeat(commander)
            controller = self.tunable_controller(joint)
            self.leases.grant(joint, controller, gains, commander, now, reply)
        except Exception as error:
            reply(_verdict_of(error))

    def validate_gains(self, joint: str, gains: Gains, commander: str = "") -> Verdict:
        try:
            now, profile = self.clock(), self.profile
            with suppress(InputError):  # check_gains says so
                profile = profile.preferring(self.tunable_controller(joint))
            controller = check_gains(profile, joint, gains)
            channel = self._open_channel(controller, Channel, commander, now)  # type: ignore[type-abstract]
            self.senses.require(channel.limits.names, now)
            if cause := channel.inactivity(now):
                raise RejectionError(Finding(cause, quantity="controller"))
        except RejectionError as error:
            return error.verdict
        return self._before("gains", joint, **asdict(gains))

    def release_gains(self, joint: str, commander: str, reply: Reply) -> None:
        lease = self.leases.held.get(joint)
        if lease and lease.commander == commander:
            self.leases.restore(joint, self.clock(), reply)
        else:
            reply(ACCEPTED)

    def tunable_controller(self, joint: str) -> str:
        """The one whose gains are on trial, or else the active one. Raises InputError if none."""
        if lease := self.leases.held.get(joint):
            return lease.controller
        having = [name for name, c in self.profile.controllers.items() if joint in c.gains]
        return self._active(having or [self.profile.tunable_controller(joint)], self.clock())

    def unready(self) -> list[str]:
        """What the guard has yet to hear from, or finds out of range."""
        now = self.clock()
        reasons = [finding.message for finding in self.senses.sensor_faults(now)]
        for name, channel in self.channels.items():
            if self._is_spare(name, now):
                continue
            try:
                channel.require_listener()
                self.senses.require(channel.limits.names, now)
                channel.require_ready(now)
            except RejectionError as error:
                reasons.append(str(error))
        reasons += self.failures(within=_FAILURE_SHOWN)
        if self.profile.base and self.profile.base.scanner and not self.senses.scan:
            reasons.append("no scan has arrived")
        return reasons

    def failures(self, within: float = math.inf) -> list[str]:
        """Why controllers dropped their last trajectories, in the last so many seconds."""
        followers = (c for c in self.channels.values() if isinstance(c, TrajectoryChannel))
        return [c.failure for c in followers if c.failure and self.clock() - c.failed_at <= within]

    def _active(self, names: Sequence[str], now: float) -> str:
        """The first that is running, or else the first, whose refusal will say why it is not."""
        running = (n for n in names if n in self.channels and self.channels[n].is_active(now))
        return next(running, names[0]) if len(names) > 1 else names[0]

    def _is_spare(self, name: str, now: float) -> bool:
        """It is not running, and others of the profile that are have its joints."""
        channel, running = self.channels[name], [r for r in self._rivals[name] if r.is_active(now)]
        covered = {joint for rival in running for joint in rival.limits.names}
        return bool(running) and not channel.is_active(now) and covered >= set(channel.limits.names)

    def _ramp(self, joint: str, old: Gains, new: Gains) -> list[Gains]:
        channel = self.channels[self.tunable_controller(joint)]
        limit = self.profile.limits[joint].max_acceleration or math.inf
        return ramp(old, new, channel.position_error(joint, self.clock()), limit)

    def _before(self, kind: str, name: str, **inputs: Any) -> Verdict:
        return self._hooks.run(Stage.BEFORE, Action(kind, name, inputs, profile=self.profile))

    def _trajectory_channel(
        self, joints: tuple[str, ...], controller: str, commander: str | None, now: float
    ) -> TrajectoryChannel:
        fitting = [
            name
            for name, candidate in self.profile.controllers.items()
            if candidate.kind == "trajectory"
            and controller in ("", name)
            and set(joints) <= set(candidate.joints)
        ]
        if not fitting:
            Limits.of(self.profile, joints)
            which = f"named {controller} " if controller else ""
            cause = f"no trajectory controller {which}has all of {', '.join(joints)}"
            raise RejectionError(Finding(cause, quantity="controller"))
        return self._open_channel(self._active(fitting, now), TrajectoryChannel, commander, now)

    def _open_channel(
        self, name: str, kind: type[ChannelT], commander: str | None, now: float
    ) -> ChannelT:
        """The channel, if nothing forbids using it now."""
        channel = self.channels.get(name)
        if not isinstance(channel, kind):
            if name in self.unusable:
                raise RejectionError(*self.unusable[name].findings)
            cause = f"the profile has no controller {name} for this kind of command"
            raise RejectionError(Finding(cause, quantity="controller"))
        if reason := self.supervisor.stop_reason:
            raise RejectionError(Finding(f"stopped until reset: {reason}", quantity="stop"))
        if self.profile.sensors and (faults := list(self.senses.sensor_faults(now))):
            raise RejectionError(*faults)
        self.leases.require_free(name, commander)
        for rival in self._rivals[name]:
            if rival.moving(now):
                raise RejectionError(Finding(f"{rival.name} is moving", quantity="controller"))
        return channel


def _share_a_drive(one: Channel, other: Channel) -> bool:
    both_bases = one.controller.kind == other.controller.kind == "base"
    return both_bases or not set(one.limits.names).isdisjoint(other.limits.names)


def _verdict_of(error: Exception) -> Verdict:
    """A fault of our own rejects the command too."""
    if isinstance(error, RejectionError):
        return error.verdict
    return Verdict((Finding(f"the check failed: {error!r}", quantity="guard"),))
