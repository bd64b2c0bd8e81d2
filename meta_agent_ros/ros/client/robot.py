"""The Robot protocol over ROS: every call goes to the guard node."""

import math
import time
import uuid
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import astuple
from pathlib import Path
from typing import Any

import numpy as np

import meta_agent_ros.action as action
import meta_agent_ros.srv as srv
from meta_agent_ros.errors import RobotError
from meta_agent_ros.hardware.control.settings import ControllerSettings
from meta_agent_ros.hardware.control.terms import acting_terms, plain, terms_of, with_terms
from meta_agent_ros.hardware.motion.grip import Grip, GripGoal
from meta_agent_ros.hardware.motion.messages import seconds_of, trajectory_of
from meta_agent_ros.hardware.motion.outcome import Ending, Outcome
from meta_agent_ros.hardware.motion.readings import JointState, SensorReading
from meta_agent_ros.hardware.motion.tool_goal import ToolGoal
from meta_agent_ros.hardware.motion.trajectory import Array, Trajectory
from meta_agent_ros.hardware.profile import HardwareProfile
from meta_agent_ros.hardware.profile.controller import Gains
from meta_agent_ros.robot.following import Following
from meta_agent_ros.robot.protocol import WATCH_PERIOD, Motion, Watch, arm_joints, stream_controller
from meta_agent_ros.robot.recorder import Recorder, stream_reference
from meta_agent_ros.ros import convert
from meta_agent_ros.ros.client.guard_link import GuardLink
from meta_agent_ros.ros.client.session import (
    CALL_TIMEOUT,
    DISCOVERY_TIMEOUT,
    Actions,
    call,
    wait_until,
)
from meta_agent_ros.ros.grip_messages import goal_message, grip_of
from meta_agent_ros.ros.introspection.controller_queries import read_settings
from meta_agent_ros.ros.message_types import command_builder, message_class
from meta_agent_ros.validation.verdict import ACCEPTED, Verdict

_Gains = srv.ManageGains.Request
_FEEDBACK_SILENCE = 10.0  # seconds; it comes at 10 Hz, once the check is over
_VERDICT_DELAY = 1.0
_NEW_GUARD_READY = 5.0  # seconds in which it hears the joints


