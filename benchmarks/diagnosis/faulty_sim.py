"""The simulator's node, with faults that begin on a message to `sim/fault`.

The message is JSON: the name of a method of `FaultySim`, and then its arguments.
"""

import json
import random
import time
from collections import deque

import mujoco
import numpy as np
from std_msgs.msg import String

from meta_agent_ros.hardware.profile.controller import Gains
from meta_agent_ros.ros.runtime import run_node, spinning
from meta_agent_ros.ros.sim.node import SimNode


class _Spoilt:
    """In a publisher's place. `spoil` gives the messages to publish for each true one."""

    def __init__(self, publisher) -> None:
        self.msg_type, self._publisher = publisher.msg_type, publisher
        self.spoil = lambda message: [message]

    def publish(self, message) -> None:
        for each in self.spoil(message):
            self._publisher.publish(each)


class FaultySim(SimNode):
    def __init__(self, node) -> None:
        super().__init__(node)
        self._states = _Spoilt(self._states)
        publishers = self._sensors._publishers
        publishers.update({name: _Spoilt(each) for name, each in publishers.items()})
        self._clock_offset, self._outside, self._signs = 0.0, lambda position: 0.0, np.ones(3)
        if self._simulator.joints:
            self._arm = self._simulator.joints.arm
            self._arm.step = self._step
        node.create_subscription(String, "sim/fault", self._begin, 10)

    def _begin(self, message) -> None:
        name, *arguments = json.loads(message.data)
        getattr(self, name)(*arguments)

    def _step(self, efforts, steps: int) -> None:
        arm = self._arm
        arm.effort = np.clip(efforts, -arm.max_effort, arm.max_effort)
        for _ in range(steps):
            outside = self._outside(arm.motor_state())
            arm._data.qfrc_applied[arm._motors] = self._signs * arm.effort + outside
            mujoco.mj_step(arm._model, arm._data)
            arm._history.append(arm.motor_state())

    def _now(self) -> float:
        return super()._now() + self._clock_offset

    def _axis(self, joint: str):
        return np.eye(3)[self._arm.names.index(joint)]

    def wall(self, joint: str, ahead: float) -> None:
        axis = self._axis(joint)
        place = axis @ self._arm.motor_state()[0] + ahead

        def force(state):
            depth = axis @ state[0] - place
            return -axis * max(3000 * depth + 20 * axis @ state[1], 0) * (depth > 0)

        self._outside = force

    def push(self, joint: str, effort: float, seconds: float) -> None:
        until = self._simulator.time + seconds
        self._outside = lambda _: self._axis(joint) * effort * (self._simulator.time < until)

    def gains(self, joint: str, kp: float, ki: float, kd: float) -> None:
        self._simulator.joints.controllers.loaded["arm"].pids[joint].gains = Gains(kp, ki, kd)

    def reverse(self, joint: str) -> None:
        self._signs = 1 - 2 * self._axis(joint)

    def derate(self, joint: str, effort: float) -> None:
        self._arm.max_effort[self._arm.names.index(joint)] = effort

    def move_clock(self, seconds: float) -> None:
        self._clock_offset = seconds

    def zero_one_state(self) -> None:
        def spoil(message):
            self._states.spoil, message.position = lambda each: [each], [0.0] * 3
            return [message]

        self._states.spoil = spoil

    def offset_encoder(self, joint: str, offset: float) -> None:
        def spoil(message):
            message.position[message.name.index(joint)] += offset
            return [message]

        self._states.spoil = spoil

    def freeze_states(self) -> None:
        first = []

        def spoil(message):
            first.append(message)
            first[0].header = message.header
            return first[:1]

        self._states.spoil = spoil

    def drop_states(self) -> None:
        self._states.spoil = lambda _: []

    def delay_states(self, growth: float) -> None:
        """A queue that is emptied more slowly than it fills."""
        queue, began = deque(), time.monotonic()

        def spoil(message):
            now = time.monotonic()
            queue.append((now + growth * (now - began), message))
            return [queue.popleft()[1]] if queue[0][0] <= now else []

        self._states.spoil = spoil

    def sensor(self, name: str, how: str, value: float = 0.0, noise: float = 0.0) -> None:
        """`how` is spike, set, drop, or ramp by so much a second."""
        publisher, began = self._sensors._publishers[name], time.monotonic()
        field, chance, count = (
            self._profile.sensors[name].field,
            random.Random(1),
            iter(range(9999)),
        )

        def spoil(message):
            true = getattr(message, field)
            readings = {"spike": true if next(count) else value, "set": value, "drop": true}
            readings["ramp"] = true + value * (time.monotonic() - began)
            setattr(message, field, readings[how] + chance.gauss(0, noise))
            return [message] * (how != "drop")

        publisher.spoil = spoil


def serve(node, wait) -> None:
    node.get_logger().info("starting the simulator")
    with spinning(*FaultySim(node).nodes.values()):
        wait()


if __name__ == "__main__":
    run_node("sim", serve)
