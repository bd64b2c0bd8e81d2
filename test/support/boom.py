"""A robot whose distances and loads can be worked out by hand.

`pan` turns a boom about z, and `slide` carries a fork along it, with the tool 0.3 m further on.
`flap` turns a wheel elsewhere, which carries nothing.
"""

import numpy as np

from meta_agent_ros.guard.checks.body import Body
from meta_agent_ros.guard.checks.derived import completed
from meta_agent_ros.hardware.motion.curve import Curve
from meta_agent_ros.hardware.motion.trajectory import Trajectory
from meta_agent_ros.hardware.profile import HardwareProfile

JOINTS = "pan", "slide", "flap"
HOME = {"pan": 0.0, "slide": 0.5, "flap": 0.0}
SPIN = 0.3  # kg m² about z, of the boom and of the wheel
PRONG = 0.1  # each of the fork's is a cube of this size, as far again to each side
TURNING = {"min_position": -3, "max_position": 3, "max_velocity": 2, "max_acceleration": 8}


def link(name, spin=SPIN, cubes=()):
    moments = f'ixx="0.01" iyy="{spin}" izz="{spin}" ixy="0" ixz="0" iyz="0"'
    cube = f'<geometry><box size="{PRONG} {PRONG} {PRONG}"/></geometry>'
    shapes = "".join(f'<collision><origin xyz="0 {y} 0"/>{cube}</collision>' for y in cubes)
    inertial = f'<inertial><mass value="1"/><inertia {moments}/></inertial>'
    return f'<link name="{name}">{inertial}{shapes}</link>'


def joint(name, kind, parent, child, xyz="0 0 0", more=""):
    axis = "1 0 0" if kind == "prismatic" else "0 0 1"
    return (
        f'<joint name="{name}" type="{kind}"><parent link="{parent}"/><child link="{child}"/>'
        f'<origin xyz="{xyz}"/><axis xyz="{axis}"/>'
        f'<limit lower="-3" upper="3" velocity="2" effort="9"/>{more}</joint>'
    )


def boom(folder, more_urdf="", more_joints=None, **sections):
    """Its completed profile, and its body."""
    links = link("boom") + link("fork", 0.01, (-PRONG, PRONG)) + link("wheel")
    joints = joint("pan", "revolute", "world", "boom") + joint("slide", "prismatic", "boom", "fork")
    joints += joint("flap", "revolute", "world", "wheel", "0 -3 0")
    joints += joint("flange", "fixed", "fork", "tool", "0.3 0 0")
    ends = '<link name="world"/><link name="tool"/>'
    (urdf := folder / "boom.urdf").write_text(
        f'<robot name="boom">{ends}{links}{joints}{more_urdf}</robot>'
    )
    slide = TURNING | {"type": "prismatic", "min_position": 0.2, "max_position": 1.0}
    limits = {"pan": TURNING | {"max_effort": 15}, "slide": slide | {"max_effort": 40}}
    limits |= {"flap": TURNING | {"max_effort": 6}} | (more_joints or {})
    arm = {"kind": "trajectory", "topic": "arm/joint_trajectory", "joints": JOINTS}
    data = {"name": "boom", "urdf": urdf, "joints": limits, "controllers": {"arm": arm}}
    data |= {"workspace": {"tool": "tool"}} | sections
    profile = completed(HardwareProfile.model_validate(data))
    return profile, Body(profile, urdf)


def curve_through(times, *poses, smooth=True):
    """From HOME at rest. Each pose names the joints that differ from it."""
    rows = np.array([[(HOME | pose)[name] for name in JOINTS] for pose in poses])
    way = Trajectory.from_arrays(JOINTS, times, rows, 0 * rows if smooth else None)
    return Curve.through(way, np.array([list(HOME.values()), [0] * 3, [0] * 3]))
