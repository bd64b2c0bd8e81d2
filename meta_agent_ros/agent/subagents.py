"""Starts sub-agents as jobs: on the parent's budget, within its rights, and with no robot."""

from collections.abc import Mapping
from concurrent.futures import wait
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from meta_agent_ros.agent.context import RunsTasks, TaskContext
from meta_agent_ros.agent.journal import sub_session
from meta_agent_ros.agent.request import TaskRequest
from meta_agent_ros.agent.result import TaskResult
from meta_agent_ros.agent.task import Task
from meta_agent_ros.agent.task_text import paragraphs
from meta_agent_ros.agent.worktree import Worktree
from meta_agent_ros.errors import InputError, MetaAgentError
from meta_agent_ros.events import Event
from meta_agent_ros.jobs.store import POLL, Job, Jobs, new_job_id
from meta_agent_ros.tools.cancellation import Cancellation, start
from meta_agent_ros.tools.permissions import Risk
from meta_agent_ros.tools.sets import robot
from meta_agent_ros.tools.tool import Tool

KIND = "agent"
MAX_RUNNING = 8
# Any other action might reach the robot, or outlast the parent.
_ACTIONS = ("write_file", "edit_file", "notebook_edit", "bash", "powershell", "sleep")
_PLACE = "Your workspace is a git worktree of your own; what you leave in it is handed back."


def dispatch(context: TaskContext, prompt: str, repository: Path | None, folder: Path) -> str:
    """Returns the job's id at once. Without a repository, the sub-agent only reads."""
    if not folder.is_dir():
        raise InputError(f"folder: {context.files.shown(folder)} is not a folder")
    jobs, name = Jobs(context.database), new_job_id()
    if jobs.running(KIND, str(context.workspace)) >= MAX_RUNNING:
        raise MetaAgentError(f"{MAX_RUNNING} sub-agents are running: wait for one")
    place = context.database.data_dir / "worktrees" / name
    tree = Worktree.create(repository, place, name) if repository else None
    details = {"task_id": context.task_id, "dispatch": context.trace.id}
    details |= {key: str(value) for key, value in (asdict(tree) if tree else {}).items()}
    jobs.create(KIND, prompt, str(context.workspace), details, name)
    own, whole_task = Cancellation(), context.run.cancellation

    def work() -> tuple[bool, Mapping[str, Any]]:
        workspace = tree.path / folder.relative_to(tree.repository) if tree else folder
        workspace.mkdir(parents=True, exist_ok=True)  # git may track nothing in it
        with whole_task.on_cancel(own.cancel):
            child = _child(context, name, workspace, writes=bool(tree))
            request = _request(context, prompt, name, writes=bool(tree))
            result = _watched(child.start(request, cancellation=own, budget=context.budget), jobs)
        if tree:
            tree.save(f"{prompt.strip().splitlines()[0][:70]}\n\n{result.answer[:2000]}")
        facts = {"outcome": result.exit_reason, "answer": result.answer}
        return result.success, facts | {"files": tree.changed() if tree else []}

    running = start(partial(jobs.execute, name, work))

    def end_with_parent() -> None:
        if not running.done():
            jobs.cancel(name)
            own.cancel("its parent ended")
        running.exception()

    context.run.before_ending.callback(end_with_parent)
    return name


def worktree_of(job: Job) -> Worktree | None:
    known = job.details
    if "repository" not in known:
        return None
    return Worktree(Path(known["repository"]), Path(known["path"]), known["name"], known["base"])


def _child(context: TaskContext, name: str, workspace: Path, writes: bool) -> RunsTasks:
    jobs = Jobs(context.database)

    def forward(event: Event) -> None:
        if event.message and event.kind != "text":
            jobs.report(name, event.message)
            data = {"agent": name, "kind": event.kind}
            context.emit(Event("subagent", f"[{name}] {event.message}", data))

    def admits(tool: Tool) -> bool:
        return tool.risk is Risk.READ_ONLY or (writes and tool.name in _ACTIONS)

    return context.agent.sub_agent(context, name, workspace, admits, forward)


def _request(context: TaskContext, prompt: str, name: str, writes: bool) -> TaskRequest:
    asked = context.run.state.request
    place = f"{_PLACE} Files that git does not track can be read under {context.workspace}."
    limits = robot.TOOLSET.briefing(context) if context.robot else ""
    return TaskRequest(
        paragraphs(prompt, place * writes, limits),
        constraints=asked["constraints"],
        mode=asked["mode"],
        session_id=sub_session(context.task_id, name),
        config=context.run.config.task_settings(),
    )


def _watched(task: Task, jobs: Jobs) -> TaskResult:
    """A cancel may come from another process, through the store."""
    ended = start(task.result)
    while not wait([ended], POLL).done:
        if jobs.get(task.id).cancelling:
            task.interrupt("cancelled")
    return ended.result()
