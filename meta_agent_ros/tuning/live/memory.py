"""What earlier runs learned about a joint."""

import math
from dataclasses import astuple, dataclass

from meta_agent_ros.experience.store import ExperienceStore
from meta_agent_ros.hardware.profile import HardwareProfile
from meta_agent_ros.hardware.profile.controller import Gains
from meta_agent_ros.tuning.identify.plant import Plant
from meta_agent_ros.tuning.live.watch import Trouble

TASK_TYPE = "tune_pid"
FEED_FORWARD = "feed-forward"  # a trial's purpose
ALIKE = 0.1


@dataclass(frozen=True)
class Memory:
    failed: tuple[Gains, ...] = ()
    plant: Plant | None = None  # from the last run that succeeded
    crossover: float = 0.0  # that its gains reached
    size: float | None = None  # of the test motion that proved safe under this same profile
    oscillations: tuple[tuple[Gains, Trouble], ...] = ()
    speed: float | None = None  # the share of the velocity limit that `size` is a part of

    @classmethod
    def recall(
        cls, experience: ExperienceStore, profile: HardwareProfile, joint: str, commands: str
    ) -> "Memory":
        """Gains on one command interface say nothing about those on another."""
        records = experience.recent(robot=profile.name, subject=joint, limit=None)
        records = [r for r in records if r.task_type == TASK_TYPE and r.author == "measured"]
        records = [r for r in records if r.data.get("commands", "effort") == commands]
        # What goes wrong under a feed-forward term is not the fault of the gains.
        records = [r for r in records if r.data.get("purpose") != FEED_FORWARD]
        failed = tuple(
            Gains(**r.config) for r in records if (r.kind, r.outcome) == ("trial", "failure")
        )
        # A record with no amplitude may have taken an encoder's counts for an oscillation.
        oscillations = tuple(
            (Gains(**r.config), Trouble("oscillation", "it has oscillated before", w, size))
            for r in records
            if (w := r.data.get("oscillation")) and (size := r.data.get("amplitude"))
        )
        for record in records:
            if (record.kind, record.outcome) == ("tuning", "success") and "model" in record.data:
                data, plant = record.data, Plant.from_dict(record.data["model"])
                size = data["size"] if record.profile_hash == profile.hash else None
                return cls(failed, plant, data["crossover"], size, oscillations, data.get("speed"))
        return cls(failed, oscillations=oscillations)

    def trouble(self, gains: Gains) -> Trouble | None:
        """How such gains have oscillated, if they have."""
        return next((how for other, how in self.oscillations if alike(gains, other)), None)


def alike(one: Gains, other: Gains, tolerance: float = ALIKE) -> bool:
    pairs = zip(astuple(one), astuple(other), strict=True)
    return all(math.isclose(a, b, rel_tol=tolerance) for a, b in pairs)
