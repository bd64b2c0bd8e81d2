"""The Robot protocol over the real guard and the simulator, in one process and without ROS."""

import math
import threading
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from meta_agent_ros.errors import RobotError
from meta_agent_ros.guard.checks.derived import completed
from meta_agent_ros.guard.checks.scan import Scan
from meta_agent_ros.guard.core import Guard
from meta_agent_ros.guard.gains.leases import Reply
from meta_agent_ros.guard.loop_limits import loop_limits
from meta_agent_ros.guard.ports.port import TICK_PERIOD
from meta_agent_ros.guard.run import Run
from meta_agent_ros.hardware.control.guarded import GuardedModel, GuardedStep
from meta_agent_ros.hardware.control.settings import ControllerSettings
from meta_agent_ros.hardware.control.terms import parameter_name, plain, term_bounds, with_terms
from meta_agent_ros.hardware.motion.grip import Grip, GripGoal
from meta_agent_ros.hardware.motion.outcome import CANCELLED
from meta_agent_ros.hardware.motion.readings import JointState, SensorReading
from meta_agent_ros.hardware.motion.states import JointStates
from meta_agent_ros.hardware.motion.tool_goal import ToolGoal
from meta_agent_ros.hardware.motion.trajectory import Array, Trajectory
from meta_agent_ros.hardware.profile import HardwareProfile, find_profile, load_profile
from meta_agent_ros.hardware.profile.controller import Gains
from meta_agent_ros.robot.following import Following
from meta_agent_ros.robot.protocol import WATCH_PERIOD, Motion, Watch, arm_joints, stream_controller
from meta_agent_ros.robot.recorder import Recorder, stream_reference
from meta_agent_ros.sim import base
from meta_agent_ros.sim.controller import SimulatedController
from meta_agent_ros.sim.gripper_controller import GripperController
from meta_agent_ros.sim.settings import SimSettings, load_sim_settings
from meta_agent_ros.sim.simulator import REPORT_PERIOD, SCAN_PERIOD, Simulator
from meta_agent_ros.validation.hooks import HookChain
from meta_agent_ros.validation.verdict import ACCEPTED, Verdict

_COMMANDER = "in-process"


class _Wiring:
    """Carries the guard's outputs to the simulator, and keeps a list of them."""

    def __init__(self, simulator: Simulator) -> None:
        self._simulator = simulator
        self.tunable_controller: Callable[[str], str] = simulator.profile.tunable_controller
        self.sent: list[tuple[str, Trajectory | Sequence[float]]] = []

    def is_heard(self, controller: str) -> bool:
        joints = self._simulator.joints
        if self._simulator.profile.controllers[controller].is_guarded:
            return bool(joints and controller in joints.controllers.guarded)
        return True

    def send_trajectory(self, controller: str, trajectory: Trajectory) -> None:
        self.sent.append((controller, trajectory))
        if self._simulator.joints:
            delay = trajectory.stamp and trajectory.stamp - self._simulator.time
            self._simulator.joints.controllers.follow(controller, trajectory, delay)

    def abort_goals(self, controller: str, stop: Trajectory) -> None:
        """The simulated controllers have no actions."""

    def send_values(self, controller: str, values: Sequence[float]) -> None:
        self.sent.append((controller, values))
        self._simulator.command(controller, values)

    def send_step(self, controller: str, step: GuardedStep) -> None:
        assert self._simulator.joints
        self.sent.append((controller, step.values))
        self._simulator.joints.controllers.take_step(controller, step)

    def send_model(self, controller: str, model: GuardedModel) -> None:
        assert self._simulator.joints
        self._simulator.joints.controllers.guarded[controller].new_model = model

    def gripper(self, controller: str) -> GripperController:
        assert self._simulator.joints
        return self._simulator.joints.controllers.gripper(controller)

    def read_gains(self, joint: str, done: Callable[[Gains | str], None]) -> None:
        joints = self._simulator.joints
        name = self.tunable_controller(joint)
        if joints and joint in joints.controllers.loaded[name].pids:
            settings = joints.controllers.loaded[name].settings
            terms = term_bounds(self._simulator.profile.controllers[name].gains[joint])
            values = {term: settings.get(parameter_name(joint, term), None) for term in terms}
            lacking = [term for term, value in values.items() if value is None]
            gains = with_terms(joints.controllers.gains(joint, name), tuple(values.items()))
            done(f"{name} has no {lacking[0]}" if lacking else gains)
        elif joints and not joints.controllers.loaded[name].settings.uses_gains:
            done(f"{name} commands positions, so its gains have no effect")
        else:
            done(f"the simulator's settings give {joint} no gains")

    def write_gains(self, joint: str, gains: Gains, done: Callable[[str], None]) -> None:
        assert self._simulator.joints
        self._simulator.joints.controllers.set_gains(joint, gains, self.tunable_controller(joint))
        done("")


