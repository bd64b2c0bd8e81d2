"""Observations and actions in LeRobot's names and units, by way of the running guard."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from typing import Any

import numpy as np

from meta_agent_ros.errors import InputError, RobotError
from meta_agent_ros.hardware.motion.lerobot_mapping import MappingOptions, map_joints
from meta_agent_ros.robot.protocol import fresh_values
from meta_agent_ros.ros.client.guard_link import GuardLink
from meta_agent_ros.ros.client.robot import RosRobot
from meta_agent_ros.ros.client.session import CALL_TIMEOUT, ros_session, wait_until
from meta_agent_ros.ros.message_types import command_builder


class PolicyRobot:
    """Once it is closed, or its process dies, the joints go on to the last action and rest."""

    def __init__(self, features: Sequence[str], options: MappingOptions, namespace: str) -> None:
        self._told: object = None
        with ExitStack() as opened:
            link = GuardLink(opened.enter_context(ros_session(namespace)), follow_clock=True)
            self._robot = robot = opened.enter_context(closing(RosRobot(link)))
            self._mapping = map_joints(robot.profile, features, options)
            controller = robot.profile.controllers[name := self._mapping.controller]
            if not controller.adapt:
                raise InputError(f"a policy's actions jump, so {name} needs `adapt: true`")
            robot.wait_until_ready(joints=controller.joints)
            self._publisher = link.command_publishers[name]
            self._build = command_builder(controller, link.node.get_clock())
            if not wait_until(self._publisher.get_subscription_count, CALL_TIMEOUT):
                raise RobotError(f"the guard does not listen on {self._publisher.topic_name}")
            link.verdict_listeners.add(self._tell)
            self._profile_hash, self.close = link.status.profile_hash, opened.pop_all().close

    def observation(self) -> dict[str, float]:
        """Raises RobotError if a joint's state is stale."""
        positions = fresh_values(self._robot, self._mapping.joints, "position")
        values = self._mapping.values(np.array(list(positions.values())))
        return dict(zip(self._mapping.features, values.tolist(), strict=True))

    def send(self, action: Mapping[str, Any]) -> dict[str, float]:
        """Raises RobotError if the guard has stopped the robot, or is gone."""
        features = self._mapping.features
        if odd := action.keys() ^ set(features):
            raise InputError(f"{min(odd)}: an action must have exactly {', '.join(features)}")
        if reason := self._robot.stop_reason():
            raise RobotError(f"stopped until reset: {reason}")
        if self._robot.link.status.profile_hash != self._profile_hash:
            raise RobotError("the guard was restarted with another profile; connect again")
        values = [float(action[name]) for name in features]
        self._publisher.publish(self._build(self._mapping.positions(np.array(values)).tolist()))
        return dict(zip(features, values, strict=True))

    def _tell(self, verdict: Any) -> None:
        """Each new kind of intervention or rejection is logged."""
        if verdict.controller == self._mapping.controller:
            kind = verdict.accepted, [each.cause for each in verdict.interventions]
            if kind != self._told and verdict.violations:
                logging.getLogger(__name__).warning("guard: %s", verdict.message)
            self._told = kind
