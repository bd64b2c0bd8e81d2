"""Chooses the pairs of parts that must stay apart, and how far."""

from collections.abc import Iterator
from dataclasses import dataclass
from xml.etree.ElementTree import Element

import numpy as np

from meta_agent_ros.errors import InputError
from meta_agent_ros.guard.checks.linkage import Linkage
from meta_agent_ros.guard.checks.space.parts import Part, parts_of
from meta_agent_ros.guard.checks.space.scene import Exemption, Scene
from meta_agent_ros.hardware.importing.srdf import disabled_pairs
from meta_agent_ros.hardware.motion.trajectory import Array
from meta_agent_ros.hardware.profile import HardwareProfile
from meta_agent_ros.hardware.profile.collision import Collision

_POSES = 200
# Parts that are too near in so many of all poses are built that way. An SRDF is trusted further.
_BY_DESIGN, _BY_DESIGN_DESPITE_SRDF = 0.5, 0.95
_CONSTANT = 1e-3  # metres
_NEARLY_TOUCHING = 1e-3
_AT_A_JOINT = 0.03  # metres; two links that stay this near across their joint are built to meet
_PAIRS_AT_A_TIME = 4096  # so that memory does not grow with poses times pairs


@dataclass(frozen=True, eq=False)
class Watched:
    scene: Scene
    clearances: Array  # of its pairs
    notes: list[str]  # of what is not checked in full, though the user's files did not ask for that

    def titles(self, pair: int) -> tuple[str, str]:
        one, other = (self.scene.parts[index].title for index in self.scene.pairs[pair])
        return one, other


def watched_pairs(profile: HardwareProfile, robot: Element, linkage: Linkage) -> Watched:
    assert profile.collision and profile.urdf
    collision, parts = profile.collision, parts_of(profile, robot, linkage.moving_links())
    scene = Scene(parts, robot, profile.urdf, linkage)
    low, high = linkage.ranges
    poses = np.random.default_rng(0).uniform(low, high, (_POSES, len(low)))
    joined = _joined_links(robot, {part.link for part in parts}) if not collision.srdf else set()
    pairs, notes = _candidates(profile, robot, scene), list(_shapeless(robot))
    clearances = np.full(len(pairs), collision.clearance)
    share = _BY_DESIGN_DESPITE_SRDF if collision.srdf else _BY_DESIGN
    for first in range(0, len(pairs), _PAIRS_AT_A_TIME):
        block = pairs[first : first + _PAIRS_AT_A_TIME]
        own = clearances[first : first + _PAIRS_AT_A_TIME]
        are_joined = np.array([_are_joined(parts[a], parts[b], joined) for a, b in block.tolist()])
        near = np.maximum(own + _CONSTANT, _AT_A_JOINT * are_joined)
        for pair, distances in _mostly_near(scene, block, poses, near, share):
            one, other = (parts[index] for index in block[pair])
            if are_joined[pair]:
                own[pair] = np.nan
            # A zone that the robot is nearly always in is for the user to mend.
            elif other.link or (other.wall and np.ptp(distances) < _CONSTANT):
                own[pair], outcome = _lesser_clearance(distances, share, collision.clearance)
                notes.append(f"{one.title} and {other.title} are near in most poses, {outcome}")
    kept = np.isfinite(clearances)
    scene.watch(pairs[kept])
    scene.exemptions = list(_exemptions(profile.collision, scene))
    return Watched(scene, clearances[kept], list(dict.fromkeys(notes)))


def _exemptions(collision: Collision, scene: Scene) -> Iterator[Exemption]:
    known = {part.name for part in scene.parts}
    for name, rest in collision.rest_poses.items():
        field, listed = f"collision.rest_poses.{name}", set(map(frozenset, rest.touching))
        for joint in rest.joints.keys() - scene.columns.keys():
            raise InputError(f"{field}.joints: the URDF has no joint {joint} that moves by itself")
        for link in set().union(*listed) - known:
            raise InputError(f"{field}.touching: {link} is no link, zone or held shape")
        columns = [scene.columns[joint] for joint in rest.joints]
        names = ({scene.parts[index].name for index in pair} for pair in scene.pairs.tolist())
        pairs = np.flatnonzero([pair in listed for pair in names])
        if not scene.levers[columns][:, pairs].any(axis=0).all():
            raise InputError(f"{field}.touching: none of its joints moves one of these pairs")
        yield Exemption(pairs, columns, np.array(list(rest.joints.values())).T)


