"""What `status`, `watch` and `incidents --save` ask of a running guard and its recorder."""

import json
import time
from typing import Any

from std_msgs.msg import String
from std_srvs.srv import Trigger

from meta_agent_ros import msg, srv
from meta_agent_ros.errors import RobotError
from meta_agent_ros.hardware.profile import HardwareProfile
from meta_agent_ros.ros.client.session import DISCOVERY_TIMEOUT, call_service, wait_until
from meta_agent_ros.ros.runtime import any_publisher

_SILENCE = 2.0  # seconds after which nothing is shown as if it still held
_RECORDER_FOUND = 3.0


class OverviewClient:
    def __init__(self, node: Any) -> None:
        self._heard: dict[str, tuple[float, Any]] = {}
        for kind, name in (msg.GuardStatus, "status"), (String, "overview"):

            def take(message: Any, name: str = name) -> None:
                self._heard[name] = time.monotonic(), message

            node.create_subscription(kind, f"guard/{name}", take, any_publisher(1))
        if not wait_until(lambda: self._fresh("status"), DISCOVERY_TIMEOUT):
            raise RobotError(f"no guard is running in {node.get_namespace()}")
        answer = call_service(node, srv.GetProfile, "guard/get_profile", repeatable=True)
        self.profile = HardwareProfile.model_validate_json(answer.profile_json)
        topic = node.resolve_topic_name("guard/overview")
        if wait_until(lambda: node.count_publishers(topic), _RECORDER_FOUND):
            wait_until(lambda: self._fresh("overview"), DISCOVERY_TIMEOUT)

    def read(self) -> dict[str, Any]:
        status, overview = self._fresh("status"), self._fresh("overview")
        found = {"robot": self.profile.name, "guard_heard": bool(status)}
        if status:
            found |= {"stop_reason": status.stop_reason, "shadow": status.shadow}
            found |= {"unready": list(status.unready), "gains_on_trial": list(status.leased)}
        return found | (json.loads(overview.data) if status and overview else {})

    def _fresh(self, name: str) -> Any:
        at, message = self._heard.get(name, (0.0, None))
        return message if time.monotonic() - at < _SILENCE else None


def request_incident(node: Any) -> str:
    """The id that it will have."""
    return str(call_service(node, Trigger, "guard/save_incident").message)
