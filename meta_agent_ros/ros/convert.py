"""Between ROS messages and the core's types."""

import math
from typing import Any

from builtin_interfaces.msg import Duration, Time
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

import meta_agent_ros.msg as msg
from meta_agent_ros.hardware.motion.trajectory import Trajectory
from meta_agent_ros.hardware.profile.controller import Gains
from meta_agent_ros.validation.verdict import (
    ADAPT_WOULD_PASS,
    ADAPTED,
    Cause,
    Finding,
    Intervention,
    Severity,
    Verdict,
)

_NANO = 10**9


def time_message(seconds: float, kind: Any = Time) -> Any:
    sec, nanosec = divmod(round(seconds * _NANO), _NANO)
    return kind(sec=sec, nanosec=nanosec)


def trajectory_message(trajectory: Trajectory, prefix: str = "") -> Any:
    """For a controller, with its `joint_prefix` taken off."""
    points = [
        JointTrajectoryPoint(
            positions=point.positions,
            velocities=point.velocities,
            accelerations=point.accelerations,
            effort=point.effort,
            time_from_start=time_message(point.time, Duration),
        )
        for point in trajectory.points()
    ]
    names = [joint.removeprefix(prefix) for joint in trajectory.joints]
    message = JointTrajectory(joint_names=names, points=points)
    message.header.stamp = time_message(trajectory.stamp)
    return message


def gains_message(gains: Gains) -> Any:
    return msg.Gains(kp=float(gains.kp), ki=float(gains.ki), kd=float(gains.kd))


def gains_of(message: Any) -> Gains:
    return Gains(message.kp, message.ki, message.kd)


def verdict_message(verdict: Verdict, controller: str, now: float, shadow: bool) -> Any:
    violations = [
        msg.Violation(
            joint=finding.joint,
            quantity=finding.quantity,
            severity=finding.severity.name.lower(),
            hook=finding.hook,
            message=finding.message,
            **{
                key: math.nan if (number := getattr(finding, key)) is None else float(number)
                for key in ("time", "value", "limit")
            },
        )
        for finding in verdict.findings
    ]
    return msg.Verdict(
        stamp=time_message(now),
        controller=controller,
        accepted=verdict.accepted,
        shadow=shadow,
        violations=violations,
        interventions=[
            msg.Intervention(
                cause=each.cause.value,
                joints=each.joints,
                deviations=each.deviations,
                limit=each.limit,
            )
            for each in verdict.interventions
        ],
        slow_down=float(verdict.slow_down or 0),
        message=verdict.message,
    )


def verdict_of(message: Any) -> Verdict:
    interventions = (
        Intervention(Cause(each.cause), tuple(each.joints), tuple(each.deviations), each.limit)
        for each in message.interventions
    )
    findings = tuple(
        Finding(
            severity=Severity[violation.severity.upper()],
            joint=violation.joint,
            quantity=violation.quantity,
            hook=violation.hook,
            wording=violation.message,
            time=_known(violation.time),
            value=_known(violation.value),
            limit=_known(violation.limit),
            intervention=next(interventions, None) if violation.quantity == ADAPTED else None,
        )
        for violation in message.violations
    )
    adapt_would_pass = message.message.endswith(ADAPT_WOULD_PASS)
    return Verdict(findings, message.slow_down or None, adapt_would_pass=adapt_would_pass)


def _known(number: float) -> float | None:
    return None if math.isnan(number) else number
