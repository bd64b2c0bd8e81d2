"""Wraps a command in bubblewrap: no network, shared memory, devices, other processes or keys."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from meta_agent_ros.jobs.process import Command

SCRATCH_BYTES = 2**30  # each of /tmp and /dev/shm, which are in memory
# Lists of what goes in, because a list of what stays out would miss a socket or a key.
_SYSTEM = ("usr", "bin", "sbin", "lib", "lib32", "lib64", "libx32", "opt/ros", "opt/microsoft")
_ETC = (
    *("alternatives", "ld.so.*", "passwd", "group", "hosts", "nsswitch.conf", "localtime"),
    *("os-release", "fonts", "python3*", "matplotlibrc", "ssl/certs", "ssl/openssl.cnf"),
)
_VARIABLES = (
    *("PATH", "LANG", "LC_ALL", "TZ", "VIRTUAL_ENV", "PYTHONPATH", "LD_LIBRARY_PATH"),
    *("AMENT_PREFIX_PATH", "CMAKE_PREFIX_PATH", "COLCON_PREFIX_PATH", "PKG_CONFIG_PATH"),
    *("ROS_DISTRO", "ROS_VERSION", "ROS_PYTHON_VERSION", "RMW_IMPLEMENTATION", "ROS_DOMAIN_ID"),
    "ROS_AUTOMATIC_DISCOVERY_RANGE",
)
_ISOLATION = ("--unshare-all", "--cap-drop", "ALL", "--die-with-parent", "--new-session")
_APPARMOR_SWITCH = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")


@dataclass(frozen=True)
class Sandbox:
    """Paths are absolute. `protected` and `hidden` matter where they lie inside the others."""

    workspace: Path
    readable: Sequence[Path] = ()
    protected: Sequence[Path] = ()
    hidden: Sequence[Path] = ()
    replaced: Mapping[Path, Path] = field(default_factory=dict)  # by another file, read-only

    def wrap(self, argv: Sequence[str]) -> Command:
        options = [*_ISOLATION, *_base()]
        for path in Path(sys.base_prefix), Path(sys.prefix), *self.readable:
            options += ["--ro-bind-try", str(path), str(path)]
        options += _covers(path for path in self.hidden if path in self.workspace.parents)
        for kind, path in self._mounts():
            options += [kind, str(path), str(path)]
        for path, copy in self.replaced.items():
            options += ["--ro-bind", str(copy), str(path)]
        options += _covers(path for path in self.hidden if path not in self.workspace.parents)
        options += ["--remount-ro", "/", "--remount-ro", "/dev", "--chdir", str(self.workspace)]
        # Set inside, so that bubblewrap itself loads no library from the workspace.
        for variable in (plain_environment() | {"HOME": "/tmp"}).items():
            options += ["--setenv", *variable]
        return Command([_program(), *options, "--", *argv], "/", {}, contained=True)

    def _mounts(self) -> list[tuple[str, Path]]:
        if any(map(self.workspace.is_relative_to, self.protected)):
            return [("--ro-bind", self.workspace)]
        locked = {p for p in self.protected if p.is_relative_to(self.workspace) and p.exists()}
        # A mount point cannot be renamed, so no folder above these files can be swapped or moved.
        fixed = (*locked, *filter(Path.exists, self.hidden), *self.replaced)
        above = {up for path in fixed for up in path.parents if up.is_relative_to(self.workspace)}
        return [
            ("--ro-bind" if path in locked else "--bind", path)
            for path in sorted({self.workspace, *above, *locked})
            if locked.isdisjoint(path.parents)
        ]


def plain_environment() -> dict[str, str]:
    """What builds and ROS need, and nothing that could be a key."""
    return {name: os.environ[name] for name in _VARIABLES if name in os.environ}


def sandbox_obstacle() -> str:
    """Why commands cannot be sandboxed on this machine, or empty."""
    return _probe(_program()) if _program() else "bubblewrap is not installed"


def sandbox_remedy() -> str:
    """What to do about `sandbox_obstacle`."""
    if not _program():
        return "install bubblewrap"
    with suppress(OSError):
        if _APPARMOR_SWITCH.read_text().strip() == "1":
            profile = f"profile bwrap {Path(_program()).resolve()} flags=(unconfined) {{ userns, }}"
            return (
                "AppArmor keeps user namespaces from programs that have no profile, as on Ubuntu"
                f" 24.04. Give bwrap one: echo 'abi <abi/4.0>, {profile}' | sudo tee"
                " /etc/apparmor.d/bwrap && sudo apparmor_parser -r /etc/apparmor.d/bwrap"
            )
    return (
        "allow unprivileged user namespaces: see the sysctls user.max_user_namespaces and"
        " kernel.unprivileged_userns_clone, or a container's seccomp and AppArmor profiles"
    )


def _covers(paths: Iterable[Path]) -> Iterator[str]:
    # The deepest first, so that covering a folder leaves no trace of what is in it.
    for path in sorted(filter(Path.exists, paths), reverse=True):
        yield from ("--tmpfs",) if path.is_dir() else ("--ro-bind", os.devnull)
        yield str(path)


def _program() -> str:
    return shutil.which("bwrap") or ""


@cache
def _probe(program: str) -> str:
    argv = [program, *_ISOLATION, *_base(), "true"]
    done = subprocess.run(argv, env={}, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    return f"bubblewrap cannot run: {done.stderr.strip()[:200]}" if done.returncode else ""


def _base() -> Iterator[str]:
    yield from ("--proc", "/proc", "--dev", "/dev")
    for scratch in "/tmp", "/dev/shm":
        yield from ("--size", str(SCRATCH_BYTES), "--tmpfs", scratch)
    settings = (path for pattern in _ETC for path in Path("/etc").glob(pattern))
    for path in *(Path("/", name) for name in _SYSTEM), *settings:
        yield from ("--ro-bind-try", str(path), str(path))
