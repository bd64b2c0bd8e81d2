"""Weighs what the tool carries, from the efforts that the URDF does not explain."""

import math
from dataclasses import dataclass

import numpy as np

from meta_agent_ros.commissioning import motions
from meta_agent_ros.errors import InputError, RobotError
from meta_agent_ros.guard.checks.body import Body
from meta_agent_ros.guard.tool_moves import tool_and_joints
from meta_agent_ros.hardware.motion.trajectory import Array
from meta_agent_ros.hardware.profile import HardwareProfile
from meta_agent_ros.robot.protocol import Recording, Robot, Watch, fresh_values
from meta_agent_ros.tuning.result import Estimate
from meta_agent_ros.validation.verdict import RejectionError

_TRIPS, _LEAST_TRIPS, _TRIES = 6, 4, 24
_TRAVEL, _SPEED = 0.6, 0.2  # radians; a share of the limits
_PLACES = 12  # on each trip, where the efforts there and back are averaged
_GRAVITY, _NUDGE = 9.81, 1e-5
_UNSEEN = 1e-3  # of the strongest combination of the unknowns
_MOST_MISFIT = 0.25  # of the efforts, beyond which they are not those of this URDF in N·m


@dataclass(frozen=True)
class Payload:
    link: str
    figures: tuple[Estimate, ...]  # its mass, then its centre in the link's frame

    def lines_to_paste(self) -> str:
        mass, *centre = (0.0 if math.isnan(each.value) else each.value for each in self.figures)
        mass, xyz = max(mass, 0.0), [round(each, 4) for each in centre]
        return (
            f"# In the profile:\nworkspace: {{tool: {self.link}, tool_offset: {xyz},"
            f" payload: {mass:.3f} kg}}\n# Or else in the URDF:\n"
            f'<link name="payload"><inertial><origin xyz="{" ".join(map(str, xyz))}"/>'
            f'<mass value="{mass:.3f}"/>\n  <inertia ixx="1e-4" iyy="1e-4" izz="1e-4" ixy="0"'
            ' ixz="0" iyz="0"/></inertial></link>\n<joint name="payload" type="fixed">'
            f'<parent link="{self.link}"/><child link="payload"/></joint>'
        )


def measure_payload(robot: Robot, link: str = "", watch: Watch | None = None) -> Payload:
    """The arm goes to several poses near its own and back, so that friction cancels."""
    profile = robot.profile
    body, tool, joints = _bare_arm(profile, link)
    start, chance = fresh_values(robot, joints, "position"), np.random.default_rng(0)
    trips, refusal = list[tuple[Array, Array, Array]](), ""
    for attempt in range(_TRIES):
        size = _TRAVEL * 0.9**attempt if refusal else _TRAVEL
        ends = np.array(list(start.values())) + size * chance.uniform(-1, 1, len(joints))
        travel = {
            name: float(np.clip(end - start[name], *_room(profile, name, start[name], size)))
            for name, end in zip(joints, ends, strict=True)
        }
        seconds = motions.gentle_time(profile, travel, _SPEED)
        motion = motions.run(
            robot, motions.there_and_back(start, [*travel.values()], seconds), watch
        )
        if motion.verdict.accepted:
            others = {name: state.position for name, state in robot.state().items()}
            trips.append(_equations(body, tool, joints, others, motion.recording))
        else:
            refusal = motion.verdict.message
        if len(trips) == _TRIPS:
            break
    if len(trips) < _LEAST_TRIPS:
        raise RobotError(f"there is too little room round this pose: {refusal}")
    return Payload(body.model.body(tool).name, _solved(trips))


def _bare_arm(profile: HardwareProfile, link: str) -> tuple[Body, int, tuple[str, ...]]:
    link = link or (profile.workspace.tool if profile.workspace else "")
    bare = profile.model_copy(update={"workspace": None})
    if not profile.urdf or not (body := Body(bare, profile.urdf)).has_inertia:
        raise InputError(f"profile {profile.name} needs a urdf with inertias, to weigh a payload")
    try:
        return body, *tool_and_joints(profile, body, link)
    except RejectionError as error:
        raise InputError(str(error)) from error


def _room(profile: HardwareProfile, joint: str, at: float, size: float) -> tuple[float, float]:
    limits, most = profile.limits[joint], abs(motions.stroke_from(profile, joint, at, size))
    down, up = (0.8 * (limits.nearest(at + way * most) - at) for way in (-1, 1))
    return min(down, 0.0), max(up, 0.0)


