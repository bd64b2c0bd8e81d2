"""A gripper's goal, and what became of it."""

from typing import NamedTuple


class GripGoal(NamedTuple):
    position: float
    max_effort: float = 0.0  # 0 or less stands for the profile's limit
    max_velocity: float = 0.0  # the same; only ParallelGripperCommand carries it


class Grip(NamedTuple):
    position: float
    effort: float
    stalled: bool = False  # as on an object that it holds
    reached_goal: bool = False
    failure: str = ""  # empty if its controller counts it as a success
