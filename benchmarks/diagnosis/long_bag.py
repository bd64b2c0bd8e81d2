"""`doctor --bag` on a long bag: seven joints at 500 Hz, a base, a lidar and two cameras.

    python -m benchmarks.diagnosis.long_bag FOLDER [MINUTES]

The bag is written first, unless it is there. One state of zeros is planted at its middle.
"""

import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

STORE, START = get_typestore(Stores.ROS2_JAZZY), 1_800_000_000
RATE, FRAME_BYTES = 500, 25_000


def make(kind: str, *fields):
    return STORE.types[kind.replace("/", "/msg/")](*fields)


def write(folder: Path, minutes: float) -> None:
    chance, names = np.random.default_rng(0), [f"joint{n}" for n in range(7)]
    zero, level = (
        make("geometry_msgs/Vector3", 0.0, 0.0, 0.0),
        make("geometry_msgs/Quaternion", 0.0, 0.0, 0.0, 1.0),
    )
    pose = make("geometry_msgs/Pose", make("geometry_msgs/Point", 0.0, 0.0, 0.0), level)
    twist = make("geometry_msgs/Twist", make("geometry_msgs/Vector3", 0.2, 0.0, 0.0), zero)
    pose = make("geometry_msgs/PoseWithCovariance", pose, np.zeros(36))
    moving, spread = make("geometry_msgs/TwistWithCovariance", twist, np.zeros(36)), np.zeros(9)
    frame, ranges = chance.integers(0, 256, FRAME_BYTES, np.uint8), np.full(720, 2, np.float32)
    others = {  # the period in states, the type, and the fields after the header
        "/odom": (10, "nav_msgs/Odometry", "base", pose, moving),
        "/imu": (5, "sensor_msgs/Imu", level, spread, zero, spread, zero, spread),
        "/cmd_vel": (25, "geometry_msgs/TwistStamped", twist),
        "/scan": (50, "sensor_msgs/LaserScan", -3.0, 3.0, 0.01, 0.0, 0.1, 0.1, 9.0, ranges, ranges),
        "/front/compressed": (17, "sensor_msgs/CompressedImage", "jpeg", frame),
        "/wrist/compressed": (17, "sensor_msgs/CompressedImage", "jpeg", frame),
    }
    count, channels = round(minutes * 60 * RATE), {}
    with Writer(folder, version=8, storage_plugin=StoragePlugin.MCAP) as writer:
        for step in range(count):
            sec, nanosec = divmod(START * 10**9 + step * 10**9 // RATE, 10**9)
            header = make("std_msgs/Header", make("builtin_interfaces/Time", sec, nanosec), "base")
            phase = 0.5 * step / RATE + np.arange(7)
            position = (np.sin(phase) + chance.normal(0, 2e-5, 7)) * (step != count // 2)
            state = (
                "sensor_msgs/JointState",
                names,
                position,
                0.5 * np.cos(phase),
                5 * np.sin(phase),
            )
            due = {topic: rest for topic, (every, *rest) in others.items() if step % every == 0}
            for topic, (kind, *fields) in {"/joint_states": state, **due}.items():
                message = make(kind, header, *fields)
                if topic not in channels:
                    channels[topic] = writer.add_connection(
                        topic, message.__msgtype__, typestore=STORE
                    )
                raw = STORE.serialize_cdr(message, message.__msgtype__)
                writer.write(channels[topic], sec * 10**9 + nanosec + 10**6, raw)


def main(folder: Path, minutes: float) -> None:
    if not folder.exists():
        write(folder, minutes)
    began = time.monotonic()
    doctor = subprocess.Popen([sys.executable, "-m", "meta_agent_ros", "doctor", "--bag", folder])
    usage = os.wait4(doctor.pid, 0)[2]
    spent, size = usage.ru_utime + usage.ru_stime, sum(f.stat().st_size for f in folder.iterdir())
    print(f"{size / 1e9:.1f} GB; {usage.ru_maxrss / 1e3:.0f} MB of memory")
    print(f"times real time: {minutes * 60 / spent:.0f} by the processor,", end=" ")
    print(f"{minutes * 60 / (time.monotonic() - began):.0f} by the clock")


if __name__ == "__main__":
    main(Path(sys.argv[1]), float(sys.argv[2]) if len(sys.argv) > 2 else 60)
