"""Keeps our nodes off Fast DDS's shared memory, where one that replaces a killed node is deaf."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from rclpy.utilities import get_rmw_implementation_identifier

from meta_agent_ros.share import share_dir

_RANGE = "ROS_AUTOMATIC_DISCOVERY_RANGE"
_PROFILES = "FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE"  # Jazzy's, and later
_USERS_OWN = (
    *_PROFILES,
    "FASTDDS_BUILTIN_TRANSPORTS",
    "ROS_DISCOVERY_SERVER",
    "ROS_STATIC_PEERS",
)


@contextmanager
def replaceable_transport() -> Iterator[Callable[[], None]]:
    """Gives a function to call once the first node exists: programs that we start choose anew."""
    variables = _udp_variables()
    before = {name: os.environ.get(name) for name in variables}

    def restore() -> None:
        while before:
            name, value = before.popitem()
            os.environ.pop(name, None)
            os.environ.update({} if value is None else {name: value})

    os.environ.update(variables)
    try:
        yield restore
    finally:
        restore()


def _udp_variables() -> dict[str, str]:
    configured = any(map(os.environ.get, _USERS_OWN)) or os.environ.get("ROS_LOCALHOST_ONLY") == "1"
    configured |= Path("DEFAULT_FASTRTPS_PROFILES.xml").exists()
    if configured or "fastrtps" not in get_rmw_implementation_identifier():
        return {}
    if os.environ.get(_RANGE) != "LOCALHOST":
        return {"FASTDDS_BUILTIN_TRANSPORTS": "UDPv4"}
    # That range adds transports of its own, so the file keeps to loopback in its place.
    loopback = share_dir() / "config" / "fastdds_loopback.xml"
    variables = dict.fromkeys(_PROFILES, str(loopback)) | {_RANGE: "SYSTEM_DEFAULT"}
    return variables if loopback.is_file() else {}
