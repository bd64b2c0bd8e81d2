"""Calls between the guard's processes, and the transport that its nodes choose."""

import os
import socket
import threading

import numpy as np
import pytest

pytest.importorskip("rclpy")

from rclpy.utilities import get_rmw_implementation_identifier

from meta_agent_ros.ros.guard.wire import NO_ANSWER, Wire
from meta_agent_ros.ros.transport import replaceable_transport

PROFILES = "FASTRTPS_DEFAULT_PROFILES_FILE"


def test_answer_is_the_result_or_a_rejection():
    ours, theirs = socket.socketpair()
    Wire(theirs, {"double": lambda array: 2 * array, "fail": lambda: 1 / 0})
    wire, big = Wire(ours, {}), np.arange(1e6).reshape(1000, -1)
    assert (wire.ask("double", big.T).result(30) == 2 * big.T).all()
    assert "ZeroDivisionError" in wire.ask("fail").result(30).message


def test_questions_to_a_process_that_has_gone_are_rejected():
    ours, theirs = socket.socketpair()
    closed = threading.Event()
    wire = Wire(ours, {}, on_close=closed.set)
    pending = wire.ask("anything")
    theirs.close()
    assert closed.wait(30) and pending.result(30) is wire.ask("more").result(30) is NO_ANSWER


@pytest.mark.skipif("fastrtps" not in get_rmw_implementation_identifier(), reason="needs Fast DDS")
def test_nodes_keep_to_loopback_without_shared_memory_unless_the_user_has_chosen(monkeypatch):
    before = dict(os.environ)
    with replaceable_transport() as joined:
        assert os.environ[PROFILES].endswith("fastdds_loopback.xml")
        joined()
        assert os.environ == before
    monkeypatch.setenv(PROFILES, "mine.xml")
    with replaceable_transport():
        assert os.environ == before | {PROFILES: "mine.xml"}
