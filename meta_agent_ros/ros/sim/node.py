"""The simulated robot as ROS sees it: controllers, a joint state broadcaster and sensors."""

import json
import math
import time
from array import array
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from nav_msgs.msg import Odometry
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import JointState, LaserScan
from std_srvs.srv import Trigger

from meta_agent_ros.errors import InputError
from meta_agent_ros.hardware.motion import messages
from meta_agent_ros.hardware.profile.space import Scanner
from meta_agent_ros.ros.convert import time_message
from meta_agent_ros.ros.message_types import message_class
from meta_agent_ros.ros.runtime import any_publisher, run_node, spinning, steady_timer
from meta_agent_ros.ros.sim.controllers import ControllerNodes
from meta_agent_ros.ros.sim.gripper import serve_gripper
from meta_agent_ros.ros.sim.guarded import STATE_PERIOD, GuardedTopics
from meta_agent_ros.ros.sim.world import ConstantSensors, declare_world
from meta_agent_ros.sim import base
from meta_agent_ros.sim.simulator import REPORT_PERIOD, SCAN_PERIOD, Simulator
from meta_agent_ros.validation.verdict import RejectionError

_STEP_PERIOD = 0.004
_MAX_BACKLOG = 0.5  # seconds; a simulator further behind than this drops the time
_MAX_CLOCK_STEP = 0.04  # so that a stall of the machine stays out of the simulated time


class SimNode:
    def __init__(self, node: Any) -> None:
        profile, settings = declare_world(node)
        self._profile, self._simulator = profile, Simulator(profile, settings)
        self._node = node
        self._owns_clock = node.get_parameter("use_sim_time").value
        self._began = time.time()
        self._last_drop = 0.0, 0.0
        self._clock = node.create_publisher(Clock, "/clock", 10) if self._owns_clock else None
        self._states = node.create_publisher(JointState, profile.safety.joint_states[0], 100)
        self._sensors = ConstantSensors(node, profile)
        if profile.base:
            self._scans = {
                scanner: node.create_publisher(LaserScan, scanner.topic, 10)
                for scanner in profile.scanners or [Scanner()]
            }
            self._odometry = node.create_publisher(Odometry, profile.base.odometry, 10)
        self.nodes = {"": node}
        for name, controller in profile.controllers.items():
            if controller.kind == "gripper":
                assert self._simulator.joints
                gripper = self._simulator.joints.controllers.gripper(name)
                with suppress(InputError):  # the guard says that control_msgs is missing
                    serve_gripper(node, profile, name, gripper, self._catch_up)
                continue
            message_type, callback = (
                message_class(controller.message_type),
                partial(self._command, name),
            )
            node.create_subscription(message_type, controller.topic, callback, any_publisher())
        self._controllers = self._guarded = None
        if joints := self._simulator.joints:
            self._controllers = ControllerNodes(node, profile, joints.controllers, self._catch_up)
            self.nodes |= self._controllers.nodes
            if joints.controllers.guarded:
                self._guarded = GuardedTopics(node, profile, joints.controllers, self._catch_up)
        node.create_service(Trigger, "sim/true_motion", self._true_motion)
        node.create_service(Trigger, "sim/forget_motion", self._forget_motion)
        steady_timer(node, _STEP_PERIOD, self._catch_up)

    def _command(self, name: str, message: Any) -> None:
        self._catch_up()
        controller, joints = self._profile.controllers[name], self._simulator.joints
        try:
            if controller.kind != "trajectory":
                self._simulator.command(
                    name, messages.values_of(message, controller, self._profile.moves_sideways)
                )
            elif joints:
                delay = self._delay(message.header)
                if refusal := joints.controllers.follow(
                    name, messages.trajectory_of(message, controller), delay
                ):
                    self._node.get_logger().error(f"{name}: {refusal}")
        except RejectionError as error:
            self._node.get_logger().error(f"{name}: {error}")

    def _delay(self, header: Any) -> float:
        """A stamp from before we dropped some time still means the moment that it meant then."""
        delay, (at, dropped) = messages.start_delay(header, self._now()), self._last_drop
        return delay + dropped * (0 < messages.seconds_of(header.stamp) <= at)

    def _now(self) -> float:
        return self._simulator.time + (0.0 if self._owns_clock else self._began)

    def _catch_up(self) -> None:
        simulator = self._simulator
        behind = time.time() - self._began - simulator.time
        if self._owns_clock and behind > _MAX_CLOCK_STEP:
            self._began, behind = self._began + behind - _MAX_CLOCK_STEP, _MAX_CLOCK_STEP
        elif abs(behind) > _MAX_BACKLOG:
            self._last_drop = self._now(), behind * (not self._owns_clock)
            self._began, behind = self._began + behind, 0.0
        for _ in range(int(behind / simulator.period)):
            sampled_at = self._now()
            simulator.cycle()
            if simulator.state_is_due():
                self._publish_state(time_message(sampled_at))
            if self._controllers and simulator.is_due(REPORT_PERIOD):
                self._controllers.publish_states(sampled_at)
            if self._guarded and simulator.is_due(STATE_PERIOD):
                self._guarded.publish_states(sampled_at)
            if simulator.is_due(SCAN_PERIOD):
                self._publish_sensors(time_message(sampled_at))

    def _publish_state(self, stamp: Any) -> None:
        if self._clock:
            self._clock.publish(Clock(clock=time_message(self._now())))
        if self._simulator.joints:
            names, *tables = self._simulator.joints.state()
            message = JointState(name=names)
            message.position, message.velocity, message.effort = (array("d", t) for t in tables)
            message.header.stamp = stamp
            self._states.publish(message)

    def _publish_sensors(self, stamp: Any) -> None:
        self._sensors.publish(self._simulator.sensors)
        if mobile := self._simulator.base:
            step = 2 * math.pi / base.RAYS
            scan = LaserScan(angle_min=-math.pi, angle_max=math.pi - step, angle_increment=step)
            scan.range_min, scan.range_max = base.RANGE_MIN, 100.0
            odometry = Odometry(child_frame_id="base_link")
            pose, twist, (x, y, heading) = (
                odometry.pose.pose,
                odometry.twist.twist,
                mobile.pose.tolist(),
            )
            pose.position.x, pose.position.y = x, y
            pose.orientation.z, pose.orientation.w = math.sin(heading / 2), math.cos(heading / 2)
            twist.linear.x, twist.angular.z, twist.linear.y = [*mobile.velocity.tolist(), 0.0][:3]
            scan.header.stamp = odometry.header.stamp = stamp
            scan.header.frame_id, odometry.header.frame_id = "scanner", "odom"
            for scanner, publisher in self._scans.items():
                scan.ranges = array("f", mobile.scan(scanner))
                publisher.publish(scan)
            self._odometry.publish(odometry)

    def _forget_motion(self, request: Any, response: Any) -> Any:
        self._simulator.forget_motion()
        response.success = True
        return response

    def _true_motion(self, request: Any, response: Any) -> Any:
        violations = self._simulator.violations()
        response.success = not violations
        report = {"violations": [finding.message for finding in violations]}
        response.message = json.dumps(report | self._simulator.true_state())
        return response


def serve(node: Any, wait: Callable[[], object]) -> None:
    # First, because rclpy's first log line is slow enough to make the joint states late.
    node.get_logger().info("starting the simulator")
    with spinning(*SimNode(node).nodes.values()):
        wait()


def main() -> None:
    run_node("sim", serve)


if __name__ == "__main__":
    main()