def _mostly_near(
    scene: Scene, pairs: np.ndarray, poses: Array, near: Array, share: float
) -> Iterator[tuple[int, Array]]:
    """The pairs that are `near` in such a share of the poses, with their distances in all."""
    scene.watch(pairs)
    # The others are far too often in the first poses already.
    trial = poses[: int(len(poses) * (1 - share)) + 1]
    suspects = np.flatnonzero(
        (scene.distances(trial, np.tile(near, (len(trial), 1)), near) < near).any(0)
    )
    scene.watch(pairs[suspects])
    near = near[suspects]
    distances = scene.distances(poses, np.tile(near, (len(poses), 1)), near)
    for index in np.flatnonzero((distances < near).mean(axis=0) >= share).tolist():
        yield int(suspects[index]), distances[:, index]


def _lesser_clearance(distances: Array, share: float, most: float) -> tuple[float, str]:
    """NaN for two parts that are built to touch."""
    if (usual := float(np.quantile(distances, 1 - share))) <= 2 * _NEARLY_TOUCHING:
        return np.nan, "so they are not checked against each other"
    clearance = min(usual / 2, most)
    return clearance, f"so they need keep only {clearance * 1000:.1f} mm apart"


def moving_pairs(profile: HardwareProfile, scene: Scene) -> np.ndarray:
    """(parts, parts), above the diagonal: whether a joint moves one against the other."""
    on_robot = np.array([bool(part.link) for part in scene.parts])
    fingers = {j for c in profile.controllers.values() if c.kind == "gripper" for j in c.joints}
    by_others = scene.moved_apart([name not in fingers for name in scene.columns])
    # Fingers are there to touch each other, but not the room. Any controller may drive them.
    by_others &= ~scene.opposed()
    wanted = np.where(on_robot, by_others, scene.moved_apart([True] * len(scene.columns)))
    return np.asarray(np.triu(wanted & on_robot[:, None], 1))


def _candidates(profile: HardwareProfile, robot: Element, scene: Scene) -> np.ndarray:
    """The pairs that a joint moves, and that the user's files do not list."""
    assert profile.collision
    collision, parts = profile.collision, scene.parts
    links = [link.get("name", "") for link in robot.findall("link")]
    for listing in collision.ignore:
        unknown = [n for n in listing if n not in links and all(part.name != n for part in parts)]
        if len(unknown) > bool(collision.planning_scene):  # one may be an object that is to come
            raise InputError(f"collision.ignore: {unknown[0]} is no link, zone or held shape")
    names, is_link = np.array([p.name for p in parts]), np.array([p.is_link for p in parts])
    wanted = moving_pairs(profile, scene)
    disabled = disabled_pairs(collision.srdf, links) if collision.srdf else set()
    for listed, among in (collision.ignore, True), (disabled, is_link):
        for pair in map(tuple, listed):
            one, other = (np.flatnonzero((names == name) & among) for name in (pair[0], pair[-1]))
            wanted[np.ix_(one, other)] = wanted[np.ix_(other, one)] = False
    return np.argwhere(wanted)


def _joined_links(robot: Element, shaped: set[str]) -> set[frozenset[str]]:
    """Each link with a shape, and the nearest above it that has one."""
    ends = ((joint.find("child"), joint.find("parent")) for joint in robot.findall("joint"))
    parents = {
        a.get("link", ""): b.get("link", "") for a, b in ends if a is not None and b is not None
    }
    joined = set()
    for link in shaped & parents.keys():
        above = parents[link]
        while above not in shaped and above in parents:
            above = parents[above]
        joined.add(frozenset((link, above)))
    return joined


def _are_joined(one: Part, other: Part, joined: set[frozenset[str]]) -> bool:
    return one.is_link and other.is_link and frozenset((one.name, other.name)) in joined


def _shapeless(robot: Element) -> Iterator[str]:
    for link in robot.findall("link"):
        if link.find("visual") is not None and link.find("collision") is None:
            yield f"{link.get('name')} has a visual shape but no collision shape, so is not checked"
