"""What only a person does. No tool of the model leads here."""

from typing import Any

from std_srvs.srv import Trigger

import meta_agent_ros.srv as srv
from meta_agent_ros.errors import RobotError
from meta_agent_ros.ros.client.session import call_service, ros_session, wait_until

# rclpy does not start if it cannot create its log file, as on a full disk.
_NO_LOG_FILE = ["--ros-args", "--disable-external-lib-logs"]


def stop_and_watch(namespace: str, timeout: float) -> tuple[str, str]:
    """The reason of the latch, and why the robot was not seen at rest in time, if it was not."""
    with ros_session(namespace, _NO_LOG_FILE) as node:
        reason = _stop(node)

        def unrest() -> str:
            answer = call_service(node, Trigger, "guard/at_rest", repeatable=True)
            return "" if answer.success else str(answer.message)

        return reason, "" if wait_until(lambda: not unrest(), timeout) else unrest()


def _stop(node: Any) -> str:
    request = srv.Stop.Request(reason="by the operator")
    try:
        return str(call_service(node, srv.Stop, "guard/stop", request, repeatable=True).stop_reason)
    except RobotError as error:
        remedy = "If it has died, its backup has braked. If in doubt, press the e-stop"
        raise RobotError(f"{error} {remedy}") from error


def reset_robot(namespace: str) -> str:
    """Why the stop stays latched, or an empty string."""
    with ros_session(namespace) as node:
        response = call_service(node, Trigger, "guard/reset")
        return "" if response.success else str(response.message)
