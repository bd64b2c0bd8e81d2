"""Streams a LeRobot dataset's episodes to a guard, whose robot does exactly as it is told."""

from collections.abc import Container, Iterator
from itertools import islice

import numpy as np

from meta_agent_ros.guard.offline.replay import Judged, Replay
from meta_agent_ros.hardware.motion.lerobot_mapping import JointMapping, MappingOptions, map_joints
from meta_agent_ros.hardware.profile import HardwareProfile
from meta_agent_ros.recordings.lerobot import Dataset

_SAMPLED_BATCHES = 4


def mapping_of(profile: HardwareProfile, dataset: Dataset, options: MappingOptions) -> JointMapping:
    batches = [frames.states for frames in islice(dataset.frames(), _SAMPLED_BATCHES)]
    sample = np.vstack([np.empty((0, len(dataset.names))), *batches])
    return map_joints(profile, dataset.names, options, sample)


def judge_episodes(
    replay: Replay, dataset: Dataset, mapping: JointMapping, only: Container[int] | None = None
) -> Iterator[Judged]:
    """Each begins at rest, at its first state, or at its first target where that has a gap."""
    columns = [dataset.names.index(name) for name in mapping.features]
    name, playing, began, count = mapping.controller, None, 0.0, 0
    for episodes, *tables in dataset.frames():
        targets, states = (mapping.positions(table[:, columns]).tolist() for table in tables)
        for episode, target, state in zip(episodes.tolist(), targets, states, strict=True):
            if only is not None and episode not in only:
                continue
            if episode != playing:
                start = np.where(np.isfinite(state), state, target).tolist()
                replay.rest_at(dict(zip(mapping.joints, start, strict=True)))
                playing, began, count = episode, replay.time, 0
            time, count = count / dataset.rate, count + 1
            replay.advance(began + time, measured=False)
            verdict = replay.guard.stream(name, target)
            replay.follow(name)
            where = f"episode {episode} at {time:.3f} s"
            yield Judged(where, verdict, f"episode {episode}", time, name, target)
