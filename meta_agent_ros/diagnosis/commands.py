"""Faults of commands: old stamps, two senders, a way round the guard, and a base that weaves."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from meta_agent_ros.diagnosis.finding import Finding, listed
from meta_agent_ros.diagnosis.joints import POOR_DAMPING, ringing
from meta_agent_ros.diagnosis.window import ODOMETRY, Window, stretches
from meta_agent_ros.recordings.heard import Heard

_STREAMED = "geometry_msgs/msg/Twist", "geometry_msgs/msg/TwistStamped"
_STREAMED_TO_JOINTS = "std_msgs/msg/Float64MultiArray", "control_msgs/msg/MultiDOFCommand"
_COMMAND_NAME = re.compile(r"cmd|command|/reference")
_TOO_OLD = 0.5  # seconds; diff_drive_controller's default timeout
_SAME_STAMP_FOR = 0.25
_LEAST_TURNS = 6  # of two senders, each within a second of the other
_LEAST_WEAVE = 0.2  # rad/s, from peak to trough
_REPEATED = 0.05  # seconds within which the guard repeats what it has sent
_AT_ONCE = 0.001  # a message that left so near a repeat is the guard's, whoever is named
_UNCOMMANDED_FOR = 0.1  # seconds for which a reference moves while the guard commands nothing


def is_stream_of_commands(topic: str, kind: str) -> bool:
    is_named = kind in (*_STREAMED, *_STREAMED_TO_JOINTS) and _COMMAND_NAME.search(topic)
    return bool(is_named) and "/guard/sent/" not in topic


def command_findings(window: Window) -> Iterator[Finding]:
    for topic, heard in window.topics.items():
        if is_stream_of_commands(topic, heard[0].type):
            yield from _stamps(window, topic)
            yield from _competing_senders(topic, heard)
        elif heard[0].type == ODOMETRY:
            yield from _weaving(window, topic)
    for name in window.profile.controllers if window.profile else ():
        yield from _around_the_guard(window, name)


def _stamps(window: Window, topic: str) -> Iterator[Finding]:
    heard, stream, ages = window.topics[topic], window.stream(topic), window.ages(topic)
    is_ours = window.profile and topic.startswith(window.resolve("guard/"))
    timeout = window.profile.safety.command_timeout if window.profile and is_ours else _TOO_OLD
    remedy = "stamp each command anew, with the clock of the node that takes it"
    is_same = (np.diff(stream.stamps) == 0) & (stream.stamps[1:] > 0)
    is_same &= ~(np.diff(ages) < 1e-4)  # a simulator's clock may stand still
    for first, last in stretches(is_same):
        seconds = stream.heard[last + 1] - stream.heard[first]
        if seconds > _SAME_STAMP_FOR and last - first >= 2:
            cause = (
                f"{heard[last].sender or 'its sender'} gave {last - first + 2} commands the same"
            )
            cause += f" stamp, over {seconds:.2g} s"
            cause += f"; the last was {ages[last + 1]:.3g} s old" if ages[last + 1] > 0 else ""
            found = Finding("stale_commands", topic, cause, remedy)
            yield found.during(stream.heard[first], stream.heard[last + 1])
            return
    for first, last in stretches(ages > timeout):
        if stream.heard[last] - stream.heard[first] > timeout:
            cause = f"the stamps from {heard[last].sender or 'its sender'} are up to"
            cause += (
                f" {ages[first : last + 1].max():.3g} s old; past {timeout:g} s they are dropped"
            )
            found = Finding("stale_commands", topic, cause, remedy)
            yield found.during(stream.heard[first], stream.heard[last])


def _competing_senders(topic: str, heard: list[Heard]) -> Iterator[Finding]:
    values, remedy = [_values(each.message) for each in heard], "let one through, as twist_mux does"
    if any(each.sender for each in heard):
        turns = [
            (one, other)
            for (one, old), (other, new) in pairwise(zip(heard, values, strict=True))
            if one.sender != other.sender and old != new and other.time - one.time < 1
        ]
        if len(turns) >= _LEAST_TURNS:
            apart = {each.sender for turn in turns for each in turn}
            names = set().union(*map(_possible_nodes, apart))
            senders = listed(names) if len(names) <= len(apart) else f"some of {listed(names)}"
            cause = f"{senders} send different commands, and took turns {len(turns)} times"
            found = Finding("rival_commanders", topic, cause, remedy)
            yield found.during(turns[0][1].time, turns[-1][1].time)
        return
    # A bag names no senders. But one that idles sends zeros, between the other's commands.
    blips = [
        heard[place].time
        for place in range(1, len(heard) - 1)
        if any(values[place - 1]) == any(values[place + 1]) != any(values[place])
    ]
    if len(blips) >= _LEAST_TURNS and np.median(np.diff(blips)) < 1:
        cause = f"its commands flip between zero and motion {len(blips)} times, as from two senders"
        found = Finding("rival_commanders", topic, cause, remedy, "warning")
        yield found.during(blips[0], blips[-1])


def _possible_nodes(sender: str) -> set[str]:
    """Of a name such as `/a or /b (sender 2)`."""
    return set(sender.partition(" (")[0].split(" or ")) - {""}


def _values(message: Any) -> tuple[float, ...]:
    if hasattr(twist := getattr(message, "twist", message), "linear"):
        return twist.linear.x, twist.linear.y, twist.angular.z
    return tuple(message.data if hasattr(message, "data") else message.values)


def _weaving(window: Window, topic: str) -> Iterator[Finding]:
    heard, time = window.topics[topic], window.stream(topic).heard
    forward, _, turning = np.array([_values(each.message.twist) for each in heard]).T
    if not np.isfinite(turning).all() or np.median(np.abs(forward)) < 0.02:
        return
    found = ringing(time, turning, _LEAST_WEAVE)
    if found and found.cycles >= 3 and found.damping < POOR_DAMPING:
        cause = f"the base swings left and right at {found.frequency:.2g} Hz, by up to"
        cause += f" {found.amplitude:.2g} rad/s, for {found.cycles:g} cycles"
        remedy = "unless its path is meant so, look for late odometry, or lower the steering gain"
        yield Finding("base_weaves", topic, cause, remedy, "warning").during(*found.span)


def _around_the_guard(window: Window, name: str) -> Iterator[Finding]:
    assert window.profile
    controller, statuses = window.profile.controllers[name], window.on("guard/status")
    topic, guards = window.resolve(controller.topic), window.senders(window.resolve("guard/status"))
    ours = {guard + helper for guard in guards for helper in ("", "_backup", "_sender")}
    if not guards or statuses[-1].message.shadow:
        return
    remedy = f"point it at the guard: guard/{name}/command, or guard/{name}/follow_joint_trajectory"
    # Where a message's sender is one of several, the guard's own are known by their repeats.
    repeats = np.array([each.sent for each in window.on(f"guard/sent/{name}")])
    foreign, nodes = [], set()
    for each in window.on(topic):
        possible = _possible_nodes(each.sender)
        near = _REPEATED if possible & ours else _AT_ONCE
        if possible - ours and not (abs(repeats - each.sent) < near).any():
            foreign.append(each)
            nodes |= possible - ours
    if foreign:
        cause = (
            f"{' or '.join(sorted(nodes))} sent {len(foreign)} command{'s' * (len(foreign) > 1)}"
        )
        found = Finding("around_the_guard", name, f"{cause} straight to {topic}, unchecked", remedy)
        reports = window.on(f"{controller.node_name}/controller_state")
        moving = [each.time for each in reports if any(each.message.reference.velocities)]
        yield found.during(foreign[0].time, max(foreign[-1].time, *moving[-1:], 0.0))
    elif span := _uncommanded(window, name):
        outsiders = [n.subject.split() for n in window.notes if n.kind == "outsider"]
        able = listed(node for controller_name, node in outsiders if controller_name == name)
        cause = "its reference moved while the guard commanded nothing"
        cause += f"; with a way round the guard: {able}" if able else "; the sender is not known"
        yield Finding("around_the_guard", name, cause, remedy).during(*span)


def _uncommanded(window: Window, name: str) -> tuple[float, float] | None:
    assert window.profile
    node, statuses = window.profile.controllers[name].node_name, window.on("guard/status")
    reports = [r for r in window.on(f"{node}/controller_state") if hasattr(r.message, "reference")]
    times, told = np.array([each.time for each in reports]), [each.time for each in statuses]
    is_busy = [float(name in each.message.moving) for each in statuses]
    silence = np.diff([-np.inf, *told, np.inf])[np.searchsorted(told, times)]
    is_idle = (np.interp(times, told, is_busy) == 0) & (silence < 0.3)
    moves = np.array([any(each.message.reference.velocities) for each in reports], bool)
    for first, last in stretches(moves):
        idle = times[first : last + 1][is_idle[first : last + 1]]
        # The guard's own motion is in its status from the start.
        if len(idle) and idle[0] - times[first] < 0.1 and np.ptp(idle) > _UNCOMMANDED_FOR:
            return times[first], times[last]
    return None
