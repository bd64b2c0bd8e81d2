"""Shell commands, and the background jobs that long ones become."""

import shlex
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from meta_agent_ros.errors import InputError, MetaAgentError
from meta_agent_ros.jobs.background import start_command
from meta_agent_ros.jobs.process import run
from meta_agent_ros.jobs.sandbox import sandbox_obstacle
from meta_agent_ros.jobs.store import Job, Jobs
from meta_agent_ros.tools.context import ToolContext
from meta_agent_ros.tools.permissions import WEEK
from meta_agent_ros.tools.search_paths import searched_within
from meta_agent_ros.tools.shell import prepared, shell_concern
from meta_agent_ros.tools.tool import Tool, tool
from meta_agent_ros.tools.toolset import Toolset

FOREGROUND, BACKGROUND = 120.0, 24 * 3600.0  # default timeouts
MAX_WAIT = 1500.0
_MAX_NAMED_FILES = 20

Script = Annotated[str, Field(min_length=1, max_length=20_000)]
Limit = Annotated[float | None, Field(gt=0, le=WEEK, description="Seconds")]
Wait = Annotated[float, Field(ge=0, le=MAX_WAIT, description="Seconds to wait for its end")]


def _concern(context: ToolContext, arguments: Mapping[str, Any]) -> str:
    return shell_concern(context, arguments["command"])


@tool(risk="low", timeout=MAX_WAIT + 30, traced=True, concern=_concern)
def bash(
    context: ToolContext, command: Script, timeout: Limit = None, background: bool = False
) -> dict[str, Any]:
    """Run a command in the workspace. It has no network, robot or devices, and cannot write .git.

    Each call is a new shell, with an empty /tmp. For long work set background, to get a job.
    """
    return _execute(context, ["bash", "-c", command], timeout, background)


@tool(risk="low", timeout=MAX_WAIT + 30, traced=True, concern=_concern)
def powershell(
    context: ToolContext, command: Script, timeout: Limit = None, background: bool = False
) -> dict[str, Any]:
    """Run a PowerShell command, within the same limits as bash."""
    program = shutil.which("pwsh") or "pwsh"
    argv = [program, "-NoProfile", "-NonInteractive", "-Command", command]
    return _execute(context, argv, timeout, background)


@tool(risk="read_only", timeout=MAX_WAIT + 30)
def job_status(context: ToolContext, job_id: str = "", wait: Wait = 0) -> Any:
    """A job's status, progress and result. With no id, lists this workspace's jobs."""
    jobs = Jobs(context.database)
    if not job_id:
        return [job.overview() for job in jobs.recent(workspace=str(context.workspace))]
    job = jobs.wait(own_job(context, job_id).id, wait, context.cancellation.cancelled)
    return job.overview() | dict(job.result)


@tool(risk="low", idempotent=True)
def job_cancel(context: ToolContext, job_id: str) -> dict[str, Any]:
    """End a job, with all of its processes."""
    jobs = Jobs(context.database)
    jobs.cancel(own_job(context, job_id).id)
    return jobs.wait(job_id, 10, context.cancellation.cancelled).overview()


def own_job(context: ToolContext, job_id: str) -> Job:
    job = Jobs(context.database).get(job_id)
    if job.workspace != str(context.workspace):
        raise InputError(f"job {job.id} belongs to another workspace")
    return job


def _execute(
    context: ToolContext, argv: Sequence[str], timeout: float | None, background: bool
) -> dict[str, Any]:
    command, named = prepared(context, argv), _named_files(context, argv[-1])
    before = {path: _stamp(path) for path in named}
    for path in named:
        context.trace.read(path)
    if background:
        if context.parent:
            raise InputError("background: a sub-agent's commands must end before it does")
        jobs = Jobs(context.database)
        return {
            "job": start_command(jobs, command, timeout or BACKGROUND, argv[-1], context.workspace)
        }
    ended = run(command, min(timeout or FOREGROUND, MAX_WAIT), context.cancellation.cancelled)
    for path in named:
        if _stamp(path) != before[path]:
            context.trace.wrote(path)
    if ended.cut_off:
        raise MetaAgentError(f"cut off, because {ended.cut_off}. Its output:\n{ended.output}")
    return {"exit_code": ended.code, "output": ended.output}


def _named_files(context: ToolContext, script: str) -> list[Path]:
    """What a command really opens cannot be seen from here, but its words are a fair guide."""
    found, files = [], context.files
    words = shlex.shlex(script, posix=True, punctuation_chars=True)
    words.whitespace_split = True
    with suppress(ValueError):
        for word in words:
            with suppress(MetaAgentError, OSError):
                path = files.readable(word.rpartition("=")[2])
                if not path.is_dir() or (path / "metadata.yaml").is_file():
                    found.append(path)
    return sorted(dict.fromkeys(found), key=lambda path: not path.suffix)[:_MAX_NAMED_FILES]


def _stamp(path: Path) -> tuple[int, int] | None:
    with suppress(OSError):
        return (status := path.stat()).st_mtime_ns, status.st_size
    return None


def _tools(context: ToolContext) -> Iterator[Tool]:
    # Outside the sandbox a command could move the robot, which no sub-agent may do.
    if context.files.obstacle or (context.parent and sandbox_obstacle()):
        return
    yield bash
    if shutil.which("pwsh"):
        yield powershell
    if context.store and not context.parent:
        yield from (job_status, job_cancel)


def _briefing(context: ToolContext) -> str:
    if not any("install" in folder.parts for folder in searched_within(context.workspace)):
        return ""
    return "This workspace is sourced, so `install` is read-only: give colcon another base folder."


TOOLSET = Toolset(_tools, briefing=_briefing)
