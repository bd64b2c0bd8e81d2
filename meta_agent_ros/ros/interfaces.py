"""Builds our messages into this Python environment, for installs that colcon did not make."""

import hashlib
import importlib
import importlib.util
import shutil
import sys
import sysconfig
import tempfile
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

from meta_agent_ros.errors import MetaAgentError
from meta_agent_ros.ros.cmake import build_and_install
from meta_agent_ros.share import share_dir

LEAST_RCLPY = "7.1.6"
_PACKAGE = "meta_agent_ros"


def require_interfaces(announce: Callable[[str], object] = print) -> None:
    """Make `meta_agent_ros.msg` importable, building it if it is missing or outdated."""
    _require_rclpy()
    target = Path(sysconfig.get_path("purelib")) / _PACKAGE
    found = importlib.util.find_spec(f"{_PACKAGE}.msg")
    if found and found.origin and not Path(found.origin).is_relative_to(target):
        return
    source, stamp = share_dir(), target / "interfaces.stamp"
    digest = hashlib.sha256()
    for path in sorted((source / "interfaces").glob("*/*")):
        digest.update(path.name.encode() + path.read_bytes())
    if stamp.exists() and stamp.read_text() == digest.hexdigest():
        return
    if sys.prefix == sys.base_prefix:
        raise MetaAgentError("our messages are not built: use colcon, or a virtual environment")
    with FileLock(Path(sys.prefix) / "interfaces.lock"):
        if not stamp.exists() or stamp.read_text() != digest.hexdigest():
            announce(
                "Building the ROS interfaces. This is needed once, and takes about two minutes."
            )
            _build(source, target)
            stamp.write_text(digest.hexdigest())
    importlib.invalidate_caches()
    package_path = sys.modules[_PACKAGE].__path__
    if str(target) not in package_path:
        package_path.append(str(target))


def _require_rclpy() -> None:
    found = importlib.util.find_spec("rclpy")
    if not (found and found.origin):
        raise MetaAgentError(
            "this needs ROS 2 Jazzy: source it, or in the meta_agent_ros folder run"
            " pip install '.[ros]'"
        )
    folder = Path(found.origin).parent
    if not (folder / "experimental" / "events_executor.py").exists():
        raise MetaAgentError(
            f"{folder} has no events executor: this needs rclpy {LEAST_RCLPY} or later."
            " Update Jazzy's packages; Humble is too old"
        )


def _build(source: Path, target: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        staged = Path(scratch, "install")
        build_and_install("the ROS interfaces", source, staged, {"INTERFACES_ONLY": "ON"})
        generated = next(staged.glob(f"**/*-packages/{_PACKAGE}"))
        (generated / "__init__.py").unlink()
        shutil.rmtree(generated / "__pycache__", ignore_errors=True)
        shutil.copytree(generated, target, copy_function=_replace, dirs_exist_ok=True)
        shutil.rmtree(generated.parent)
        shutil.copytree(staged, sys.prefix, copy_function=_replace, dirs_exist_ok=True)


def _replace(source: str, destination: str) -> None:
    """Overwriting a library in place would crash the nodes that have it loaded."""
    Path(destination).unlink(missing_ok=True)
    shutil.copy2(source, destination)
