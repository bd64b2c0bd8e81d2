"""Six-jointed arms made of simple shapes, which stand along z and face along x."""

import numpy as np

from meta_agent_ros.hardware.profile import HardwareProfile
from meta_agent_ros.sim.robot import SimulatedRobot
from meta_agent_ros.sim.settings import SimSettings

# Each link's axis, and its length to the next joint.
LINKS = {"pan": "z", "lift": "y", "elbow": "y", "roll": "z", "bend": "y", "twist": "z"}
LENGTHS = 0.1, 0.4, 0.2, 0.15, 0.1, 0.1
READY = np.array([0, 0.3, 1.4, 0, 1.0, 0])
LIMITS = {"min_position": -3, "max_position": 3, "max_velocity": 2, "max_acceleration": 8}
INERTIA = '<inertia ixx="0.01" iyy="0.01" izz="0.01" ixy="0" ixz="0" iyz="0"/>'


def link(name, geometry, height):
    origin = f'<origin xyz="0 0 {height}"/>'
    return (
        f'<link name="{name}"><inertial>{origin}<mass value="1"/>{INERTIA}</inertial>'
        f"<collision>{origin}<geometry>{geometry}</geometry></collision></link>"
    )


def joint(name, kind, parent, child, xyz, axis="z"):
    return (
        f'<joint name="{name}" type="{kind}"><parent link="{parent}"/><child link="{child}"/>'
        f'<origin xyz="{xyz}"/><axis xyz="{"0 1 0" if axis == "y" else "0 0 1"}"/>'
        '<limit lower="-3" upper="3" velocity="2" effort="100"/></joint>'
    )


def arm_urdf(side, y):
    parts = [link(f"{side}base", '<box size="0.24 0.24 0.2"/>', 0.1)]
    parts.append(joint(f"{side}mount", "fixed", "world", f"{side}base", f"0 {y} 0"))
    parent, reach = f"{side}base", 0.2
    for (name, axis), length in zip(LINKS.items(), LENGTHS, strict=True):
        child = f"{side}{name}_link"
        parts.append(link(child, f'<cylinder radius="0.03" length="{length - 0.04}"/>', length / 2))
        parts.append(joint(f"{side}{name}", "revolute", parent, child, f"0 0 {reach}", axis))
        parent, reach = child, length
    tool = joint(f"{side}flange", "fixed", parent, f"{side}tool", f"0 0 {reach}")
    return f'{"".join(parts)}<link name="{side}tool"/>{tool}'


def shaped(folder, kinds=("trajectory",), start=READY, adapt=False, **sections):
    """A profile and the simulator's settings. A second arm, `far_`, stands 0.7 m along y."""
    sides = dict(zip(("", "far_"), kinds, strict=False))
    arms = "".join(arm_urdf(side, 0.7 * bool(side)) for side in sides)
    (folder / "shaped.urdf").write_text(f'<robot name="shaped"><link name="world"/>{arms}</robot>')
    profile = {"name": "shaped", "urdf": str(folder / "shaped.urdf"), "collision": {}}
    profile["joints"] = {
        side + name: LIMITS | {"max_effort": 100} for side in sides for name in LINKS
    }
    profile["controllers"] = {
        f"{side}arm": {
            "kind": kind,
            "topic": f"{side}arm/{'joint_trajectory' if kind == 'trajectory' else 'commands'}",
            "joints": [side + name for name in LINKS],
            "rate": 250,
            "adapt": adapt,
        }
        for side, kind in sides.items()
    }
    positions = {
        s + n: {"position": float(p), "rotor_inertia": 0.5}
        for s in sides
        for n, p in zip(LINKS, start, strict=True)
    }
    return profile | sections, {"joints": positions}


def shaped_robot(*arguments, **options):
    profile, settings = shaped(*arguments, **options)
    return SimulatedRobot(HardwareProfile.model_validate(profile), SimSettings(**settings))


def tool_pose(positions):
    """A 4 by 4 transform of the first arm's tool, worked out apart from the guard."""
    pose = np.eye(4)
    pose[2, 3] = 0.2
    for angle, axis, length in zip(positions, LINKS.values(), LENGTHS, strict=False):
        (a, b), turn, step = (2, 0) if axis == "y" else (0, 1), np.eye(4), np.eye(4)
        turn[a, a] = turn[b, b] = np.cos(angle)
        turn[b, a], turn[a, b], step[2, 3] = np.sin(angle), -np.sin(angle), length
        pose = pose @ turn @ step
    return pose


def true_positions(robot):
    joints = robot.simulator.true_state()["joints"]
    return np.array([joints[name]["position"] for name in LINKS])
