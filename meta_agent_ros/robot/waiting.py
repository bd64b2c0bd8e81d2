"""Lets time pass on a robot, whether it is real or simulated in this process."""

import time
from collections.abc import Callable

from meta_agent_ros.callbacks import never
from meta_agent_ros.robot.protocol import WATCH_PERIOD, Robot

_CALM_LOOKS = 4  # a swinging joint is still for a moment


def pause(robot: Robot, seconds: float = WATCH_PERIOD) -> None:
    """An in-process simulator keeps its own time, which passes only in its `wait`."""
    getattr(robot, "wait", time.sleep)(seconds)


def settle(robot: Robot, timeout: float, cancelled: Callable[[], object] = never) -> None:
    """Wait for rest: a joint lags its command, and a move begun meanwhile may fail."""
    profile, calm = robot.profile, 0
    for _ in range(round(timeout / WATCH_PERIOD)):
        states = robot.state().items()
        moving = any(abs(s.velocity) > profile.rest_velocity(name) / 2 for name, s in states)
        calm = 0 if moving else calm + 1
        if calm > _CALM_LOOKS or cancelled():
            return
        pause(robot)
