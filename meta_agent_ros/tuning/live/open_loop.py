"""Records an experiment in which the loop to be tuned is open, as a log to design gains from.

It streams to a controller whose command is that loop's input. Nothing steers the output back, so
a small probe sizes the excitation, and either ends at the first sign of trouble.
"""

import csv
import math
import threading
import uuid
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from meta_agent_ros.errors import InputError, RobotError
from meta_agent_ros.events import EventSink, ignore_event
from meta_agent_ros.experience.store import ExperienceStore
from meta_agent_ros.hardware.motion.trajectory import Array
from meta_agent_ros.hardware.profile import HardwareProfile
from meta_agent_ros.recordings.series import Series
from meta_agent_ros.robot.protocol import Robot, fresh_values, stream_controller
from meta_agent_ros.robot.waiting import settle
from meta_agent_ros.tuning.identify.model import PoorDataError
from meta_agent_ros.tuning.live.excitation import DURATION, USUAL_SIZE, Excitation, is_wheel, sweep
from meta_agent_ros.tuning.live.joint import PROBE_SIZE
from meta_agent_ros.tuning.live.open_loop_watch import ENOUGH, OpenLoopWatch, SensorLog
from meta_agent_ros.tuning.live.rig import SETTLE_TIME
from meta_agent_ros.tuning.live.trace import Trace
from meta_agent_ros.tuning.live.trials import Bench, HaltedError
from meta_agent_ros.tuning.report.files import run_folder
from meta_agent_ros.tuning.request import check_size
from meta_agent_ros.validation.hooks import Action, HookChain, Stage

if TYPE_CHECKING:
    from meta_agent_ros.guard.checks.body import Body

MAX_DURATION = 600.0
JOINT_OUTPUTS = ("position", "velocity")
SENSOR_SHARE = 0.5  # of the way to a sensor's nearer limit, that the experiment aims to use
# The probe of an effort grows between these shares of what the load leaves of the limit...
LEAST_EFFORT, MOST_EFFORT = 0.001, 0.5
ENOUGH_PUSH = 0.3  # ...until the joint reaches this share of its acceleration limit.
ENOUGH_DRIFT = 0.25  # of the travel, or of the velocity limit, at which an effort is ended
_SLEW, _CLEARED = 0.3, 0.5  # a little less than a GuardedController allows
SWEEPS = 3
LOWEST_CYCLES, PROBE_CYCLES = 6, 30  # of the lowest frequency, in the sweep and in its probe


@dataclass(frozen=True)
class OpenLoopRequest:
    joint: str
    controller: str  # a streamed position, velocity or effort controller of the joint
    output: str = "position"  # or its velocity, or one of the profile's sensors
    duration: float = DURATION  # longer suits a slower loop
    require_approval: bool = False  # before the probe, and before the experiment
    size: float | None = None  # the top speed, as a share of the velocity limit

    def check(self, profile: HardwareProfile) -> None:
        """Raises InputError, before anything moves."""
        controller = stream_controller(profile, self.controller)
        check_size(self.size)
        if self.joint not in controller.joints:
            raise InputError(f"controller {self.controller} has no joint {self.joint}")
        if controller.kind == "effort" and len(controller.joints) > 1:
            raise InputError(f"in open loop, nothing would hold {self.controller}'s other joints")
        if self.output not in (known := (*JOINT_OUTPUTS, *profile.sensors)):
            raise InputError(f"output is {self.output!r}; expected {', '.join(known)}")
        if not DURATION <= self.duration <= MAX_DURATION:
            raise InputError(
                f"duration is {self.duration:g} s; expected {DURATION:g} to {MAX_DURATION:g} s"
            )


def record_open_loop(
    robot: Robot,
    request: OpenLoopRequest,
    *,
    experience: ExperienceStore,
    hooks: HookChain | None = None,
    emit: EventSink = ignore_event,
    cancelled: threading.Event | None = None,
    approve: Callable[[str], bool] | None = None,
) -> Path:
    """A CSV log with the columns time, input and output. No gains are changed."""
    request.check(robot.profile)
    shared = hooks or HookChain(), emit, cancelled or threading.Event(), approve
    bench = Bench(robot, experience, *shared, request.require_approval, uuid.uuid4().hex)
    given, output = _Experiment(bench, request).run()
    rows = [(t, value, "") for t, value in zip(*given, strict=True)]
    rows += [(t, "", value) for t, value in zip(*output, strict=True)]
    path = run_folder(experience.database.data_dir, bench.task_id) / "open_loop.csv"
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([("time", "input", "output"), *sorted(rows, key=lambda r: r[0])])
    return path


