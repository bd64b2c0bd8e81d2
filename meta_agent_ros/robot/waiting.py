"""Waits for a robot to come to rest."""

from collections.abc import Callable

from meta_agent_ros.callbacks import never
from meta_agent_ros.robot.protocol import WATCH_PERIOD, Robot

_STILL_LOOKS = 4  # a swinging joint is still for a moment


def settle(robot: Robot, timeout: float, cancelled: Callable[[], object] = never) -> None:
    """Wait for rest: a joint lags its command, and a move begun meanwhile may fail."""
    profile, still_looks = robot.profile, 0
    for _ in range(round(timeout / WATCH_PERIOD)):
        states = robot.state().items()
        moving = any(abs(s.velocity) > profile.rest_velocity(name) / 2 for name, s in states)
        still_looks = 0 if moving else still_looks + 1
        if still_looks > _STILL_LOOKS or cancelled():
            return
        robot.wait(WATCH_PERIOD)
