"""What the guard sees in space, for RViz and for a picture: shapes, zones and a judged path."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from meta_agent_ros.guard.checks.body import Body
from meta_agent_ros.guard.checks.sweeps import sweep_along
from meta_agent_ros.guard.run import Run
from meta_agent_ros.hardware.geometry.hulls import Hull
from meta_agent_ros.hardware.motion.trajectory import Array
from meta_agent_ros.hardware.profile import HardwareProfile

Colour = tuple[float, float, float, float]
LINK: Colour = 0.55, 0.6, 0.68, 1.0
OFFENDER: Colour = 0.86, 0.15, 0.15, 1.0
ZONE: Colour = 0.95, 0.6, 0.1, 0.35
BOUNDS: Colour = 0.2, 0.55, 0.35, 0.1
PATH: Colour = 0.1, 0.35, 0.85, 1.0
_FLOOR_SIDE = 1.0  # metres each way
_PATH_POINTS = 200


class Solid(NamedTuple):
    name: str
    hull: Hull
    colour: Colour
    frame: str = ""  # the link that it moves with; empty for the URDF's root

    def triangles(self) -> Array:
        return np.concatenate([leaf.triangles() for leaf in self.hull.leaves()])


class Drawing(NamedTuple):
    solids: list[Solid]  # the robot, at the moment of the first finding or else at the end
    path: Array  # (points, 3) of the tool, or of the link that is in trouble


def room(profile: HardwareProfile, body: Body) -> Iterator[Solid]:
    workspace, collision = profile.workspace, profile.collision
    if workspace and workspace.box:
        yield Solid("the workspace box", _box(workspace.box.min, workspace.box.max), BOUNDS)
    if not collision:
        for name, box in workspace.keep_out.items() if workspace else ():
            yield Solid(f"keep-out zone {name}", _box(box.min, box.max), ZONE)
        return
    if (height := collision.floor) is not None:
        corners = (-_FLOOR_SIDE, -_FLOOR_SIDE, height - 0.001), (_FLOOR_SIDE, _FLOOR_SIDE, height)
        yield Solid("the floor", _box(*corners), BOUNDS)
    for part in body.watched.scene.parts:
        if part.hull and not part.link:
            yield Solid(part.title, part.hull, ZONE)


def link_shapes(profile: HardwareProfile, body: Body) -> Iterator[Solid]:
    """Each in its own link's frame."""
    for part in body.watched.scene.parts if profile.collision else ():
        if part.hull and part.link:
            yield Solid(part.title, part.hull, (*LINK[:3], 0.5), part.link)


def drawing_of(profile: HardwareProfile, body: Body, run: Run) -> Drawing | None:
    """None if it was refused before it had a curve."""
    if not run.curve or run.pose is None:
        return None
    sweep, findings = sweep_along(body, run.curve, run.pose), run.verdict.violations
    finding = next((each for each in findings if each.time is not None), None)
    time = run.curve.duration if finding is None else finding.time
    named = (
        finding.cause.removeprefix("between ")
        if finding and finding.quantity == "clearance"
        else ""
    )
    solids, traced, point = [], body.tool or body.model.nbody - 1, np.zeros(3)
    if profile.collision:
        scene = body.watched.scene
        hulls = scene.placed_hulls(sweep.motion(np.array([time]))[0])
        for part, hull in zip(scene.parts, hulls, strict=True):
            if not (hull and part.hull and part.link):
                continue
            offends = named.startswith(f"{part.title} and ") or named.endswith(f" and {part.title}")
            solids.append(Solid(part.title, hull, OFFENDER if offends else LINK))
            if offends:
                traced, point = body.model.body(part.link).id, part.hull.vertices.mean(axis=0)
    poses = sweep.motion(np.linspace(0, run.curve.duration, _PATH_POINTS))
    return Drawing(solids, body.points_of(traced, point, poses))


def _box(low: tuple[float, ...], high: tuple[float, ...]) -> Hull:
    return Hull.around(np.array(list(product(*zip(low, high, strict=True)))))
