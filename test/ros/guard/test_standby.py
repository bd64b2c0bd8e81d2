"""Wherever a freeze strikes the guard, it sends nothing until it has taken charge again."""

from types import SimpleNamespace

import pytest

pytest.importorskip("rclpy")

from simulated_arm import arm

from meta_agent_ros.guard.handover import memory_of
from meta_agent_ros.ros.guard import standby


class MovingGuard:
    """A guard in mid-motion, whose wall clock leaps on as it does in a freeze."""

    def __init__(self, monkeypatch):
        self.now, self.told, self._patch = 0.0, [], monkeypatch.setattr
        self._patch(standby, "time", SimpleNamespace(monotonic=lambda: self.now))
        robot = arm()
        self.guard = robot.guard
        assert self.guard.move({"elbow": 2.0}, speed=0.2).verdict.accepted
        robot.wait(0.5)
        wire = SimpleNamespace(tell=lambda *message: self.told.append(message))
        self.backup = SimpleNamespace(is_ready=True, handlers={}, wire=wire)
        self.outputs = SimpleNamespace()
        self.standby = standby.Standby(self.guard, self.backup, self.outputs)
        self.standby.beat()

    def freeze_once_in(self, owner, name):
        work = getattr(owner, name)

        def frozen(*arguments):
            self.now += 1.0
            self._patch(owner, name, work)
            return work(*arguments)

        self._patch(owner, name, frozen)

    def hand_back(self):
        self.backup.handlers["handback"](memory_of(self.guard))


@pytest.fixture
def moving(monkeypatch):
    return MovingGuard(monkeypatch)


@pytest.mark.parametrize("where", ["tick", "memory", "wire"])
def test_a_beat_does_not_cover_up_a_freeze(moving, where):
    places = {
        "tick": (moving.standby, "beat"),
        "memory": (standby, "memory_of"),
        "wire": (moving.backup.wire, "tell"),
    }
    assert not moving.outputs.is_muted()
    moving.freeze_once_in(*places[where])
    moving.standby.beat()
    assert moving.outputs.is_muted()
    moving.hand_back()
    assert not moving.outputs.is_muted() and moving.guard.supervisor.stop_reason == standby.FROZEN
    assert moving.told[-1][1].keys() == memory_of(moving.guard).keys()


def test_losing_the_backup_does_not_cover_up_a_freeze(moving):
    moving.now += 1.0
    moving.backup.is_ready = False
    moving.standby.beat()
    assert moving.outputs.is_muted()
    moving.standby.regain_charge()
    moving.now += 1.0
    moving.standby.regain_charge()
    assert not moving.outputs.is_muted() and moving.guard.supervisor.stop_reason == standby.FROZEN


def test_a_second_freeze_during_the_handback_is_noticed_too(moving):
    moving.now += 1.0
    moving.freeze_once_in(standby, "take_over")
    moving.hand_back()
    assert moving.outputs.is_muted()
    moving.backup.handlers["handback"](None)
    assert not moving.outputs.is_muted() and moving.guard.supervisor.stop_reason == standby.FROZEN
