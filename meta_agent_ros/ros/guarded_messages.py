"""A GuardedController's topics, and its messages to and from our own types."""

from array import array
from typing import Any

import numpy as np
from rclpy.qos import QoSProfile, ReliabilityPolicy

from meta_agent_ros import msg
from meta_agent_ros.hardware.control.guarded import (
    GuardedModel,
    GuardedState,
    GuardedStep,
    GuardLimits,
    JointLimits,
    Limited,
    Mode,
)
from meta_agent_ros.hardware.motion.messages import seconds_of
from meta_agent_ros.hardware.profile.controller import Controller
from meta_agent_ros.ros.convert import time_message

LIMITS_TOPIC = "guard/limits"
STEPS_QOS = QoSProfile(depth=64, reliability=ReliabilityPolicy.BEST_EFFORT)


def steps_topic(controller: Controller) -> str:
    return _beside(controller, "steps")


def model_topic(controller: Controller) -> str:
    return _beside(controller, "model")


def state_topic(controller: Controller) -> str:
    return _beside(controller, "guarded_state")


def _beside(controller: Controller, leaf: str) -> str:
    """Not under its `node`, which may be that of a pid_controller behind it."""
    return f"{controller.topic.rpartition('/')[0] or controller.topic}/{leaf}"


def limits_message(limits: GuardLimits, profile_hash: str, estop_topic: str) -> Any:
    return msg.GuardLimits(
        profile_hash=profile_hash,
        joints=[msg.JointLimits(name=n, **joint._asdict()) for n, joint in limits.joints.items()],
        command_timeout=limits.command_timeout,
        estop_topic=estop_topic,
    )


def limits_of(message: Any) -> GuardLimits:
    joints = {
        joint.name: JointLimits(*(getattr(joint, field) for field in JointLimits._fields))
        for joint in message.joints
    }
    return GuardLimits(joints, message.command_timeout)


def step_message(step: GuardedStep) -> Any:
    return msg.GuardedStep(
        stamp=time_message(step.stamp),
        period=float(step.period),
        values=array("d", step.values),
        velocities=array("d", step.velocities),
        time_to_rest=float(step.time_to_rest),
    )


def step_of(message: Any) -> GuardedStep:
    rows = list(message.values), list(message.velocities)
    return GuardedStep(seconds_of(message.stamp), message.period, *rows, message.time_to_rest)


def model_message(model: GuardedModel) -> Any:
    return msg.GuardedModel(
        **{k: array("d", v.ravel().tolist()) for k, v in model._asdict().items()}
    )


def model_of(message: Any) -> GuardedModel:
    fields = [np.array(getattr(message, field)) for field in GuardedModel._fields]
    return GuardedModel(*fields[:3], *(each.reshape(len(fields[0]), -1) for each in fields[3:]))


def state_message(state: GuardedState, **more: Any) -> Any:
    plain = {"mode": int(state.mode), "limited": [int(flags) for flags in state.limited]}
    return msg.GuardedState(**state._asdict() | plain | more)


def state_of(message: Any) -> GuardedState:
    return GuardedState(
        Mode(message.mode),
        message.stopped,
        list(message.positions),
        list(message.velocities),
        [Limited(flags) for flags in message.limited],
        message.refused_steps,
    )
