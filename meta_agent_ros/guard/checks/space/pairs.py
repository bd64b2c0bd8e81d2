"""Chooses the pairs of parts that must stay apart, and how far."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from xml.etree.ElementTree import Element

import numpy as np

from meta_agent_ros.errors import InputError
from meta_agent_ros.guard.checks.linkage import Linkage
from meta_agent_ros.guard.checks.space.parts import Part, parts_of
from meta_agent_ros.guard.checks.space.scene import Scene
from meta_agent_ros.hardware.importing.srdf import disabled_pairs
from meta_agent_ros.hardware.motion.trajectory import Array
from meta_agent_ros.hardware.profile import HardwareProfile

_POSES = 200
# Parts that are too near in so many of all poses are built that way. An SRDF is trusted further.
_BY_DESIGN, _BY_DESIGN_DESPITE_SRDF = 0.5, 0.95
_CONSTANT = 1e-3  # metres
_NEARLY_TOUCHING = 1e-3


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
    collision, parts = profile.collision, parts_of(profile, robot)
    scene = Scene(parts, robot, profile.urdf, linkage)
    scene.watch(_candidates(profile, robot, scene))
    clearances = np.full(len(scene.pairs), collision.clearance)
    low, high = linkage.ranges
    poses = np.random.default_rng(0).uniform(low, high, (_POSES, len(low)))
    wanted = np.tile(clearances + _CONSTANT, (_POSES, 1))
    distances = scene.distances(poses, wanted, clearances)
    share = _BY_DESIGN_DESPITE_SRDF if collision.srdf else _BY_DESIGN
    kept, notes = np.ones(len(clearances), bool), list(_shapeless(robot))
    for pair in np.flatnonzero((distances < wanted).mean(axis=0) >= share).tolist():
        (one, other), own = (parts[index] for index in scene.pairs[pair]), distances[:, pair]
        if not (other.link or (other.wall and np.ptp(own) < _CONSTANT)):
            continue  # a zone that the robot is nearly always in is for the user to mend
        if (usual := float(np.quantile(own, 1 - share))) > 2 * _NEARLY_TOUCHING:
            clearances[pair] = min(usual / 2, collision.clearance)
            outcome = f"so they need keep only {clearances[pair] * 1000:.1f} mm apart"
        else:
            kept[pair], outcome = False, "so they are not checked against each other"
        notes.append(f"{one.title} and {other.title} are near in most poses, {outcome}")
    scene.watch(scene.pairs[kept])
    return Watched(scene, clearances[kept], notes)


def _candidates(profile: HardwareProfile, robot: Element, scene: Scene) -> np.ndarray:
    assert profile.collision
    collision, parts = profile.collision, scene.parts
    links = [link.get("name", "") for link in robot.findall("link")]
    for name in (name for pair in collision.ignore for name in pair):
        if name not in links and all(part.name != name for part in parts):
            raise InputError(f"collision.ignore: {name} is no link, zone or held shape")
    ignored = set(map(frozenset, collision.ignore))
    disabled = disabled_pairs(collision.srdf, links) if collision.srdf else set()

    def is_listed(one: Part, other: Part) -> bool:
        names = frozenset((one.name, other.name))
        return names in ignored or (one.is_link and other.is_link and names in disabled)

    every = combinations(enumerate(parts), 2)
    indices = [(a, b) for (a, one), (b, other) in every if one.link and not is_listed(one, other)]
    pairs = np.array(indices, int).reshape(-1, 2)
    moved_by = scene.levers_of(pairs) > 0
    fingers = {j for c in profile.controllers.values() if c.kind == "gripper" for j in c.joints}
    others = moved_by[[name not in fingers for name in scene.columns]].sum(axis=0)
    on_robot = np.array([bool(parts[second].link) for second in pairs[:, 1]], bool)
    are_links = np.array([parts[second].is_link for second in pairs[:, 1]], bool)
    # Neighbours at a joint overlap as a rule, and fingers are there to touch.
    are_neighbours = are_links & (moved_by.sum(axis=0) == 1) & (collision.srdf is None)
    return np.asarray(pairs[np.where(on_robot, others > 0, moved_by.any(axis=0)) & ~are_neighbours])


def _shapeless(robot: Element) -> Iterator[str]:
    for link in robot.findall("link"):
        if link.find("visual") is not None and link.find("collision") is None:
            yield f"{link.get('name')} has a visual shape but no collision shape, so is not checked"
