"""Wraps a shape in convex hulls: one round the whole, and ever tighter ones round its pieces."""

import heapq
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from scipy.spatial import ConvexHull, HalfspaceIntersection, KDTree, QhullError

from meta_agent_ros.hardware.motion.trajectory import Array

BULGE = 0.004  # metres, by which a piece's hull may stand off the mesh
MAX_PIECES = 96  # of a mesh; one that needs more stays bulkier
_THINNEST = 5e-4  # a flatter piece is thickened, since a hull needs a volume
_GRID = 128  # cells along a mesh's longest side, to tell its inside from its outside
_LEAST_CELL = 0.002
_MOST_SAMPLES = 300_000
_PROBES = 600  # on a hull
_TRIAL_POINTS = 400  # with which a cut is tried
_FEW_VERTICES = 64
_COARSENING = 3e-4  # metres, by which a hull may grow to have fewer vertices
_FACES_AT_A_TIME = 8


@dataclass(eq=False)
class Hull:
    vertices: Array
    pieces: tuple["Hull", ...] = ()  # together they hold all of the shape's surface too

    @classmethod
    def around(cls, points: Array, pieces: tuple["Hull", ...] = ()) -> "Hull":
        hull = _hull(points.reshape(-1, 3))
        return cls(hull.points[hull.vertices], pieces)

    @classmethod
    def of_all(cls, hulls: "list[Hull]") -> "Hull":
        if len(hulls) == 1:
            return hulls[0]
        return cls.around(np.vstack([hull.vertices for hull in hulls]), tuple(hulls))

    def placed(self, rotation: Array, origin: Array) -> "Hull":
        pieces = tuple(piece.placed(rotation, origin) for piece in self.pieces)
        return Hull(self.vertices @ rotation.T + origin, pieces)

    def leaves(self) -> "list[Hull]":
        return [leaf for piece in self.pieces for leaf in piece.leaves()] or [self]

    def triangles(self) -> Array:
        """Anticlockwise from outside."""
        hull = _hull(self.vertices)
        corners: Array = hull.points[hull.simplices]
        inward = (_normals(corners) * hull.equations[:, :3]).sum(axis=1) < 0
        corners[inward] = corners[inward, ::-1]
        return corners


def decomposed(triangles: Array) -> Hull:
    """The piece that stands off most is cut in two, again and again.

    Where the cuts fall decides only how tight the hulls are. Any cuts keep the mesh inside them.
    """
    whole, solid = Hull.around(triangles), _Solid(triangles)
    bulge, place = solid.bulge(whole)
    queue = [(-bulge, 0, whole, triangles, place)]
    for cut in range(1, MAX_PIECES):
        if not queue or -queue[0][0] <= BULGE:
            break
        _, _, hull, own, place = heapq.heappop(queue)
        if all(map(len, halves := _halves(own, *solid.best_cut(own, place)))):
            hull.pieces = tuple(Hull.around(half) for half in halves)
            for side, (piece, half) in enumerate(zip(hull.pieces, halves, strict=True)):
                bulge, place = solid.bulge(piece)
                heapq.heappush(queue, (-bulge, 2 * cut + side, piece, half, place))
    return _coarsened(whole)


def _coarsened(hull: Hull) -> Hull:
    """A CAD mesh's hull has thousands of vertices, which slow the start and every distance."""
    vertices = hull.vertices
    if len(vertices) > _FEW_VERTICES:
        with suppress(QhullError):
            vertices = min(vertices, _corners_of_few_faces(vertices), key=len)
    return Hull(vertices, tuple(map(_coarsened, hull.pieces)))


def _corners_of_few_faces(vertices: Array) -> Array:
    """Its box is cut by more and more of its own faces, so it always contains the hull."""
    centre, faces = vertices.mean(axis=0), _hull(vertices).equations
    sides = np.vstack([np.eye(3), -np.eye(3)])
    kept = np.column_stack([sides, -(vertices @ sides.T).max(axis=0)])
    while True:
        corners = HalfspaceIntersection(kept, centre).intersections
        heights = corners @ faces[:, :3].T + faces[:, 3]
        if heights.max() <= _COARSENING:
            return Hull.around(corners).vertices
        for _ in range(_FACES_AT_A_TIME):
            if heights.max(initial=0) > _COARSENING:
                face = heights.argmax() % len(faces)
                kept, heights = np.vstack([kept, faces[face]]), heights[heights[:, face] <= 0]


