"""Turns LeRobot's names and units into a profile's. It refuses whatever is in doubt."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import BaseModel, Field, RootModel

from meta_agent_ros.documents import load_document
from meta_agent_ros.errors import InputError
from meta_agent_ros.hardware.motion.trajectory import Array
from meta_agent_ros.hardware.profile import HardwareProfile
from meta_agent_ros.hardware.profile.joint import Joint

_TURN = 4095  # encoder steps, of Feetech's STS and Dynamixel's X series, as LeRobot counts them
_LEAST_SPAN = 500  # steps
_LEAST_VALUES, _MOST_VALUES = 8, 200  # different ones, from which a step is recovered
_ON_A_STEP = 0.01  # of one; the values are kept as 32 bits
_DOUBT = 0.15  # of a joint's range
_NONE: Array = np.empty(0)
_GIVEN = re.compile(r"(-?)(.+?)([-+]\d*\.?\d+)?")


class Units(StrEnum):
    NORMALIZED = "normalized"  # -100 to 100 over the calibrated range; a gripper, 0 to 100
    DEGREES = "degrees"  # from the middle of the calibrated range; a gripper, 0 to 100
    RADIANS = "radians"  # and metres: the profile's own


class _Motor(BaseModel):
    drive_mode: int = 0
    range_min: Annotated[int, Field(ge=0, le=_TURN)]
    range_max: Annotated[int, Field(ge=0, le=_TURN)]


@dataclass(frozen=True, eq=False)
class JointMapping:
    """In the order of the controller's joints."""

    controller: str
    features: tuple[str, ...]  # such as shoulder_pan.pos
    joints: tuple[str, ...]
    scales: Array
    offsets: Array

    def positions(self, values: Array) -> Array:
        return values * self.scales + self.offsets

    def values(self, positions: Array) -> Array:
        return (positions - self.offsets) / self.scales


@dataclass(frozen=True)
class MappingOptions:
    units: str = ""  # one of Units
    calibration: Path | None = None
    joints: Mapping[str, str] | None = None  # by motor: JOINT, or as in -JOINT+1.57
    controller: str = ""


def map_joints(
    profile: HardwareProfile,
    features: Sequence[str],
    options: MappingOptions,
    sample: Array | None = None,
) -> JointMapping:
    """A `sample` of recorded states (frames, features) is held against the mapping."""
    try:
        units = Units(options.units.lower().replace("normalised", "normalized"))
    except ValueError:
        cause = f"{options.units} is unknown" if options.units else "LeRobot does not state them"
        raise InputError(f"units: {cause}; give one of {', '.join(Units)}") from None
    motors, given = [name.removesuffix(".pos") for name in features], options.joints or {}
    for motor in given.keys() - set(motors):
        raise InputError(f"{motor} is mapped to a joint, but is not one of {', '.join(motors)}")
    targets = [_joint_of(motor, given.get(motor), profile) for motor in motors]
    joints = [joint for joint, _, _ in targets]
    controller = _controller(profile, joints, options.controller)
    body = [index for index, motor in enumerate(motors) if not motor.endswith("gripper")]
    recorded = {} if sample is None else {motors[i]: _distinct(sample[:, i]) for i in body}
    _require_units(units, recorded)
    spans = (
        _spans([motors[i] for i in body], options, recorded) if units is Units.NORMALIZED else {}
    )
    rows = []
    for index, (motor, (name, sign, offset)) in enumerate(zip(motors, targets, strict=True)):
        joint, scale = profile.joints[name], 1.0
        low, high = _range(joint)
        if units is not Units.RADIANS and index not in body:
            scale, offset = (high - low) / 100, offset + (low if sign > 0 else high)
        elif units is not Units.RADIANS:
            scale = spans[motor] / _TURN * math.tau / 200 if spans else math.pi / 180
            if joint.type == "prismatic":
                raise InputError(f"{motor}: {name} slides, so it cannot be given in {units}")
            if motor not in given and abs(low + high) / 2 > _DOUBT * (high - low):
                raise InputError(
                    f"{motor}: LeRobot's zero is the middle of its range, and that of {name} is"
                    f" not. Map it with its offset, as in {motor}={name}{(low + high) / 2:+.3g}"
                )
        rows.append((sign * scale, offset))
        if sample is not None:
            _require_range(motor, joint, _distinct(sample[:, index]) * sign * scale + offset, units)
    order = [joints.index(name) for name in profile.controllers[controller].joints]
    names, joints = [features[i] for i in order], [joints[i] for i in order]
    return JointMapping(controller, tuple(names), tuple(joints), *np.array(rows)[order].T)


