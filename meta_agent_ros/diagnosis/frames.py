"""A tree of coordinate frames: where one lies in another, and what is wrong with the tree."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from meta_agent_ros.diagnosis.finding import Finding, listed
from meta_agent_ros.diagnosis.names import resembles
from meta_agent_ros.errors import InputError

STALE_AFTER = 2.0  # seconds
_UNIT_TOLERANCE = 0.01  # tf2's own, on a quaternion's squared length


@dataclass(frozen=True)
class Transform:
    parent: str
    child: str
    translation: tuple[float, ...]
    rotation: tuple[float, ...]  # x, y, z, w
    silence: float | None = None  # seconds since it was last sent; None if it is static
    stamp: float = 0.0
    joint: str = ""  # that moves it, where it comes from a URDF and joint states

    @property
    def is_valid(self) -> bool:
        unit = abs(sum(part * part for part in self.rotation) - 1) < _UNIT_TOLERANCE
        return unit and all(map(math.isfinite, self.translation))

    @property
    def is_stale(self) -> bool:
        return (self.silence or 0.0) > STALE_AFTER

    @property
    def source(self) -> str:
        if self.joint:
            return f"moved by {self.joint}"
        return "static" if self.silence is None else f"sent {self.silence:.1f} s ago"

    def matrix(self) -> Any:
        matrix = np.eye(4)
        matrix[:3, :3] = Rotation.from_quat(self.rotation).as_matrix()
        matrix[:3, 3] = self.translation
        return matrix


class FrameTree:
    def __init__(self, transforms: Iterable[Transform]) -> None:
        self.transforms = list(transforms)
        # Of a frame's several parents, the one that was sent last counts, as in tf2.
        ordered = sorted(self.transforms, key=lambda each: -(each.silence or 0.0))
        self.above = {each.child: each for each in ordered if each.is_valid}
        self.frames = {name for each in self.above.values() for name in (each.parent, each.child)}
        self.mentioned = {name for each in ordered for name in (each.parent, each.child)}

    def chain(self, frame: str) -> list[Transform]:
        """From the frame up to its root, or until it would go round a loop again."""
        steps: dict[str, Transform] = {}
        while frame in self.above and frame not in steps:
            steps[frame] = self.above[frame]
            frame = steps[frame].parent
        return list(steps.values())

    def root(self, frame: str) -> str:
        return chain[-1].parent if (chain := self.chain(frame)) else frame

    def locate(self, frame: str, reference: str = "") -> dict[str, Any]:
        """The frame's pose in the reference, which is by default its root."""
        reference = reference or self.root(frame)
        for name in frame, reference:
            if name not in self.frames:
                raise InputError(f"there is no frame {name}; frames: {listed(self.frames, 60)}")
        roots = self.root(frame), self.root(reference)
        if any(root in self.above for root in roots):
            raise InputError(f"the frames above {frame} or {reference} form a loop")
        if roots[0] != roots[1]:
            raise InputError(
                f"nothing joins {frame}, under {roots[0]}, to {reference}, under {roots[1]}"
            )
        up, down = self.chain(frame), self.chain(reference)
        pose = np.linalg.inv(_product(down)) @ _product(up)
        turn = Rotation.from_matrix(pose[:3, :3])
        roll, pitch = math.atan2(pose[2, 1], pose[2, 2]), math.asin(np.clip(-pose[2, 0], -1, 1))
        angles = np.degrees([roll, pitch, math.atan2(pose[1, 0], pose[0, 0])])
        located = {
            "frame": frame,
            "in": reference,
            "xyz_m": _tidy(pose[:3, 3], 5),
            "roll_pitch_yaw_deg": _tidy(angles, 3),
            "quaternion_xyzw": _tidy(turn.as_quat(), 6),
        }
        stale = [_silence(each) for each in set(up) ^ set(down) if each.is_stale]
        return located | ({"stale": stale} if stale else {})

    def outline(self) -> dict[str, str]:
        """Each frame's parent, and how fresh the transform is."""
        return {
            child: f"{each.parent}, {each.source}" for child, each in sorted(self.above.items())
        }


def frame_findings(
    tree: FrameTree, stamped_in: Mapping[str, str], urdf_joints: Mapping[str, str]
) -> Iterator[Finding]:
    """`stamped_in` gives each topic's frame, and `urdf_joints` the joint above each link."""
    parents = defaultdict(set)
    for each in tree.transforms:
        if not each.is_valid:
            cause = f"{each.parent} -> {each.child} has NaN, or a quaternion not of length 1"
            remedy = "tf2 drops it: send finite numbers and a unit quaternion, such as w = 1"
            yield Finding("tf_invalid", each.child, cause, remedy)
        elif not each.is_stale:
            parents[each.child].add(each.parent)
    for child, given in parents.items():
        if len(given) > 1:
            cause = f"{child} is given {len(given)} parents: {listed(given)}"
            yield Finding("tf_two_parents", child, cause, "a frame has one: stop the other sender")
    if stale := [each for each in tree.above.values() if each.is_stale]:
        cause = "; ".join(map(_silence, stale[:6]))
        remedy = "restart what sends it, or send it on /tf_static if it is fixed"
        yield Finding("tf_stale", listed(each.child for each in stale), cause, remedy)
    yield from _shape(tree, urdf_joints)
    for topic, frame in stamped_in.items():
        if tree.frames and frame and frame not in tree.mentioned:
            alike = listed(name for name in tree.frames if resembles(frame, name))
            remedy = f"was {alike} meant?" if alike else "send a transform for it, or correct it"
            cause = f"its frame_id {frame} is not in the TF tree"
            yield Finding("tf_unknown_frame", topic, cause, remedy)


def _shape(tree: FrameTree, urdf_joints: Mapping[str, str]) -> Iterator[Finding]:
    members = defaultdict(list)
    for frame in tree.frames:
        members[tree.root(frame)].append(frame)
    if looped := [root for root in members if root in tree.above]:
        cause = f"the frames {listed(looped)} are each other's ancestors"
        yield Finding("tf_loop", listed(looped), cause, "remove the transform that closes the loop")
    roots = sorted(members.keys() - set(looped))
    if len(roots) > 1:
        parts = "; ".join(f"{root} holds {listed(members[root], 4)}" for root in roots[:6])
        remedy = "send a transform that joins them"
        if joints := [urdf_joints[root] for root in roots if root in urdf_joints]:
            remedy = f"robot_state_publisher needs the state of the joint {listed(joints)}"
        cause = f"TF is in {len(roots)} unconnected trees: {parts}"
        yield Finding("tf_disconnected", listed(roots), cause, remedy)


def _silence(transform: Transform) -> str:
    return f"{transform.parent} -> {transform.child} was last sent {transform.silence:.1f} s ago"


def _product(chain: Iterable[Transform]) -> Any:
    pose = np.eye(4)
    for step in chain:
        pose = step.matrix() @ pose
    return pose


def _tidy(values: Any, digits: int) -> list[float]:
    return [round(float(value), digits) + 0.0 for value in values]
