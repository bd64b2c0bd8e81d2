"""A node's connection to the guard, shared by all of its RosRobots."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from rclpy.parameter import Parameter
from sensor_msgs.msg import JointState
from std_msgs.msg import String

import meta_agent_ros.action as action
import meta_agent_ros.msg as msg
import meta_agent_ros.srv as srv
from meta_agent_ros.errors import InputError, RobotError
from meta_agent_ros.hardware.motion.messages import reading_of
from meta_agent_ros.hardware.motion.readings import SensorReading
from meta_agent_ros.hardware.motion.states import JointStates
from meta_agent_ros.hardware.profile import HardwareProfile
from meta_agent_ros.robot.recorder import Recorder
from meta_agent_ros.ros.client.session import (
    DISCOVERY_TIMEOUT,
    UNDISCOVERED_NODE,
    Actions,
    call,
    get_parameters,
    wait_until,
)
from meta_agent_ros.ros.message_types import command_topic, message_class
from meta_agent_ros.ros.runtime import LATCHED, any_publisher, clock_of, steady_timer

_HEARTBEAT_PERIOD = 0.1
_GUARD_SILENCE = 3.0  # after which the guard counts as gone
_FIRST_STATE_TIMEOUT = 5.0


class GuardLink:
    """The guard may start later than this, and may restart with another profile.

    With `follow_clock`, the node takes on the guard's `use_sim_time`. That is for a terminal's
    command, which is not launched with the robot, so that nothing else tells it of /clock.
    """

    def __init__(self, node: Any, follow_clock: bool = False) -> None:
        self.node, self._follow_clock = node, follow_clock
        self.now = clock_of(node)
        self.status: Any = None
        self.profile_path: Path | None = None
        self.states = JointStates((), 1.0)
        self.sensors: dict[str, SensorReading] = {}
        self.command_publishers: dict[str, Any] = {}
        self.exact_publishers: dict[str, Any] = {}
        self.commanders: set[str] = set()
        self.recorders: set[Recorder] = set()
        self.verdict_listeners: set[Callable[[Any], None]] = set()
        self.execute = Actions(node, action.ExecuteTrajectory, "guard/execute_trajectory")
        self.execute_exact = Actions(
            node, action.ExecuteTrajectory, "guard/exact/execute_trajectory"
        )
        self.grippers: dict[str, Actions] = {}
        self.move = Actions(node, action.MoveJoints, "guard/move_joints")
        self.move_tool = Actions(node, action.MoveTool, "guard/move_tool")
        self.validate = node.create_client(srv.ValidateCommand, "guard/validate_command")
        self.validate_exact = node.create_client(
            srv.ValidateCommand, "guard/exact/validate_command"
        )
        self.gains = node.create_client(srv.ManageGains, "guard/gains")
        self.terms = node.create_client(srv.LeaseTerms, "guard/lease_terms")
        self.halt = node.create_client(srv.Halt, "guard/halt")
        self.stop = node.create_client(srv.Stop, "guard/stop")
        self._get_profile = node.create_client(srv.GetProfile, "guard/get_profile")
        self._heartbeat = node.create_publisher(String, "guard/heartbeat", 10)
        self._profile: HardwareProfile | None = None
        self._profile_hash = ""
        self._heard_at = -_GUARD_SILENCE
        self._subscribed: set[object] = set()
        self._lock = threading.Lock()
        node.create_subscription(msg.GuardStatus, "guard/status", self._take_status, LATCHED)
        node.create_subscription(msg.Verdict, "guard/verdicts", self._take_verdict, 100)
        steady_timer(node, _HEARTBEAT_PERIOD, self._beat)

    @property
    def connected(self) -> bool:
        return time.monotonic() - self._heard_at < _GUARD_SILENCE

    def profile(self, timeout: float = DISCOVERY_TIMEOUT) -> HardwareProfile:
        """The guard's own profile. This waits for the guard, so not on the spinning thread."""
        with self._lock:
            if not wait_until(lambda: self.connected, timeout):
                raise RobotError(f"no guard is running in {self.node.get_namespace()}")
            if self._profile is None or self._profile_hash != self.status.profile_hash:
                response = call(self._get_profile, srv.GetProfile.Request(), repeatable=True)
                if self._follow_clock:
                    self._adopt_clock()
                self._adopt(HardwareProfile.model_validate_json(response.profile_json))
                self._profile_hash, self.profile_path = response.profile_hash, Path(response.path)
            assert self._profile
            return self._profile

    def _adopt_clock(self) -> None:
        node, status = self.node, self.node.resolve_topic_name("guard/status")

        def guards() -> list[str]:
            names = (each.node_name for each in node.get_publishers_info_by_topic(status))
            return [name for name in names if name != UNDISCOVERED_NODE]

        if node.get_parameter("use_sim_time").value or not wait_until(guards, _FIRST_STATE_TIMEOUT):
            return
        with suppress(RobotError):  # on the wrong clock, every state is stale and nothing moves
            told = get_parameters(node, guards()[-1], ["use_sim_time"], _FIRST_STATE_TIMEOUT)
            if any(value.bool_value for value in told):
                node.set_parameters([Parameter("use_sim_time", value=True)])
                self.now = clock_of(node)
                wait_until(self.now, _FIRST_STATE_TIMEOUT)

    def _adopt(self, profile: HardwareProfile) -> None:
        self._profile = profile
        self.states = JointStates.of(profile)
        for topic in profile.safety.joint_states if profile.joints else ():
            self._subscribe(JointState, topic, partial(self._take_joints, topic))
        for name, sensor in profile.sensors.items():
            callback = partial(self._take_sensor, name)
            self._subscribe(message_class(sensor.type), sensor.topic, callback, name)
        self.command_publishers = self.exact_publishers = self._publishers(profile, exact=False)
        if profile.adapts:
            self.exact_publishers = self._publishers(profile, exact=True)
        for name, controller in profile.controllers.items():
            if controller.kind == "gripper" and name not in self.grippers:
                with suppress(InputError):  # without control_msgs
                    kind = message_class(controller.message_type)
                    self.grippers[name] = Actions(self.node, kind, f"guard/{name}/gripper_cmd")
        wanted = profile.commanded_joints
        wait_until(
            lambda: (
                wanted <= self.states.latest.keys()
                and profile.sensors.keys() <= self.sensors.keys()
            ),
            _FIRST_STATE_TIMEOUT,
        )

    def _publishers(self, profile: HardwareProfile, exact: bool) -> dict[str, Any]:
        create = self.node.create_publisher
        return {
            name: create(message_class(controller.message_type), command_topic(name, exact), 10)
            for name, controller in profile.controllers.items()
            if controller.is_streamed
        }

    def _subscribe(self, message_type: Any, topic: str, callback: Any, name: str = "") -> None:
        if (topic, name) not in self._subscribed:
            self._subscribed.add((topic, name))
            self.node.create_subscription(message_type, topic, callback, any_publisher(500))

    def _take_status(self, status: Any) -> None:
        self.status, self._heard_at = status, time.monotonic()

    def _take_verdict(self, verdict: Any) -> None:
        for listener in tuple(self.verdict_listeners):
            listener(verdict)

    def _take_joints(self, topic: str, message: Any) -> None:
        assert self._profile
        self.states.take(message, self.now(), self._profile.safety.joint_prefixes.get(topic))
        for recorder in tuple(self.recorders):
            recorder.add(self.states.latest)

    def _take_sensor(self, name: str, message: Any) -> None:
        if self._profile and (sensor := self._profile.sensors.get(name)):
            self.sensors[name] = reading_of(message, sensor.field, self.now())

    def _beat(self) -> None:
        for commander in tuple(self.commanders):
            self._heartbeat.publish(String(data=commander))
