"""Calls between the guard's processes, and the transport that its nodes choose."""

import os
import socket
import threading

import numpy as np
import pytest

pytest.importorskip("rclpy")

from rclpy.utilities import get_rmw_implementation_identifier

from meta_agent_ros.ros.guard.messages import Beat, Ping
from meta_agent_ros.ros.guard.rpc import NO_ANSWER, Rpc
from meta_agent_ros.ros.transport import replaceable_transport

PROFILES = "FASTRTPS_DEFAULT_PROFILES_FILE"


def test_answer_is_the_result_or_a_rejection():
    ours, theirs = socket.socketpair()
    Rpc(theirs, {Beat: lambda array: 2 * array, Ping: lambda: 1 / 0})
    rpc, big = Rpc(ours, {}), np.arange(1e6).reshape(1000, -1)
    assert (rpc.ask(Beat(big.T)).result(30) == 2 * big.T).all()
    assert "ZeroDivisionError" in rpc.ask(Ping()).result(30).message


def test_questions_to_a_process_that_has_gone_are_rejected():
    ours, theirs = socket.socketpair()
    closed = threading.Event()
    rpc = Rpc(ours, {}, on_close=closed.set)
    pending = rpc.ask(Ping())
    theirs.close()
    assert closed.wait(30) and pending.result(30) is rpc.ask(Ping()).result(30) is NO_ANSWER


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
