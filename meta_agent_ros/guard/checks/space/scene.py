"""Measures the distances between parts, with MuJoCo: by spheres, by hulls, then by their pieces."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

import mujoco
import numpy as np

from meta_agent_ros.guard.checks.linkage import Linkage
from meta_agent_ros.guard.checks.space.parts import Part
from meta_agent_ros.hardware.geometry.hulls import Hull
from meta_agent_ros.hardware.importing import urdf
from meta_agent_ros.hardware.motion.trajectory import Array

_PAIRS_AT_A_TIME = 4096
_FAR = 1000.0  # metres
_DOUBT = 2e-5  # metres, taken off a distance: MuJoCo iterates, and keeps vertices as 32 bits
_CLOSE_ENOUGH = 0.015  # beyond its least distance, a hull is not worth taking apart


class _Node(NamedTuple):
    geom: int
    size: float
    pieces: tuple["_Node", ...]


class Exemption(NamedTuple):
    """Some of the watched pairs may touch while some joints are within their ranges."""

    pairs: np.ndarray
    columns: list[int]
    ranges: Array  # (2, those joints)


class Scene:
    """A `Gauge` of the pairs that `watch` was given."""

    def __init__(
        self, parts: list[Part], robot: Element, path: Path, linkage: Linkage, quickly: bool = False
    ) -> None:
        """Built `quickly`, it takes a fifth of the time, but measures large hulls more slowly."""
        self.parts, self.columns, self._linkage = parts, linkage.columns, linkage
        spec = urdf.rigid_body_spec(robot, path)
        spec.compiler.discardvisual = False
        bodies = [spec.body(part.link) if part.link else spec.worldbody for part in parts]
        for index, (part, body) in enumerate(zip(parts, bodies, strict=True)):
            _add_geoms(spec, body, part, str(index), quickly)
        self._radii, self._halves, centres = map(np.array, zip(*map(_bounds, parts), strict=True))
        for index, (body, centre) in enumerate(zip(bodies, centres, strict=True)):
            body.add_site(name=str(index), pos=centre)
        self._model = model = spec.compile()
        self._data = mujoco.MjData(model)
        self._sites = np.array([model.site(str(index)).id for index in range(len(parts))])
        self._bodies = model.site_bodyid[self._sites].tolist()
        self._nodes = [self._node(part.hull, str(index)) for index, part in enumerate(parts)]
        # The linkage's model has a body for the payload, so it numbers the links otherwise.
        linked = [linkage.body_of(part.link) for part in parts]
        self._own_levers = np.array(
            [
                linkage.levers(body, part.hull.vertices if part.hull else np.zeros((1, 3)))
                for part, body in zip(parts, linked, strict=True)
            ]
        )
        self._carriers = np.array([linkage.carriers(body) for body in linked])
        self.watch(np.zeros((0, 2), int))

    def __getstate__(self) -> dict[str, Any]:
        """For the guard's process, which only measures, and must not be held up by unpacking."""
        content = np.empty(mujoco.mj_sizeModel(self._model), np.uint8)
        mujoco.mj_saveModel(self._model, None, content)
        parts = [replace(part, hull=None) for part in self.parts]
        return self.__dict__ | {"_model": content, "_data": None, "parts": parts}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """MuJoCo lets other threads run while it reads a model, but not while it unpickles one."""
        model = mujoco.MjModel.from_binary_path("own.mjb", {"own.mjb": state["_model"].tobytes()})
        self.__dict__ = state | {"_model": model, "_data": mujoco.MjData(model)}

    def watch(self, pairs: np.ndarray) -> None:
        """(pairs, 2) of the parts' indices. One in the room comes second."""
        self.pairs, (first, second) = pairs, pairs.T
        self.exemptions: list[Exemption] = []
        self.levers = np.empty((len(self.columns), len(pairs)))
        for at in range(0, len(pairs), _PAIRS_AT_A_TIME):
            block = slice(at, at + _PAIRS_AT_A_TIME)
            self.levers[:, block] = self._levers_of(pairs[block])
        self._pair_nodes = [(self._nodes[a], self._nodes[b]) for a, b in pairs.tolist()]
        self._pair_radii = self._radii[first] + self._radii[second]
        self._pair_halves = self._halves[second]

    def moved_apart(self, joints: Sequence[bool]) -> np.ndarray:
        """(parts, parts): whether one of these joints carries one of the two, and not the other."""
        carried = self._carriers * self._linkage.coupling[np.array(joints, bool)].any(axis=0) * 1.0
        only_the_first = carried @ (1 - carried).T
        return np.asarray(only_the_first + only_the_first.T > 0)

    def opposed(self) -> np.ndarray:
        """(parts, parts): whether one joint alone moves each against the other, through a mimic."""
        found, coupling = np.zeros((len(self.parts),) * 2, bool), self._linkage.coupling
        for joint in np.flatnonzero(np.count_nonzero(coupling, axis=1) > 1).tolist():
            carried = self._carriers * (coupling[joint] != 0) * 1.0
            moves = carried @ (1 - carried).T > 0
            found |= moves & moves.T & ~self.moved_apart([j != joint for j in range(len(coupling))])
        return found

    def _levers_of(self, pairs: np.ndarray) -> Array:
        """A joint that carries both parts does not change their distance."""
        first, second = pairs.T
        apart = self._carriers[first] != self._carriers[second]
        levers = np.maximum(self._own_levers[first], self._own_levers[second]) * apart
        return np.asarray(np.abs(self._linkage.coupling) @ levers.T)

    def distances(self, positions: Array, wanted: Array, least: Array) -> Array:
        model, data, kinematics = self._model, self._data, mujoco.mj_kinematics
        rows, qpos, sites = self._linkage.coordinates(positions), data.qpos, data.site_xpos
        centres = np.empty((len(rows), *sites.shape))
        for index, row in enumerate(rows):
            qpos[:] = row
            kinematics(model, data)
            centres[index] = sites
        first, second = self._sites[self.pairs.T]
        gaps = np.maximum(np.abs(centres[:, first] - centres[:, second]) - self._pair_halves, 0)
        found = np.sqrt(np.einsum("ijk,ijk->ij", gaps, gaps)) - self._pair_radii
        exempt = self._exempt(positions, least) if self.exemptions else -np.inf
        near = np.nonzero(np.maximum(found, exempt) < wanted)
        goals = wanted[near] + 2 * _DOUBT
        closely = np.minimum(goals, least[near[1]] + _CLOSE_ENOUGH).tolist()
        posed, exact = len(rows) - 1, []
        for index, pair, goal, close in zip(
            near[0].tolist(), near[1].tolist(), np.maximum(goals, 0).tolist(), closely, strict=True
        ):
            if index != posed:
                qpos[:], posed = rows[index], index
                kinematics(model, data)
            exact.append(self._distance(*self._pair_nodes[pair], 2 * goal, close))
        found[near] = np.subtract(exact, _DOUBT)
        return np.asarray(np.maximum(found, exempt))

    def gradients(
        self, position: Array, within: Array, least: Array
    ) -> tuple[np.ndarray, Array, Array]:
        """The pairs that are `within` those distances, how near, and (pairs, joints) of slopes."""
        model, data, line = self._model, self._data, np.zeros(6)
        found = self.distances(position[None], within[None], least)[0]
        exempt = self._exempt(position[None], least)[0]
        pairs = np.flatnonzero((found < within) & (found > exempt))
        mujoco.mj_comPos(model, data)
        slopes, jacobian = np.zeros((len(pairs), model.nv)), np.empty((3, model.nv))
        for slope, pair in zip(slopes, pairs.tolist(), strict=True):
            most = max(found[pair], 0.0) + 4 * _DOUBT
            distance, *geoms = self._nearest(*self._pair_nodes[pair], most, found[pair])
            if abs(distance) < _DOUBT or distance >= most:
                continue
            mujoco.mj_geomDistance(model, data, *geoms, most, line)
            for geom, point, sign in zip(geoms, (line[:3], line[3:]), (-1, 1), strict=True):
                mujoco.mj_jac(model, data, jacobian, None, point, model.geom_bodyid[geom])
                slope += sign * (line[3:] - line[:3]) / distance @ jacobian
        return pairs, found[pairs], slopes @ self._linkage.coupling.T

    def _nearest(
        self, one: _Node, other: _Node, most: float, close: float
    ) -> tuple[float, int, int]:
        """As `_distance`, with the two geoms that it lies between."""
        distance = mujoco.mj_geomDistance(self._model, self._data, one.geom, other.geom, most, None)
        if distance >= close or not (one.pieces or other.pieces):
            return distance, one.geom, other.geom
        if other.pieces and (not one.pieces or other.size > one.size):
            one, other = other, one
        return min(self._nearest(piece, other, most, close) for piece in one.pieces)

    def _exempt(self, positions: Array, least: Array) -> Array:
        """An exempt pair counts as clear by as much as it can move before a joint leaves its range.

        So a proof that it keeps its distance shows that the joints stay within those ranges.
        """
        exempt = np.full((len(positions), len(self.pairs)), -np.inf)
        for pairs, columns, (low, high) in self.exemptions:
            own, levers = positions[:, columns], self.levers[columns][:, pairs]
            depths = np.minimum(own - low, high - own)[:, :, None] * levers
            room = np.where(levers > 0, depths, np.inf).min(axis=1)
            inside = np.where(room > 0, least[pairs] + room, -np.inf)
            exempt[:, pairs] = np.maximum(exempt[:, pairs], inside)
        return exempt

    def placed_hulls(self, positions: Array) -> list[Hull | None]:
        """Each part's, in the frame of the root link."""
        self._data.qpos[:] = self._linkage.coordinates(positions)
        mujoco.mj_kinematics(self._model, self._data)
        turns, origins = self._data.xmat.reshape(-1, 3, 3), self._data.xpos
        return [
            part.hull and part.hull.placed(turns[body], origins[body])
            for part, body in zip(self.parts, self._bodies, strict=True)
        ]

    def _distance(self, one: _Node, other: _Node, most: float, close: float) -> float:
        distance: float = mujoco.mj_geomDistance(
            self._model, self._data, one.geom, other.geom, most, None
        )
        if distance >= close or not (one.pieces or other.pieces):
            return distance
        if other.pieces and (not one.pieces or other.size > one.size):
            one, other = other, one
        least = most
        for piece in one.pieces:
            least = min(least, self._distance(piece, other, max(least, 0), min(close, least)))
        return least

    def _node(self, hull: Hull | None, name: str) -> _Node:
        own = enumerate(hull.pieces if hull else ())
        geom = self._model.geom(name)
        return _Node(
            geom.id, float(geom.rbound[0]), tuple(self._node(h, f"{name}.{i}") for i, h in own)
        )


