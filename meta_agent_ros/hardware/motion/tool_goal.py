"""Where a tool is to go, and by which way."""

from collections.abc import Sequence
from typing import NamedTuple


class ToolGoal(NamedTuple):
    """In the frame of the URDF's root link."""

    position: Sequence[float]
    orientation: Sequence[float] = ()  # a quaternion x, y, z, w; empty keeps the present one
    relative: bool = False  # the two are an offset and a turn from where the tool is
    link: str = ""  # empty means the workspace's tool, or else the end of the arm
    via: Sequence[float] = ()  # x, y, z of each point on the way, given as `position` is
    arc: Sequence[float] = ()  # an axis, as long as the angle; `position` is then the centre


def quaternion_of(roll_pitch_yaw: Sequence[float]) -> list[float]:
    from scipy.spatial.transform import Rotation

    quaternion: list[float] = Rotation.from_euler("xyz", roll_pitch_yaw).as_quat().tolist()
    return quaternion
