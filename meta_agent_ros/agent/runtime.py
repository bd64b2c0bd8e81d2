"""The agent, as a library. Each of its parts is a field, and can be replaced."""

import json
import time
import uuid
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path
from typing import Any

from meta_agent_ros.agent import commit_tool, config_tool, subagent_tools, task_text, tool_loading
from meta_agent_ros.agent.ceiling import Ceiling
from meta_agent_ros.agent.config import AgentConfig
from meta_agent_ros.agent.context import TaskContext
from meta_agent_ros.agent.journal import SUB_SESSION, Journal
from meta_agent_ros.agent.prompts import Prompts
from meta_agent_ros.agent.repeat import Repeat
from meta_agent_ros.agent.request import TaskRequest
from meta_agent_ros.agent.result import TaskResult
from meta_agent_ros.agent.router import SessionRouter
from meta_agent_ros.agent.run import Run
from meta_agent_ros.agent.state import TaskState
from meta_agent_ros.agent.task import Task
from meta_agent_ros.documents import lower_keys
from meta_agent_ros.errors import InputError
from meta_agent_ros.events import Event, EventSink
from meta_agent_ros.experience.query import Hit
from meta_agent_ros.experience.store import ExperienceStore
from meta_agent_ros.harness.packet import digest
from meta_agent_ros.harness.policy import load_policy
from meta_agent_ros.llm.budget import Budget
from meta_agent_ros.llm.model import Model
from meta_agent_ros.redaction import redact, redact_data
from meta_agent_ros.robot.claims import JointClaims
from meta_agent_ros.robot.protocol import Robot
from meta_agent_ros.store.database import Database
from meta_agent_ros.tools.cancellation import Cancellation
from meta_agent_ros.tools.context import Ask, ToolContext
from meta_agent_ros.tools.experience_source import ExperienceSource
from meta_agent_ros.tools.gateway import Gateway
from meta_agent_ros.tools.graph import RosSystem
from meta_agent_ros.tools.policy import BeforeToolCall, Policy, decide
from meta_agent_ros.tools.text import as_data, urls_in
from meta_agent_ros.tools.tool import Tool
from meta_agent_ros.tools.toolset import Mode, Toolset, gather, installed_toolsets
from meta_agent_ros.tools.vetoes import Veto, steering
from meta_agent_ros.validation.hooks import HookChain

RESERVED_NAMES = frozenset({"finish", "submit_plan", "submit_review", tool_loading.LOAD})


def default_toolsets() -> tuple[Toolset, ...]:
    return (*installed_toolsets(), subagent_tools.TOOLSET, commit_tool.TOOLSET, config_tool.TOOLSET)


