"""Writes what an experiment recorded as a CSV file or a rosbag, which the signal tools read."""

import csv
import io
import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from meta_agent_ros.recordings.series import Series
from meta_agent_ros.robot.protocol import Recording

QUANTITIES = "position", "velocity", "effort", "reference", "error"


def joint_series(recording: Recording) -> dict[str, Series]:
    """Named as `position[elbow]`. What the hardware does not report is left out."""
    tables = recording.position, recording.velocity, recording.effort, recording.reference
    every = zip(QUANTITIES, (*tables, recording.reference - recording.position), strict=True)
    return {
        f"{quantity}[{joint}]": Series(recording.time, values)
        for quantity, table in every
        for joint, values in zip(recording.joints, table.T, strict=True)
        if np.isfinite(values).any()
    }


def as_csv(series: Mapping[str, Series]) -> bytes:
    """One row for each moment at which any signal has a sample. The others' cells are empty."""
    moments = [np.round(each.time, 6) for each in series.values()]
    times = np.unique(np.concatenate(moments))
    table = np.full((len(times), len(series)), np.nan)
    for column, each, at in zip(table.T, series.values(), moments, strict=True):
        column[np.searchsorted(times, at)] = each.values
    writer = csv.writer(text := io.StringIO())
    writer.writerow(["time (s)", *series])
    for time, row in zip(times.tolist(), table.tolist(), strict=True):
        writer.writerow([f"{time:.6f}", *(f"{x:.9g}" if x == x else "" for x in row)])
    return text.getvalue().encode()


def topic_of(signal: str) -> str:
    """The topic under which a bag has a signal that is no joint's."""
    return "/signals/" + re.sub(r"\W+", "_", signal, flags=re.ASCII).strip("_")


def as_bag(recordings: Sequence[Recording], others: Mapping[str, Series]) -> dict[str, bytes]:
    """The files of its folder. It has /joint_states, /reference and a Float64 for each other."""
    from rosbags import rosbag2, typesys

    store = typesys.get_typestore(typesys.Stores.ROS2_JAZZY)
    messages = sorted(_messages(store.types, recordings, others), key=lambda each: each[0])
    with tempfile.TemporaryDirectory() as scratch:
        with rosbag2.Writer(folder := Path(scratch, "experiment"), version=8) as writer:
            connections: dict[str, Any] = {}
            for nanoseconds, topic, message in messages:
                kind = message.__msgtype__
                if topic not in connections:
                    connections[topic] = writer.add_connection(topic, kind, typestore=store)
                writer.write(connections[topic], nanoseconds, store.serialize_cdr(message, kind))
        return {path.name: path.read_bytes() for path in folder.iterdir()}


def _messages(
    types: Mapping[str, Any], recordings: Sequence[Recording], others: Mapping[str, Series]
) -> Iterator[tuple[int, str, Any]]:
    def moment(time: float) -> int:
        return round((1 + time) * 1e9)  # a stamp of zero would mean none

    state, nothing = types["sensor_msgs/msg/JointState"], np.empty(0)
    for each in recordings:
        for row, at in enumerate(map(moment, each.time.tolist())):
            stamp = types["builtin_interfaces/msg/Time"](*divmod(at, 10**9))
            about = types["std_msgs/msg/Header"](stamp, ""), list(each.joints)
            tables = each.position, each.velocity, each.effort, each.reference
            *measured, reference = (np.ascontiguousarray(table[row]) for table in tables)
            yield at, "/joint_states", state(*about, *measured)
            if np.isfinite(reference).any():
                yield at, "/reference", state(*about, reference, nothing, nothing)
    for name, (times, values) in others.items():
        for time, value in zip(times.tolist(), values.tolist(), strict=True):
            yield moment(time), topic_of(name), types["std_msgs/msg/Float64"](value)
