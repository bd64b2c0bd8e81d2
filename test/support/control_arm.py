"""A gravity-loaded arm under ros2_control's defaults: simulated, or behind the real controllers."""

import json
from contextlib import contextmanager

from meta_agent_ros.hardware.profile import HardwareProfile, load_profile
from meta_agent_ros.sim.robot import SimulatedRobot
from meta_agent_ros.sim.settings import SimSettings

JOINTS = "waist", "shoulder", "elbow"
HOME = 0.0, -0.5, 1.0
LIMITS = {"min_position": -2, "max_position": 2, "max_velocity": 2, "max_acceleration": 8}
# kp, ki and kd for each joint.
GOOD = {
    "effort": [(300, 900, 20), (500, 2000, 35), (150, 600, 8)],
    "velocity": [(15, 0, 0)] * 3,
    "position": None,
}
SLUGGISH = {
    "effort": [(25, 20, 5), (60, 80, 9), (15, 20, 2)],
    "velocity": [(4, 0, 0)] * 3,
}
BOUNDS = {
    "effort": {"kp": [0, 3000], "ki": [0, 30000], "kd": [0, 100]},
    "velocity": {"kp": [0, 200], "ki": [0, 2000], "kd": [0, 2]},
}


def each_joint(**values):
    return {f"gains.{joint}.{key}": value for joint in JOINTS for key, value in values.items()}


def described(interface="effort", gains=GOOD, bits=17, parameters=None, waist=None, **safety):
    """A profile and the simulator's settings, as plain data that a test may change."""
    joints = {name: LIMITS | {"max_effort": 60 if name == "shoulder" else 40} for name in JOINTS}
    joints["waist"] |= waist or {}
    controller = {"kind": "trajectory", "topic": "arm/joint_trajectory", "joints": JOINTS}
    controller |= {"rate": 500}
    world = {
        name: {"position": position, "rotor_inertia": rotor, "encoder_bits": bits, "friction": 0.4}
        for name, position, rotor in zip(JOINTS, HOME, (0.15, 0.2, 0.08), strict=True)
    }
    if gains[interface]:
        controller["gains"] = dict.fromkeys(JOINTS, BOUNDS[interface])
        for name, (kp, ki, kd) in zip(JOINTS, gains[interface], strict=True):
            world[name]["gains"] = {"kp": kp, "ki": ki, "kd": kd}
    profile = {
        "name": "control_arm",
        "urdf": str(load_profile("bench_arm").urdf),
        "joints": joints,
        "controllers": {"arm": controller},
        "safety": safety,
    }
    own = {"command_interfaces": [interface]} | (parameters or {})
    settings = {
        "delay": 0.002,
        "payload": {"link": "tool", "mass": 0.5},
        "joints": world,
        "controllers": {"arm": {"parameters": own}},
    }
    return profile, settings


def with_pid_controller(profile, settings, kind="position"):
    """The same gains in a pid_controller, which takes a stream."""
    stream = {"kind": kind, "topic": "arm/reference", "unprotected": True}
    profile["controllers"]["arm"] |= stream | {"type": "control_msgs/msg/MultiDOFCommand"}
    parameters = settings["controllers"]["arm"]["parameters"]
    (parameters["command_interface"],) = parameters.pop("command_interfaces")
    return profile, settings


def with_continuous_waist(profile, settings, folder, position=0.0):
    urdf = load_profile("bench_arm").urdf.read_text()
    urdf = urdf.replace('"waist" type="revolute"', '"waist" type="continuous"')
    (folder / "arm.urdf").write_text(urdf)
    profile["urdf"] = str(folder / "arm.urdf")
    profile["joints"]["waist"] |= {"type": "continuous", "min_position": None, "max_position": None}
    settings["joints"]["waist"]["position"] = position
    return profile, settings


def simulated(profile, settings):
    return SimulatedRobot(
        HardwareProfile.model_validate(profile), SimSettings.model_validate(settings)
    )


@contextmanager
def running(folder, profile, settings, nodes=("bench", "guard"), use_sim_time=True):
    """As ros_graph.running_graph. The bench's record of the true motion is `folder / "record"`."""
    import yaml

    from support.ros_graph import running_graph

    folder.mkdir(parents=True, exist_ok=True)
    (folder / "arm.yaml").write_text(json.dumps(profile))
    (folder / "arm.sim.yaml").write_text(yaml.safe_dump(settings))
    clocks = {name: {"use_sim_time": use_sim_time} for name in ("sim", "bench", "guard", "agent")}
    with running_graph(folder, folder / "arm.yaml", nodes, **clocks) as graph:
        yield graph


def switch(graph, activate=(), deactivate=()):
    from controller_manager_msgs.srv import SwitchController

    names = {"activate_controllers": activate, "deactivate_controllers": deactivate}
    assert graph.call(
        SwitchController, "controller_manager/switch_controller", strictness=2, **names
    ).ok


def speed_slider(graph):
    """A function that sets the arm controller's speed scaling."""
    from meta_agent_ros.ros.control_types import controller_state_class, speed_scaling_class
    from meta_agent_ros.ros.runtime import LATCHED

    from support.ros_graph import eventually

    kind = speed_scaling_class()
    publisher = graph.node.create_publisher(kind, "arm/speed_scaling_input", LATCHED)
    reports = graph.listen(controller_state_class(), "arm/controller_state")

    def slide(factor):
        publisher.publish(kind(factor=float(factor)))

    # The controller's subscription is best effort, and loses what comes before it has met us.
    eventually(lambda: slide(0.999) or (reports and reports[-1].speed_scaling_factor < 1))
    slide(1.0)
    return slide


def with_gripper(profile, settings, **controller):
    """The elbow stands in for a finger."""
    hand = {"kind": "gripper", "topic": "hand/gripper_cmd", "joints": ["elbow"], "rate": 500}
    profile["controllers"]["arm"]["joints"] = JOINTS[:2]
    profile["controllers"]["hand"] = hand | controller
    return profile, settings


HOLD = {
    name: {"kp": kp, "kd": kd} for name, (kp, _, kd) in zip(JOINTS, GOOD["effort"], strict=True)
}


def guarded(kind, bits=17, safety=None, **controller):
    """The arm under a GuardedController alone, which commands `kind`."""
    profile, settings = described("position", bits=bits, **(safety or {}))
    stream = {"kind": kind, "topic": "arm/commands"}
    if kind == "effort":
        stream |= {"hold": HOLD, "gravity_compensated": False}
    profile["controllers"]["arm"] |= stream | controller
    settings["controllers"] = {}
    return profile, settings
