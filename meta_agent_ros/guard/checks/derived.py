"""Fills in what a profile leaves unsaid, so that nothing unknown counts as safe."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from meta_agent_ros.hardware.motion.trajectory import Array
from meta_agent_ros.hardware.profile import HardwareProfile
from meta_agent_ros.hardware.profile.collision import Collision
from meta_agent_ros.hardware.profile.model import Derived

if TYPE_CHECKING:
    from meta_agent_ros.guard.checks.body import Body

_POSES, _LEVELLING_JOINTS = 64, 16
_LEAST_SPARE = 0.15  # of an effort limit; a pose that leaves less is for the torque check to judge
_NEGLIGIBLE = 0.1  # of a joint's spare effort, which all weakly coupled joints may take together


def completed(profile: HardwareProfile) -> HardwareProfile:
    """With its `derived` section, and with the URDF's shapes checked unless it says not to."""
    collision = profile.collision
    if profile.derived.collision and collision == Collision():
        collision = None
    profile = profile.model_copy(update={"derived": Derived(), "collision": collision})
    if not profile.urdf:
        return profile
    from meta_agent_ros.guard.checks.body import Body

    body = Body(profile, profile.urdf)
    by_default = collision is None and body.robot.find("link/collision") is not None
    derived = _from_dynamics(profile, body).model_copy(update={"collision": by_default})
    collision = Collision() if by_default else collision
    return profile.model_copy(update={"derived": derived, "collision": collision})


def derivations(profile: HardwareProfile) -> Iterator[str]:
    """Says what was derived for a completed profile, and where its limits contradict each other."""
    stated, derived, moved = profile.stated_limits, profile.derived, profile.commanded_joints
    figures: dict[str, list[str]] = {"effort and inertia": [], "safety.stop_time": []}
    for name, joint in profile.limits.items():
        if not joint.max_acceleration or (moved and name not in moved):
            continue
        possible, unit = derived.acceleration.get(name, np.inf), joint.unit("acceleration")
        if not stated[name].max_acceleration:
            source = list(figures)[possible > joint.max_acceleration]
            figures[source].append(f"{name} {joint.max_acceleration:.3g} {unit}")
        elif possible < joint.max_acceleration:
            yield (
                f"{name}: in some poses its max_effort gives only {possible:.3g} {unit}, less than"
                f" its max_acceleration of {joint.max_acceleration:g}; its stops allow for that"
            )
    for name in derived.overloaded:
        yield f"{name}: in some poses the weight takes nearly all of its max_effort, or more"
    for source, joints in figures.items():
        if joints:
            yield f"no max_acceleration is stated, so {source} set one: {', '.join(joints)}"


def _from_dynamics(profile: HardwareProfile, body: "Body") -> Derived:
    """What the effort limits leave beside gravity: for each joint alone, and for all at once."""
    if not body.has_inertia:
        return Derived()
    inertias, weights = _sampled_dynamics(body)
    efforts, limits = body.load_limits[:-1], profile.limits
    spare = np.maximum(efforts - weights, _LEAST_SPARE * efforts)
    alone = (spare / np.maximum(np.einsum("pjj->pj", inertias), 1e-12)).min(axis=0)
    moved = (profile.commanded_joints - profile.gripper_joints) or set(body.joints)
    wanted = [(name in moved and limits[name].max_acceleration) or 0.0 for name in body.joints]
    shared = np.minimum(wanted, alone)
    scale = np.ones(len(shared))
    for inertia, own_spare in zip(inertias, spare, strict=True):
        shares = inertia * shared / own_spare[:, None]  # of each joint's spare effort, by its cause
        overload = shares.sum(axis=1, keepdims=True) * (shares > _NEGLIGIBLE / len(shared))
        scale = np.minimum(scale, 1 / np.maximum(overload.max(axis=0), 1))

    def by_name(values: Array) -> dict[str, float]:
        pairs = zip(body.joints, values.tolist(), strict=True)
        return {name: value for name, value in pairs if 0 < value < np.inf}

    overloaded = np.array(body.joints)[(weights > (1 - _LEAST_SPARE) * efforts).any(axis=0)]
    return Derived(
        acceleration=by_name(alone),
        shared_acceleration=by_name(shared * scale),
        overloaded=tuple(overloaded.tolist()),
    )


def _sampled_dynamics(body: "Body") -> tuple[Array, Array]:
    """The sizes of the mass matrix's entries and of gravity's efforts, in each of some poses."""
    (low, high), count = body.linkage.ranges, len(body.joints)
    poses = np.random.default_rng(0).uniform(low, high, (_POSES, count))
    # Most arms are stretched out at zero, and lie level there or with one joint a quarter turn on.
    stretched = np.vstack([np.zeros(count), np.pi / 2 * np.eye(count)[:_LEVELLING_JOINTS]])
    poses = np.vstack([np.clip(stretched, low, high), poses[1:]])
    named = (dict(zip(body.joints, pose.tolist(), strict=True)) for pose in poses)
    inertias, rest = [body.inertia(pose, body.joints) for pose in named], np.zeros_like(poses)
    return np.abs(inertias), np.abs(body.loads(poses, rest, rest)[:, :-1])
