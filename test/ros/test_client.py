import uuid

import pytest

from meta_agent_ros.errors import RobotError


@pytest.fixture
def forgetful(ros):
    """A node whose service never answers its first request, and the list of its requests."""
    from std_srvs.srv import Trigger

    from meta_agent_ros.ros.client import ros_session

    asked = []

    def answer(request, response):
        asked.append(request)
        if len(asked) == 1:
            raise RuntimeError("no answer")
        response.success = True
        return response

    with ros_session(f"/test_{uuid.uuid4().hex[:8]}") as node:
        node.create_service(Trigger, "ask", answer)
        yield node, asked


def test_repeatable_request_is_sent_until_it_is_answered(forgetful):
    from std_srvs.srv import Trigger

    from meta_agent_ros.ros.client import call_service

    node, asked = forgetful
    assert call_service(node, Trigger, "ask", timeout=60, repeatable=True).success
    assert len(asked) > 1


def test_any_other_request_is_sent_once(forgetful):
    from std_srvs.srv import Trigger

    from meta_agent_ros.ros.client import call_service

    node, asked = forgetful
    assert node.create_client(Trigger, "ask").wait_for_service(60)
    with pytest.raises(RobotError, match="did not answer"):
        call_service(node, Trigger, "ask", timeout=1.5)
    assert len(asked) <= 1