class _Experiment:
    def __init__(self, bench: Bench, request: OpenLoopRequest) -> None:
        self.bench, self.request, self.robot = bench, request, bench.robot
        profile, joint = self.robot.profile, request.joint
        self.controller = profile.controllers[request.controller]
        self.limits = profile.limits[joint]
        bench.check()
        of_joint = request.output in JOINT_OUTPUTS
        self.sensor = None if of_joint else SensorLog(self.robot, request.output)
        self.home = self._states("position")
        rate, self.slowed = self.controller.command_rate, request.duration / DURATION
        turns_freely = request.output == "velocity" and is_wheel(self.limits)
        size = request.size or (USUAL_SIZE if turns_freely else None)
        self.motion = Excitation.within(
            joint, self.limits, self.home[joint], rate * self.slowed, size
        )

    def run(self) -> tuple[Series, Series]:
        rate, duration = self.controller.command_rate, self.request.duration
        times = np.arange(0, duration + SETTLE_TIME * self.slowed, 1 / rate)
        if self.controller.kind != "effort":
            order = int(self.controller.kind == "velocity")
            signal = self.motion.sample(times / self.slowed)[order] / self.slowed**order
            (_, seen), size = self._try("probe", PROBE_SIZE * signal), 1.0
            if self.sensor and (swing := np.abs(seen.values - self.sensor.first).max(initial=0.0)):
                size = min(size, PROBE_SIZE * SENSOR_SHARE * self.sensor.room / swing)
            return self._try("experiment", size * signal)
        self._require_safe_hold()
        lowest = 2 * math.pi * LOWEST_CYCLES / duration
        top = max(self.motion.top / self.slowed, 2 * lowest)
        size = min(self._enough_effort(lowest), self._effort_that_passes_whole(top))
        # Gravity may carry the joint off and end it early, so each short part has every frequency.
        part = duration / SWEEPS
        signal = size * sweep(times[times < duration] % part, part, lowest, top)
        return self._try("experiment", signal, ENOUGH_DRIFT)

    @cached_property
    def _body(self) -> "Body | None":
        from meta_agent_ros.guard.checks.body import Body

        profile = self.robot.profile
        return Body(profile, profile.urdf) if profile.urdf else None

    def _require_safe_hold(self) -> None:
        """The guard ends an effort with the URDF's gravity, and drops any load beyond that."""
        joint, expected = self.request.joint, 0.0
        if body := self._body:
            state = self.robot.state()
            pose = {
                name: state[name].position if name in state else math.nan for name in body.joints
            }
            expected = body.gravity(pose).get(joint, 0.0)
        measured, hold = self._states("effort")[joint], self.controller.hold.get(joint)
        if hold and not abs(measured - expected) / hold.kp < ENOUGH_DRIFT * abs(self.motion.travel):
            raise RobotError(
                f"{joint} takes {measured:.3g} {self.limits.unit('effort')} to hold, but the guard"
                f" expects {expected:.3g}, so it would sag at the end; state the urdf and the"
                " workspace's payload in the profile"
            )

    def _effort_that_passes_whole(self, w: float) -> float:
        """A GuardedController slews what the URDF has not cleared, which would distort a sweep."""
        joint = self.request.joint
        if not self.controller.is_guarded:
            return math.inf
        inertia = _SLEW * self.controller.hold[joint].kd / w
        if self._body:
            pose = {name: state.position for name, state in self.robot.state().items()}
            own = self._body.inertia(pose, [joint]).item()
            inertia = max(inertia, _CLEARED * own)
        return inertia * (self.limits.max_acceleration or math.inf)

    def _enough_effort(self, w: float) -> float:
        """Neither inertia nor friction is known, so the amplitude grows until the joint answers."""
        room = (self.limits.max_effort or 0.0) - abs(self._states("effort")[self.request.joint])
        if not room > 0:
            raise RobotError("an effort experiment needs a measured effort, below max_effort")
        times = np.arange(0, PROBE_CYCLES * 2 * math.pi / w, 1 / self.controller.command_rate)
        sizes = room * np.geomspace(LEAST_EFFORT, MOST_EFFORT, len(times))
        given, _ = self._try("probe", sizes * np.cos(w * times), ENOUGH_DRIFT, ENOUGH_PUSH)
        return float(np.interp(given.time[-1], times, sizes))

    def _try(
        self, purpose: str, signal: Array, drift: float = math.inf, push: float = math.inf
    ) -> tuple[Series, Series]:
        """It ends well, if early, once the motion reaches the shares `drift` or `push`."""
        bench, joint, kind = self.bench, self.request.joint, self.controller.kind
        title = f"{joint}: open-loop {purpose} through {self.request.controller}"
        inputs = {"purpose": purpose, "controller": self.request.controller}
        action = Action("trial", joint, inputs, profile=self.robot.profile)
        travel = 1.5 * abs(self.motion.travel)
        bench.permit(title, action, f"up to {travel:.2g} {self.limits.unit()}")
        settle(self.robot, 5.0, bench.cancelled.is_set)
        rest = {"position": self.home, "velocity": dict.fromkeys(self.home, 0.0)}.get(kind)
        rows = np.tile(list((rest or self._states("effort")).values()), (len(signal), 1))
        rows[:, self.controller.joints.index(joint)] += signal
        start = self._states("position")[joint]
        watch = OpenLoopWatch(self.robot, joint, start, travel, self.sensor, drift, push)
        motion = self.robot.stream(
            self.request.controller,
            rows,
            watch=lambda seen: "cancelled" if bench.cancelled.is_set() else watch(seen),
            exact=True,
        )
        trace = Trace.of(motion.recording, joint, 0.0, self.request.output == "velocity")
        reason = "" if motion.reason == ENOUGH else motion.reason
        after = replace(action, outputs={"outcome": "failure" if reason else "neutral"})
        verdict = bench.hooked(Stage.AFTER, after, title)
        reason = reason or ("" if verdict.accepted else verdict.message)
        summary = f"{title}: {reason or 'recorded'}"
        outcome = "failure" if reason and not bench.cancelled.is_set() else "neutral"
        # Not of kind `trial`, whose failures are held against gains.
        bench.record(
            joint, kind="evaluation", summary=summary, outcome=outcome, failure_reason=reason
        )
        bench.say("trial", summary)
        if reason:
            raise HaltedError(summary)
        if math.isfinite(push) and motion.completed:
            raise PoorDataError(f"{joint} hardly moved, at half of the effort that it has to spare")
        # While the guard brakes, the input is no longer ours.
        ours = trace.time <= min(watch.elapsed, len(rows) / self.controller.command_rate)
        given, seen = (Series(trace.time[ours], x[ours]) for x in (trace.reference, trace.output))
        return given, self.sensor.drain() if self.sensor else seen

    def _states(self, quantity: str) -> dict[str, float]:
        return fresh_values(self.robot, self.controller.joints, quantity)
