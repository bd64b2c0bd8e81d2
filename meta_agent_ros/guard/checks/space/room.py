"""The planning scene's objects, as further pairs to keep apart. The profile's are untouched."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from meta_agent_ros.errors import InputError
from meta_agent_ros.guard.checks.space.pairs import Watched, moving_pairs
from meta_agent_ros.guard.checks.space.parts import Part
from meta_agent_ros.guard.checks.space.scene import Scene
from meta_agent_ros.hardware.geometry.hulls import Hull
from meta_agent_ros.hardware.geometry.planning_scene import PlanningScene
from meta_agent_ros.hardware.importing.srdf import virtual_joint
from meta_agent_ros.hardware.importing.urdf import root_link
from meta_agent_ros.hardware.motion.trajectory import Array
from meta_agent_ros.hardware.profile import HardwareProfile

if TYPE_CHECKING:
    from meta_agent_ros.guard.checks.body import Body


class RoomBuilder:
    """It changes nothing of the body's, so it may work beside the checks."""

    def __init__(self, profile: HardwareProfile, body: "Body") -> None:
        assert profile.collision and profile.urdf
        self._profile, self._collision, self._urdf = profile, profile.collision, profile.urdf
        self._body, self._own = body, body.watched.scene.parts
        self._mount = virtual_joint(srdf) if (srdf := profile.collision.srdf) else None

    def build(
        self, planned: PlanningScene, wrap: Callable[[Array], Hull] = Hull.around
    ) -> Watched | None:
        """None for an empty room. Raises InputError."""
        robot, added = self._body.robot, dict[Part, frozenset[str]]()
        links = {link.get("name") for link in robot.findall("link")}
        for name, hull, link, touches in planned.obstacles(root_link(robot), self._mount, wrap):
            if link and link not in links:
                raise InputError(f"object {name}: the URDF has no link {link} to hold it")
            title = f"the attached {name}" if link else f"scene object {name}"
            added[Part(name, title, link, hull)] = touches
        if not added:
            return None
        parts = sorted([*self._own, *added], key=lambda part: not part.link)
        scene = Scene(parts, robot, self._urdf, self._body.linkage, quickly=True)
        allows, ignored = planned.contacts(), set(map(frozenset, self._collision.ignore))

        def may_touch(one: Part, other: Part) -> bool:
            is_held = one.name in added.get(other, ()) or other.name in added.get(one, ())
            return is_held or {one.name, other.name} in ignored or allows(one.name, other.name)

        is_new = np.array([part in added for part in parts])
        pairs = np.argwhere(moving_pairs(self._profile, scene) & (is_new | is_new[:, None]))
        kept = np.array([not may_touch(parts[a], parts[b]) for a, b in pairs.tolist()], bool)
        scene.watch(pairs[kept])
        return Watched(scene, np.full(kept.sum(), self._collision.clearance), [])
