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
    oscillations: tuple[tuple[Gains, float], ...] = ()  # gains, and at how many rad/s
    amplitudes: tuple[float, ...] = ()  # of those oscillations
    speed: float | None = None  # the share of the velocity limit that `size` is a part of

    @classmethod
    def recall(
        cls,
        experience: ExperienceStore,
        profile: HardwareProfile,
        joint: str,
        commands: str = "effort",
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
        shaken = [r for r in records if r.data.get("oscillation") and r.data.get("amplitude")]
        oscillations = tuple((Gains(**r.config), r.data["oscillation"]) for r in shaken)
        amplitudes = tuple(r.data["amplitude"] for r in shaken)
        for record in records:
            if (record.kind, record.outcome) == ("tuning", "success") and "model" in record.data:
                size = record.data["size"] if record.profile_hash == profile.hash else None
                shaking = oscillations, amplitudes
                plant = Plant.from_dict(record.data["model"])
                return cls(
                    failed,
                    plant,
                    record.data["crossover"],
                    size,
                    *shaking,
                    record.data.get("speed"),
                )
        return cls(failed, oscillations=oscillations, amplitudes=amplitudes)

    def trouble(self, gains: Gains) -> Trouble | None:
        """How such gains have oscillated, if they have."""
        for (other, w), size in zip(self.oscillations, self.amplitudes, strict=False):
            if alike(gains, other):
                return Trouble("oscillation", "it has oscillated before", w, size)
        return None


def alike(one: Gains, other: Gains, tolerance: float = ALIKE) -> bool:
    pairs = zip(astuple(one), astuple(other), strict=True)
    return all(math.isclose(a, b, rel_tol=tolerance) for a, b in pairs)