def _add_geoms(spec: Any, body: Any, part: Part, name: str, quickly: bool) -> None:
    def add(hull: Hull, name: str) -> None:
        mesh = spec.add_mesh(name=name, uservert=hull.vertices.ravel())
        geom = body.add_geom(name=name, type=mujoco.mjtGeom.mjGEOM_MESH, meshname=name)
        # A distance needs only the vertices. With a face and no contacts, MuJoCo seeks no others.
        if quickly:
            mesh.userface, mesh.inertia = [0, 1, 2], mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL
            geom.contype = geom.conaffinity = 0
        for index, piece in enumerate(hull.pieces):
            add(piece, f"{name}.{index}")

    if part.hull:
        add(part.hull, name)
    elif part.wall:
        (normal, height), turn = part.wall, np.empty(4)
        mujoco.mju_quatZ2Vec(turn, normal)
        plane = mujoco.mjtGeom.mjGEOM_PLANE
        body.add_geom(name=name, type=plane, size=[0, 0, 1], pos=normal * height, quat=turn)


def _bounds(part: Part) -> tuple[float, Array, Array]:
    """A radius, half sides and a centre: a sphere round what moves, a box round what does not."""
    if part.wall:
        normal, height = part.wall
        return 0.0, np.full(3, _FAR), normal * (height - _FAR)
    assert part.hull
    low, high = part.hull.vertices.min(axis=0), part.hull.vertices.max(axis=0)
    centre = (low + high) / 2
    if not part.link:
        return 0.0, (high - low) / 2, centre
    return float(np.linalg.norm(part.hull.vertices - centre, axis=1).max()), np.zeros(3), centre
