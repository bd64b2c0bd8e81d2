"""The one way from a file, a bag or a dataset to verdicts, for both `check` and `replay`."""

from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass
from pathlib import Path

from meta_agent_ros.errors import InputError
from meta_agent_ros.guard.offline.episodes import judge_episodes, mapping_of
from meta_agent_ros.guard.offline.recorded import check_bag, examine_file
from meta_agent_ros.guard.offline.replay import Judged, Replay
from meta_agent_ros.hardware.motion.lerobot_mapping import MappingOptions
from meta_agent_ros.hardware.profile import HardwareProfile
from meta_agent_ros.recordings.bag import is_bag
from meta_agent_ros.recordings.lerobot import Dataset, is_dataset
from meta_agent_ros.validation.hooks import HookChain


@dataclass(frozen=True)
class Source:
    path: Path
    mapping: MappingOptions
    state: Path | None = None  # for a file, as is `rate`
    rate: float | None = None
    episodes: Container[int] | None = None

    def judged(
        self, profile: HardwareProfile, hooks: HookChain, warn: Callable[[str], None]
    ) -> tuple[Replay, Iterator[Judged]]:
        """Options and input are looked at before the guard starts, which can take seconds."""
        path, mapping = self.path, self.mapping
        if is_bag(path) and (self.state or self.rate):
            raise InputError("--state and --rate are for files; a bag or a dataset has its own")
        if is_dataset(path):
            joints = mapping_of(profile, dataset := Dataset(path), mapping)
            replay = Replay(profile, hooks, commands=True)
            return replay, judge_episodes(replay, dataset, joints, self.episodes)
        if mapping.units or mapping.calibration or mapping.joints or self.episodes:
            raise InputError(f"{path} is no LeRobot dataset, as it has no meta/info.json")
        if not is_bag(path):
            return examine_file(profile, path, self.state, mapping.controller, hooks, self.rate)
        if mapping.controller:
            raise InputError("--controller is for files and datasets; a bag has its own")
        return check_bag(profile, path, hooks, warn)
