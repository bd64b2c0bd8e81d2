"""What a tool may use: the task's resources."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from meta_agent_ros.answers import is_yes
from meta_agent_ros.errors import MetaAgentError, RobotError
from meta_agent_ros.events import EventSink, ignore_event
from meta_agent_ros.experience.store import ExperienceStore
from meta_agent_ros.jobs.store import Jobs
from meta_agent_ros.llm.budget import Budget
from meta_agent_ros.llm.model import Image
from meta_agent_ros.robot.claims import JointClaims
from meta_agent_ros.robot.protocol import Robot
from meta_agent_ros.store.database import Database
from meta_agent_ros.tools.cancellation import Cancellation, finishes, start
from meta_agent_ros.tools.experience_source import ExperienceSource
from meta_agent_ros.tools.files import Files
from meta_agent_ros.tools.graph import RosSystem
from meta_agent_ros.tools.permissions import OWNER_ONLY, Permissions, RejectedError
from meta_agent_ros.tools.settings import ToolSettings
from meta_agent_ros.tools.trace import Trace
from meta_agent_ros.validation.hooks import HookChain

MAX_IMAGES = 8

Ask = Callable[[str, float], str | None]
"""Puts a question to a person, and waits so many seconds. None means no answer."""


@dataclass(frozen=True)
class ToolContext:
    """A tool that has a parameter of this type is given one. The model never sees it."""

    task_id: str = ""
    call_id: str = ""
    workspace: Path = field(default_factory=Path.cwd)
    robot: Robot | None = None
    robot_name: str = ""  # known even when the guard has gone
    graph: RosSystem | None = None
    store: ExperienceStore | None = None
    unsynced: Database | None = None  # the store, for writes that the task's end will sync
    experience: ExperienceSource | None = None
    hooks: HookChain = field(default_factory=HookChain)
    claims: JointClaims = field(default_factory=JointClaims)
    emit: EventSink = ignore_event
    person: Ask | None = None
    person_is_owner: bool = True  # or else whoever is on the network
    permissions: Callable[[], Permissions] = Permissions  # they may change while a task runs
    cancellation: Cancellation = field(default_factory=Cancellation)  # a timeout cancels too
    until_task_ends: ExitStack = field(default_factory=ExitStack)
    budget: Budget | None = None
    settings: ToolSettings = field(default_factory=ToolSettings)
    mcp_servers: Mapping[str, Any] = field(default_factory=dict)  # registered in code
    tools: Mapping[str, Any] = field(default_factory=dict)  # each Tool of the gateway, by name
    known_urls: set[str] = field(default_factory=set)  # that the model did not compose
    trace: Trace = field(default_factory=Trace)
    parent: "ToolContext | None" = None  # of the task that started this one as a sub-agent
    agent: object = None  # in a task, TaskContext gives these two their types
    run: object = None

    @property
    def project(self) -> Path:
        """The workspace that the user named. A sub-agent's own is a worktree of it."""
        return self.parent.project if self.parent else self.workspace

    @cached_property
    def files(self) -> Files:
        data_dir = self.store.database.data_dir if self.store else None
        hidden = (*self.settings.hidden_paths, *self._hidden_copies())
        settings = self.settings.model_copy(update={"hidden_paths": hidden})
        return Files.of(self.workspace, settings, data_dir)

    def _hidden_copies(self) -> list[Path]:
        """A sub-agent's worktree has its own copy of each hidden file that was committed."""
        job = Jobs(self.database).get(self.task_id).details if self.parent else {}
        if "repository" not in job:
            return []
        origin, hidden = job["repository"], map(Path.resolve, self.settings.hidden_paths)
        return [job["path"] / p.relative_to(origin) for p in hidden if p.is_relative_to(origin)]

    @property
    def database(self) -> Database:
        if self.store is None:
            raise MetaAgentError("there is no store to keep records in")
        return self.store.database

    @property
    def connected_robot(self) -> Robot:
        if self.robot is None:
            raise RobotError("no robot is connected")
        return self.robot

    def whereabouts(self) -> dict[str, Any]:
        """What a record of experience, or a query for one, says of this task."""
        profile = self.robot.profile if self.robot else None
        robot = {"robot": profile.name, "profile_hash": profile.hash} if profile else {}
        return {"task_id": self.task_id, "workspace": str(self.project), **robot}

    def show(self, image: Image | bytes) -> None:
        """Add an image, or the content of an image file, to this call's result."""
        from meta_agent_ros.tools.images import fitted

        if len(self.trace.images) >= MAX_IMAGES:
            raise MetaAgentError(f"a result holds at most {MAX_IMAGES} images")
        self.trace.images.append(image if isinstance(image, Image) else fitted(image))

    def ask(self, question: str) -> str | None:
        """A person's answer, or None if there is none in time."""
        person, timeout = self.person, self.permissions().approval_timeout
        if person is None or self.cancellation.cancelled():
            return None
        answer = start(lambda: person(question, timeout))
        if not finishes(answer, timeout, self.cancellation) or answer.exception():
            return None
        return answer.result()

    def approve(self, question: str) -> bool:
        return is_yes(self.ask(f"{question} (yes/no)"))

    def require_owner(self, reason: str) -> None:
        """For what goes beyond the settings. Whoever sent the goal could answer the question."""
        if not self.person_is_owner:
            raise RejectedError(f"{reason}, and {OWNER_ONLY}")
