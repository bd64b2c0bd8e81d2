"""The way that a tool is to go, as points a few millimetres apart."""

import math
from itertools import pairwise

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.spatial.transform import Rotation

from meta_agent_ros.hardware.motion.tool_goal import ToolGoal
from meta_agent_ros.hardware.motion.trajectory import Array, malformed

STEP, MAX_POINTS = 0.005, 1000  # metres; points of `via`
_LEAST_STEPS, _LONGEST = 4, 10.0  # metres
_TURN_STEP, _MOST_TURNS = 0.1, 10  # radians of an arc; whole turns
_CORNER = math.cos(math.radians(40))  # a sharper bend is meant, and a gentler one samples a curve
_SAME = 1e-6


def offsets_along(goal: ToolGoal, start: Array, least_steps: int) -> Array:
    """(points, 3) from the tool's `start`. The first is 0."""
    numbers, arc = np.array([*goal.via, *goal.position], float), np.array(goal.arc, float)
    if len(goal.position) != 3 or len(numbers) % 3 or len(arc) not in (0, 3):
        raise malformed("give x, y and z for the position, each point of via and an arc's axis")
    if len(numbers) > 3 * MAX_POINTS or (len(arc) and len(goal.via)):
        raise malformed(f"give an arc, or up to {MAX_POINTS} points")
    if not np.isfinite([*numbers, *arc]).all():
        raise malformed("the position, via or the arc is not made of usable numbers")
    points = numbers.reshape(-1, 3) - start * (not goal.relative)
    least_steps = max(least_steps, _LEAST_STEPS)
    if len(arc):
        return _arc(points[0], arc, least_steps)
    points = np.vstack([np.zeros(3), points])
    points = points[np.r_[True, np.linalg.norm(np.diff(points, axis=0), axis=1) > _SAME]]
    if len(points) == 1:
        return np.zeros((least_steps + 1, 3))
    lengths = np.linalg.norm(np.diff(points, axis=0), axis=1)
    step = lengths.sum() / _steps(lengths.sum(), least_steps)
    ways, places = np.diff(points, axis=0) / lengths[:, None], np.r_[0, lengths.cumsum()]
    corners = 1 + np.flatnonzero((ways[:-1] * ways[1:]).sum(axis=1) < _CORNER)
    parts = [points[:1]]
    for first, last in pairwise([0, *corners, len(lengths)]):
        curve = CubicSpline(places[first : last + 1], points[first : last + 1], bc_type="natural")
        count = max(round((places[last] - places[first]) / step), 1)
        parts.append(curve(np.linspace(places[first], places[last], count + 1)[1:]))
    return np.vstack(parts)


def _arc(centre: Array, turn: Array, least_steps: int) -> Array:
    if (angle := math.hypot(*turn)) > _MOST_TURNS * math.tau:
        raise malformed(f"the arc has more than {_MOST_TURNS} turns; is it given in radians?")
    length = math.hypot(*np.cross(turn, centre))
    count = _steps(length, max(least_steps, math.ceil(angle / _TURN_STEP)))
    turns = Rotation.from_rotvec(np.linspace(0, 1, count + 1)[:, None] * turn)
    return np.asarray(centre - turns.apply(centre))


def _steps(length: float, least: int) -> int:
    if not length <= _LONGEST:
        cause = f"unreachable: it is {length:.3g} m away; is it given in metres?"
        raise malformed(f"the tool's goal is {cause}", "plan")
    return max(math.ceil(length / STEP), least)
