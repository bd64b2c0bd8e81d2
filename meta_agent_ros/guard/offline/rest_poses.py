"""Finds the links that touch where episodes begin and end, as those of a folded arm do."""

from collections import deque
from collections.abc import Iterable, Sequence
from itertools import count
from typing import Any

import numpy as np

from meta_agent_ros.guard.core import Guard
from meta_agent_ros.hardware.motion.trajectory import Array

_SPACING = 0.01  # metres that a link moves, at most, between two poses that are looked at
_KEPT = 200  # of those poses, at each end of an episode
_NEAR = 0.002  # metres beyond its clearance, at which a pair already hinders a stream
_SPARE = 0.06  # metres that each joint may move a link beyond the poses that were seen
_JOINTS = 3  # for each pair, those that move it most


class RestPoses:
    def __init__(self, guard: Guard) -> None:
        self._profile = guard.profile
        self._body = guard.body if guard.profile.collision else None
        self._first: list[Array] = []
        self._last: deque[Array] = deque(maxlen=_KEPT)
        self._ranges: dict[int, Array] = {}  # by pair: (2, joints), within which it was too near

    def add(self, joints: Sequence[str], positions: Array) -> None:
        if not (body := self._body):
            return
        placing = np.array([[name == own for own in body.joints] for name in joints], dtype=float)
        others = (self._last[-1] if self._last else body.positions({})) * ~placing.any(axis=0)
        levers = body.watched.scene.levers.max(axis=1, initial=0)
        for pose in positions @ placing + others:
            if not self._last or np.abs(pose - self._last[-1]) @ levers > _SPACING:
                self._last.append(pose)
                self._first += [pose] * (len(self._first) < _KEPT)

    def end_episode(self) -> None:
        for poses in self._first, reversed(self._last):
            self._note_until_clear(poses)
        self._first.clear()
        self._last.clear()

    def suggested(self) -> dict[str, Any]:
        """One for each group of pairs that have a joint in common, such as each of two arms."""
        if not (self._body and self._profile.collision):
            return {}
        scene, groups = self._body.watched.scene, list[tuple[set[int], set[int]]]()
        for pair in self._ranges:
            levers, pairs = scene.levers[:, pair], {pair}
            columns = {int(column) for column in np.argsort(levers)[-_JOINTS:] if levers[column]}
            for group in [group for group in groups if group[0] & columns]:
                groups.remove(group)
                columns, pairs = columns | group[0], pairs | group[1]
            groups.append((columns, pairs))
        names = (f"rest_{number}" if number > 1 else "rest" for number in count(1))
        unused = (name for name in names if name not in self._profile.collision.rest_poses)
        return {next(unused): self._rest_pose(*map(sorted, group)) for group in groups}

    def _rest_pose(self, columns: list[int], pairs: list[int]) -> dict[str, Any]:
        assert self._body
        scene, seen = self._body.watched.scene, np.vstack([self._ranges[pair] for pair in pairs])
        spare = _SPARE / scene.levers[np.ix_(columns, pairs)].max(axis=1)
        ends = np.array([seen.min(axis=0)[columns] - spare, seen.max(axis=0)[columns] + spare])
        touching = {tuple(scene.parts[part].name for part in scene.pairs[pair]) for pair in pairs}
        joints = [self._body.joints[column] for column in columns]
        ranges = dict(zip(joints, ends.T.round(3).tolist(), strict=True))
        return {"joints": ranges, "touching": sorted(map(list, touching))}

    def _note_until_clear(self, poses: Iterable[Array]) -> None:
        """Only the robot's own parts are exempt. Beyond the floor, a rest pose would be a dive."""
        for pose in poses:
            assert self._body
            scene, clearances = self._body.watched.scene, self._body.watched.clearances
            near = clearances + _NEAR
            pairs = np.flatnonzero(scene.distances(pose[None], near[None], clearances)[0] < near)
            others = ((int(pair), scene.parts[scene.pairs[pair, 1]]) for pair in pairs)
            if not (own := [pair for pair, part in others if part.link]):
                return
            for pair in own:
                low, high = self._ranges.get(pair, (pose, pose))
                self._ranges[pair] = np.array([np.minimum(low, pose), np.maximum(high, pose)])
