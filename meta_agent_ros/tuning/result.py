"""What a tuning found. It holds only plain values, so it can cross ROS or be stored."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

from meta_agent_ros.hardware.profile.controller import Gains


class Estimate(NamedTuple):
    name: str
    value: float
    uncertainty: float = math.nan  # to each side, at about 95%; NaN where the data cannot say
    unit: str = ""

    def describe(self) -> str:
        doubt = f" ± {self.uncertainty:.2g}" if math.isfinite(self.uncertainty) else ""
        return f"{label(self.name)} {self.value:.4g}{doubt} {self.unit}".rstrip()

    def row(self) -> list[object]:
        doubt = self.uncertainty if math.isfinite(self.uncertainty) else None
        return [label(self.name), self.value, doubt, self.unit]


def label(name: str) -> str:
    return "settling time to 2%" if name == "settling_time" else name.replace("_", " ")


def as_dict(estimates: Iterable[Estimate]) -> dict[str, dict[str, Any]]:
    def known(number: float) -> float | None:
        return float(number) if math.isfinite(number) else None

    return {
        name: {"value": known(value), "uncertainty": known(uncertainty), "unit": unit}
        for name, value, uncertainty, unit in estimates
    }


@dataclass(frozen=True)
class Performance:
    """Gains and how they do. A figure that is not known is NaN."""

    gains: Gains
    iae: float = math.nan  # this and the peaks are measured on the test motion
    peak_error: float = math.nan
    peak_effort: float = math.nan
    ms: float = math.nan  # on the identified model
    mt: float = math.nan

    def to_dict(self) -> dict[str, float | None]:
        figures = asdict(self)
        figures = figures.pop("gains") | figures
        return {name: value if math.isfinite(value) else None for name, value in figures.items()}


@dataclass(frozen=True)
class JointResult:
    joint: str
    success: bool
    changed: bool
    message: str
    trials: int
    before: Performance
    after: Performance
    tf: float = 0.0  # of the controller's derivative filter
    model: str = ""  # what was identified, in words
    figures: tuple[Estimate, ...] = ()  # of the joint, of its loop under `after`, and feed-forward

    def to_dict(self) -> dict[str, Any]:
        return {
            "joint": self.joint,
            "success": self.success,
            "changed": self.changed,
            "message": self.message,
            "trials": self.trials,
            **asdict(self.after.gains),
            "tf": self.tf,
            "before": self.before.to_dict(),
            "after": self.after.to_dict(),
            "model": self.model,
            "figures": as_dict(self.figures),
        }


@dataclass(frozen=True)
class TuneResult:
    success: bool
    message: str
    task_id: str = ""
    joints: tuple[JointResult, ...] = ()
    report_path: str = ""
    plot_path: str = ""
    gains_path: str = ""

    def to_dict(self) -> dict[str, Any]:
        """With one joint, its gains also stand at the top."""
        joints = [joint.to_dict() for joint in self.joints]
        only = joints[0] if len(joints) == 1 else {}
        gains = {name: only[name] for name in ("kp", "ki", "kd", "tf") if name in only}
        return gains | vars(self) | {"joints": joints}


def describe(gains: Gains, terms: Mapping[str, float] | None = None) -> str:
    return ", ".join(
        f"{name} {value:.4g}" for name, value in {**asdict(gains), **(terms or {})}.items()
    )
