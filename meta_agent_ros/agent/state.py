"""All that is known of a task. It changes only through events, so the journal can rebuild it."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from meta_agent_ros.agent.plan import Plan
from meta_agent_ros.agent.result import (
    ConfigChange,
    Correction,
    ModelCallRecord,
    ReviewRecord,
    StepRecord,
    ToolCallRecord,
)
from meta_agent_ros.events import Event
from meta_agent_ros.llm.model import Message, ToolCall

MAIN = "main"  # the thread that goes on from task to task in a session


@dataclass
class Thread:
    """One conversation with the model."""

    messages: list[Message] = field(default_factory=list)
    tokens: int = 0
    opening: str = ""  # the goal and the contract, which compaction keeps
    turns: int = 0
    strikes: int = 0  # unusable replies in a row
    pending: list[ToolCall] = field(default_factory=list)  # asked for, and not yet answered
    started: bool = False  # the first pending call has begun, and cannot simply be run again
    halted: bool = False  # an action of this reply failed, so those after it must not run
    calls: list[ToolCallRecord] = field(default_factory=list)
    outcome: Mapping[str, Any] | None = None
    loaded: dict[str, None] = field(default_factory=dict)  # tools asked for or called, in order

    def add(self, message: Message) -> None:
        self.messages.append(message)
        self.tokens += message.tokens
        if message.role == "assistant":
            self.turns += 1
            self.pending, self.halted = list(message.calls), False
            self.loaded |= dict.fromkeys(call.name for call in message.calls)
        elif message.role == "tool":
            del self.pending[0]
            self.started = False


@dataclass
class TaskState:
    request: Mapping[str, Any] = field(default_factory=dict)
    overrides: dict[str, Any] = field(default_factory=dict)
    threads: dict[str, Thread] = field(default_factory=lambda: defaultdict(Thread))
    previous: str = ""  # how the session's last task ended, if the main thread does not tell
    earlier_prompts: tuple[str, ...] = ()  # of the session
    experience: dict[str, dict[str, Any]] = field(default_factory=dict)
    guidance: str = ""  # the session packet's route and checklist
    first_plan: Plan | None = None
    plan: Plan | None = None
    statuses: dict[str, str] = field(default_factory=dict)
    steps: list[StepRecord] = field(default_factory=list)
    steps_started: int = 0
    current_step: str = ""
    unreviewed: bool = False
    since_audit: int = 0
    audits: list[ReviewRecord] = field(default_factory=list)
    reflections: list[ReviewRecord] = field(default_factory=list)
    corrections: list[Correction] = field(default_factory=list)
    tool_calls: list[ToolCallRecord] = field(default_factory=list)
    in_doubt: set[str] = field(default_factory=set)  # tools whose last run has no known outcome
    model_calls: list[ModelCallRecord] = field(default_factory=list)
    compactions: int = 0
    errors: list[str] = field(default_factory=list)
    config_changes: list[ConfigChange] = field(default_factory=list)
    ending: Mapping[str, Any] | None = None
    started: float = 0.0
    updated: float = 0.0
    elapsed: float = 0.0

    @classmethod
    def replay(cls, events: Iterable[Event]) -> "TaskState":
        """The state of the session's last task."""
        state = cls()
        for event in events:
            state = state.successor() if event.kind == "task_started" else state
            state.apply(event)
        return state

    @property
    def step_thread(self) -> str:
        """The name of the thread of the step that was started last."""
        return f"step {self.steps_started}"

    @property
    def corrections_used(self) -> int:
        return sum(each.action != "skip" for each in self.corrections)

    def successor(self) -> "TaskState":
        """Where the session's next task begins."""
        state, main = TaskState(), self.threads[MAIN]
        thread = state.threads[MAIN] = Thread(
            main.messages, main.tokens, pending=list(main.pending), loaded=main.loaded
        )
        if self.request:
            state.earlier_prompts = (*self.earlier_prompts, self.request["prompt"])
        for call in main.pending:
            text = "The task ended here. This call may not have run, or only in part"
            thread.add(Message("tool", text, call_id=call.id, is_error=True))
        if self.ending and (self.plan or self.ending["status"] != "completed"):
            state.previous = f"{self.ending['status']}: {self.ending['answer']}"
        elif self.request and not self.ending:
            state.previous = "cut off by a crash, perhaps with its work partly done"
        return state

    def apply(self, event: Event) -> None:
        if event.kind == "task_started":
            self.request, self.started = event.data, event.time
            self.overrides = dict(event.data["config"])
            self.experience = {record["id"]: record for record in event.data.get("experience", ())}
        elif event.kind == "task_resumed":
            self.ending = None
            self.overrides |= event.data["config"]
        else:
            self.elapsed += max(0.0, event.time - self.updated)
        self.updated = event.time
        data = dict(event.data)
        if "thread" in data:
            self._apply_to_thread(event.kind, self.threads[data.pop("thread")], data)
        else:
            self._apply_to_task(event, data)

    def _apply_to_thread(self, kind: str, thread: Thread, data: dict[str, Any]) -> None:
        match kind:
            case "opened":
                thread.opening = data["text"]
                thread.add(Message("user", data["text"]))
            case "message":
                thread.add(Message.from_dict(data))
            case "loaded":
                thread.loaded |= dict.fromkeys(data["names"])
            case "strike":
                thread.strikes += 1
            case "compacted":
                thread.messages[: data["dropped"]] = [Message("user", data["text"])]
                thread.tokens = sum(message.tokens for message in thread.messages)
                self.compactions += 1
            case "outcome":
                thread.outcome = data
            case "tool_started":
                thread.started = not data["idempotent"]
            case "tool_finished":
                idempotent = data.pop("idempotent")
                call = ToolCallRecord(**data)
                thread.calls.append(call)
                self.tool_calls.append(call)
                thread.strikes = 0
                thread.halted |= call.changes and call.status != "ok"
                if call.ran and call.status == "interrupted" and not idempotent:
                    self.in_doubt.add(call.tool)
                elif call.ran:
                    self.in_doubt.discard(call.tool)

    def _apply_to_task(self, event: Event, data: dict[str, Any]) -> None:
        match event.kind:
            case "model_call":
                self.model_calls.append(ModelCallRecord(**data))
            case "experience":
                self.experience |= {record["id"]: record for record in data["records"]}
                self.guidance = data.get("guidance", self.guidance)
            case "plan":
                self.first_plan = self.plan = Plan(**data)
            case "step_started":
                self.steps_started += 1
                self.current_step = data["id"]
            case "step_finished":
                step = StepRecord(**data)
                self.steps.append(step)
                self.statuses[step.id] = step.status
                self.current_step, self.unreviewed = "", step.status != "skipped"
                self.since_audit += step.status == "completed"
            case "audit":
                self.audits.append(ReviewRecord(**data))
                self.since_audit = 0
            case "reflection":
                self.reflections.append(ReviewRecord(**data))
            case "reviewed":
                self.unreviewed = False
            case "correction":
                self._correct(Correction(**data))
            case "config_changed":
                self.config_changes.append(ConfigChange(time=event.time, **data))
                self.overrides |= data["after"]
            case "error":
                self.errors.append(event.message)
            case "task_finished":
                self.ending = data

    def _correct(self, correction: Correction) -> None:
        self.corrections.append(correction)
        self.plan = correction.plan
        if correction.action == "skip":
            self.statuses[correction.step_id] = "skipped"
        else:
            self.statuses = {name: s for name, s in self.statuses.items() if s != "failed"}
