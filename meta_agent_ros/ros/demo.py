"""The demo: a simulated arm, its guard and the agent, used from a node of this process."""

import json
import os
import shutil
import tempfile
import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from std_srvs.srv import Trigger

from meta_agent_ros.errors import RobotError
from meta_agent_ros.events import Event, EventSink
from meta_agent_ros.hardware.motion.trajectory import Trajectory
from meta_agent_ros.hardware.profile import find_profile, load_profile
from meta_agent_ros.ros.bringup import Bringup, private_domain
from meta_agent_ros.ros.client.guard_link import GuardLink
from meta_agent_ros.ros.client.robot import RosRobot
from meta_agent_ros.ros.client.session import call_service, ros_session, wait_until
from meta_agent_ros.ros.client.tuning import request_tuning
from meta_agent_ros.store.database import Database
from meta_agent_ros.tuning.request import TuneRequest
from meta_agent_ros.tuning.result import TuneResult
from meta_agent_ros.validation.verdict import Verdict

PROFILE, JOINT = "bench_arm", "elbow"
_START_TIMEOUT = 300.0
# Seconds. No real robot is waiting, so the guard may sit out the stalls of a busy machine.
_LONG_TIMEOUT = 10.0


@dataclass(frozen=True)
class DemoOutcome:
    unsafe_command: Verdict
    tuning: TuneResult
    true_violations: list[str]

    @property
    def failure(self) -> str:
        if self.unsafe_command.accepted:
            return "the guard accepted the unsafe command"
        if self.true_violations:
            return "the simulated arm passed a limit"
        return "" if self.tuning.success else self.tuning.message + _if_busy()

    def to_dict(self) -> dict[str, Any]:
        return self.tuning.to_dict() | {
            "success": not self.failure,
            "unsafe_command": self.unsafe_command.to_dict(),
            "true_violations": self.true_violations,
        }


def run_demo(
    data_dir: Path | None, emit: EventSink, log: IO[Any] | None = None, bench: bool = False
) -> DemoOutcome:
    """The nodes' output goes to `log`, or else into the error if one of them fails.

    On the `bench`, the controllers are ros2_control's own.
    """
    with Database(data_dir) as database:
        data_dir = database.data_dir
    namespace = f"/demo_{uuid.uuid4().hex[:8]}"
    with (
        private_domain() as domain,
        tempfile.TemporaryDirectory() as scratch,
        tempfile.TemporaryFile("a+") as kept,
        Bringup(namespace, log=log or kept) as nodes,
    ):
        emit(Event("progress", f"Starting {PROFILE} on loopback, in ROS domain {domain}"))
        # On the simulator's clock, time stands still while the simulator waits for a processor.
        clock = {"use_sim_time": True}
        arm = {"profile": _with_long_timeouts(Path(scratch)), **clock}
        nodes.start("bench" if bench else "sim", arm)
        nodes.start("guard", arm | {"data_dir": data_dir})
        nodes.start("agent", {"data_dir": data_dir, **clock})
        try:
            with ros_session(namespace, ["--ros-args", "-p", "use_sim_time:=true"]) as node:
                link = GuardLink(node)
                truth = node.resolve_service_name("sim/true_motion")  # served once the arm rests
                wait_until(
                    lambda: (link.connected and node.count_services(truth)) or nodes.exited(),
                    _START_TIMEOUT,
                )
                return _use(RosRobot(link), node, emit)
        except RobotError as error:
            kept.seek(0)
            raise RobotError(f"{error}{_if_busy()}\n{kept.read()[-4000:]}".strip()) from error


def _with_long_timeouts(folder: Path) -> Path:
    profile = load_profile(PROFILE).model_dump(mode="json", exclude_defaults=True)
    profile["safety"] |= {"state_timeout": _LONG_TIMEOUT, "commander_timeout": _LONG_TIMEOUT}
    for sensor in profile["sensors"].values():
        sensor["timeout"] = _LONG_TIMEOUT
    (path := folder / f"{PROFILE}.yaml").write_text(json.dumps(profile), encoding="utf-8")
    shutil.copy(find_profile(PROFILE).with_suffix(".sim.yaml"), folder)
    return path


def _if_busy() -> str:
    load, cores = os.getloadavg()[0], len(os.sched_getaffinity(0))
    if load < cores:
        return ""
    return (
        f". The machine is busy, with a load of {load:.0f} on {cores} cores, which may be the"
        " cause: run the demo again with fewer other jobs. On a robot, raise safety.state_timeout"
        " and safety.commander_timeout in its profile"
    )


def _use(robot: RosRobot, node: Any, emit: EventSink) -> DemoOutcome:
    robot.wait_until_ready()
    target = robot.link.states.latest[JOINT].position + 1.0
    too_fast = Trajectory.from_arrays([JOINT], [0.2], [[target]], [[0.0]], [[0.0]])
    emit(Event("progress", f"Sending an unsafe command: turn the {JOINT} by 1 rad in 0.2 s"))
    verdict = robot.execute(too_fast, exact=True).verdict
    emit(Event("verdict", f"{'Accepted' if verdict.accepted else 'Refused'}: {verdict.message}"))
    emit(Event("progress", f"Calling agent/tune_joints for the {JOINT}"))
    tuning = request_tuning(node, TuneRequest((JOINT,)), emit)
    truth = json.loads(call_service(node, Trigger, "sim/true_motion", repeatable=True).message)
    return DemoOutcome(verdict, tuning, truth["violations"])
