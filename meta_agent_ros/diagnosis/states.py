"""Joint states that cannot be true, and the motions of the joints whose states can."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from scipy.interpolate import PchipInterpolator
from scipy.ndimage import median_filter

from meta_agent_ros.diagnosis.finding import Finding, listed
from meta_agent_ros.diagnosis.joints import JointMotion, Limits
from meta_agent_ros.diagnosis.window import REPORTS, Window, stretches
from meta_agent_ros.hardware.motion.states import reading_rules
from meta_agent_ros.hardware.motion.trajectory import Array

GUARDED_STATE = "meta_agent_ros/msg/GuardedState"
_ASSUMED_SPEED = 5.0  # of a joint that has no profile
_TO_AND_FRO = 0.05  # radians between two publishers' positions
_FROZEN_FOR = 0.3  # seconds
_MOVING = 0.1  # rad/s, well above the noise of a velocity


def motions_on(window: Window, topic: str) -> list[JointMotion]:
    """Their times are stamps where all have one."""
    stream, heard, rows = window.stream(topic), window.topics[topic], defaultdict(list)
    for place, each in enumerate(heard):
        rows[tuple(each.message.name)].append(place)
    parts = defaultdict(list)
    for names, places in rows.items():
        messages, unknown = [heard[place].message for place in places], [np.nan] * len(names)
        tables = [
            np.array([v if len(v := getattr(m, key)) == len(names) else unknown for m in messages])
            for key in ("position", "velocity", "effort")
        ]
        for column, name in enumerate(window.joint_names(topic, names)):
            parts[name].append(np.array([places, *(table[:, column] for table in tables)]))
    references, motions = _references(window, topic), []
    is_own = window.profile and topic in window.own_joint_topics
    scales = reading_rules(window.profile)[-1] if window.profile and is_own else {}
    for name, pieces in parts.items():
        table = np.hstack(pieces)
        table[2:] *= np.array(scales.get(name, (1, 1)))[:, None]
        order, position, velocity, effort = table[:, np.argsort(table[0], kind="stable")]
        arrived, stamps = stream.heard[order.astype(int)], stream.stamps[order.astype(int)]
        time = stamps if stamps.all() and np.ptp(stamps) else arrived
        reference, limits = _resampled(references.get(name), time), _limits(window, topic, name)
        measured = time, position, velocity, effort
        motions.append(JointMotion(name, *measured, reference, limits, arrived))
    return motions


def state_findings(window: Window, topic: str, motions: list[JointMotion]) -> Iterator[Finding]:
    """Each false state. The motions are then cut to what came before the first."""
    senders = window.publishers.get(topic) or window.senders(topic)
    leaps = {m.name: (m, at) for m in motions if len(at := _leaps(m, len(senders) > 1))}
    found = list(_frozen(topic, motions))
    if leaps:
        found.append(_leap(window, topic, list(leaps.values()), senders))
    if found:
        since = min(finding.since or 0.0 for finding in found)
        motions[:] = [motion.between(-np.inf, since) for motion in motions]
    yield from found
    if window.profile and window.own_joint_topics == [topic]:
        names = {motion.name for motion in motions}
        for name in sorted(window.profile.commanded_joints - names):
            cause = f"not in the joint states, which name {listed(names)}"
            yield Finding("joint_missing", name, cause, "correct its name or its broadcaster")


def _leaps(motion: JointMotion, is_shared: bool) -> Array:
    """The places after which it is further off than it can have got."""
    steps = np.nan_to_num(np.diff(motion.position))
    sizes = np.abs((steps + np.pi) % (2 * np.pi) - np.pi)  # a wheel's angle may wrap
    if not len(steps) or sizes.max() < 3 * motion.limits.tolerance:
        return np.empty(0)
    jumps = np.flatnonzero(sizes > _TO_AND_FRO)
    if is_shared and len(jumps) >= 4 and (np.diff(np.sign(steps[jumps])) != 0).all():
        return np.asarray(jumps)
    seconds = np.maximum(np.diff(motion.heard), np.clip(np.diff(motion.time), 0, 10))
    speed = 2 * (motion.limits.max_velocity or _ASSUMED_SPEED)
    speed += np.nan_to_num(np.abs(motion.velocity[:-1]))
    reach = speed * seconds + 3 * motion.limits.tolerance + 3 * median_filter(sizes, 9)
    return np.asarray(np.flatnonzero(sizes > reach))


def _leap(
    window: Window, topic: str, leaps: list[tuple[JointMotion, Array]], senders: list[str]
) -> Finding:
    motion, places = min(leaps, key=lambda each: each[0].heard[each[1][0]])
    by_time = {each.time: each.sender for each in window.topics[topic]}
    # An earlier leap of one sender's own is no evidence against another.
    between = [p for p in places if by_time[motion.heard[p]] != by_time[motion.heard[p + 1]]]
    first, names = int((between or places)[0]), listed(each.name for each, _ in leaps)
    times = motion.heard[first + 1], motion.heard[places[-1] + 1]
    before, after = motion.position[first : first + 2]
    leap = f"{motion.name} leapt from {before:.3g} to {after:.3g} {motion.limits.unit}"
    old, new = (by_time[motion.heard[place]] for place in (first, first + 1))
    if old != new or (len(senders) > 1 and len(places) >= 4):
        cause = f"{listed(senders)} give different positions for {names}: {leap}"
        cause += f" in a message from {new}" if old != new else ""
        remedy = "stop the one that is not the robot's, such as a joint_state_publisher"
        return Finding("rival_publishers", topic, cause, remedy).during(*times)
    if len(places) > 1 and places[1] - first <= 2:
        how = "and came straight back, " + (
            f"{len(places) // 2} times" if len(places) > 3 else "once"
        )
        remedy = "look for a driver that publishes after a failed read, or a second publisher"
    else:
        how, remedy = "and stayed there", "look at its encoder and coupling, and home it again"
    cause = f"{leap}, faster than it can move, {how}. Joints that leapt: {names}"
    return Finding("state_leap", topic, cause, remedy).during(*times)


def _frozen(topic: str, motions: list[JointMotion]) -> Iterator[Finding]:
    for motion in motions:
        # Many drivers give a wheel a position of 0 for good.
        is_same = (np.diff(motion.position) == 0) & (motion.position[1:] != 0)
        for first, last in stretches(is_same & (np.abs(motion.velocity[1:]) > _MOVING)):
            if (seconds := motion.time[last + 1] - motion.time[first]) > _FROZEN_FOR:
                cause = f"{motion.name}'s position stayed exactly the same for {seconds:.2g} s,"
                cause += f" while its velocity read {motion.velocity[last]:.2g}"
                remedy = "its driver or a relay repeats an old value: look at the link to the drive"
                found = Finding("state_frozen", topic, cause, remedy)
                yield found.during(motion.heard[first], motion.heard[last + 1])
                return


def _references(window: Window, topic: str) -> dict[str, Array]:
    """Stamps and positions, from the controllers of the same robot."""
    found = defaultdict(list)
    alone, namespace = len(window.joint_topics) == 1, topic.rpartition("/")[0]
    for each in window.of_type(*REPORTS, GUARDED_STATE):
        if alone or each.topic.rsplit("/", 2)[0] == namespace:
            report = each.message
            if each.type == GUARDED_STATE:
                stamp, positions = report.stamp, report.positions
            else:
                stamp = report.header.stamp  # before Iron, the reference was named desired
                positions = (getattr(report, "reference", None) or report.desired).positions
            key = tuple(window.joint_names(topic, report.joint_names[: len(positions)]))
            found[key].append((stamp.sec + stamp.nanosec * 1e-9, *positions[: len(key)]))
    parts = defaultdict(list)
    for names, rows in found.items():
        table = np.array(rows)
        for column, name in enumerate(names, 1):
            parts[name].append(table[:, [0, column]])
    return {name: np.vstack(tables) for name, tables in parts.items()}


def _resampled(samples: Array | None, times: Array) -> Array:
    """Smoothly, since the corners of straight lines would look like a vibration."""
    known = np.empty((0, 2)) if samples is None else samples[np.isfinite(samples).all(axis=1)]
    stamps, first = np.unique(known[:, 0], return_index=True)
    if len(stamps) < 2 or stamps[0] > times[-1] or stamps[-1] < times[0]:
        return times * np.nan
    curve = PchipInterpolator(stamps, known[first, 1])
    return np.asarray(curve(np.clip(times, stamps[0], stamps[-1])))


def _limits(window: Window, topic: str, name: str) -> Limits:
    if window.profile and topic in window.own_joint_topics and name in window.profile.joints:
        return Limits.of(window.profile, name)
    return Limits(window.max_efforts.get(name))