class RosRobot:
    """One commander. Once it is closed or its process dies, the guard ends what it began."""

    is_simulated = False

    def __init__(self, link: GuardLink, commander: str = "") -> None:
        self.link = link
        self._commander = commander or uuid.uuid4().hex[:12]
        self._halt_reason = ""
        self._controllers: list[str] = []  # of the motion under way
        self._tried: dict[str, list[Gains]] = {}  # the gains before a lease, then those on trial
        link.commanders.add(self._commander)

    def close(self) -> None:
        self.link.commanders.discard(self._commander)

    def wait_until_ready(
        self, timeout: float = DISCOVERY_TIMEOUT, joints: Collection[str] | None = None
    ) -> None:
        """Until the guard and this node hear the robot. Raises RobotError with what is missing.

        With `joints`, a controller that has none of them is not waited for.
        """
        controllers = self.link.profile(timeout).controllers
        needed = {n for n, c in controllers.items() if joints is None or {*joints} & {*c.joints}}

        def reasons() -> list[str]:
            status = self.link.status
            pairs = zip(status.unready_controllers, status.unready, strict=True)
            return [reason for name, reason in pairs if not name or name in needed]

        if not wait_until(lambda: not reasons(), timeout):
            raise RobotError("; ".join(reasons()))
        wanted = {joint for name in needed for joint in controllers[name].joints}
        if not wait_until(lambda: wanted <= self.state().keys(), timeout):
            raise RobotError("the guard hears the joint states, but this node does not")

    @property
    def profile(self) -> HardwareProfile:
        return self.link.profile()

    @property
    def profile_path(self) -> Path | None:
        self.link.profile()
        return self.link.profile_path

    def now(self) -> float:
        return self.link.now()

    def wait(self, seconds: float) -> None:
        time.sleep(seconds)

    def base_pose(self) -> None:
        return None

    def state(self) -> dict[str, JointState]:
        self.link.profile()
        return self.link.states.fresh(self.now())

    def sensors(self) -> dict[str, SensorReading]:
        self.link.profile()
        return dict(self.link.sensors)

    def stop_reason(self) -> str:
        self.link.profile()
        return str(self.link.status.stop_reason)

    def validate(self, trajectory: Trajectory, *, exact: bool = False) -> Verdict:
        message = convert.trajectory_message(trajectory)
        request = srv.ValidateCommand.Request(trajectory=message, hold_others=True)
        service = self.link.validate_exact if exact else self.link.validate
        return convert.verdict_of(call(service, request).verdict)

    def execute(
        self,
        trajectory: Trajectory,
        *,
        settle: float = 0.0,
        watch: Watch | None = None,
        exact: bool = False,
    ) -> Motion:
        message = convert.trajectory_message(trajectory)
        goal = action.ExecuteTrajectory.Goal(trajectory=message, hold_others=True)
        client = self.link.execute_exact if exact else self.link.execute
        return self._run(client, goal, trajectory.joints, trajectory, settle, watch)

    def move(
        self, targets: Mapping[str, float], *, speed: float = 0.5, watch: Watch | None = None
    ) -> Motion:
        positions = [float(position) for position in targets.values()]
        goal = action.MoveJoints.Goal(joints=list(targets), positions=positions, speed=float(speed))
        return self._run(self.link.move, goal, tuple(targets), None, 0.0, watch)

    def move_tool(
        self, goal: ToolGoal, *, speed: float = 0.5, watch: Watch | None = None
    ) -> Motion:
        message = action.MoveTool.Goal(relative=goal.relative, link=goal.link, speed=float(speed))
        for field in "position", "orientation", "via", "arc":
            setattr(message, field, [*map(float, getattr(goal, field))])
        return self._run(self.link.move_tool, message, arm_joints(self.profile), None, 0.0, watch)

    def stream(
        self,
        controller: str,
        rows: Array,
        *,
        settle: float = 0.0,
        watch: Watch | None = None,
        exact: bool = False,
    ) -> Motion:
        settings = stream_controller(self.profile, controller)
        publishers = self.link.exact_publishers if exact else self.link.command_publishers
        publisher, build = publishers[controller], command_builder(settings)
        if not wait_until(publisher.get_subscription_count, CALL_TIMEOUT):
            raise RobotError(f"the guard does not listen on {publisher.topic_name}")
        rejections: list[Verdict] = []
        sent_at: list[float] = []

        def hear(verdict: Any) -> None:
            if verdict.controller == controller and (verdict.shadow or not verdict.accepted):
                rejections.append(convert.verdict_of(verdict))
                self._halt_reason = "shadow mode" if verdict.accepted else verdict.message

        with self._recording(settings.joints, watch, hear) as (recorder, look):
            self._controllers = [controller]
            origin = due = self.now()
            period = 1 / settings.command_rate
            recorder.start(origin, stream_reference(rows, sent_at) if settings.joints else None)
            for row in np.asarray(rows, dtype=float).tolist():
                if self._halt_reason:
                    break
                publisher.publish(build(row))
                sent_at.append(self.now() - origin)
                # Rows that are late stay late: a burst to catch up would be a jump.
                due = max(due + period, self.now() + period / 2)
                self._wait(due, look)
            if settings.goes_on_to_target and not exact:
                self._await_rest(controller, look)
            self._come_to_rest([controller])
            self._wait(self.now() + settle, look)
            verdict = rejections[0] if rejections else ACCEPTED
            return Motion(verdict, not self._halt_reason, self._halt_reason, recorder.recording())

    def grip(
        self, controller: str, goal: GripGoal, watch: Callable[[], str | None] | None = None
    ) -> Grip:
        settings = self.profile.controllers.get(controller)
        if not settings or not (client := self.link.grippers.get(controller)):
            raise RobotError(f"there is no gripper {controller}, or control_msgs is not installed")
        reasons: list[str] = []

        def hear(verdict: Any) -> None:
            if verdict.controller == controller and (verdict.shadow or not verdict.accepted):
                reasons.append(verdict.message if not verdict.accepted else "shadow mode")

        def should_cancel() -> str:
            if watch and (reason := watch()):
                self.halt(reason)
            return look()

        with self._recording((), None, hear) as (_, look):
            self._controllers = [controller]
            message = goal_message(
                message_class(settings.message_type), settings.own_joints[0], goal
            )
            grip = grip_of(client.call(message, lambda _: None, should_cancel), "")
            if grip.reached_goal or grip.stalled:
                return grip
            # The result has no text, and the verdict or the stop may be a moment behind it.
            wait_until(lambda: reasons or self._halt_reason or self.stop_reason(), _VERDICT_DELAY)
            stopped = self.stop_reason() and f"stopped: {self.stop_reason()}"
            reasons += [self._halt_reason, stopped, "the goal was ended before it was reached"]
            return grip._replace(failure=next(filter(None, reasons)))

    def gains(self, joint: str) -> Gains:
        self.profile.tunable_controller(joint)
        response = self._manage(_Gains.READ, joint)
        if not response.verdict.accepted:
            raise RobotError(response.verdict.message)
        return convert.gains_of(response.gains)

    def tunable_controller(self, joint: str) -> tuple[str, ControllerSettings]:
        name = self._manage(_Gains.READ, joint).verdict.controller
        name = name or self.profile.tunable_controller(joint)
        node_name = self.profile.controllers[name].node_name
        return name, read_settings(self.link.node, node_name, CALL_TIMEOUT)

    def lease_gains(self, joint: str, gains: Gains) -> Verdict:
        if joint not in self._tried and (read := self._manage(_Gains.READ, joint)).verdict.accepted:
            self._tried[joint] = [convert.gains_of(read.gains)]
        if (tried := self._tried.get(joint)) and (terms := dict(terms_of(gains))):
            earlier = self._terms(joint, terms) | dict(terms_of(tried[0]))
            tried[0] = with_terms(tried[0], tuple(earlier.items()))
        # Noted first, since the gains may be written and the answer lost.
        self._tried.get(joint, []).append(gains)
        return self._lease(joint, gains)

    def commit_gains(self, joint: str) -> Verdict:
        verdict = convert.verdict_of(self._manage(_Gains.COMMIT, joint).verdict)
        if verdict.accepted:
            self._tried.pop(joint, None)
        return verdict

    def release_gains(self, joint: str) -> None:
        tried = self._tried.pop(joint, [])
        try:
            self._release(joint, tried)
        except RobotError:
            # A guard that was killed takes time to be replaced, and a controller may be slow.
            self._release(joint, tried)

    def halt(self, reason: str) -> None:
        self._halt_reason = self._halt_reason or reason
        if self.link.halt.service_is_ready():
            self.link.halt.call_async(self._halt_request(self._controllers))

    def stop(self, reason: str) -> None:
        self.link.status.stop_reason = call(
            self.link.stop, srv.Stop.Request(reason=reason), repeatable=True
        ).stop_reason

    def _release(self, joint: str, tried: Sequence[Gains]) -> None:
        if not (verdict := self._manage(_Gains.RELEASE, joint).verdict).accepted:
            raise RobotError(f"{verdict.message}; the guard keeps trying to put the gains back")
        # A guard that replaced a killed one knows nothing of the lease, and has put nothing back.
        if not tried:
            return
        present = self.gains(joint)
        terms = tuple(self._terms(joint, dict(terms_of(tried[0]))).items())
        if tried[0] != with_terms(present, terms) and _among(present, list(map(plain, tried))):
            leased = wait_until(lambda: self._lease(joint, tried[0]).accepted, _NEW_GUARD_READY)
            if not (leased and self.commit_gains(joint).accepted):
                raise RobotError("the guard was replaced, and the trial gains are still in force")

    def _terms(self, joint: str, names: Collection[str]) -> dict[str, float]:
        acting = acting_terms(self.tunable_controller(joint)[1].law(joint)) if names else {}
        return {name: acting[name] for name in names if name in acting}

    def _lease(self, joint: str, gains: Gains) -> Verdict:
        if terms := dict(terms_of(gains)):
            request = srv.LeaseTerms.Request(
                joint=joint,
                gains=convert.gains_message(gains),
                names=list(terms),
                values=list(map(float, terms.values())),
                commander=self._commander,
            )
            return convert.verdict_of(call(self.link.terms, request).verdict)
        response = self._manage(_Gains.LEASE, joint, gains=convert.gains_message(gains))
        return convert.verdict_of(response.verdict)

    def _manage(self, operation: int, joint: str, **fields: Any) -> Any:
        request = _Gains(operation=operation, joint=joint, commander=self._commander, **fields)
        if operation == _Gains.RELEASE:
            return call(self.link.gains, request, DISCOVERY_TIMEOUT, repeatable=True)
        return call(self.link.gains, request, repeatable=operation == _Gains.READ)

    def _halt_request(self, controllers: list[str]) -> Any:
        return srv.Halt.Request(
            reason=self._halt_reason, commander=self._commander, controllers=controllers
        )

    def _run(
        self,
        client: Actions,
        goal: Any,
        joints: Sequence[str],
        requested: Trajectory | None,
        settle: float,
        watch: Watch | None,
    ) -> Motion:
        goal.commander = self._commander
        self.link.profile()
        with self._recording(joints, watch) as (recorder, look):
            heard_at, following = math.inf, Following(recorder, settle)

            def should_cancel() -> object:
                # A guard that was replaced at once looks alive, but will never end this goal.
                nonlocal heard_at
                heard_at = min(heard_at, time.monotonic())  # the wait for discovery is no silence
                if self.link.status.moving and not recorder.started:  # it is being delivered
                    heard_at = time.monotonic()
                if time.monotonic() - heard_at > _FEEDBACK_SILENCE:
                    raise RobotError("the guard no longer reports on the motion; was it restarted?")
                return look() or following.has_settled(self.now())

            def follow(update: Any) -> None:
                nonlocal heard_at
                progress, heard_at = update.progress, time.monotonic()
                started = seconds_of(progress.started)
                if progress.joint_names and not recorder.started:
                    planned = progress.planned
                    sent = trajectory_of(planned) if planned.points or not requested else requested
                    columns = [progress.joint_names.index(name) for name in sent.joints]
                    point = progress.start
                    start = np.array([point.positions, point.velocities, point.accelerations])
                    following.begin(sent, start[:, columns], started, progress.duration)
                if recorder.started:
                    following.note(started, progress.elapsed)

            result = client.call(goal, follow, should_cancel)
            outcome = Outcome(Ending(result.progress.ending), result.reason)
            if outcome.ending is Ending.GUARD_DIED:
                raise RobotError(outcome.reason)
            follow(result)
            if following.was_cut_short(outcome, self.now()):
                self._halt_reason = self._halt_reason or result.reason
            if recorder.started:
                self._controllers = [result.verdict.controller] if settle else []
                self._wait(min(following.settled_at, self.now() + settle), look)
                if self._halt_reason:
                    self._come_to_rest([], result.verdict.controller)
            halted = self._halt_reason
            reason = halted or following.shortfall(outcome, self.profile, self.state())
            verdict, fell_short = convert.verdict_of(result.verdict), bool(reason and not halted)
            return Motion(verdict, not reason, reason, recorder.recording(), fell_short)

    @contextmanager
    def _recording(
        self, joints: Sequence[str], watch: Watch | None, hear: Callable[[Any], None] | None = None
    ) -> Iterator[tuple[Recorder, Callable[[], str]]]:
        """A recorder, and a function that says why the motion must end, if it must."""
        link, recorder, self._halt_reason = self.link, Recorder(joints), ""

        def look() -> str:
            if not link.connected:
                raise RobotError("the guard has fallen silent")
            if recorder.started and not self._halt_reason:
                if link.status.stop_reason:
                    self._halt_reason = f"stopped: {link.status.stop_reason}"
                elif watch and (reason := watch(recorder.recording())):
                    self.halt(reason)
            return self._halt_reason

        listeners = {hear} if hear else set()
        link.recorders.add(recorder)
        link.verdict_listeners |= listeners
        try:
            yield recorder, look
        except BaseException:
            self.halt("its commander failed")
            raise
        finally:
            link.recorders.discard(recorder)
            link.verdict_listeners -= listeners
            self._controllers = []

    def _wait(self, until: float, look: Callable[[], str]) -> None:
        while not look() and (left := until - self.now()) > 0:
            time.sleep(min(left, WATCH_PERIOD))

    def _await_rest(self, controller: str, look: Callable[[], str]) -> None:
        self._wait(self.now() + self.profile.safety.command_timeout, look)
        while controller in self.link.status.moving and not look():
            time.sleep(WATCH_PERIOD)

    def _come_to_rest(self, to_halt: list[str], also: str = "") -> None:
        request, watched = self._halt_request(to_halt), {*to_halt, also}
        wait_until(lambda: watched.isdisjoint(call(self.link.halt, request).moving), CALL_TIMEOUT)


def _among(gains: Gains, tried: Sequence[Gains]) -> bool:
    """One of `tried`, or a step of the guard's ramp between them."""
    values, table = np.array(astuple(gains)), np.array([astuple(each) for each in tried])
    return bool(np.all((table.min(axis=0) <= values) & (values <= table.max(axis=0))))
