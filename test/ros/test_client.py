import time
import uuid
from functools import partial

import pytest

from meta_agent_ros.errors import RobotError


@pytest.fixture
def forgetful(ros):
    """A node whose service never answers its first request, and the list of its requests."""
    from std_srvs.srv import Trigger

    from meta_agent_ros.ros.client.session import ros_session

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

    from meta_agent_ros.ros.client.session import call_service

    node, asked = forgetful
    assert call_service(node, Trigger, "ask", timeout=60, repeatable=True).success
    assert len(asked) > 1


def test_release_of_gains_is_sent_until_a_guard_answers(forgetful):
    """Until DDS misses a guard that was killed, requests go to it, and are lost."""
    from meta_agent_ros import srv
    from meta_agent_ros.ros.client.guard_link import GuardLink
    from meta_agent_ros.ros.client.robot import RosRobot

    node, asked = forgetful

    def answer(request, response):
        asked.append(request.operation)
        if len(asked) < 3:
            raise RuntimeError("no answer")
        response.verdict.accepted = True
        return response

    node.create_service(srv.ManageGains, "guard/gains", answer)
    RosRobot(GuardLink(node)).release_gains("elbow")
    assert asked[:3] == [srv.ManageGains.Request.RELEASE] * 3


def test_any_other_request_is_sent_once(forgetful):
    from std_srvs.srv import Trigger

    from meta_agent_ros.ros.client.session import call_service

    node, asked = forgetful
    assert node.create_client(Trigger, "ask").wait_for_service(60)
    with pytest.raises(RobotError, match="did not answer"):
        call_service(node, Trigger, "ask", timeout=1.5)
    assert len(asked) <= 1


@pytest.fixture
def serving(ros):
    """Makes a client, and a server that loses goals or is slow. Gives the goals that ran."""
    from rclpy.action import ActionServer

    from meta_agent_ros.action import MoveJoints
    from meta_agent_ros.ros.client.session import Actions, ros_session

    ran, namespace = [], f"/test_{uuid.uuid4().hex[:8]}"

    def execute(handle):
        ran.append(handle.request)
        handle.publish_feedback(MoveJoints.Feedback())
        time.sleep(0.2)
        handle.succeed()
        return MoveJoints.Result()

    def serve(loses=0, late=0.0, **options):
        heard = []

        class Unreliable(ActionServer):
            async def execute(self, taken):
                if "goal" in taken:
                    heard.append(taken)
                    if len(heard) <= loses:
                        return
                    time.sleep(late * (len(heard) == 1))
                await super().execute(taken)

        Unreliable(server, MoveJoints, "go", execute)
        return partial(Actions(client, MoveJoints, "go", **options).call, MoveJoints.Goal()), ran

    with ros_session(namespace) as server, ros_session(namespace) as client:
        yield serve


@pytest.mark.parametrize("trouble", [{"loses": 1}, {"late": 2.5}])
def test_goal_that_is_lost_or_answered_late_runs_once(serving, trouble):
    send, ran = serving(**trouble)
    send(timeout=60)
    time.sleep(0.5)
    assert len(ran) == 1


def test_goal_for_another_projects_server_is_sent_once(serving):
    send, ran = serving(loses=1, repeatable=False)
    with pytest.raises(RobotError, match="did not accept"):
        send(timeout=3)
    assert not ran


@pytest.mark.parametrize("result_is_there_first", [False, True])
def test_error_in_a_feedback_callback_reaches_the_caller(
    serving, monkeypatch, result_is_there_first
):
    def closed_terminal(_):
        raise BrokenPipeError

    if result_is_there_first:
        held_up = "meta_agent_ros.ros.client.session.Actions._servers"
        monkeypatch.setattr(held_up, lambda _: time.sleep(0.5) or set())
    send, _ = serving()
    with pytest.raises(BrokenPipeError):
        for _ in range(20):  # feedback is lost until the server has discovered the client
            send(closed_terminal, timeout=60)


def test_guard_that_is_slow_to_be_discovered_is_not_taken_for_restarted(arm_graph, monkeypatch):
    from rclpy.action import ActionClient

    find = ActionClient.wait_for_server
    monkeypatch.setattr(ActionClient, "wait_for_server", lambda *a: time.sleep(5.5) or find(*a))
    monkeypatch.setattr("meta_agent_ros.ros.client.robot._FEEDBACK_SILENCE", 5.0)
    assert arm_graph.robot.move({"waist": 0.1}).completed
