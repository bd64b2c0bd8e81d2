"""What a caller asks of the tuner."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from meta_agent_ros.errors import InputError
from meta_agent_ros.hardware.profile import HardwareProfile
from meta_agent_ros.tuning.design.targets import DEFAULT_SENSITIVITY, Targets
from meta_agent_ros.tuning.live.bounds import TUNABLE_KINDS, payload_inertia, require_bounds

DEFAULT_TRIALS = 8
MIN_TRIALS, MAX_TRIALS = 3, 50
MAX_POSES = 20
MAX_SIZE = 0.5  # the sweep and the loop's overshoot come on top


def check_size(size: float | None) -> None:
    if size is not None and not 0 < size <= MAX_SIZE:
        raise InputError(
            f"size is {size:g}; expected above 0 and up to {MAX_SIZE:g}, as 0.2 for 20%"
        )


@dataclass(frozen=True)
class TuneRequest:
    joints: tuple[str, ...]
    structure: str = ""  # P, PI, PD or PID; empty: every term that the gain bounds allow
    max_sensitivity: float = DEFAULT_SENSITIVITY  # Ms and Mt
    max_overshoot: float | None = None  # share of a step of the reference
    max_settling_time: float | None = None
    max_trials: int = DEFAULT_TRIALS  # for each joint, besides those at further poses
    poses: tuple[Mapping[str, float], ...] = ()  # at which the gains must also do better
    require_approval: bool = False  # before each trial
    undo: bool = False  # put back the gains from before the last tuning instead
    write_report: bool = True  # and the plot, which take about a second for each joint
    size: float | None = None  # the test motion's top speed, as a share of the velocity limit
    identify_only: bool = False  # measure under the present gains, and change none
    payloads: tuple[float, ...] = ()  # kg at the tool, beyond the present load; the gains must hold
    resume: bool = False  # pass over the joints that still have the gains from their last tuning

    def targets(self, profile: HardwareProfile, joint: str) -> Targets:
        bounds = profile.controllers[profile.tunable_controller(joint)].gains[joint]
        allowed = "P" + ("I" if bounds.ki.max else "") + ("D" if bounds.kd.max else "")
        structure = self.structure.upper() or allowed
        return Targets(structure, self.max_sensitivity, self.max_overshoot, self.max_settling_time)

    def check(self, profile: HardwareProfile) -> None:
        """Raises InputError, before anything moves."""
        if not self.joints and not self.undo:
            raise InputError("joints: name at least one joint to tune")
        if len(set(self.joints)) < len(self.joints):
            raise InputError("joints: a joint is repeated")
        if not MIN_TRIALS <= self.max_trials <= MAX_TRIALS:
            raise InputError(
                f"max_trials is {self.max_trials}; expected {MIN_TRIALS} to {MAX_TRIALS}"
            )
        check_size(self.size)
        if not all(map(math.isfinite, self.payloads)):
            raise InputError("payloads: each must be a number of kg")
        if self.payloads:
            payload_inertia(profile, "", {})
        for joint in self.joints:
            require_bounds(profile, joint)
            self.targets(profile, joint)
            name = profile.tunable_controller(joint)
            if (kind := profile.controllers[name].kind) not in TUNABLE_KINDS:
                raise InputError(
                    f"{joint}: controller {name} is of kind {kind}, with no loop to tune"
                )
        if len(self.poses) > MAX_POSES:
            raise InputError(f"poses: {len(self.poses)} are more than {MAX_POSES}")
        for number, pose in enumerate(self.poses, 1):
            if not pose:
                raise InputError(f"pose {number} names no joint")
            for joint, position in pose.items():
                if (limits := profile.limits.get(joint)) is None:
                    raise InputError(f"pose {number}: {joint} is not a joint of {profile.name}")
                low, high = limits.min_position, limits.max_position
                if not math.isfinite(position) or (
                    low is not None and high is not None and not low <= position <= high
                ):
                    raise InputError(
                        f"pose {number}: {joint} at {position:g} is outside its limits"
                    )
