"""Logs of known plants, simulated in the time domain, apart from the tuner's own mathematics."""

import numpy as np
from scipy import signal

STEP = 0.02


def square_wave(samples, seed=0):
    holds = np.random.default_rng(seed).integers(5, 150, samples)
    wave = np.repeat((-1.0) ** np.arange(samples), holds)
    return np.append(np.zeros(50), wave)[:samples]


def record(num, den, delay, *, wave=None, kp=0.0, noise=0.01, seed=0):
    """Rows of time, input and output. `delay` is a whole number of steps."""
    wave = square_wave(3000, seed) if wave is None else wave
    a, b, c, _, _ = signal.cont2discrete(signal.tf2ss(num, den), STEP)
    lead, state = round(delay / STEP), np.zeros(len(a))
    held, output = (
        np.zeros(len(wave) + lead),
        np.random.default_rng(seed).normal(0, noise, len(wave)),
    )
    for k, level in enumerate(wave):
        output[k] += c[0] @ state
        held[k + lead] = level - kp * output[k]
        state = a @ state + b[:, 0] * held[k]
    return np.column_stack([STEP * np.arange(len(wave)), held[lead:], output])


def save(path, rows):
    np.savetxt(path, rows, "%.9g", ",", header="time,input,output", comments="")
    return path


def save_bag(path, rows, storage="MCAP"):
    """The input on /command, and the output as the position of elbow in /joint_states."""
    from rosbags.rosbag2 import StoragePlugin, Writer
    from rosbags.typesys import Stores, get_typestore

    store = get_typestore(Stores.ROS2_JAZZY)
    number, state = "std_msgs/msg/Float64", "sensor_msgs/msg/JointState"
    with Writer(path, version=9, storage_plugin=StoragePlugin[storage]) as writer:
        topics = {number: "/command", state: "/joint_states"}
        links = {
            kind: writer.add_connection(t, kind, typestore=store) for kind, t in topics.items()
        }
        for time, given, output in rows:
            nanoseconds = round((1.7e9 + time) * 1e9)
            stamp = store.types["builtin_interfaces/msg/Time"](
                *divmod(round((5 + time) * 1e9), 10**9)
            )
            header, none = store.types["std_msgs/msg/Header"](stamp, ""), np.array([])
            fields = {
                number: [given],
                state: [header, ["waist", "elbow"], np.array([0, output]), none, none],
            }
            for kind, values in fields.items():
                writer.write(
                    links[kind], nanoseconds, store.serialize_cdr(store.types[kind](*values), kind)
                )
    return path
