"""MoveIt's planning scene, kept up to date from its messages, as hulls. It needs no ROS."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from typing import Any, NamedTuple

import mujoco
import numpy as np

from meta_agent_ros.errors import InputError
from meta_agent_ros.hardware.geometry.cache import MAX_REACH
from meta_agent_ros.hardware.geometry.hulls import Hull
from meta_agent_ros.hardware.geometry.meshes import MAX_TRIANGLES
from meta_agent_ros.hardware.geometry.shapes import primitive_hull
from meta_agent_ros.hardware.importing.srdf import VirtualJoint
from meta_agent_ros.hardware.motion.trajectory import Array

MAX_SHAPES = 2048
_ADD, _REMOVE = 0, 1  # the only operations that MoveIt publishes
_PRIMITIVES = {1: ("box", 3), 2: ("sphere", 1), 3: ("cylinder", 2), 4: ("cone", 2)}
_PLANE = 40.0, 40.0, 0.0  # metres; a plane is a sheet that no robot reaches round
_FARTHEST = 1e6  # metres, from the origin of a map


class Obstacle(NamedTuple):
    name: str
    hull: Hull
    link: str = ""  # which holds it; empty for one in the frame of the URDF's root
    touches: frozenset[str] = frozenset()


@dataclass(frozen=True)
class PlanningScene:
    is_whole: bool = False  # changes alone do not say what else there is
    world: Mapping[str, Any] = field(default_factory=dict)
    attached: Mapping[str, Any] = field(default_factory=dict)
    matrix: Any = None  # of allowed contacts
    placements: Mapping[str, Any] = field(default_factory=dict)  # of floating and planar joints
    has_octomap: bool = False

    def after(self, message: Any) -> "PlanningScene":
        """A moveit_msgs/PlanningScene, whole or a change."""
        old = self if message.is_diff else PlanningScene(is_whole=True)
        state, world, attached = message.robot_state, dict(old.world), dict(old.attached)
        if state.joint_state.name and not state.is_diff:
            attached.clear()
        changes = [(attached, each.object, each) for each in state.attached_collision_objects]
        changes += [(world, each, each) for each in message.world.collision_objects]
        for place, shapes, entry in changes:
            # rclpy gives a field of type `byte` as bytes.
            operation = ord(op) if isinstance(op := shapes.operation, bytes) else op
            if operation == _ADD:
                world.pop(shapes.id, None)  # if it is picked up, no message removes it
                place[shapes.id] = entry
            elif operation == _REMOVE and shapes.id:
                place.pop(shapes.id, None)
            else:
                return replace(self, is_whole=False)
        matrix, floating = message.allowed_collision_matrix, state.multi_dof_joint_state
        octomap = message.world.octomap.octomap
        return PlanningScene(
            old.is_whole,
            world,
            attached,
            matrix if matrix.entry_names or matrix.default_entry_names else old.matrix,
            {
                **old.placements,
                **dict(zip(floating.joint_names, floating.transforms, strict=False)),
            },
            bool(len(octomap.data)) if octomap.id else old.has_octomap,
        )

    def contacts(self) -> Callable[[str, str], bool]:
        """Whether MoveIt lets two names touch."""
        if not (matrix := self.matrix):
            return lambda one, other: False
        places = {name: index for index, name in enumerate(matrix.entry_names)}
        rows = [row.enabled for row in matrix.entry_values]
        is_square = all(len(each) == len(matrix.entry_names) for each in (rows, *rows))
        if not is_square or len(matrix.default_entry_names) != len(matrix.default_entry_values):
            raise InputError("allowed_collision_matrix: its names and values differ in number")
        defaults = dict(zip(matrix.default_entry_names, matrix.default_entry_values, strict=True))

        def allows(one: str, other: str) -> bool:
            if one in places and other in places:
                return bool(rows[places[one]][places[other]] and rows[places[other]][places[one]])
            stated = [defaults[name] for name in (one, other) if name in defaults]
            return bool(stated) and all(stated)

        return allows

    def obstacles(
        self, root: str, mount: VirtualJoint | None, wrap: Callable[[Array], Hull]
    ) -> list[Obstacle]:
        """`wrap` makes a hull of triangles. Raises InputError for what cannot be placed or read."""
        objects = [*self.world.values(), *(each.object for each in self.attached.values())]
        if sum(len(o.primitives) + len(o.meshes) + len(o.planes) for o in objects) > MAX_SHAPES:
            raise InputError(f"it has more than {MAX_SHAPES} shapes")
        found = []
        for name, each in self.attached.items():
            with _naming(name):
                if (frame := each.object.header.frame_id) not in ("", each.link_name):
                    raise InputError(f"its frame {frame} is not its link, {each.link_name}")
                if not (hulls := list(_hulls(each.object, np.eye(4), wrap))):
                    raise InputError("it is attached, but has no shape")
                touches = frozenset([each.link_name, *each.touch_links])
                found += [Obstacle(name, hull, each.link_name, touches) for hull in hulls]
        for name, each in self.world.items():
            with _naming(name):
                frame = self._frame(each.header.frame_id.lstrip("/"), root, mount)
                found += [Obstacle(name, hull) for hull in _hulls(each, frame, wrap)]
        return found

    def _frame(self, name: str, root: str, mount: VirtualJoint | None) -> Array:
        """As seen from the root link. No name stands for the planning frame."""
        if mount and name != root and name in ("", mount.frame):
            if mount.is_fixed:
                return np.eye(4)
            if (placed := self.placements.get(mount.name)) is None:
                raise InputError(f"the scene does not place the virtual joint {mount.name}")
            return np.asarray(np.linalg.inv(_transform(placed.translation, placed.rotation)))
        if name not in ("", root):
            raise InputError(
                f"its frame {name} is neither the URDF's root, {root}, nor the parent of a"
                " virtual joint in collision.srdf"
            )
        return np.eye(4)


@contextmanager
def _naming(name: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"object {name}: {error}") from None


def _hulls(message: Any, frame: Array, wrap: Callable[[Array], Hull]) -> Iterator[Hull]:
    frame = frame @ _transform(message.pose.position, message.pose.orientation)
    for kind, shapes, poses in (
        ("primitive", message.primitives, message.primitive_poses),
        ("mesh", message.meshes, message.mesh_poses),
        ("plane", message.planes, message.plane_poses),
    ):
        if len(poses) > len(shapes):
            raise InputError(f"it has more {kind}_poses than shapes")
        for shape, pose in zip_longest(shapes, poses):
            at = frame @ _transform(pose.position, pose.orientation) if pose else frame
            if kind == "plane":
                yield _sheet(np.array(shape.coef, float), at)
            else:
                hull = wrap(_triangles(shape)) if kind == "mesh" else _primitive(shape)
                yield hull.placed(at[:3, :3], at[:3, 3])


def _transform(at: Any, turn: Any) -> Array:
    """As in MoveIt, a quaternion of zeros is no turn."""
    numbers, matrix = np.array([at.x, at.y, at.z, turn.w, turn.x, turn.y, turn.z]), np.eye(4)
    if not np.abs(numbers).max() < _FARTHEST:
        raise InputError(f"the pose {numbers.tolist()} is not made of usable numbers")
    mujoco.mju_normalize4(numbers[3:])
    mujoco.mju_quat2Mat(rotation := np.empty(9), numbers[3:])
    matrix[:3, :3], matrix[:3, 3] = rotation.reshape(3, 3), numbers[:3]
    return matrix


def _primitive(shape: Any) -> Hull:
    if shape.type not in _PRIMITIVES:
        raise InputError(f"primitive type {shape.type} is no box, sphere, cylinder or cone")
    kind, count = _PRIMITIVES[shape.type]
    sizes = tuple(shape.dimensions)[:count]
    if len(sizes) < count or not all(0 <= size <= 2 * MAX_REACH for size in sizes):
        raise InputError(f"a {kind} needs {count} dimensions of 0 to {2 * MAX_REACH:g} m: {sizes}")
    return primitive_hull(kind, sizes)


def _triangles(mesh: Any) -> Array:
    if not 0 < len(mesh.triangles) <= MAX_TRIANGLES:
        raise InputError(f"a mesh needs 1 to {MAX_TRIANGLES:,} triangles")
    vertices = np.array([(each.x, each.y, each.z) for each in mesh.vertices], float)
    corners = np.array([each.vertex_indices for each in mesh.triangles])
    if corners.max() >= len(vertices):
        raise InputError(f"a mesh names vertex {corners.max()}, but has only {len(vertices)}")
    if not np.abs(vertices).max() <= MAX_REACH:
        raise InputError(f"a mesh's vertex is no number within {MAX_REACH:g} m; is it in mm?")
    return np.asarray(vertices[corners])


def _sheet(coefficients: Array, at: Array) -> Hull:
    if not (np.abs(coefficients).max() < _FARTHEST and np.abs(coefficients[:3]).max() > 1e-9):
        raise InputError(f"the plane {coefficients.tolist()} has no usable normal")
    plane = coefficients @ np.linalg.inv(at) / np.linalg.norm(coefficients[:3])
    axes = np.linalg.svd(plane[None, :3])[2][::-1].T  # the normal comes last
    return primitive_hull("box", _PLANE).placed(axes, -plane[3] * plane[:3])
