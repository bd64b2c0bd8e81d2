"""The figures of `status` and `watch`, as topics. Nothing is worked out until someone listens."""

import json
import math
import time
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from rclpy.serialization import deserialize_message
from sensor_msgs.msg import JointState
from std_msgs.msg import Bool, Float64, String

from meta_agent_ros.guard.margins import least_clearance, margins
from meta_agent_ros.hardware.motion.messages import reading_of
from meta_agent_ros.hardware.motion.states import JointStates
from meta_agent_ros.hardware.profile import HardwareProfile
from meta_agent_ros.recordings.heard import Heard
from meta_agent_ros.ros.convert import time_message
from meta_agent_ros.ros.message_types import command_topic, message_class
from meta_agent_ros.ros.runtime import steady_timer
from meta_agent_ros.validation.verdict import ACCEPTED

_PERIOD = 0.1
_RECENT = 1.5  # seconds for which a message still says what is going on
_TOPICS = {"overview": String, "margins": JointState, "clearance": Float64, "latched": Bool}


class Overview:
    def __init__(self, node: Any, profile: HardwareProfile, latest: Mapping[str, Heard]) -> None:
        """`latest` has each topic's last message, packed."""
        self._node, self._profile, self._latest = node, profile, latest
        self._limits = profile.limits
        self._publishers = {
            name: node.create_publisher(kind, f"guard/{name}", 1) for name, kind in _TOPICS.items()
        }
        self._states, self._read_at = JointStates.of(profile), dict[str, float]()
        self._changes: dict[str, str] = {}  # by controller
        steady_timer(node, _PERIOD, self._publish)

    @cached_property
    def _body(self) -> Any:
        from meta_agent_ros.guard.checks.body import Body

        profile = self._profile
        return Body(profile, profile.urdf) if profile.urdf and profile.collision else None

    def _recent(self, topic: str, unpacked: bool = True) -> Heard | None:
        heard = self._latest.get(self._node.resolve_topic_name(topic))
        if not heard or time.time() - heard.time > _RECENT:
            return None
        if unpacked:
            return heard._replace(
                message=deserialize_message(heard.message, message_class(heard.type))
            )
        return heard

    def _publish(self) -> None:
        wanted = {name for name, each in self._publishers.items() if each.get_subscription_count()}
        if not wanted or not (heard := self._recent("guard/status")):
            return
        status, states, nearest = heard.message, self._joint_states(), None
        left = {name: margins(self._limits[name], *state) for name, state in states.items()}
        pose = {name: state[0] for name, state in states.items()}
        is_known = self._profile.commanded_joints <= pose.keys() and math.isfinite(
            sum(pose.values())
        )
        if wanted & {"clearance", "overview"} and is_known and self._body:
            nearest = least_clearance(self._body, pose)
        table = JointState(name=list(left))
        table.header.stamp = time_message(time.time())
        table.position, table.velocity, table.effort = (
            [m[i] for m in left.values()] for i in range(3)
        )
        overview = {
            "controllers": {n: self._controller(n, status) for n in self._profile.controllers},
            "joints": {name: {"state": states[name], "margins": left[name]} for name in left},
            "sensors": {
                name: reading_of(reading.message, sensor.field, 0.0).value
                for name, sensor in self._profile.sensors.items()
                if (reading := self._recent(sensor.topic))
            },
            "clearance": nearest and {"metres": nearest[0], "between": nearest[1]},
        }
        self._publishers["overview"].publish(String(data=json.dumps(overview)))
        self._publishers["margins"].publish(table)
        self._publishers["clearance"].publish(Float64(data=nearest[0] if nearest else math.nan))
        self._publishers["latched"].publish(Bool(data=bool(status.stop_reason)))

    def _joint_states(self) -> dict[str, list[float]]:
        """Position, velocity and effort. Each publisher may send only some of the joints."""
        safety = self._profile.safety
        for topic in safety.joint_states:
            if (heard := self._recent(topic)) and heard.time > self._read_at.get(heard.topic, 0.0):
                self._read_at[heard.topic] = heard.time
                heard.message.header.stamp = time_message(heard.time)  # it may be on /clock
                self._states.take(heard.message, heard.time, safety.joint_prefixes.get(topic))
        latest = self._states.latest
        fresh = (n for n in self._limits if n in latest and time.time() - latest[n].time < _RECENT)
        return {name: list(latest[name][:3]) for name in fresh}

    def _controller(self, name: str, status: Any) -> dict[str, Any]:
        is_moving, verdict = name in status.moving, self._recent("guard/verdicts")
        topics = [command_topic(name), command_topic(name, exact=True)]
        topics += ["guard/heartbeat"] * is_moving  # of a client that sent a goal
        sender = next((h.sender for t in topics if (h := self._recent(t, unpacked=False))), "")
        outside = self._recent(self._profile.controllers[name].topic, unpacked=False)
        guard = self._node.get_fully_qualified_name().removesuffix("_recorder")
        if outside and not outside.sender.startswith(guard):
            sender = f"{outside.sender}, around the guard"
        if (
            verdict
            and verdict.message.controller == name
            and verdict.message.message != ACCEPTED.message
        ):
            said = "" if verdict.message.accepted else "rejected: "
            self._changes[name] = said + verdict.message.message
        elif not is_moving or (verdict and verdict.message.controller == name):
            self._changes.pop(name, None)
        return {"moving": is_moving, "sender": sender, "change": self._changes.get(name, "")}
