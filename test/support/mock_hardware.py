"""The real controller_manager on any description whose hardware is a mock, as a maker ships it."""

import os
import subprocess
from contextlib import contextmanager

import yaml
from ament_index_python import get_package_prefix
from controller_manager_msgs import srv
from std_msgs.msg import String

from meta_agent_ros.ros.bench.plugin import require_controller
from meta_agent_ros.ros.client.session import call_service, ros_session
from meta_agent_ros.ros.runtime import LATCHED

from support.ros_graph import PATIENCE, eventually


@contextmanager
def running_manager(urdf, controllers, active, inactive=(), namespace="", remaps=(), log=None):
    """Gives a node beside it. `remaps` are for the controllers, as ROS's `-r` takes them."""
    program = f"{get_package_prefix('controller_manager')}/lib/controller_manager/ros2_control_node"
    prefixes = [str(each) for each in [require_controller()] if each]
    path = os.pathsep.join([*prefixes, os.environ["AMENT_PREFIX_PATH"]])
    line = [program, "--ros-args", "--params-file", controllers, "-r", f"__ns:=/{namespace}"]
    environment = os.environ | {"AMENT_PREFIX_PATH": path}
    with (
        ros_session(namespace) as node,
        subprocess.Popen(line, env=environment, stdout=log, stderr=log) as manager,
    ):
        try:
            description = node.create_publisher(String, "robot_description", LATCHED)
            description.publish(String(data=urdf.read_text()))
            _spawn(node, controllers, active, inactive, remaps)
            yield node
        finally:
            manager.kill()


def ask_manager(node, service, name, /, **fields):
    request = service.Request(**fields)
    return call_service(node, service, f"controller_manager/{name}", request, PATIENCE)


def _spawn(node, controllers, active, inactive, remaps):
    from rcl_interfaces.srv import SetParameters
    from rclpy.parameter import Parameter

    listing = "controller_manager/list_controllers"
    eventually(lambda: node.count_services(node.resolve_service_name(listing)))
    call_service(node, srv.ListControllers, listing, timeout=PATIENCE, repeatable=True)
    stated = yaml.safe_load(controllers.read_text())
    for name in *active, *inactive:
        own = {"params_file": [str(controllers)]}
        if plugin := stated.get(name, {}).get("ros__parameters", {}).get("type"):
            own["type"] = plugin  # as the spawner does
        if remaps:
            own["node_options_args"] = [word for remap in remaps for word in ("-r", remap)]
        values = [Parameter(f"{name}.{k}", value=v).to_parameter_msg() for k, v in own.items()]
        ask_manager(node, SetParameters, "set_parameters", parameters=values)
        assert ask_manager(node, srv.LoadController, "load_controller", name=name).ok, name
        assert ask_manager(node, srv.ConfigureController, "configure_controller", name=name).ok
    for name in active:
        switch = {"activate_controllers": [name], "strictness": 2}
        assert ask_manager(node, srv.SwitchController, "switch_controller", **switch).ok, name
