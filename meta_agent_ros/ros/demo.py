"""The demo: a simulated arm, its guard and the agent, used from a node of this process."""

import json
import tempfile
import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from std_srvs.srv import Trigger

from meta_agent_ros.errors import RobotError
from meta_agent_ros.events import Event, EventSink
from meta_agent_ros.hardware.motion.trajectory import Trajectory
from meta_agent_ros.ros.bringup import Bringup, private_domain
from meta_agent_ros.ros.client import call_service, ros_session, wait_until
from meta_agent_ros.ros.guard_link import GuardLink
from meta_agent_ros.ros.robot import RosRobot
from meta_agent_ros.ros.tuning_client import request_tuning
from meta_agent_ros.store.database import Database
from meta_agent_ros.tuning.request import TuneRequest
from meta_agent_ros.tuning.result import TuneResult
from meta_agent_ros.validation.verdict import Verdict

PROFILE, JOINT = "bench_arm", "elbow"
_START_TIMEOUT = 60.0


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
        return "" if self.tuning.success else self.tuning.message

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
        tempfile.TemporaryFile("a+") as kept,
        Bringup(namespace, log=log or kept) as nodes,
    ):
        emit(Event("progress", f"Starting {PROFILE} on loopback, in ROS domain {domain}"))
        clock = {"use_sim_time": bench or None}
        nodes.start("bench" if bench else "sim", {"profile": PROFILE} | clock)
        nodes.start("guard", {"profile": PROFILE} | clock)
        nodes.start("agent", {"data_dir": data_dir} | clock)
        try:
            with ros_session(namespace, ["--ros-args", "-p", "use_sim_time:=true"] * bench) as node:
                link = GuardLink(node)
                truth = node.resolve_service_name("sim/true_motion")  # served once the arm rests
                wait_until(
                    lambda: (link.connected and node.count_services(truth)) or nodes.exited(),
                    _START_TIMEOUT,
                )
                return _use(RosRobot(link), node, emit)
        except RobotError as error:
            kept.seek(0)
            raise RobotError(f"{error}\n{kept.read()[-4000:]}".strip()) from error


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