class _Solid:
    """Says roughly how far a point lies outside a mesh."""

    def __init__(self, triangles: Array) -> None:
        from scipy import ndimage

        self._random = np.random.default_rng(0)
        low, high = triangles.min(axis=(0, 1)), triangles.max(axis=(0, 1))
        self._cell = max(float((high - low).max()) / _GRID, _LEAST_CELL)
        self._origin = low - 3 * self._cell
        area = np.linalg.norm(_normals(triangles), axis=1).sum() / 2
        surface = self._samples(triangles, int(min(8 * area / self._cell**2, _MOST_SAMPLES)) + 1)
        shell = np.zeros(self._index(high) + 4, bool)
        shell[tuple(self._index(surface).T)] = True
        shell = ndimage.binary_closing(shell)
        # Meshes have open ends, so what is walled in on five sides counts as inside.
        walls = np.zeros(shell.shape, np.int8)
        for axis in range(3):
            walls += np.logical_or.accumulate(shell, axis)
            walls += np.flip(np.logical_or.accumulate(np.flip(shell, axis), axis), axis)
        self._inside = walls >= 5
        self._surface = KDTree(surface[::2], balanced_tree=False, compact_nodes=False)

    def bulge(self, hull: Hull) -> tuple[float, Array]:
        """How far it stands off at most, and where."""
        probes = self._samples(hull.triangles(), _PROBES)
        outside = probes[~self._inside[tuple(self._index(probes).T)]]
        if not len(outside):
            return 0.0, probes[0]
        gaps = np.asarray(self._surface.query(outside, eps=0.1)[0])
        return float(gaps.max()), outside[gaps.argmax()]

    def best_cut(self, triangles: Array, place: Array) -> tuple[int, float]:
        """An axis, and where along it: through `place` or the middle, whichever leaves least."""
        points = self._samples(triangles, _TRIAL_POINTS)
        low, high = points.min(axis=0), points.max(axis=0)
        longest, margin = int((high - low).argmax()), (high - low) / 8
        through = np.clip(place, low + margin, high - margin)

        def volume(cut: tuple[int, float]) -> float:
            below = points[:, cut[0]] < cut[1]
            return sum(_hull(side).volume for side in (points[below], points[~below]) if len(side))

        axes = np.flatnonzero(high - low > (high - low).max() / 4).tolist()
        cuts = [(axis, float(through[axis])) for axis in axes]
        return min([(longest, float(low[longest] + high[longest]) / 2), *cuts], key=volume)

    def _index(self, points: Array) -> Any:
        return ((points - self._origin) / self._cell).astype(int)

    def _samples(self, triangles: Array, count: int) -> Array:
        areas = np.cumsum(np.linalg.norm(_normals(triangles), axis=1) + 1e-30)
        chosen = triangles[np.searchsorted(areas, (np.arange(count) + 0.5) / count * areas[-1])]
        weights = self._random.dirichlet(np.ones(3), count)
        return np.asarray(np.einsum("nc,ncx->nx", weights, chosen))


def _halves(triangles: Array, axis: int, at: float) -> list[Array]:
    from trimesh.intersections import slice_faces_plane

    corners, faces = triangles.reshape(-1, 3), np.arange(triangles.size // 3).reshape(-1, 3)
    normal, halves = np.eye(3)[axis], []
    for side in 1, -1:
        vertices, kept, _ = slice_faces_plane(corners, faces, side * normal, at * normal)  # type: ignore[no-untyped-call]
        halves.append(np.asarray(vertices)[kept])
    return halves


def _normals(triangles: Array) -> Array:
    return np.asarray(
        np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
    )


def _hull(points: Array) -> ConvexHull:
    centred = points - points.mean(axis=0)
    axes = np.linalg.eigh(centred.T @ centred)[1].T
    if len(thin := axes[np.ptp(centred @ axes.T, axis=0) < _THINNEST]):
        offsets = np.array(list(product((-0.5, 0.5), repeat=len(thin)))) @ thin * _THINNEST
        points = (points[:, None] + offsets).reshape(-1, 3)
    return ConvexHull(points)
