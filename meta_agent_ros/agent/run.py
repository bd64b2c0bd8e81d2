"""A running task's means: its journal, settings, budget, clock and model."""

import logging
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from meta_agent_ros.agent.ceiling import Ceiling
from meta_agent_ros.agent.config import TaskConfig
from meta_agent_ros.agent.journal import Journal
from meta_agent_ros.agent.prompts import Prompts
from meta_agent_ros.agent.result import ModelCallRecord
from meta_agent_ros.agent.state import TaskState
from meta_agent_ros.errors import InputError, MetaAgentError
from meta_agent_ros.events import Event, EventSink
from meta_agent_ros.llm.budget import Budget, BudgetError
from meta_agent_ros.llm.model import Model, ModelError, Reply, Request
from meta_agent_ros.redaction import redact, redact_data
from meta_agent_ros.tools.cancellation import Cancellation, finishes, start
from meta_agent_ros.tools.gateway import Gateway
from meta_agent_ros.tools.tool import ToolResult
from meta_agent_ros.validation.hooks import Action, HookChain, Stage
from meta_agent_ros.validation.verdict import Severity, Verdict

OUT_OF_TIME = "the task's time is up"
_BOOKKEEPING = frozenset({"opened", "message", "strike", "outcome", "reviewed", "loaded"})


class InterruptError(MetaAgentError):
    """The task was told to stop."""


class HookError(MetaAgentError):
    """A hook said that the task must not go on."""


class SinkError(MetaAgentError):
    """An event could not be delivered, and the settings say that this ends the task."""


