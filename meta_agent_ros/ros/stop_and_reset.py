"""What only a person does. No tool of the model leads here."""

from std_srvs.srv import Trigger

import meta_agent_ros.srv as srv
from meta_agent_ros.ros.client import call_service, ros_session


def stop_robot(namespace: str) -> str:
    with ros_session(namespace) as node:
        request = srv.Stop.Request(reason="by the operator")
        return str(call_service(node, srv.Stop, "guard/stop", request, repeatable=True).stop_reason)


def reset_robot(namespace: str) -> str:
    """Why the stop stays latched, or an empty string."""
    with ros_session(namespace) as node:
        response = call_service(node, Trigger, "guard/reset")
        return "" if response.success else str(response.message)