class SimulatedRobot:
    """Time passes only during a call. `simulator.violations()` judges the true motion."""

    is_simulated = True

    def __init__(
        self,
        profile: HardwareProfile,
        settings: SimSettings | None = None,
        hooks: HookChain | None = None,
    ) -> None:
        self.profile = profile = completed(profile)
        self.profile_path: Path | None = None
        self.simulator = Simulator(profile, settings or SimSettings())
        self._wiring = _Wiring(self.simulator)
        self.sent = self._wiring.sent
        self._reports: list[str] = []
        self.guard = Guard(
            profile,
            self.now,
            self._wiring,
            hooks,
            self._report,
        )
        self._wiring.tunable_controller = self.guard.tunable_controller
        for name, loaded in self._controllers().items():
            self.guard.robot_state.controllers[name].settings = loaded.settings
        self._guarded = self.simulator.joints.controllers.guarded if self.simulator.joints else {}
        for guarded in self._guarded.values():
            guarded.take_limits(loop_limits(profile))
        self._lock = threading.RLock()
        self._states = JointStates.of(profile)  # as a client hears them, false ones too
        self._recorder = Recorder(())
        self._halt_reason = ""
        self.wait(SCAN_PERIOD + self.simulator.period)

    @classmethod
    def load(cls, name_or_path: Path | str, hooks: HookChain | None = None) -> "SimulatedRobot":
        """From a profile and the simulator settings beside it."""
        path = find_profile(name_or_path)
        robot = cls(load_profile(path), load_sim_settings(path), hooks)
        robot.profile_path = path.absolute()
        return robot

    def now(self) -> float:
        return self.simulator.time

    def wait(self, seconds: float) -> None:
        """Let simulated time pass."""
        for _ in range(round(seconds / self.simulator.period)):
            self._cycle()

    def state(self) -> dict[str, JointState]:
        return self._states.fresh(self.now())

    def sensors(self) -> dict[str, SensorReading]:
        return dict(self.guard.robot_state.sensors)

    def base_pose(self) -> list[float]:
        """x, y and heading, as its odometry would give them."""
        assert self.simulator.base
        return list(self.simulator.base.pose.tolist())

    def stop_reason(self) -> str:
        return self.guard.supervisor.stop_reason

    def validate(self, trajectory: Trajectory, *, exact: bool = False) -> Verdict:
        with self._lock:
            return self._submit(trajectory, exact, dry_run=True).verdict

    def execute(
        self,
        trajectory: Trajectory,
        *,
        settle: float = 0.0,
        watch: Watch | None = None,
        exact: bool = False,
    ) -> Motion:
        return self._run(
            lambda: self._submit(trajectory, exact), trajectory.joints, trajectory, settle, watch
        )

    def move(
        self, targets: Mapping[str, float], *, speed: float = 0.5, watch: Watch | None = None
    ) -> Motion:
        return self._run(
            lambda: self.guard.move(targets, speed, _COMMANDER), tuple(targets), None, 0, watch
        )

    def move_tool(
        self, goal: ToolGoal, *, speed: float = 0.5, watch: Watch | None = None
    ) -> Motion:
        send = partial(self.guard.move_tool, goal, speed, _COMMANDER)
        return self._run(send, arm_joints(self.profile), None, 0, watch)

    def stream(
        self,
        controller: str,
        rows: Array,
        *,
        settle: float = 0.0,
        watch: Watch | None = None,
        exact: bool = False,
    ) -> Motion:
        settings, origin = stream_controller(self.profile, controller), self.now()
        self._begin(settings.joints)
        sent_at: list[float] = []
        self._recorder.start(origin, stream_reference(rows, sent_at) if settings.joints else None)
        verdict, reason = ACCEPTED, ""
        for index, row in enumerate(np.asarray(rows).tolist(), 1):
            with self._lock:
                if reason := self._halt_reason:
                    break
                verdict = self.guard.stream(controller, row, exact=exact)
            sent_at.append(self.now() - origin)
            due = origin + index / settings.command_rate
            if reason := self._pass(due, watch) if verdict.accepted else verdict.message:
                break
        if settings.goes_on_to_target and not (exact or reason):
            reason = self._follow(lambda: controller not in self.guard.supervisor.moving(), watch)
        with self._lock:
            self.guard.supervisor.halt(reason, controllers=(controller,))
        return self._finish(verdict, reason or self._pass(self.now() + settle, watch))

    def grip(
        self, controller: str, goal: GripGoal, watch: Callable[[], str | None] | None = None
    ) -> Grip:
        with self._lock:
            self._begin(())
            run = self.guard.grip(controller, goal)
        while run.outcome is None:
            self._cycle()
            if watch and (reason := watch()):
                self.halt(reason)
        grip = run.feedback if isinstance(run.feedback, Grip) else Grip(math.nan, math.nan)
        return grip._replace(failure=run.reason)

    def gains(self, joint: str) -> Gains:
        self.profile.tunable_controller(joint)
        answers: list[Gains | str] = []
        self._wiring.read_gains(joint, answers.append)
        if isinstance(answers[0], str):
            raise RobotError(answers[0])
        return plain(answers[0])

    def tunable_controller(self, joint: str) -> tuple[str, ControllerSettings]:
        name = self.guard.tunable_controller(joint)
        return name, self._controllers()[name].settings

    def lease_gains(self, joint: str, gains: Gains) -> Verdict:
        return self._ask(partial(self.guard.lease_gains, joint, gains, _COMMANDER))

    def commit_gains(self, joint: str) -> Verdict:
        with self._lock:
            return self.guard.leases.commit(joint, _COMMANDER)

    def release_gains(self, joint: str) -> None:
        self._ask(partial(self.guard.release_gains, joint, _COMMANDER))

    def halt(self, reason: str) -> None:
        with self._lock:
            self._halt_reason = reason
            self.guard.supervisor.halt(reason, controllers=tuple(self.profile.controllers))

    def stop(self, reason: str) -> None:
        with self._lock:
            self.guard.supervisor.stop(reason)

    def _controllers(self) -> dict[str, SimulatedController]:
        return self.simulator.joints.controllers.loaded if self.simulator.joints else {}

    def _report(self, controller: str, verdict: Verdict) -> None:
        if any(finding.quantity != "arrival" for finding in verdict.violations):
            self._reports.append(verdict.message)

    def _ask(self, request: Callable[[Reply], None]) -> Verdict:
        answers: list[Verdict] = []
        with self._lock:
            request(answers.append)
        while not answers:
            self._cycle()
        return answers[0]

    def _submit(self, trajectory: Trajectory, exact: bool, dry_run: bool = False) -> Run:
        return self.guard.submit(
            trajectory, hold_others=True, commander=_COMMANDER, dry_run=dry_run, exact=exact
        )

    def _begin(self, joints: Sequence[str]) -> None:
        self._recorder, self._halt_reason = Recorder(joints), ""
        self._reports.clear()

    def _run(
        self,
        send: Callable[[], Run],
        joints: Sequence[str],
        asked: Trajectory | None,
        settle: float,
        watch: Watch | None,
    ) -> Motion:
        with self._lock:
            self._begin(joints)
            run = send()
        if run.outcome is not None or not run.trajectory or not run.curve:
            return Motion(run.verdict, False, run.reason, self._recorder.recording())
        following = Following(self._recorder, settle)

        def is_over() -> bool:
            if not self._recorder.started and (run.under_way or run.outcome is not None):
                assert run.trajectory and run.curve
                sent = run.trajectory if run.is_rewritten or not asked else asked
                start = run.curve.state(0)[:, [run.trajectory.joints.index(j) for j in sent.joints]]
                following.begin(sent, start, run.started, run.trajectory.duration)
            if self._recorder.started and self.simulator.is_due(TICK_PERIOD):
                following.note(run.started, run.elapsed)
            return run.outcome is not None or following.has_settled(self.now())

        reason = self._follow(is_over, watch)
        is_over()
        if run.outcome is None and not reason:
            with self._lock:
                self.guard.cancel(run)
        outcome = run.outcome or CANCELLED
        if following.was_cut_short(outcome, self.now()):
            reason = reason or outcome.reason
        reason = reason or self._pass(min(following.settled_at, self.now() + settle), watch)
        shortfall = "" if reason else following.shortfall(outcome, self.profile, self.state())
        return self._finish(run.verdict, reason or shortfall, bool(shortfall))

    def _finish(self, verdict: Verdict, reason: str, fell_short: bool = False) -> Motion:
        while self.guard.supervisor.moving():
            self._cycle()
        recording, self._recorder = self._recorder.recording(), Recorder(())
        return Motion(verdict, not reason, reason, recording, fell_short)

    def _pass(self, until: float, watch: Watch | None) -> str:
        return self._follow(lambda: self.now() >= until - 1e-9, watch)

    def _follow(self, is_over: Callable[[], bool], watch: Watch | None) -> str:
        """Run until it is over. Returns why it ended sooner."""
        while not is_over():
            self._cycle()
            if watch and self._recorder.started and self.simulator.is_due(WATCH_PERIOD):
                try:
                    reason = watch(self._recorder.recording())
                except BaseException:
                    self.halt("the watch raised")
                    raise
                if reason:
                    self.halt(reason)
            if self._halt_reason or self._reports:
                return self._halt_reason or self._reports[0]
        return ""

    def _cycle(self) -> None:
        simulator, robot_state = self.simulator, self.guard.robot_state
        with self._lock:
            sampled_at = self.now()
            for guarded in self._guarded.values():
                guarded.latched = bool(self.stop_reason())
            simulator.cycle()
            if simulator.joints and simulator.state_is_due():
                message = simulator.joints.state()
                for listener in robot_state.joints, self._states:
                    listener.update(*message, sampled_at)
                self._recorder.add(self._states.latest)
            if simulator.is_due(REPORT_PERIOD):
                self._read_controllers(sampled_at)
                if simulator.base:
                    linear, angular, *sideways = simulator.base.velocity.tolist()
                    robot_state.take_odometry(linear, angular, self.now(), *sideways)
            if simulator.is_due(SCAN_PERIOD):
                self._read_sensors()
            if simulator.is_due(TICK_PERIOD):
                self.guard.supervisor.heartbeat(_COMMANDER)
                self.guard.supervisor.tick()
            if (period := self.guard.streams.period) and simulator.is_due(period):
                self.guard.streams.smooth()

    def _read_controllers(self, stamp: float) -> None:
        if not self.simulator.joints:
            return
        controllers, statuses = (
            self.simulator.joints.controllers,
            self.guard.robot_state.controllers,
        )
        for name in controllers.loaded:
            statuses[name].lifecycle = "active" if name in controllers.active else "inactive"
        for name, report in controllers.reports(stamp).items():
            statuses[name].take(report)
        for name, state in controllers.guarded_states().items():
            statuses[name].guarded, statuses[name].guarded_at = state, stamp

    def _read_sensors(self) -> None:
        robot_state, mobile = self.guard.robot_state, self.simulator.base
        for name, value in self.simulator.sensors.items():
            robot_state.sensors[name] = SensorReading(value, self.now())
        for index, scanner in enumerate(self.profile.scanners):
            assert mobile
            step, ranges = 2 * math.pi / base.RAYS, mobile.scan(scanner)
            robot_state.scans[index] = Scan.of(
                scanner, ranges, -math.pi, step, base.RANGE_MIN, math.inf, self.now()
            )
