"""Runs the real controller_manager on the bench, and stands in for the simulator's node."""

import json
import os
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from rclpy.parameter import Parameter
from std_msgs.msg import String
from std_srvs.srv import Trigger

from meta_agent_ros.errors import InputError, RobotError
from meta_agent_ros.hardware.profile import HardwareProfile
from meta_agent_ros.ros.bench import description
from meta_agent_ros.ros.bench.plugin import package_prefix, require_controller, require_plugin
from meta_agent_ros.ros.bench.record import Record
from meta_agent_ros.ros.bringup import end_process, start_process
from meta_agent_ros.ros.client.session import call_service, wait_until
from meta_agent_ros.ros.runtime import LATCHED, declare, run_node, spinning, steady_timer
from meta_agent_ros.ros.sim.world import ConstantSensors, declare_world
from meta_agent_ros.sim.arm import Arm
from meta_agent_ros.sim.controllers import control_period
from meta_agent_ros.sim.parameters import is_guarded
from meta_agent_ros.sim.settings import SimController, SimSettings
from meta_agent_ros.sim.simulator import SCAN_PERIOD, sensor_readings
from meta_agent_ros.sim.truth import TrueMotion

_START_TIMEOUT = 60.0
_END_TIMEOUT = 3.0
_SETTLED_SPEED = 0.005
_LOOK_PERIOD = 0.5
_STRICT = 2  # SwitchController's strictness


def serve(node: Any, wait: Callable[[], object]) -> None:
    profile, world = declare_world(node)
    kept = declare(node, "record", "", "A file in which to keep the record of the true motion.")
    if not profile.urdf or profile.base:
        raise InputError(f"profile {profile.name}: the bench needs a urdf, and has no mobile base")
    guarded = any(is_guarded(name, c, world) for name, c in profile.controllers.items())
    plugins = [require_plugin(), *([require_controller()] if guarded else [])]
    arm, period = Arm(profile, profile.urdf, world), control_period(profile)
    sensors, readings = ConstantSensors(node, profile), sensor_readings(profile, world)
    steady_timer(node, SCAN_PERIOD, lambda: sensors.publish(readings))
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        path = Path(kept) if kept else folder / "record"
        _describe(node, profile, world, arm, folder, path)
        manager = _start_manager(node, folder / "controllers.yaml", plugins)
        stack.callback(end_process, manager, _END_TIMEOUT)
        stack.enter_context(spinning(node))
        loader = node.resolve_service_name("controller_manager/load_controller")
        wait_until(
            lambda: manager.poll() is not None or node.count_services(loader), _START_TIMEOUT
        )
        if manager.returncode is not None:
            raise RobotError(f"the controller_manager ended with code {manager.returncode}")
        _spawn(node, profile, world)
        record, truth = Record(path, arm.names), TrueMotion(arm.names, period)
        latest = _settle(record)

        def catch_up() -> None:
            cycles = record.read()
            cycles.add_to(truth, period)
            latest[:] = cycles.true[-1] if len(cycles.time) else latest

        def true_motion(request: Any, response: Any) -> Any:
            catch_up()
            violations = [finding.message for finding in truth.violations(profile.limits)]
            response.success = not violations
            response.message = json.dumps({"violations": violations, "joints": truth.of(latest)})
            return response

        def forget_motion(request: Any, response: Any) -> Any:
            catch_up()
            truth.clear()
            response.success = True
            return response

        steady_timer(node, _LOOK_PERIOD, catch_up)
        node.create_service(Trigger, "sim/forget_motion", forget_motion)
        node.create_service(Trigger, "sim/true_motion", true_motion)
        node.get_logger().info("the bench is ready")
        wait()


def _describe(
    node: Any, profile: HardwareProfile, world: SimSettings, arm: Arm, folder: Path, record: Path
) -> None:
    assert profile.urdf
    stepped, period = node.get_parameter("use_sim_time").value, control_period(profile)
    # The controllers and the guard follow the clock. This node has no need to, and it is costly.
    node.set_parameters([Parameter("use_sim_time", value=False)])
    file = folder / "controllers.yaml"
    parameters = description.manager_parameters(profile, world, round(1 / period), file, stepped)
    file.write_text(yaml.safe_dump(parameters), encoding="utf-8")
    arm.save_model(folder / "arm.mjb")
    hardware = {
        "model": folder / "arm.mjb",
        "record": record,
        "delay": world.delay,
        "seed": world.seed,
        "clock_step": round(period * 1e9) * stepped,
    }
    text = description.robot_description(profile.urdf, arm, hardware)
    node.create_publisher(String, "robot_description", LATCHED).publish(String(data=text))


def _start_manager(node: Any, parameters: Path, plugins: list[Path]) -> Any:
    program = f"{package_prefix('controller_manager')}/lib/controller_manager/ros2_control_node"
    prefixes = os.pathsep.join([*map(str, plugins), os.environ["AMENT_PREFIX_PATH"]])
    arguments = ["--params-file", str(parameters), "-r", f"__ns:={node.get_namespace()}"]
    return start_process([program, "--ros-args", *arguments], {"AMENT_PREFIX_PATH": prefixes})


def _spawn(node: Any, profile: HardwareProfile, world: SimSettings) -> None:
    from controller_manager_msgs import srv

    def ask(service: Any, name: str, /, **fields: Any) -> None:
        request = service.Request(**fields)
        if not call_service(
            node, service, f"controller_manager/{name}", request, _START_TIMEOUT
        ).ok:
            raise RobotError(f"the controller_manager refused {name} {fields}; see its log")

    def is_active(name: str) -> bool:
        return world.controllers.get(name, SimController()).active

    # A node that has only just been discovered may drop its first answers.
    name = "controller_manager/list_controllers"
    call_service(node, srv.ListControllers, name, timeout=_START_TIMEOUT, repeatable=True)
    nodes = {
        loaded.node: is_active(name)
        for name, controller in profile.controllers.items()
        for loaded in description.chain(name, controller, world)
    }
    for name in description.BROADCASTER, *nodes:
        ask(srv.LoadController, "load_controller", name=name)
        ask(srv.ConfigureController, "configure_controller", name=name)
    active = [description.BROADCASTER, *(name for name, wanted in nodes.items() if wanted)]
    ask(srv.SwitchController, "switch_controller", activate_controllers=active, strictness=_STRICT)


def _settle(record: Record) -> Any:
    """A PID starts with an empty integrator, so a loaded joint sags and then recovers."""
    record.read()
    for _ in range(round(_START_TIMEOUT / _LOOK_PERIOD)):
        time.sleep(_LOOK_PERIOD)
        cycles = record.read()
        if len(cycles.time) > 1:
            travel = np.abs(cycles.true[-1, 0] - cycles.true[0, 0]).max()
            if travel < _SETTLED_SPEED * np.ptp(cycles.time):
                return cycles.true[-1]
    raise RobotError("the arm does not come to rest under its starting gains")


def main() -> None:
    run_node("bench", serve)


if __name__ == "__main__":
    main()
