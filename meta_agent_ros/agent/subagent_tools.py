"""The tools with which a model runs sub-agents, and keeps or drops their work."""

import time
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import Field

from meta_agent_ros.agent.context import TaskContext
from meta_agent_ros.agent.subagents import KIND, dispatch, worktree_of
from meta_agent_ros.agent.worktree import Worktree, own_programs, repository_of, uncommitted
from meta_agent_ros.errors import InputError
from meta_agent_ros.jobs.store import Job, Jobs
from meta_agent_ros.provenance.fingerprints import workspace_commit
from meta_agent_ros.provenance.store import ProvenanceStore
from meta_agent_ros.tools.context import ToolContext
from meta_agent_ros.tools.permissions import WEEK, RejectedError
from meta_agent_ros.tools.sets.shell import MAX_WAIT, own_job
from meta_agent_ros.tools.text import truncate
from meta_agent_ros.tools.tool import tool
from meta_agent_ros.tools.toolset import Toolset

Prompt = Annotated[
    str, Field(pattern=r"\S", max_length=50_000, description="It knows nothing but this")
]
Folder = Annotated[str, Field(description="Its workspace, if the git repository is a subfolder")]
_WIND_DOWN = 10.0


def _concern(context: ToolContext, arguments: Mapping[str, Any]) -> str:
    if arguments.get("read_only"):
        return ""
    if "agent_id" in arguments:
        repository = _worktree(_job(context, arguments["agent_id"])).repository
    else:
        repository = repository_of(context.files.writable(arguments["folder"]))
    if not (programs := own_programs(repository)):
        return ""
    context.require_owner(reason := f"git would run what its settings name: {', '.join(programs)}")
    return reason


@tool(risk="low", traced=True, concern=_concern, timeout=600)
def dispatch_agent(
    context: TaskContext, prompt: Prompt, read_only: bool = False, folder: Folder = "."
) -> dict[str, Any]:
    """Start a sub-agent, and go on at once. It spends your budget and cannot move the robot.

    Unless read_only, it works in a git worktree of its own, from the last commit.
    """
    place = context.files.readable(folder)
    repository = None if read_only else repository_of(place)
    started: dict[str, Any] = {"agent_id": dispatch(context, prompt, repository, place)}
    if repository and (unseen := uncommitted(repository)):
        started["uncommitted_changes_that_it_lacks"] = unseen[:20]
    return started


@tool(risk="low", traced=True, concern=_concern, timeout=WEEK)
def run_agent(
    context: ToolContext, prompt: Prompt, read_only: bool = False, folder: Folder = "."
) -> dict[str, Any]:
    """As dispatch_agent, but wait for the sub-agent's answer."""
    arguments = {"prompt": prompt, "read_only": read_only, "folder": folder}
    started, jobs = dispatch_agent.run(context, arguments), Jobs(context.database)
    job = jobs.wait(started["agent_id"], WEEK, context.cancellation.cancelled)
    jobs.cancel(job.id)
    _cite(context, job)
    return dict(started) | _summary(job, 8000)


@tool(risk="read_only")
def inspect_agent(context: ToolContext, agent_id: str) -> dict[str, Any]:
    """A sub-agent's status and answer, and its latest recorded calls."""
    job = _job(context, agent_id)
    calls = ProvenanceStore(context.database).recent(task_id=job.id, limit=10)
    return _summary(job, 6000) | {"calls": [record.overview() for record in calls]}


@tool(risk="read_only", timeout=MAX_WAIT + 30)
def summarise_agents(
    context: ToolContext, wait: Annotated[float, Field(ge=0, le=MAX_WAIT)] = 600
) -> list[dict[str, Any]]:
    """Wait up to so many seconds for your sub-agents, then compare their answers and files."""
    jobs, deadline = Jobs(context.database), time.monotonic() + wait
    found = [
        jobs.wait(job.id, deadline - time.monotonic(), context.cancellation.cancelled)
        for job in jobs.recent(workspace=str(context.workspace), kind=KIND, limit=50)
        if job.details["task_id"] == context.task_id or _is_open(job)
    ]
    room = context.permissions().max_result_chars // (2 * len(found) + 1)
    return [_summary(job, room) for job in sorted(found, key=lambda job: job.started)]