@dataclass
class Run:
    task_id: str
    session_id: str
    state: TaskState
    config: TaskConfig
    model: Model
    prompts: Prompts
    journal: Journal
    budget: Budget
    cancellation: Cancellation
    sinks: Sequence[EventSink]
    clock: Callable[[], float]
    hooks: HookChain
    system: str = ""
    before_ending: ExitStack = field(default_factory=ExitStack)  # such as ending its sub-agents
    gateway: Gateway = field(init=False)
    lock: threading.RLock = field(default_factory=threading.RLock)
    own_tools: tuple[str, ...] = ()  # those given as `Agent.tools`
    ceiling: Ceiling | None = None
    early_results: dict[str, ToolResult] = field(default_factory=dict)  # run, not yet on record
    sink_failure: str = ""
    _alarm: threading.Timer | None = None

    def record(self, *events: Event) -> None:
        """Store the events together, then act on them, then tell the sinks."""
        with self.lock:
            now = self.clock()
            stamped = [_redacted(replace(e, task_id=self.task_id, time=now)) for e in events]
            self.journal.append(self.session_id, stamped)
            for given, event in zip(events, stamped, strict=True):
                # The model's own reply tells it nothing new, and its calls must run as written.
                is_reply = given.kind == "message" and given.data["role"] == "assistant"
                self.state.apply(replace(event, data=given.data) if is_reply else event)
        for event in stamped:
            if event.kind not in _BOOKKEEPING:
                self._tell(event)

    def emit(self, event: Event) -> None:
        """Progress, which is not stored; but experience that a tool found counts as used."""
        if event.kind == "experience" and not self.state.ending:
            self.record(event)
        else:
            self._tell(_redacted(replace(event, task_id=self.task_id, time=self.clock())))

    def run_hooks(self, stage: Stage, **facts: Any) -> Verdict:
        """Their findings of a warning or worse are recorded as errors of the task."""
        inputs = {"task_id": self.task_id, "prompt": self.state.request["prompt"], **facts}
        broken = Severity.CRITICAL if self.config.fail_on_hook_error else Severity.WARNING
        verdict = self.hooks.run(stage, Action("session", self.session_id, inputs), None, broken)
        if found := [f.message for f in verdict.findings if f.severity >= Severity.WARNING]:
            self.record(Event("error", f"{stage}: {'; '.join(found)}"))
        return verdict

    def elapsed(self) -> float:
        return self.state.elapsed + max(0.0, self.clock() - self.state.updated)

    def check(self) -> None:
        if self.sink_failure:
            raise SinkError(self.sink_failure)
        if self.elapsed() >= self.config.task_timeout:
            self.cancellation.cancel(OUT_OF_TIME)
        if self.cancellation.reason == OUT_OF_TIME:
            raise BudgetError("task_timeout", f"{OUT_OF_TIME}, at {self.config.task_timeout:g} s")
        if self.cancellation.cancelled():
            raise InterruptError(self.cancellation.reason)

    def set_alarm(self, on: bool = True) -> None:
        """The task's time also runs out amid a call or a motion."""
        with self.lock:
            if self._alarm:
                self._alarm.cancel()
            if on:
                left = self.config.task_timeout - self.elapsed()
                self._alarm = threading.Timer(left, self.cancellation.cancel, [OUT_OF_TIME])
                self._alarm.daemon = True
                self._alarm.start()

    def check_spent(self, config: TaskConfig, names: Sequence[str]) -> None:
        state = self.state
        step = state.threads.get(state.step_thread) if state.current_step else None
        spent = {
            "max_turns": self.budget.turns,
            "max_cost": self.budget.cost,
            "max_steps": state.steps_started,
            "max_step_turns": step.turns if step else 0,
            "max_corrections": state.corrections_used,
            "task_timeout": self.elapsed(),
        }
        for name in sorted(spent.keys() & set(names)):
            if (limit := getattr(config, name)) is not None and limit < spent[name]:
                raise InputError(f"config: {name} {limit:g} is below the {spent[name]:.4g} spent")

    def update_config(self, patch: Mapping[str, Any]) -> TaskConfig:
        with self.lock:
            if self.state.ending:
                raise InputError(f"task {self.task_id} has ended")
            config = self.config.patched(patch)
            if self.ceiling:
                self.ceiling.check_config(config)
            old, new = self.config.model_dump(mode="json"), config.model_dump(mode="json")
            after = {name: value for name, value in new.items() if value != old[name]}
            self.check_spent(config, list(after))
            if after:
                data = {"before": {name: old[name] for name in after}, "after": after}
                self.record(Event("config_changed", f"settings changed: {after}", data))
                self.config = config
                self.budget.max_turns, self.budget.max_cost = config.max_turns, config.max_cost
                self.set_alarm()
            return config

    def ask_model(self, request: Request) -> tuple[Reply, Event]:
        """The reply, and the event of the call, to be recorded with what follows from it."""
        self.check()
        self.budget.take_turn()
        timeout, left, began = self.config.model_timeout, threading.Event(), self.clock()

        def stream(kind: str, text: str) -> None:
            if text and not left.is_set():
                self.emit(Event(kind, data={"text": text, "purpose": request.purpose}))

        sent = replace(
            request,
            timeout=timeout / 4,  # a silent server must leave time for the retries and a fallback
            on_text=partial(stream, "text"),
            on_reasoning=partial(stream, "reasoning"),
            on_warning=lambda text: self.emit(Event("warning", text)),
            abandoned=left.is_set,
        )
        running = start(lambda: self.model.complete(sent))
        done = finishes(running, timeout, self.cancellation)
        left.set()
        call = ModelCallRecord(
            purpose=request.purpose, step_id=self.state.current_step, duration=self.clock() - began
        )
        if done and not running.exception():
            reply = running.result()
            self.budget.spend(reply.usage, reply.cost)
            facts = {name: getattr(reply, name) for name in ("model", "stop", "usage", "cost")}
            return reply, Event("model_call", data=call.model_copy(update=facts).model_dump())
        cause = self.cancellation.reason or f"the model gave no reply in {timeout:g} s"
        error = running.exception() if done else ModelError(cause)
        error = error if isinstance(error, ModelError) else ModelError(repr(error))
        self.record(Event("model_call", data=call.model_dump() | {"error": str(error)}))
        self.check()
        raise error

    def _tell(self, event: Event) -> None:
        for sink in self.sinks:
            try:
                sink(event)
            except Exception as error:  # by default, a broken display does not end a task
                logging.getLogger(__name__).exception("an event sink failed")
                if self.config.fail_on_sink_error and not self.sink_failure:
                    self.sink_failure = f"an event sink failed: {error!r}"
                    self.cancellation.cancel(self.sink_failure)


def _redacted(event: Event) -> Event:
    data = dict(event.data)
    images = {"images": data.pop("images")} if event.kind == "message" else {}
    clean = redact_data(data) | images
    if clean.get("native") != data.get("native"):  # a vendor refuses a changed signed block
        clean |= {"native": None, "origin": ""}
    return replace(event, message=redact(event.message), data=clean)
