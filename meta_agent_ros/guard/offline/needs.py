"""The limits that recorded targets need, and the profile's lines that would let them pass."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from meta_agent_ros.guard.core import Guard
from meta_agent_ros.guard.offline.replay import Judged
from meta_agent_ros.guard.offline.rest_poses import RestPoses
from meta_agent_ros.hardware.motion.trajectory import MAX_MAGNITUDE, Array
from meta_agent_ros.validation.verdict import Cause

_KEYS = "min_position", "max_position", "max_velocity", "max_acceleration"
_BLOCK = 512  # targets that are kept at a time
_MISTAKE = 0.15  # of its range, by which a target that is outside it is taken for a mistake
_SPARE = 1.1  # times a rate that is needed, so that the guard can also correct


class Need(NamedTuple):
    joint: str
    key: str
    needed: float
    limit: float | None

    @property
    def acts(self) -> bool:
        sign = -1 if self.key == "min_position" else 1
        return self.limit is not None and sign * self.needed > sign * self.limit


class Needs:
    def __init__(self, guard: Guard) -> None:
        self._profile, self._rest_poses = guard.profile, RestPoses(guard)
        self._peaks: dict[str, Array] = {}  # by joint, for _KEYS, the first negated
        self._streams: dict[str, list[list[float]]] = {}  # by controller: a time, then targets
        self._acted: set[str] = set()  # the words for each limit that a check has named
        self._unadapted: set[str] = set()
        self._joints = {name: each.joints for name, each in guard.profile.controllers.items()}
        self._plausible = {}
        for name, joint in guard.profile.limits.items():
            low, high = joint.nearest(-MAX_MAGNITUDE), joint.nearest(MAX_MAGNITUDE)
            self._plausible[name] = low - (high - low) * _MISTAKE, high + (high - low) * _MISTAKE

    def add(self, judged: Judged) -> None:
        verdict, name = judged.verdict, judged.controller
        if verdict.findings:
            self._acted.update(each.limit for each in verdict.interventions)
            self._acted.update(f"{f.joint} {f.quantity} {f.cause}" for f in verdict.violations)
            if verdict.adapt_would_pass and name:
                self._unadapted.add(name)
        is_wild = any(each.cause is Cause.OUTLIER for each in verdict.interventions)
        if judged.run and (path := judged.run.asked):
            if all(self._is_meant(path.joints, end(path.values[0], 1)) for end in (np.min, np.max)):
                self._take(path.joints, path.times, path.values[0].T)
        elif is_wild or not (judged.target and self._is_meant(self._joints[name], judged.target)):
            self._fold(name, is_over=True)
        else:
            rows = self._streams.get(name)
            if rows and judged.time - rows[-1][0] > self._profile.safety.command_timeout:
                self._fold(name, is_over=True)
            self._streams.setdefault(name, []).append([judged.time, *judged.target])
            if len(self._streams[name]) >= _BLOCK:
                self._fold(name, is_over=False)

    def end_episode(self) -> None:
        for name in list(self._streams):
            self._fold(name, is_over=True)
        self._rest_poses.end_episode()

    def limits(self) -> Iterator[Need]:
        for name, peaks in self._peaks.items():
            joint = self._profile.limits[name]
            for key, peak in zip(_KEYS, (peaks * [-1, 1, 1, 1]).tolist(), strict=True):
                yield Need(name, key, peak, getattr(joint, key))

    def idle_limits(self) -> list[str]:
        """Those that never acted, by their keys in the profile."""
        profile, said = self._profile, [f"{each} " for each in self._acted]
        words = {f"joints.{n}.max_effort": f"{n} effort " for n in self._peaks if profile.urdf}
        for key, section in ("collision", profile.collision), ("workspace", profile.workspace):
            zones = section.keep_out if section else ()
            words |= {f"{key}.keep_out.{name}": f"zone {name} " for name in zones}
        if profile.collision and profile.collision.floor is not None:
            words["collision.floor"] = "the floor "
        if profile.workspace and profile.workspace.box:
            words["workspace.box"] = "workspace box "
        if profile.workspace and profile.workspace.max_tool_speed:
            words["workspace.max_tool_speed"] = "tool_speed "
        kept = [n for n in self.limits() if n.limit is not None and not n.acts]
        idle = [key for key, word in words.items() if not any(word in each for each in said)]
        return [f"joints.{need.joint}.{need.key}" for need in kept] + idle

    def suggested(self) -> dict[str, Any]:
        """Lines for the profile. Only a person can know whether the robot allows them."""
        joints: dict[str, dict[str, float]] = {}
        for name, key, needed, _ in (need for need in self.limits() if need.acts):
            if key.endswith("position"):
                spare = self._profile.position_tolerance(name) * (1 if "max" in key else -1)
                value = round(needed + spare, 4)
            else:
                digits = 1 - math.floor(math.log10(needed))
                value = round(math.ceil(needed * _SPARE * 10**digits) / 10**digits, digits)
            joints.setdefault(name, {})[key] = value
        rest_poses = self._rest_poses.suggested()
        lines = {
            "joints": joints,
            "controllers": {name: {"adapt": True} for name in sorted(self._unadapted)},
            "collision": rest_poses and {"rest_poses": rest_poses},
        }
        return {section: content for section, content in lines.items() if content}

    def _is_meant(self, joints: Sequence[str], positions: Sequence[float]) -> bool:
        """No limit is suggested for what is no number, or is in other units."""
        return len(joints) == len(positions) and all(
            self._plausible[name][0] < position < self._plausible[name][1]
            for name, position in zip(joints, positions, strict=True)
        )

    def _fold(self, name: str, is_over: bool) -> None:
        """The times are made even, since the guard takes the jitter out too."""
        if rows := self._streams.pop(name, None):
            table = np.array(rows)
            times = np.linspace(table[0, 0], table[-1, 0], len(table))
            self._take(self._joints[name], times, table[:, 1:])
            if not is_over:
                self._streams[name] = rows[-2:]

    def _take(self, joints: tuple[str, ...], times: Array, positions: Array) -> None:
        steps = np.maximum(np.diff(times), 1e-3)[:, None]
        velocities = np.diff(positions, axis=0) / steps
        accelerations = 2 * np.diff(velocities, axis=0) / (steps[1:] + steps[:-1])
        rates = (np.abs(each).max(axis=0, initial=0) for each in (velocities, accelerations))
        peaks = np.array([-positions.min(axis=0), positions.max(axis=0), *rates]).T
        for name, own in zip(joints, peaks, strict=True):
            self._peaks[name] = np.maximum(own, self._peaks.get(name, own))
        self._rest_poses.add(joints, positions)
