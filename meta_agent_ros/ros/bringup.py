"""Starts and stops the nodes as the launch files do, for machines without `launch`."""

import ctypes
import json
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import psutil
from filelock import FileLock, Timeout

from meta_agent_ros.errors import MetaAgentError
from meta_agent_ros.share import share_dir

# In the order of starting. They end in reverse, so the guard can still stop the robot.
_MODULES = {"sim": "sim.node", "bench": "bench.node", "guard": "guard.node", "agent": "agent.node"}
_BACKUP = "meta_agent_ros.ros.guard.backup"
_SET_PARENT_DEATH_SIGNAL = 1
_EXIT_TIMEOUT = 10.0
_prctl = ctypes.CDLL(None).prctl


def start_process(
    command: list[str], variables: Mapping[str, str], log: IO[Any] | None = None
) -> subprocess.Popen[bytes]:
    """It is not sent our Ctrl-C, but it ends if we die."""
    return subprocess.Popen(
        command,
        stdin=subprocess.DEVNULL,
        stdout=log,
        stderr=log,
        env={**os.environ, **variables},
        start_new_session=True,
        preexec_fn=lambda: _prctl(_SET_PARENT_DEATH_SIGNAL, int(signal.SIGTERM)),
    )


def end_process(process: subprocess.Popen[bytes], timeout: float = _EXIT_TIMEOUT) -> None:
    process.send_signal(signal.SIGINT)
    with suppress(subprocess.TimeoutExpired, KeyboardInterrupt):
        process.wait(timeout)
    process.kill()
    process.wait()


class Bringup:
    def __init__(
        self,
        namespace: str = "",
        params_file: Path | None = None,
        log: IO[Any] | None = None,
        keeps_latch: bool = False,
    ) -> None:
        """A stop outlives a restart of the guard and, if `keeps_latch`, this bringup too."""
        self._latches = None if keeps_latch else tempfile.TemporaryDirectory()
        self._guards: set[int] = set()  # their sessions, in which a backup may live on
        self.processes: dict[str, subprocess.Popen[bytes]] = {}
        self._namespace = namespace
        self._params_file = params_file or share_dir() / "config" / "meta_agent.yaml"
        self._log = log

    def start(self, name: str, parameters: Mapping[str, object]) -> None:
        """Start sim, bench, guard or agent. Parameters that are None keep the file's values."""
        command = [sys.executable, "-m", f"meta_agent_ros.ros.{_MODULES[name]}", "--ros-args"]
        command += ["--params-file", str(self._params_file)]
        command += ["-r", f"__ns:=/{self._namespace.strip('/')}"]
        if name == "guard" and self._latches:
            parameters = {"latch_file": Path(self._latches.name, "latch"), **parameters}
        for key, value in parameters.items():
            if value is not None:
                # As JSON, so that a path with a colon or a hash is still read as text.
                command += ["-p", f"{key}:={json.dumps(value, default=str, ensure_ascii=False)}"]
        # The nodes do little linear algebra, and a pool of spinning threads would delay them.
        threads = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
        self.processes[name] = start_process(command, threads | dict(os.environ), self._log)
        if name == "guard":
            self._guards.add(self.processes[name].pid)

    def exited(self) -> dict[str, int]:
        codes = {name: process.poll() for name, process in self.processes.items()}
        return {name: code for name, code in codes.items() if code is not None}

    def stop(self, name: str) -> None:
        if process := self.processes.pop(name, None):
            end_process(process)

    def __enter__(self) -> "Bringup":
        return self

    def __exit__(self, *_: object) -> None:
        for name in reversed(_MODULES):
            self.stop(name)
            if name == "guard":
                self._end_backups()
        if self._latches:
            self._latches.cleanup()

    def _end_backups(self) -> None:
        """Those of guards that were killed. They end once the robot is at rest."""
        left = []
        for process in psutil.process_iter() if self._guards else ():
            with suppress(OSError, psutil.Error):
                if os.getsid(process.pid) in self._guards and _BACKUP in process.cmdline():
                    process.terminate()
                    left.append(process)
        deadline = time.monotonic() + _EXIT_TIMEOUT
        for process in left:
            with suppress(psutil.Error):
                while process.status() != psutil.STATUS_ZOMBIE and time.monotonic() < deadline:
                    time.sleep(0.05)
                process.kill()


@contextmanager
def private_domain() -> Iterator[int]:
    """Keep this process and its children on loopback, in a ROS domain that no other run has."""
    before = dict(os.environ)
    domains = [n for n in range(20, 100) if str(n) != before.get("ROS_DOMAIN_ID")]
    for domain in random.SystemRandom().sample(domains, len(domains)):
        lock = FileLock(Path(tempfile.gettempdir(), f"meta_agent_ros.domain{domain}.lock"))
        try:
            lock.acquire(timeout=0)
        except (Timeout, PermissionError):
            continue
        changed = {"ROS_DOMAIN_ID": str(domain), "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST"}
        removed = (
            "ROS_STATIC_PEERS",
            "ROS_DISCOVERY_SERVER",
            "FASTRTPS_DEFAULT_PROFILES_FILE",
            "FASTDDS_DEFAULT_PROFILES_FILE",
            "CYCLONEDDS_URI",
        )
        try:
            for name in removed:
                os.environ.pop(name, None)
            os.environ.update(changed)
            yield domain
        finally:
            for name in *changed, *removed:
                os.environ.pop(name, None)
                if name in before:
                    os.environ[name] = before[name]
            lock.release()
        return
    raise MetaAgentError("every ROS domain from 20 to 99 is in use by another run")
