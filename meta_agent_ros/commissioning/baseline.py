"""Repeats the same motions as on an earlier day, and names what has changed beyond the noise."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np

from meta_agent_ros.commissioning import motions
from meta_agent_ros.errors import InputError, RobotError
from meta_agent_ros.experience.record import Record
from meta_agent_ros.experience.store import ExperienceStore
from meta_agent_ros.robot.protocol import Recording, Robot, Watch, fresh_values
from meta_agent_ros.tuning.design.loop import Law, Loop
from meta_agent_ros.tuning.identify.backlash import fit_backlash
from meta_agent_ros.tuning.identify.body import Body
from meta_agent_ros.tuning.identify.plant import Plant
from meta_agent_ros.tuning.identify.spectra import Experiment
from meta_agent_ros.tuning.live.trace import Trace
from meta_agent_ros.tuning.result import Estimate, as_dict

_RECORD, _CHECK = "baseline", "baseline_check"  # the kinds of their experience records
_REPEATS, _TRAVEL, _SPEEDS = 3, 0.4, (0.2, 0.5)  # radians; shares of the limits
_STUDENT = 4.3  # for 95% from three repeats
# A change must also be larger than this share of the figure, and of the joint's own scale for it.
_LEAST_SHARES = {"friction": 0.15, "damping": 0.4, "inertia": 0.15, "load": 0.05}
_LEAST_SHARES |= {"tracking": 0.3, "backlash": 0.4, "ms": 0.15, "phase_margin": 0.15}
_LEAST_DELAY = 0.01  # seconds


@dataclass(frozen=True)
class Comparison:
    joint: str
    now: Estimate
    history: tuple[tuple[str, float], ...]  # dates and values, from the baseline on
    has_changed: bool

    def describe(self) -> str:
        date, then = self.history[0]
        return f"{self.joint}: {self.now.describe()}, and {then:.4g} on {date}"


def record_baseline(
    robot: Robot, store: ExperienceStore, joints: Sequence[str] = (), watch: Watch | None = None
) -> dict[str, list[Estimate]]:
    """From the present pose. Later checks compare with this, and go back to that pose."""
    profile, found = robot.profile, {}
    pose = fresh_values(robot, motions.require_arm_joints(profile, ()), "position")
    for joint in motions.require_arm_joints(profile, joints):
        travel = motions.stroke_from(profile, joint, pose[joint], _TRAVEL)
        times = [motions.gentle_time(profile, {joint: travel}, share) for share in _SPEEDS]
        test = {"pose": pose, "travel": travel, "times": times}
        found[joint] = _measure(robot, joint, test, watch)
        _keep(robot, store, _RECORD, joint, test, found[joint], "")
    return found


def check_baseline(
    robot: Robot, store: ExperienceStore, joints: Sequence[str] = (), watch: Watch | None = None
) -> list[Comparison]:
    profile, comparisons = robot.profile, []
    histories = {
        j: _history(store, profile.name, j) for j in motions.require_arm_joints(profile, joints)
    }
    if missing := [
        j for j, own in histories.items() if not own and (joints or not any(histories.values()))
    ]:
        raise InputError(f"{missing[0]} has no baseline; record one first")
    for joint, history in ((joint, own) for joint, own in histories.items() if own):
        test, then = history[0].data["test"], history[0].data["figures"]
        _go_to(robot, test["pose"], watch)
        figures = _measure(robot, joint, test, watch)
        scales = _scales(then, test)
        own = [
            Comparison(joint, now, _dated(history, now.name), _differs(now, then[now.name], scales))
            for now in figures
            if now.name in then
        ]
        changes = "; ".join(each.describe() for each in own if each.has_changed)
        _keep(robot, store, _CHECK, joint, test, figures, changes)
        comparisons += own
    return comparisons


def _history(store: ExperienceStore, robot: str, joint: str) -> list[Record]:
    """The last baseline that was recorded here, and then the checks against it."""
    own: dict[str, Any] = {"robot": robot, "subject": joint, "made_here": True}
    if not (first := store.recent(kind=_RECORD, limit=1, **own)):
        return []
    checks = store.recent(kind=_CHECK, limit=None, **own)
    return first + [each for each in reversed(checks) if each.created >= first[0].created]


def _dated(history: Sequence[Record], name: str) -> tuple[tuple[str, float], ...]:
    having = (each for each in history if name in each.metrics)
    return tuple((f"{datetime.fromtimestamp(r.created):%Y-%m-%d}", r.metrics[name]) for r in having)


def _keep(
    robot: Robot,
    store: ExperienceStore,
    kind: str,
    joint: str,
    test: Mapping[str, Any],
    figures: Sequence[Estimate],
    changes: str,
) -> None:
    said = ", ".join(figure.describe() for figure in figures)
    record = Record(
        kind=kind,
        summary=f"{joint}: {kind.replace('_', ' ')} for wear; {said}",
        outcome="failure" if changes else "success",
        failure_reason=changes and f"changed since the baseline: {changes}",
        robot=robot.profile.name,
        profile_hash=robot.profile.hash,
        subject=joint,
        metrics={figure.name: figure.value for figure in figures},
        data={"test": test, "figures": as_dict(figures)},
    )
    store.add(record)


def _go_to(robot: Robot, pose: Mapping[str, float], watch: Watch | None) -> None:
    for controller in robot.profile.controllers.values():
        own = {joint: at for joint, at in pose.items() if joint in controller.joints}
        if own and controller.kind == "trajectory":
            if not (motion := robot.move(own, speed=_SPEEDS[0], watch=watch)).ran_to_end:
                raise RobotError(f"it could not go back to the baseline's pose: {motion.reason}")
            pose = {joint: at for joint, at in pose.items() if joint not in own}


def _measure(
    robot: Robot, joint: str, test: Mapping[str, Any], watch: Watch | None
) -> list[Estimate]:
    start, repeats = {joint: test["pose"][joint]}, []
    for _ in range(_REPEATS):
        trips = (motions.there_and_back(start, [test["travel"]], time) for time in test["times"])
        done = [motions.run(robot, trip, watch) for trip in trips]
        if refusal := next((m.verdict.message for m in done if not m.verdict.accepted), ""):
            raise RobotError(f"{joint} cannot be measured in this pose: {refusal}")
        recordings = [motion.recording for motion in done]
        delay, rms, _ = motions.tracking_of(recordings[-1], joint)
        repeats.append(_dynamics(robot, recordings, joint) | {"delay": delay, "tracking": rms})
    limits = robot.profile.limits[joint]
    effort, position = limits.unit("effort").replace("*", "·"), limits.unit()
    units = {"damping": f"{effort}·s/{position}", "inertia": f"{effort}·s²/{position}"}
    units |= {"delay": "s", "tracking": position, "backlash": position}
    units |= {"ms": "", "phase_margin": "°"}
    values = {name: [each.get(name, math.nan) for each in repeats] for name in repeats[0]}
    doubt = _STUDENT / math.sqrt(_REPEATS)
    return [
        Estimate(
            name, float(np.mean(own)), doubt * float(np.std(own, ddof=1)), units.get(name, effort)
        )
        for name, own in values.items()
        if np.isfinite(own).all()
    ]


def _dynamics(robot: Robot, recordings: Sequence[Recording], joint: str) -> dict[str, float]:
    traces = [Trace.of(each, joint, 0.0, False).evened() for each in recordings]
    if not all(np.isfinite(trace.effort).all() and trace.effort.any() for trace in traces):
        return {}
    if not (body := fit_backlash([Experiment(t.step, t.effort, t.travelled()) for t in traces])):
        return {}
    figures = {name: getattr(body.values, name) for name in ("friction", "damping", "inertia")}
    figures |= {"load": body.values.gravity, "backlash": body.backlash[0]}
    return figures | _margins(robot, joint, body, traces[-1].velocity_lag())


def _margins(robot: Robot, joint: str, body: Body, velocity_lag: float) -> dict[str, float]:
    """Of the gains in force on the measured rigid body. These slow moves show no resonance."""
    if not any(joint in controller.gains for controller in robot.profile.controllers.values()):
        return {}
    name, settings = robot.tunable_controller(joint)
    if settings.command_interfaces != ("effort",):
        return {}
    law = Law(robot.profile.controllers[name].derivative_filter + velocity_lag)
    # The fit's position is the sum of the filtered velocity. The rest of its delay has the hold.
    delay = max(body.delay - velocity_lag, 0.0)
    plant = Plant((1.0,), (body.values.inertia, max(body.values.damping, 0.0), 0.0), delay)
    margins = Loop(plant, law).margins(robot.gains(joint))
    return {"ms": margins.ms, "phase_margin": margins.phase_margin}


def _scales(then: Mapping[str, Any], test: Mapping[str, Any]) -> dict[str, float]:
    """For each figure, the size at which it would matter to the test's efforts."""
    size = {name: abs(figure["value"]) for name, figure in then.items()}
    seconds, travel = test["times"][-1], abs(test["travel"])
    rates = {
        "friction": 1,
        "damping": 2 * travel / seconds,
        "inertia": math.tau * travel / seconds**2,
    }
    moving = sum(size.get(name, 0.0) * rate for name, rate in rates.items())
    scales = {name: 0.1 * moving / rate for name, rate in rates.items()}
    return scales | {"load": moving, "tracking": 1e-3 * travel, "backlash": 1e-2 * travel}


def _differs(now: Estimate, then: Mapping[str, Any], scales: Mapping[str, float]) -> bool:
    change, noise = abs(now.value - then["value"]), math.hypot(now.uncertainty, then["uncertainty"])
    if now.name == "delay":
        return bool(change > max(noise, _LEAST_DELAY))
    least = _LEAST_SHARES[now.name] * max(abs(then["value"]), scales.get(now.name, 0.0))
    return bool(change > max(noise, least))
