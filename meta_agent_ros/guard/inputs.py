"""Feeds state, sensor and command messages to a guard, whether live or from a bag."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from meta_agent_ros.guard.checks.scan import Scan
from meta_agent_ros.guard.core import Guard
from meta_agent_ros.guard.pipeline import Pipeline
from meta_agent_ros.guard.run import Run, refused
from meta_agent_ros.hardware.motion import messages
from meta_agent_ros.hardware.profile import HardwareProfile
from meta_agent_ros.validation.verdict import ACCEPTED, RejectionError, Verdict


def take_joints(guard: Guard, topic: str, message: Any) -> None:
    prefix = guard.profile.safety.joint_prefixes.get(topic)
    guard.robot_state.joints.take(message, guard.clock(), prefix)


def take_sensor(guard: Guard, name: str, message: Any) -> None:
    field = guard.profile.sensors[name].field
    guard.robot_state.sensors[name] = messages.reading_of(message, field, guard.clock())


def take_scan(guard: Guard, message: Any, scanner: int = 0) -> None:
    guard.robot_state.scans[scanner] = Scan.of(
        guard.profile.scanners[scanner],
        np.asarray(message.ranges, dtype=float),
        message.angle_min,
        message.angle_increment,
        message.range_min,
        message.range_max,
        messages.measured_at(message.header, guard.clock()),
    )


def take_odometry(guard: Guard, message: Any) -> None:
    twist, time = message.twist.twist, messages.measured_at(message.header, guard.clock())
    guard.robot_state.take_odometry(twist.linear.x, twist.angular.z, time, twist.linear.y)


def take_trajectory(guard: Pipeline, message: Any, controller: str = "", **options: Any) -> Run:
    try:
        trajectory = messages.trajectory_of(message, guard.profile.controllers.get(controller))
    except RejectionError as error:
        return refused(error, controller)
    delay = messages.start_delay(message.header, guard.clock())
    return guard.submit(trajectory, controller, delay=delay, **options)


def streamed_values(profile: HardwareProfile, message: Any, controller: str) -> Sequence[float]:
    return messages.values_of(message, profile.controllers[controller], profile.moves_sideways)


def take_streamed(
    guard: Guard, message: Any, controller: str, vetted: Verdict = ACCEPTED, exact: bool = False
) -> Verdict:
    try:
        messages.require_recent(message, guard.clock(), guard.profile.safety.command_timeout)
        values = streamed_values(guard.profile, message, controller)
    except RejectionError as error:
        guard.refuse_stream(controller)
        return error.verdict
    return guard.stream(controller, values, vetted=vetted, exact=exact)
