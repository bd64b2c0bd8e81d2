"""The guard. One thread calls it; it never waits, and it takes the time from `clock`."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from typing import TypeVar

from meta_agent_ros.errors import InputError
from meta_agent_ros.guard.channels.channel import Channel, Context
from meta_agent_ros.guard.channels.gripper import GripperChannel
from meta_agent_ros.guard.channels.kinds import CHANNELS
from meta_agent_ros.guard.channels.stream import StreamChannel
from meta_agent_ros.guard.channels.trajectory.brief import Brief
from meta_agent_ros.guard.channels.trajectory.channel import TrajectoryChannel
from meta_agent_ros.guard.channels.trajectory.run import Run, refused, unsent, verdict_of
from meta_agent_ros.guard.channels.trajectory.tolerances import Tolerances
from meta_agent_ros.guard.checks.derived import completed
from meta_agent_ros.guard.checks.limits import Limits
from meta_agent_ros.guard.gains.leases import Leases, Reply, check_gains
from meta_agent_ros.guard.gains.ramp import ramp
from meta_agent_ros.guard.judge import MOVED_ON, Judge, require_a_move
from meta_agent_ros.guard.outputs import NoOutputs, Outputs
from meta_agent_ros.guard.streams import Streams
from meta_agent_ros.guard.watch.senses import Senses
from meta_agent_ros.guard.watch.supervisor import Supervisor
from meta_agent_ros.hardware.motion.grip import GripGoal
from meta_agent_ros.hardware.motion.tool_goal import ToolGoal
from meta_agent_ros.hardware.motion.trajectory import Trajectory
from meta_agent_ros.hardware.profile import HardwareProfile
from meta_agent_ros.hardware.profile.controller import Gains
from meta_agent_ros.validation.hooks import HookChain, Stage
from meta_agent_ros.validation.verdict import ACCEPTED, Finding, RejectionError, Verdict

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
        only_brakes: bool = False,
    ) -> None:
        """With no outputs it runs in shadow mode. `report` is told of each stop that it makes.

        One that `only_brakes` does not read the links' shapes.
        """
        self.profile = profile = completed(profile)
        self.shadow = outputs is None
        self.senses = Senses(profile)
        hooks = hooks or HookChain()
        self.judge = Judge(profile, hooks, only_brakes)
        self.body = self.judge.body
        self.holdups: dict[str, str] = {}  # why nothing may move for now, by who says so
        context = Context(profile, self.senses, outputs or NoOutputs(), self.body, clock)
        self.channels: dict[str, Channel] = {}
        self.unusable: dict[str, Verdict] = {}  # controllers for which a limit is missing
        for name, controller in profile.controllers.items():
            try:
                self.channels[name] = CHANNELS[controller.kind](name, context)
            except RejectionError as error:
                self.unusable[name] = error.verdict
        for channel in self.channels.values():
            others = [other for other in self.channels.values() if other is not channel]
            channel.rivals = list(filter(channel.shares_a_drive, others))
            if profile.collision and channel.limits.names:
                channel.neighbours = [
                    o for o in others if o.limits.names and o not in channel.rivals
                ]
        self.clock = clock
        self.streams = Streams(
            self.channels,
            profile.safety,
            lambda name, now: self._open_channel(name, StreamChannel, None, now),  # type: ignore[type-abstract]
            self.judge if hooks.select(Stage.BEFORE, "stream") else None,
            clock,
            report,
            self.shadow,
        )
        self.leases = Leases(context.outputs, profile.safety.max_lease, self._ramp)
        self.supervisor = Supervisor(
            context, self.channels, self.leases, hooks, clock, report, self.shadow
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
        exact: bool = False,
        tolerances: Tolerances | None = None,
    ) -> Run:
        """Check a trajectory whose stamp is `delay` s from now, and send it if it passes.

        If `exact`, it is never adapted.
        """
        sender = None if dry_run else commander

        def judge(brief: Brief, late: Callable[[], bool]) -> Run:
            run = self.judge.trajectory(brief, trajectory, delay, hold_others, late, exact)
            run.tolerances = tolerances
            return run

        brief = partial(self.brief, trajectory.joints, controller, sender, len(trajectory.times))
        return self._judge_here(brief, judge, controller, sender)

    def move(self, targets: Mapping[str, float], speed: float, commander: str = "") -> Run:
        """Plan a move to these positions, then treat it as any other trajectory."""

        def brief() -> Brief:
            require_a_move(targets, speed)
            return self.brief(tuple(targets), "", commander)

        return self._judge_here(
            brief, lambda brief, late: self.judge.move(brief, targets, speed, late), "", commander
        )

    def move_tool(self, goal: ToolGoal, speed: float, commander: str = "") -> Run:
        """Plan a straight move of the tool, then treat it as any other trajectory."""
        return self._judge_here(
            lambda: self.brief(self.judge.tool_joints(goal, speed), "", commander),
            lambda brief, late: self.judge.move_tool(brief, goal, speed, late),
            "",
            commander,
        )

    def brief(
        self,
        joints: tuple[str, ...],
        controller: str,
        commander: str | None,
        points: int | None = None,
        checking: float = 0.0,
    ) -> Brief:
        """For a Judge, who may take `checking` seconds. With no `points`, it is to plan a move.

        Raises RejectionError if these joints may not move now.
        """
        now = self.clock()
        channel = self._trajectory_channel(joints, controller, commander, now)
        departure = channel.departure(now, points, checking)
        return channel.brief(now, departure, joints if points else ())

    def dispatch(self, run: Run, commander: str) -> bool:
        """Send what a Judge has accepted elsewhere. False if the joints have moved on meanwhile.

        Raises RejectionError if they may no longer move.
        """
        assert run.departure
        now = self.clock()
        channel = self._open_channel(run.controller, TrajectoryChannel, commander, now)
        in_time = channel.can_set_out(run.departure, now) and channel.is_still_clear(
            run, self.clock
        )
        if in_time:
            self._start(channel, run, commander)
        return in_time

    def cancel(self, run: Run) -> None:
        """Brake this trajectory, if it is still under way."""
        if run.outcome is None:
            self.supervisor.brake("cancelled", [self.channels[run.controller]])

    def stream(
        self,
        controller: str,
        values: Sequence[float],
        dry_run: bool = False,
        vetted: Verdict = ACCEPTED,
        exact: bool = False,
    ) -> Verdict:
        """Check one streamed command and send it. A rejected one brakes its controller.

        `vetted` is what hooks that ran elsewhere made of it. If `exact`, it is never adapted.
        """
        return self.streams.take(controller, values, dry_run, vetted, exact)

    def validate_stream(
        self, controller: str, values: Sequence[float], exact: bool = False
    ) -> Verdict:
        return self.stream(controller, values, dry_run=True, exact=exact)

    def refuse_stream(self, controller: str) -> None:
        """The last command must not stay in force when the one after it is refused."""
        self.streams.refuse(controller)

    def grip(self, controller: str, goal: GripGoal) -> Run:
        """Check a gripper's goal, and send it if it passes. Stream hooks see it first."""
        try:
            now = self.clock()
            channel = self._open_channel(controller, GripperChannel, None, now)
            sent, verdict = channel.prepare(goal, now)
            if verdict.accepted and not (hooked := self.streams.vet(controller, goal)).accepted:
                verdict = hooked
            run = Run(verdict, controller)
            if verdict.accepted and not self.shadow:
                channel.start(run, sent, now)
            else:
                run.end(self._unsent if verdict.accepted else verdict.message)
        except Exception as error:
            run = refused(error, controller)
        return run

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
            reply(verdict_of(error))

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
        return self.judge.ask_hooks("gains", joint, **asdict(gains))

    def commit_gains(self, joint: str, commander: str) -> Verdict:
        return self.leases.commit(joint, commander)

    def release_gains(self, joint: str, commander: str, reply: Reply) -> None:
        lease = self.leases.held.get(joint)
        if not lease or lease.commander != commander:
            reply(ACCEPTED)
        elif lease.restoring:  # asking again must not cut the ramp short
            lease.waiting.append(reply)
        else:
            self.leases.restore(joint, self.clock(), reply)

    def tunable_controller(self, joint: str) -> str:
        """The one whose gains are on trial, or else the active one. Raises InputError if none."""
        if lease := self.leases.held.get(joint):
            return lease.controller
        having = [name for name, c in self.profile.controllers.items() if joint in c.gains]
        return self._active(having or [self.profile.tunable_controller(joint)], self.clock())

    def unready(self) -> list[str]:
        """What the guard has yet to hear from, or finds out of range."""
        now = self.clock()
        reasons = [
            cause for cause in (self.supervisor.estop.holdup, *self.holdups.values()) if cause
        ]
        reasons += [finding.message for finding in self.senses.sensor_faults(now)]
        for channel in self.channels.values():
            if _is_spare(channel, now):
                continue
            try:
                channel.require_listener()
                self.senses.require(channel.limits.names, now)
                channel.require_ready(now)
            except RejectionError as error:
                reasons.append(str(error))
        reasons += self.failures(within=_FAILURE_SHOWN)
        if self.profile.scanners and not all(self.senses.scans):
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

    def _judge_here(
        self,
        get_brief: Callable[[], Brief],
        judge: Callable[[Brief, Callable[[], bool]], Run],
        controller: str,
        commander: str | None,
    ) -> Run:
        """On this thread, which watches nothing meanwhile. So while anything moves, be brief."""
        began, busy = self.clock(), self.supervisor.moving()
        deadline = began + self.profile.safety.latency if busy else math.inf
        try:
            brief = get_brief()
            run = judge(brief, lambda: self.clock() > deadline)
            if run.verdict.accepted and self.clock() > brief.departure.valid_until:
                raise RejectionError(MOVED_ON)
            if not run.verdict.accepted:
                run.end(run.verdict.message)
            elif commander is None:
                run.end(self._unsent)
            else:
                channel = self._open_channel(run.controller, TrajectoryChannel, commander, began)
                self._start(channel, run, commander)
        except Exception as error:
            run = refused(error, controller)
        if not busy:
            self.supervisor.excuse(max(self.clock() - began, 0.0))
        return run

    def _start(self, channel: TrajectoryChannel, run: Run, commander: str) -> None:
        if self.shadow:
            run.end(self._unsent)
        else:
            run.commander = commander
            self.supervisor.heartbeat(commander)
            channel.start(run, self.clock)

    @property
    def _unsent(self) -> str:
        return unsent(self.shadow)

    def _ramp(self, joint: str, old: Gains, new: Gains) -> list[Gains]:
        channel = self.channels[self.tunable_controller(joint)]
        limit = self.profile.limits[joint].max_acceleration or math.inf
        return ramp(old, new, channel.position_error(joint, self.clock()), limit)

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
        if self.holdups or self.supervisor.estop.holdup:
            cause = self.supervisor.estop.holdup or next(iter(self.holdups.values()))
            raise RejectionError(Finding(cause, quantity="stop"))
        if self.profile.sensors and (faults := list(self.senses.sensor_faults(now))):
            raise RejectionError(*faults)
        self.leases.require_free(name, commander)
        for rival in channel.rivals:
            if rival.moving(now):
                raise RejectionError(Finding(f"{rival.name} is moving", quantity="controller"))
        return channel


def _is_spare(channel: Channel, now: float) -> bool:
    """It is not running, and others of the profile that are have its joints."""
    running = [rival for rival in channel.rivals if rival.is_active(now)]
    covered = {joint for rival in running for joint in rival.limits.names}
    return bool(running) and not channel.is_active(now) and covered >= set(channel.limits.names)
