"""Small robots as import leaves them, with defaults."""

import yaml

from meta_agent_ros.hardware.importing.draft_text import profile_text
from meta_agent_ros.hardware.importing.importer import import_profile
from meta_agent_ros.sim.robot import SimulatedRobot

from support.generated_robots import STREAMED, TYPES, Joint, urdf_of


def joint(name, parent="ground", kind="revolute", axis="0 0 1", offset="0 0 0", **figures):
    """With a link of 2 m and 6 kg, which has 8 kg m² about the joint."""
    usual = {"length": 2, "mass": 6, "reach": 3, "velocity": 2, "acceleration": None, "effort": 40}
    return Joint(name, kind, axis, parent, offset, jerk=None, **usual | figures)


def imported_robot(
    folder, joints, controllers, obstacles=(), answers=None, start=0.0, rate=500, **sections
):
    """`controllers` gives each one's kind and joints, and `answers` what import asks of them."""
    manager = {"update_rate": rate}
    nodes = {"controller_manager": manager}
    for name, (kind, own) in controllers.items():
        plugin = "meta_agent_ros/GuardedController" if kind in STREAMED else TYPES[kind]
        manager[name], nodes[name] = {"type": plugin}, {"joints": own, "interface_name": kind}
    limits = {j.name: {"max_acceleration": j.acceleration} for j in joints if j.acceleration}
    files = {
        "robot.urdf": urdf_of(joints, obstacles),
        "limits.yaml": yaml.safe_dump({"joint_limits": limits}),
        "controllers.yaml": yaml.safe_dump({n: {"ros__parameters": p} for n, p in nodes.items()}),
    }
    for name, text in files.items():
        (folder / name).write_text(text)
    path, limit_files = folder / "robot.yaml", [folder / "limits.yaml"] * bool(limits)
    draft = import_profile(folder / "robot.urdf", path, limit_files, folder / "controllers.yaml")
    data = yaml.safe_load(profile_text(draft)) | sections
    for controller in data["controllers"].values():
        controller |= answers or {}
    path.write_text(yaml.safe_dump(data))
    world = {"joints": {joints[0].name: {"position": start, "rotor_inertia": 0.0}}}
    (folder / "robot.sim.yaml").write_text(yaml.safe_dump(world))
    return SimulatedRobot.load(path)


def truth(robot, name):
    return robot.simulator.true_state()["joints"][name]
