"""The guard. One thread calls it; it never waits, and it takes the time from `clock`."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict
from typing import TYPE_CHECKING, TypeVar

from meta_agent_ros.errors import InputError
from meta_agent_ros.guard.checks.collision import UnderWay
from meta_agent_ros.guard.checks.derived import completed
from meta_agent_ros.guard.checks.limits import Limits
from meta_agent_ros.guard.gains.leases import Leases, Reply, check_gains
from meta_agent_ros.guard.gains.ramp import ramp
from meta_agent_ros.guard.gate import Gate
from meta_agent_ros.guard.judge import Judge
from meta_agent_ros.guard.outputs import NoOutputs, Outputs
from meta_agent_ros.guard.pipeline import Pipeline, SnapshotRequest
from meta_agent_ros.guard.ports.gripper import GripperPort
from meta_agent_ros.guard.ports.kinds import GUARDED_PORTS, PORTS
from meta_agent_ros.guard.ports.port import Context, Port
from meta_agent_ros.guard.ports.stream import StreamPort
from meta_agent_ros.guard.ports.trajectory import TrajectoryPort
from meta_agent_ros.guard.run import Run, refused, verdict_of
from meta_agent_ros.guard.state.robot import RobotState
from meta_agent_ros.guard.stop.supervisor import Supervisor
from meta_agent_ros.guard.streams import Streams
from meta_agent_ros.guard.trajectory.snapshot import StateSnapshot
from meta_agent_ros.hardware.motion.grip import GripGoal
from meta_agent_ros.hardware.motion.outcome import CANCELLED
from meta_agent_ros.hardware.profile import HardwareProfile
from meta_agent_ros.hardware.profile.controller import Gains
from meta_agent_ros.validation.hooks import HookChain, Stage
from meta_agent_ros.validation.verdict import ACCEPTED, Finding, RejectionError, Verdict

if TYPE_CHECKING:
    from meta_agent_ros.guard.checks.space.pairs import Watched

_FAILURE_SHOWN = 3.0  # seconds; no longer, since clients wait for `unready` to be empty
PortT = TypeVar("PortT", bound=Port)


class Guard(Pipeline):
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
        profile = completed(profile)
        hooks = hooks or HookChain()
        super().__init__(Judge(profile, hooks, only_brakes), clock, shadow=outputs is None)
        self.robot_state, outputs = RobotState(profile), outputs or NoOutputs()
        if self.shadow:
            self.robot_state.joints.doubt_nothing()
        self.body, self._report = self.judge.body, report
        self.interlocks: dict[str, str] = {}  # why nothing may move for now, by who says so
        context = Context(profile, self.robot_state, Gate(outputs, report), self.body, clock)
        self._pose = context.pose
        self.ports: dict[str, Port] = {}
        self.unusable: dict[str, Verdict] = {}  # controllers for which a limit is missing
        for name, controller in profile.controllers.items():
            kinds = GUARDED_PORTS if controller.is_guarded and not self.shadow else PORTS
            try:
                self.ports[name] = kinds[controller.kind](name, context)
            except RejectionError as error:
                self.unusable[name] = error.verdict
        for port in self.ports.values():
            others = [other for other in self.ports.values() if other is not port]
            port.conflicting = list(filter(port.shares_a_drive, others))
            if self.body and port.limits.names:
                port.neighbours = [
                    o for o in others if o.limits.names and o not in port.conflicting
                ]
        self.streams = Streams(
            self.ports,
            profile.safety,
            lambda name, now: self._open_port(name, StreamPort, None, now),  # type: ignore[type-abstract]
            self.judge if hooks.select(Stage.BEFORE, "stream") else None,
            clock,
            report,
            self.shadow,
        )
        self.leases = Leases(outputs, profile.safety.max_lease, self._ramp)
        self.supervisor = Supervisor(context, self.ports, self.leases, hooks, report, self.shadow)

    def snapshot(self, request: SnapshotRequest) -> StateSnapshot:
        now = self.clock()
        port = self._trajectory_port(request.joints, request.controller, request.commander, now)
        return port.snapshot(now, request.joints, request.points, request.checking)

    def commit(self, run: Run, commander: str) -> bool:
        now = self.clock()
        port = self._open_port(run.controller, TrajectoryPort, commander, now)
        if in_time := port.can_start(run, now):
            run.commander = commander
            self.supervisor.heartbeat(commander)
            port.start(run)
        return in_time

    def cancel(self, run: Run) -> None:
        if run.outcome is None:
            self.supervisor.brake(CANCELLED, [self.ports[run.controller]])

    def install_room(self, room: "Watched | None", fault: str) -> list[UnderWay]:
        """A stream needs no more, since each of its steps is checked with its way to rest."""
        assert self.body
        self.body.room, now, under_way = room, self.clock(), []
        self.interlocks.pop("room", None)
        if fault:
            self.interlocks["room"] = fault
        for name, port in self.ports.items():
            try:
                if fault and port.moving(now):
                    raise RejectionError(Finding(fault, quantity="stop"))
                if room and port.run and (movement := port.movement(now)):
                    around = self._pose(port.axes, now), port.movements_around(now)
                    under_way.append(UnderWay(name, movement, *around))
            except Exception as error:
                self.halt(name, verdict_of(error))
        return under_way

    def halt(self, controller: str, verdict: Verdict) -> None:
        self.supervisor.halt(verdict.message, controllers=(controller,))
        self._report(controller, verdict)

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
        try:
            now = self.clock()
            port = self._open_port(controller, GripperPort, None, now)
            sent, verdict = port.prepare(goal, now)
            if verdict.accepted and not (hooked := self.streams.vet(controller, goal)).accepted:
                verdict = hooked
            run = Run(verdict, controller)
            if verdict.accepted and not self.shadow:
                port.start(run, sent, now)
            else:
                run.end_unsent(self.shadow)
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
            port = self._open_port(controller, Port, commander, now)  # type: ignore[type-abstract]
            self.robot_state.require(port.limits.names, now)
            if cause := port.inactivity(now):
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
        return [reason for _, reason in self.unready_by_controller()]

    def unready_by_controller(self) -> list[tuple[str, str]]:
        """Each reason, after the controller that it holds up: an empty name if that is all."""
        now = self.clock()
        causes = [self.supervisor.estop.interlock, *self.interlocks.values()]
        causes += [finding.message for finding in self.robot_state.sensor_faults(now)]
        reasons = [("", cause) for cause in causes if cause]
        for name, port in self.ports.items():
            if _is_spare(port, now):
                continue
            try:
                port.require_listener()
                self.robot_state.require(port.limits.names, now)
                port.require_ready(now)
            except RejectionError as error:
                reasons.append((name, str(error)))
            if isinstance(port, TrajectoryPort) and now - port.failed_at <= _FAILURE_SHOWN:
                reasons += [(name, port.failure)] * bool(port.failure)
            is_blind = self.profile.scanners and not all(self.robot_state.scans)
            if port.controller.kind == "base" and is_blind:
                reasons.append((name, "no scan has arrived"))
        return reasons

    def failures(self) -> list[str]:
        """Why controllers dropped their last trajectories."""
        followers = (c for c in self.ports.values() if isinstance(c, TrajectoryPort))
        return [c.failure for c in followers if c.failure]

    def _active(self, names: Sequence[str], now: float) -> str:
        """The first that is running, or else the first, whose refusal will say why it is not."""
        running = (n for n in names if n in self.ports and self.ports[n].is_active(now))
        return next(running, names[0]) if len(names) > 1 else names[0]

    def _ramp(self, joint: str, old: Gains, new: Gains) -> list[Gains]:
        port = self.ports[self.tunable_controller(joint)]
        limit = self.profile.limits[joint].max_acceleration or math.inf
        return ramp(old, new, port.position_error(joint, self.clock()), limit)

    def _trajectory_port(
        self, joints: tuple[str, ...], controller: str, commander: str | None, now: float
    ) -> TrajectoryPort:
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
        return self._open_port(self._active(fitting, now), TrajectoryPort, commander, now)

    def _open_port(self, name: str, kind: type[PortT], commander: str | None, now: float) -> PortT:
        """The port, if nothing forbids using it now."""
        port = self.ports.get(name)
        if not isinstance(port, kind):
            if name in self.unusable:
                raise RejectionError(*self.unusable[name].findings)
            cause = f"the profile has no controller {name} for this kind of command"
            raise RejectionError(Finding(cause, quantity="controller"))
        if reason := self.supervisor.stop_reason:
            raise RejectionError(Finding(f"stopped until reset: {reason}", quantity="stop"))
        if self.interlocks or self.supervisor.estop.interlock:
            cause = self.supervisor.estop.interlock or next(iter(self.interlocks.values()))
            raise RejectionError(Finding(cause, quantity="stop"))
        if self.profile.sensors and (faults := list(self.robot_state.sensor_faults(now))):
            raise RejectionError(*faults)
        self.leases.require_free(name, commander)
        for other in port.conflicting:
            if other.moving(now):
                raise RejectionError(Finding(f"{other.name} is moving", quantity="controller"))
        return port


def _is_spare(port: Port, now: float) -> bool:
    """It is not running, and others of the profile that are have its joints."""
    if port.status.chained_behind:
        return True
    running = [other for other in port.conflicting if other.is_active(now)]
    covered = {joint for other in running for joint in other.limits.names}
    return bool(running) and not port.is_active(now) and covered >= set(port.limits.names)