@tool(risk="low", idempotent=True)
def cancel_agent(context: ToolContext, agent_id: str) -> dict[str, Any]:
    """Stop a sub-agent. What it has done stays on its branch."""
    jobs = Jobs(context.database)
    jobs.cancel(_job(context, agent_id).id)
    return _summary(jobs.wait(agent_id, _WIND_DOWN, context.cancellation.cancelled), 2000)


@tool(risk="read_only")
def diff_agent(context: ToolContext, agent_id: str) -> str:
    """What a sub-agent that has ended changed."""
    return _saved(_job(context, agent_id)).diff() or "It changed nothing"


@tool(risk="low", traced=True, concern=_concern, timeout=600)
def merge_agent(context: ToolContext, agent_id: str) -> dict[str, Any]:
    """Merge a sub-agent's work into the workspace's branch. On a conflict, nothing changes."""
    job, files = _job(context, agent_id), context.files
    tree = _saved(job)
    if not tree.changed():
        raise RejectedError(f"{job.id} changed nothing; discard it")
    with tree.merging(f"Merge {tree.branch}\n\n{job.title}") as names:
        paths = [tree.repository / name for name in names]
        for path in paths:
            files.replaceable(path)
    tree.remove(keep=False)
    _cite(context, job)
    for path in filter(lambda path: not path.is_symlink(), paths):
        context.trace.wrote(path)
    return {"merged": [files.shown(p) for p in paths], "commit": workspace_commit(tree.repository)}


@tool(risk="low")
def discard_agent(context: ToolContext, agent_id: str) -> str:
    """Remove a sub-agent's worktree and branch."""
    kept = _saved(_job(context, agent_id)).remove(keep=True)
    return f"Discarded. Its commits are still at {kept}" if kept else "Discarded"


def _job(context: ToolContext, agent_id: str) -> Job:
    if (job := own_job(context, agent_id)).kind != KIND:
        raise InputError(f"{job.id} is not a sub-agent")
    return job


def _is_open(job: Job) -> bool:
    return bool((tree := worktree_of(job)) and tree.is_open)


def _worktree(job: Job) -> Worktree:
    if not (tree := worktree_of(job)) or not tree.is_open:
        raise InputError(f"{job.id} has no worktree: it only read, or is merged or discarded")
    return tree


def _saved(job: Job) -> Worktree:
    """One that crashed, or a person, may have left changes that are not yet committed."""
    tree = _worktree(job)
    if job.status == "running":
        raise RejectedError(f"{job.id} is still running: wait for it, or cancel it")
    tree.save(f"Keep what was left of {job.id}")
    return tree


def _cite(context: ToolContext, job: Job) -> None:
    """The call's parents gain the sub-agent's dispatch, and all that it did."""
    store = ProvenanceStore(context.database)
    done = store.recent(task_id=job.id, limit=1000)
    context.trace.parents.extend(store.known([job.details["dispatch"], *(r.id for r in done)]))


def _summary(job: Job, room: int) -> dict[str, Any]:
    summary = job.overview() | dict(job.result) | {"unmerged": _is_open(job)}
    return summary | {"answer": truncate(job.result.get("answer", ""), room)}


_TOOLS = (run_agent, dispatch_agent, inspect_agent, summarise_agents, cancel_agent)
_TOOLS_OF_WORKTREES = (diff_agent, merge_agent, discard_agent)
TOOLSET = Toolset(
    lambda context: () if context.parent or context.files.obstacle else _TOOLS + _TOOLS_OF_WORKTREES
)