def _equations(
    body: Body, tool: int, joints: tuple[str, ...], others: dict[str, float], seen: Recording
) -> tuple[Array, Array, Array]:
    """By place and joint: the slopes by mass and moment, what is unexplained, and the whole."""
    columns = [seen.joints.index(name) for name in joints]
    tables = [table[:, columns] for table in (seen.position, seen.effort, seen.velocity)]
    positions, efforts, _ = tables
    if not np.isfinite(efforts).all() or not efforts.any():
        raise RobotError("the joint states have no efforts, by which a payload is weighed")
    along = np.linalg.norm(positions - positions[0], axis=1)
    # Near each end a joint may stick, and then friction takes any value.
    edges, turn = np.linspace(0.15, 0.85, _PLACES + 1) * along.max(), int(along.argmax())
    places, is_back = np.digitize(along, edges), np.arange(len(along)) > turn
    slopes, spare, whole = [], [], []
    for place in range(1, _PLACES + 1):
        sides = [(places == place) & (is_back == back) for back in (False, True)]
        if not all(side.sum() > 1 for side in sides):
            continue
        at, effort = (np.mean([t[s].mean(axis=0) for s in sides], axis=0) for t in tables[:2])
        push = np.mean([np.polyfit(seen.time[s], tables[2][s], 1)[0] for s in sides], axis=0)
        speed = tables[2][sides[0]].mean(axis=0)
        pose = others | dict(zip(joints, at.tolist(), strict=True))
        # The rotors' inertias are unknowns too, though nobody asked for them.
        slopes.append(np.hstack([_weight_slopes(body, tool, joints, pose), np.diag(push)]))
        spare.append(effort - body.efforts(pose, joints, speed, push))
        whole.append(effort)
    if not slopes:
        raise RobotError("the joint states come too seldom, or the joints hardly moved")
    return np.vstack(slopes), np.concatenate(spare), np.concatenate(whole)


def _weight_slopes(body: Body, tool: int, joints: tuple[str, ...], pose: dict[str, float]) -> Array:
    """(joints, 4): each one's effort for a unit of mass, and of its moment along each axis."""
    poses = [body.positions(pose | {name: pose[name] + _NUDGE}) for name in joints]
    poses = [*poses, body.positions(pose)]
    points = np.vstack([np.zeros(3), np.eye(3)])
    heights = np.array([body.points_of(tool, point, np.array(poses))[:, 2] for point in points]).T
    heights[:, 1:] -= heights[:, :1]
    return np.asarray(_GRAVITY * (heights[:-1] - heights[-1]) / _NUDGE)


def _solved(trips: list[tuple[Array, Array, Array]]) -> tuple[Estimate, ...]:
    def fit(some: list[tuple[Array, Array, Array]]) -> Array:
        slopes, spare, _ = (np.concatenate(each) for each in zip(*some, strict=True))
        return np.asarray(np.linalg.lstsq(slopes, spare, rcond=_UNSEEN)[0])

    slopes, spare, whole = (np.concatenate(each) for each in zip(*trips, strict=True))
    best, others = (
        fit(trips),
        np.array([fit(trips[:i] + trips[i + 1 :]) for i in range(len(trips))]),
    )
    seen = np.diag(np.linalg.pinv(slopes, _UNSEEN) @ slopes) > 0.99
    if not seen[0]:
        raise RobotError("no joint that moved feels the weight at this link")
    # The jackknife over whole trips, since errors within one go together.
    spread = 2.6 * math.sqrt(len(trips) - 1)
    doubt = spread * others[:, 0].std()
    misfit = np.std(spare - slopes @ best) / np.std(whole)
    if misfit > _MOST_MISFIT or best[0] < -max(3 * doubt, 0.05):
        raise RobotError(
            "the efforts are not those of the URDF and any payload: are they in N·m, and do they"
            " include the arm's own weight?"
        )
    figures = [Estimate("mass", float(best[0]), float(doubt), "kg")]
    for axis, name in enumerate("xyz", 1):
        is_known = seen[axis] and best[0] > 3 * doubt
        centres = others[:, axis] / others[:, 0]
        at, off = (best[axis] / best[0], spread * centres.std()) if is_known else (math.nan,) * 2
        figures.append(Estimate(f"centre_{name}", float(at), float(off), "m"))
    return tuple(figures)
