"""Runs a command as a job, in a process of its own that outlasts whoever started it."""

import json
import re
import subprocess
import sys
import threading
import time
from dataclasses import asdict
from pathlib import Path
from typing import Any

from meta_agent_ros.errors import MetaAgentError
from meta_agent_ros.jobs.process import Command, run
from meta_agent_ros.jobs.store import Jobs
from meta_agent_ros.store.database import Database

KIND = "command"
MAX_RUNNING = 16
_REPORT_PERIOD = 0.25
_PERCENT = re.compile(r"(?<![\d.])(\d{1,3}(?:\.\d+)?) ?%")


def start_command(jobs: Jobs, command: Command, timeout: float, title: str, workspace: Path) -> str:
    if jobs.running(KIND) >= MAX_RUNNING:
        raise MetaAgentError(f"{MAX_RUNNING} jobs are running: wait for one, or cancel one")
    job_id = jobs.create(KIND, title, str(workspace))
    watcher = subprocess.Popen(
        [sys.executable, "-m", __name__, str(jobs.database.data_dir), job_id],
        cwd="/",  # -m imports from here, and the workspace may hold anything
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    jobs.hand_over(job_id, watcher.pid)
    order = json.dumps({"command": asdict(command), "timeout": timeout}).encode()
    assert watcher.stdin
    with watcher.stdin:
        watcher.stdin.write(order)
    threading.Thread(target=watcher.wait, daemon=True).start()
    return job_id


class _Watch:
    """Reports the last line of output, and looks for a cancel, a few times a second."""

    def __init__(self, jobs: Jobs, job_id: str) -> None:
        self._jobs, self._id = jobs, job_id
        self._recent = self._reported = b""
        self._due = 0.0

    def hear(self, chunk: bytes) -> None:
        self._recent = (self._recent + chunk)[-1000:]

    def cancelled(self) -> bool:
        if time.monotonic() < self._due:
            return False
        self._due = time.monotonic() + _REPORT_PERIOD
        self.report()
        return self._jobs.get(self._id).cancelling

    def report(self) -> None:
        lines = self._recent.decode(errors="replace").strip().splitlines()
        if lines and self._recent != self._reported:
            self._reported, percent = self._recent, _PERCENT.search(lines[-1])
            fraction = min(float(percent[1]) / 100, 1.0) if percent else None
            self._jobs.report(self._id, lines[-1], fraction)


def _main(data_dir: str, job_id: str) -> None:
    jobs = Jobs(Database(data_dir))

    def work() -> tuple[bool, dict[str, Any]]:
        order, watch = json.load(sys.stdin), _Watch(jobs, job_id)
        ended = run(Command(**order["command"]), order["timeout"], watch.cancelled, watch.hear)
        watch.report()
        return ended.code == 0, asdict(ended)

    jobs.execute(job_id, work)


if __name__ == "__main__":
    _main(*sys.argv[1:])
