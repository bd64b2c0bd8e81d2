"""Finds ros2_control, and builds the bench's hardware plugin and our controller against it."""

import hashlib
import importlib.util
import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

import mujoco
from filelock import FileLock

from meta_agent_ros.errors import MetaAgentError
from meta_agent_ros.ros.cmake import build_and_install
from meta_agent_ros.share import cache_dir, share_dir

_PACKAGES = "controller_manager", "joint_state_broadcaster", "joint_trajectory_controller"
_MESSAGES = "control_msgs", "controller_manager_msgs"


def package_prefix(package: str) -> Path | None:
    prefixes = map(Path, filter(None, os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep)))
    marker = Path("share/ament_index/resource_index/packages", package)
    return next((prefix for prefix in prefixes if (prefix / marker).exists()), None)


def bench_obstacle() -> str:
    """Why the bench cannot run here, or an empty string."""
    missing = [name for name in _PACKAGES if not package_prefix(name)]
    missing += [name for name in _MESSAGES if not importlib.util.find_spec(name)]
    remedy = "install the ros2-control and ros2-controllers packages of your ROS, and source it"
    return f"the bench needs ros2_control, but {missing[0]} is missing: {remedy}" if missing else ""


def require_plugin(announce: Callable[[str], object] = print) -> Path:
    """The prefix that holds the bench's hardware plugin."""
    engine = Path(mujoco.__file__).parent
    library = min(engine.glob("libmujoco.so*"))
    options = {"MUJOCO_LIBRARY": library, "MUJOCO_INCLUDE_DIR": engine / "include"}
    return _built("bench_hardware", "the bench's hardware plugin", options, (), announce)


def require_controller(announce: Callable[[str], object] = print) -> Path:
    """The prefix that holds GuardedController: colcon's, or else one that is built here."""
    prefix = package_prefix("meta_agent_ros")
    if prefix and (prefix / "lib" / "libguarded_controller.so").exists():
        return prefix
    if not (share_dir() / "controller" / "CMakeLists.txt").exists():
        raise MetaAgentError("GuardedController is not built: install ros2_control, then rebuild")
    messages = (share_dir() / "interfaces" / "msg").glob("*.msg")
    return _built("controller", "GuardedController", {}, messages, announce)


def _built(
    folder: str,
    what: str,
    options: Mapping[str, object],
    inputs: Iterable[Path],
    announce: Callable[[str], object],
) -> Path:
    """It is built anew for each version of its source, its `inputs` and what it links to."""
    if obstacle := bench_obstacle():
        raise MetaAgentError(obstacle)
    source = share_dir() / folder
    interface = f"{package_prefix('hardware_interface')}/share/hardware_interface/package.xml"
    digest = hashlib.sha256(f"{options} {interface}".encode())
    for path in Path(interface), *sorted([*source.rglob("*.*"), *inputs]):
        digest.update(path.read_bytes())
    prefix = cache_dir() / f"{folder}-{digest.hexdigest()[:16]}"
    prefix.mkdir(parents=True, exist_ok=True)
    with FileLock(prefix / "lock"):
        if not (prefix / "built").exists():
            announce(f"Building {what}. This is needed once.")
            build_and_install(what, source, prefix, options)
            (prefix / "built").touch()
    return prefix
