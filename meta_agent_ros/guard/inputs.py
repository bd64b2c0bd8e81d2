"""Feeds state, sensor and command messages to a guard, whether live or from a bag."""

from typing import Any

import numpy as np

from meta_agent_ros.guard.channels.trajectory.run import Run, refused
from meta_agent_ros.guard.checks.scan import Scan
from meta_agent_ros.guard.core import Guard
from meta_agent_ros.guard.judging import Judging
from meta_agent_ros.hardware.motion import messages
from meta_agent_ros.validation.verdict import ACCEPTED, RejectionError, Verdict


def take_sensor(guard: Guard, name: str, message: Any) -> None:
    field = guard.profile.sensors[name].field
    guard.senses.sensors[name] = messages.reading_of(message, field, guard.clock())


def take_scan(guard: Guard, message: Any) -> None:
    assert guard.profile.base and guard.profile.base.scanner
    guard.senses.scan = Scan.of(
        guard.profile.base.scanner,
        np.asarray(message.ranges, dtype=float),
        message.angle_min,
        message.angle_increment,
        message.range_min,
        messages.measured_at(message.header, guard.clock()),
    )


def take_odometry(guard: Guard, message: Any) -> None:
    twist, time = message.twist.twist, messages.measured_at(message.header, guard.clock())
    guard.senses.take_odometry(twist.linear.x, twist.angular.z, time)


def take_trajectory(guard: Judging, message: Any, controller: str = "", **options: Any) -> Run:
    try:
        trajectory = messages.trajectory_of(message)
    except RejectionError as error:
        return refused(error, controller)
    delay = messages.start_delay(message.header, guard.clock())
    return guard.submit(trajectory, controller, delay=delay, **options)


def take_streamed(
    guard: Guard, message: Any, controller: str, vetted: Verdict = ACCEPTED
) -> Verdict:
    try:
        messages.require_recent(message, guard.clock(), guard.profile.safety.command_timeout)
        values = messages.values_of(message, guard.profile.controllers[controller])
    except RejectionError as error:
        guard.refuse_stream(controller)
        return error.verdict
    return guard.stream(controller, values, vetted=vetted)