def _joint_of(motor: str, given: str | None, profile: HardwareProfile) -> tuple[str, float, float]:
    """Its name, its direction, and where the motor's zero lies."""
    if given in profile.joints:
        return str(given), 1.0, 0.0
    if given is not None:
        if not (match := _GIVEN.fullmatch(given)) or match[2] not in profile.joints:
            raise InputError(f"{motor}={given}: expected one of {', '.join(profile.joints)}")
        return match[2], -1.0 if match[1] else 1.0, float(match[3] or 0)
    pattern = re.compile(rf"(.*[_/])?{re.escape(motor)}(_joint)?")
    found = [motor] if motor in profile.joints else list(filter(pattern.fullmatch, profile.joints))
    if len(found) != 1:
        cause = f"could be {' or '.join(found)}" if found else "is no joint of the profile"
        raise InputError(f"{motor} {cause}; map it, as in --joint {motor}=JOINT")
    return found[0], 1.0, 0.0


def _controller(profile: HardwareProfile, joints: list[str], wanted: str) -> str:
    fitting = [
        name
        for name, each in profile.controllers.items()
        if each.kind == "position"
        and sorted(each.joints) == sorted(joints)
        and wanted in ("", name)
    ]
    if len(fitting) > 1:
        raise InputError(f"{' and '.join(fitting)} each have these joints; name the controller")
    if not fitting:
        named = f"named {wanted} " if wanted else ""
        theirs = (c.joints for c in profile.controllers.values() if c.kind == "position")
        others = "".join(f"; one has {', '.join(own)}" for own in theirs)
        raise InputError(f"no position controller {named}has exactly {', '.join(joints)}{others}")
    return fitting[0]


def _spans(
    motors: list[str], options: MappingOptions, recorded: Mapping[str, Array]
) -> dict[str, int]:
    """Each motor's calibrated range in encoder steps."""
    if not options.calibration:
        spans = {motor: _recovered_span(recorded.get(motor, _NONE)) for motor in motors}
        for motor in (motor for motor in motors if not spans[motor]):
            raise InputError(f"{motor}: normalized values need the arm's calibration file")
        return spans
    document = load_document(options.calibration)
    calibration = document.validate(RootModel[dict[str, _Motor]]).root
    for motor in motors:
        if not (own := calibration.get(motor)):
            raise document.error((), f"it has no motor {motor}, but {', '.join(calibration)}")
        if own.range_min >= own.range_max:
            raise document.error((motor,), "expected a range_min below its range_max")
        if own.drive_mode and motor not in (options.joints or {}):
            cause = f"its direction is in doubt; map it, as {motor}=JOINT or {motor}=-JOINT"
            raise document.error((motor, "drive_mode"), cause)
        span, seen = own.range_max - own.range_min, _recovered_span(recorded.get(motor, _NONE))
        if seen and span % seen:
            cause = f"it spans {span} steps, and the recorded states {seen}; is it another arm's?"
            raise document.error((motor,), cause)
    return {m: calibration[m].range_max - calibration[m].range_min for m in motors}


def _recovered_span(values: Array) -> int:
    """Normalized readings are whole encoder steps, which gives their number away. Else 0."""
    spans = np.arange(_LEAST_SPAN, _TURN + 1)
    fitting = spans[_are_whole(np.outer(spans, (values + 100) / 200)).all(axis=1)]
    return int(fitting[0]) if len(fitting) and len(values) >= _LEAST_VALUES else 0


def _require_units(units: Units, recorded: Mapping[str, Array]) -> None:
    varied = [values for values in recorded.values() if len(values) >= _LEAST_VALUES]
    if not varied:
        return
    most, seeming = max(np.abs(values).max() for values in varied), None
    if all(_are_whole(np.diff(values) * _TURN / 360).all() for values in varied):
        seeming, evidence = Units.DEGREES, "they change by whole encoder steps in degrees"
    elif all(map(_recovered_span, varied)):
        seeming, evidence = Units.NORMALIZED, "they divide -100 to 100 into whole steps"
    elif most < math.tau:
        seeming, evidence = Units.RADIANS, f"none is beyond {most:.2g}"
    if seeming not in (None, units):
        raise InputError(f"the values seem to be {seeming}, not {units}: {evidence}")


def _require_range(motor: str, joint: Joint, positions: Array, units: Units) -> None:
    low, high = _range(joint)
    for position in positions[[0, -1]] if len(positions) and joint.type != "continuous" else ():
        if max(low - position, position - high) > _DOUBT * (high - low):
            raise InputError(
                f"{motor}: read as {units}, it reaches {position:.3g} {joint.unit()}, far outside"
                f" its range of {low:.3g} to {high:.3g}. Are the units and the joint right?"
            )


def _range(joint: Joint) -> tuple[float, float]:
    return joint.nearest(-math.pi * 2), joint.nearest(math.pi * 2)


def _distinct(values: Array) -> Array:
    """Sorted, with the least and the greatest."""
    found = np.unique(values[np.isfinite(values)])
    kept = np.linspace(0, len(found) - 1, min(len(found), _MOST_VALUES))
    return np.asarray(found[kept.astype(int)])


def _are_whole(numbers: Array) -> np.ndarray:
    return np.asarray(np.abs(numbers - numbers.round()) < _ON_A_STEP)