@dataclass(kw_only=True)
class Agent:
    config: AgentConfig = field(default_factory=AgentConfig)
    model: Model | None = None  # by default, the one that the config or the environment names
    robot: Robot | None = None
    graph: RosSystem | None = None
    workspace: Path = field(default_factory=Path.cwd)
    store: ExperienceStore = field(default_factory=lambda: ExperienceStore(Database()))
    experience: ExperienceSource | None = None  # by default, the store
    tools: Sequence[Tool] = ()  # offered in every mode
    toolsets: Sequence[Toolset] = field(default_factory=default_toolsets)
    admits: Callable[[Tool], bool] = lambda tool: True  # the others do not exist for its tasks
    mcp_servers: Mapping[str, Any] = field(default_factory=dict)  # whatever mcp.Client takes
    before_tool_call: BeforeToolCall | None = None
    policy: Policy | None = None
    vetoes: Sequence[Veto] = ()
    hooks: HookChain = field(default_factory=HookChain.installed)
    claims: JointClaims = field(default_factory=JointClaims)
    person: Ask | None = None
    sinks: Sequence[EventSink] = ()
    prompts: Prompts = field(default_factory=Prompts)
    clock: Callable[[], float] = time.time
    new_id: Callable[[], str] = lambda: uuid.uuid4().hex[:12]
    parent: ToolContext | None = None  # set for a sub-agent
    ceiling: Ceiling | None = None  # set where requests and answers come from the network

    def run(self, request: TaskRequest | str) -> TaskResult:
        """Raises InputError for a bad request. How a task went, however badly, is its result."""
        return self.start(request).result()

    def start(
        self,
        request: TaskRequest | str,
        *,
        cancellation: Cancellation | None = None,
        budget: Budget | None = None,
    ) -> Task:
        """Returns at once. A sub-agent is given its parent's cancellation and budget."""
        request = TaskRequest(request) if isinstance(request, str) else request
        if not request.task_id or request.resume:
            return self._begin(request, cancellation, budget)
        journal = Journal(self.store.database)
        with journal.admitting():
            if (earlier := journal.request_of(request.task_id)) is None:
                return self._begin(request, cancellation, budget)
        if self.ceiling:
            self.ceiling.check_folder(Path(earlier["workspace"]))
        if differing := [k for k, v in _contract(request).items() if earlier.get(k, "") != v]:
            raise InputError(f"task_id {request.task_id} is taken, with another {differing[0]}")
        resume = TaskRequest(resume=request.task_id)
        config = self.config.patched(earlier["config"])
        return Repeat(
            request.task_id,
            journal,
            config,
            lambda own: self._begin(resume, own, budget),
            cancellation,
        )

    def sub_agent(
        self,
        parent: ToolContext,
        name: str,
        workspace: Path,
        admits: Callable[[Tool], bool],
        sink: EventSink,
    ) -> "Agent":
        """It has no robot. Its rights are looked up at each call, so it loses what we lose."""
        readable = (*parent.settings.readable_paths, parent.workspace)
        return replace(
            self,
            config=self.config.model_copy(update={"readable_paths": readable}),
            robot=None,
            workspace=workspace,
            parent=parent,
            ceiling=None,
            admits=lambda tool: admits(tool) and self.admits(tool),
            policy=lambda tool, given: decide(tool, given, parent.permissions(), self.policy),
            sinks=[sink],
            new_id=lambda: name,
        )

    def _begin(
        self, request: TaskRequest, cancellation: Cancellation | None, budget: Budget | None
    ) -> Task:
        if self.ceiling:
            self.ceiling.check_folder(self.workspace)
        if not self.workspace.is_dir():
            raise InputError(f"workspace {self.workspace} is not a folder")
        load_policy(self.config.experience_policy)  # refused before the task is on record
        self.model = self.model or self.config.model_client()
        with ExitStack() as held:
            run, opening = self._open(request, self.model, budget, held)
            if cancellation:
                held.enter_context(cancellation.on_cancel(run.cancellation.cancel))
            asked = run.state.request or opening.data
            context = self._context(run, Path(asked.get("workspace", self.workspace)))
            context.known_urls.update(self._given_urls(run, asked))
            mode = Mode(asked["mode"])
            tools, briefing = gather(self.toolsets, mode, context)
            vetoes = [steering(self.before_tool_call)] if self.before_tool_call else []
            vetoes += [v for each in self.toolsets for v in each.vetoes if mode in each.modes]
            admitted = filter(self.admits, [*tools, *self.tools])
            run.gateway = Gateway(admitted, context, self.policy, [*vetoes, *self.vetoes])
            if taken := RESERVED_NAMES & run.gateway.tools.keys():
                raise InputError(f"the tool name {min(taken)} is reserved")
            plan_mode = self.prompts.plan_mode * run.config.plan_mode
            today = f"Today is {date.fromtimestamp(self.clock()):%A %Y-%m-%d}."
            run.system = redact(
                task_text.paragraphs(self.prompts.system, plan_mode, briefing, today)
            )
            if run.state.ending is None or run.state.ending["resumable"]:
                run.record(opening)
            task = Task(run, context)
            context.until_task_ends.push(held.pop_all())
        task.begin()
        return task

    def _open(
        self, request: TaskRequest, model: Model, parent: Budget | None, held: ExitStack
    ) -> tuple[Run, Event]:
        journal = Journal(self.store.database)
        task_id = request.resume or request.task_id or self.new_id()
        session_id = journal.session_of(task_id) if request.resume else request.session_id
        session_id = session_id or task_id
        if session_id.startswith(SUB_SESSION) and not self.parent:
            raise InputError(f"session {session_id} is a sub-agent's: go on with its parent")
        held.enter_context(journal.exclusive(session_id))
        events = journal.events(session_id)
        if request.resume and events[-1].task_id != task_id:
            raise InputError(f"task {task_id} cannot resume: its session has had a later task")
        state = TaskState.replay(events)
        for event in events:  # the session's history tells what its earlier workspaces hold
            if self.ceiling and event.kind == "task_started":
                self.ceiling.check_folder(Path(event.data["workspace"]))
        state = state if request.resume else state.successor()
        config = self.config.patched(state.overrides).patched(request.config)
        if self.ceiling:
            self.ceiling.check_config(config)
        values = config.model_dump(mode="json")
        overrides = {name: values[name] for name in lower_keys(dict(request.config))}
        budget = Budget(config.max_turns, config.max_cost, parent)
        for call in *state.model_calls, *journal.calls_of_sub_agents(task_id):
            budget.spend(call.usage, call.cost, turns=1)
        run = Run(
            task_id=task_id,
            session_id=session_id,
            state=state,
            config=config,
            model=model,
            prompts=self.prompts,
            journal=journal,
            budget=budget,
            cancellation=Cancellation(),
            sinks=self.sinks,
            clock=self.clock,
            hooks=self.hooks,
            own_tools=tuple(tool.name for tool in self.tools),
            ceiling=self.ceiling,
        )
        if request.resume:
            return run, Event("task_resumed", f"task {task_id} resumes", {"config": overrides})
        return run, self._opening(request, run, overrides)

    def _opening(self, request: TaskRequest, run: Run, overrides: Mapping[str, Any]) -> Event:
        router = SessionRouter(self.workspace, self.robot.profile if self.robot else None)
        route = router.route(request.prompt, request.mode)
        data = {
            **_contract(request),
            "metadata": json.loads(json.dumps(dict(request.metadata))),
            "experience": [as_data(digest(Hit(record, {}))) for record in request.records()],
            "mode": route.mode.value,
            "session_id": run.session_id,
            "workspace": str(self.workspace.resolve()),
            "config": overrides,
        }
        return Event("task_started", f"task {run.task_id}: {route.mode}, as {route.reason}", data)

    def _given_urls(self, run: Run, asked: Mapping[str, Any]) -> set[str]:
        """A sub-agent's prompt is a model's text, so it has only those that its parent knows."""
        if self.parent:
            return set(self.parent.known_urls)
        said = (*asked["acceptance_criteria"], *asked["constraints"], asked.get("context", ""))
        return urls_in(" ".join([*run.state.earlier_prompts, asked["prompt"], *said]))

    def _context(self, run: Run, workspace: Path) -> TaskContext:
        """A task that resumes keeps its workspace, wherever it is resumed from."""
        if not workspace.is_dir():
            raise InputError(f"the task's workspace {workspace} is no longer a folder")
        return TaskContext(
            task_id=run.task_id,
            workspace=workspace,
            robot=self.robot,
            robot_name=self.robot.profile.name if self.robot else "",
            graph=self.graph,
            store=self.store,
            unsynced=run.journal.unsynced,
            experience=self.experience or self.store,
            hooks=self.hooks,
            claims=self.claims,
            emit=run.emit,
            person=self.person,
            person_is_owner=self.parent.person_is_owner
            if self.parent
            else self.ceiling is None or self.config.trust_network,
            permissions=lambda: run.config.permissions,
            cancellation=run.cancellation,
            budget=run.budget,
            settings=self.config.protecting(self.robot),
            mcp_servers=self.mcp_servers,
            parent=self.parent,
            agent=self,
            run=run,
        )


def _contract(request: TaskRequest) -> dict[str, Any]:
    contract = {
        "prompt": request.prompt,
        "acceptance_criteria": list(request.acceptance_criteria),
        "constraints": list(request.constraints),
        "context": request.context_text,
    }
    return dict(redact_data(contract))
