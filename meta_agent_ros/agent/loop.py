"""The tool loop: ask the model, run its calls, and repeat until there is an outcome."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from pydantic import BaseModel

from meta_agent_ros.agent import tool_loading
from meta_agent_ros.agent.calls import MAX_CALLS, message_event, run_next_calls, stop_unrecorded
from meta_agent_ros.agent.compaction import COMPACT_AT, compact
from meta_agent_ros.agent.plan import Finish
from meta_agent_ros.agent.prose import gives_up, prose_succeeds
from meta_agent_ros.agent.run import Run
from meta_agent_ros.agent.state import Thread
from meta_agent_ros.errors import InputError, StoreError
from meta_agent_ros.events import Event
from meta_agent_ros.llm.model import (
    ContextOverflowError,
    Message,
    Reply,
    Request,
    ToolCall,
    ToolSpec,
)
from meta_agent_ros.tools.text import truncate
from meta_agent_ros.tools.tool import Tool, concise, schema_of, validated
from meta_agent_ros.tools.toolset import Mode

MAX_STRIKES = 3
_MARGIN = 120  # tokens of a request that are in none of its parts


@dataclass(frozen=True)
class Form:
    """Offered like a tool. Filling it in correctly ends the loop."""

    name: str
    description: str
    model: type[BaseModel]
    problems: Callable[[Any], Sequence[str]] = lambda submission: ()

    @cached_property
    def spec(self) -> ToolSpec:
        return ToolSpec(self.name, self.description, concise(schema_of(self.model)))


FINISH = Form("finish", "End the work, and say whether its goal was met.", Finish)


@dataclass(frozen=True)
class Loop:
    """An outcome's `form` is a Form's name, `prose`, or `failure`, which has a `reason`."""

    run: Run
    name: str  # of its thread
    purpose: str
    forms: tuple[Form, ...] = (FINISH,)
    offers: Callable[[Tool], bool] = lambda tool: True
    max_turns: Callable[[], float] = lambda: float("inf")
    job: str = ""  # what tools are chosen for; by default the task's prompt
    wanted: tuple[str, ...] = ()  # tools that are offered before any other

    @property
    def thread(self) -> Thread:
        return self.run.state.threads[self.name]

    def converse(self, opening: str) -> Mapping[str, Any]:
        """Begins with `opening`, or goes on from wherever the thread was left."""
        run, thread = self.run, self.thread
        if not thread.opening:
            run.record(self._event("opened", text=opening))
        try:
            return self._until_outcome()
        except StoreError:
            stop_unrecorded(run, thread.pending)
            raise

    def _until_outcome(self) -> Mapping[str, Any]:
        run, thread = self.run, self.thread
        while thread.outcome is None:
            run.check()
            tools = [tool for tool in run.gateway.enabled() if self.offers(tool)]
            if thread.pending and thread.pending[0].name == tool_loading.LOAD:
                self._load(thread.pending[0], tools)
            elif thread.pending:
                self._answer(frozenset(tool.name for tool in tools))
            elif thread.strikes >= MAX_STRIKES:
                last = thread.messages[-1].text
                reason = "unusable_output" if FINISH in self.forms else "invalid_plan"
                run.record(
                    self._failure(reason, f"{MAX_STRIKES} unusable replies in a row. {last}")
                )
            elif thread.turns >= self.max_turns():
                run.record(self._failure("max_step_turns", f"not done in {thread.turns} turns"))
            else:
                self._take_turn(tools)
        return thread.outcome

    def _take_turn(self, tools: Sequence[Tool]) -> None:
        reply, call = self._ask(self._specs(tools))
        calls = reply.message.calls if _is_whole(reply) else ()
        stop_unrecorded(self.run, calls[:1])
        try:
            self.run.record(call, *self._consequences(reply))
        except StoreError:
            stop_unrecorded(self.run, calls)
            raise

    def _specs(self, tools: Sequence[Tool]) -> list[ToolSpec]:
        """The list changes only when a tool is loaded, so that the vendor's cache mostly hits."""
        run, thread, forms = self.run, self.thread, [form.spec for form in self.forms]
        rest = Request(run.system, [Message("user", thread.opening)], forms).tokens + _MARGIN
        job, room = self.job or run.state.request["prompt"], run.config.first_request_tokens - rest
        first = tool_loading.first_offer(
            tools, Mode(run.state.request["mode"]), job, (*self.wanted, *run.own_tools), room
        )
        unloaded = {tool.name: tool for tool in tools if tool.name not in first}
        return [
            *(tool.spec for tool in tools if tool.name in first),
            *([tool_loading.index(list(unloaded.values()))] if unloaded else []),
            *forms,
            *(unloaded[name].spec for name in thread.loaded if name in unloaded),
        ]

    def _load(self, call: ToolCall, tools: Sequence[Tool]) -> None:
        asked = (call.parsed() or {}).get("names")
        asked = asked.replace(",", " ").split() if isinstance(asked, str) else asked
        words = [str(each) for each in asked[:MAX_CALLS]] if isinstance(asked, list) else []
        found, lines = list[str](), list[str]()
        for word in map(str.strip, words):
            names = tool_loading.find(tools, word)
            if names == [word]:
                lines.append(f"Loaded {word}")
            elif word in self.run.gateway.tools:
                names, why = [], self.run.gateway.obstacle(word) or "not here"
                lines.append(f"{word} is not available: {why}")
            elif names:
                lines.append(f"No tool is named {word!r}. Loaded the nearest: {', '.join(names)}")
            else:
                lines.append(f"No tool matches {word!r}")
            found += names
        if not found:
            lines.append(f"`names` must list some of: {' '.join(tool.name for tool in tools)}")
        text = "\n".join(lines)
        answer = Message("tool", truncate(text, 4000), call_id=call.id, is_error=not found)
        self.run.record(self._event("loaded", names=found), message_event(self.name, answer))

    def _ask(self, tools: Sequence[ToolSpec]) -> tuple[Reply, Event]:
        def request() -> Request:
            return Request(self.run.system, tuple(self.thread.messages), tools, self.purpose)

        fixed = Request(self.run.system, (), tools).tokens
        limit, size = self.run.model.input_limit, fixed + self.thread.tokens
        # Where little but the fixed part is there, compacting would only cost turns.
        if size > COMPACT_AT * limit and size - fixed > (limit - fixed) / 2:
            compact(self.run, self.name, limit - fixed)
        try:
            return self.run.ask_model(request())
        except ContextOverflowError:  # the estimate, or the stated window, was wrong
            compact(self.run, self.name, self.thread.tokens // 2)
            return self.run.ask_model(request())

    def _consequences(self, reply: Reply) -> list[Event]:
        message, prompts = reply.message, self.run.prompts
        if not _is_whole(reply):
            # Calls of an unfinished reply are dropped here, so that none of them can ever run.
            kept = message_event(
                self.name, Message("assistant", truncate(message.text, 2000) or "…")
            )
            if reply.stop == "refusal":
                return [kept, self._failure("refusal", f"the model refused. {message.text}")]
            return [kept, *self._strike(Message("user", prompts.cut_off))]
        if not message.calls and not message.text.strip():
            said = message_event(self.name, replace(message, text="…"))
            return [said, *self._strike(Message("user", prompts.empty))]
        said = message_event(self.name, message)
        if message.calls or reply.stop == "pause":
            return [said]
        if FINISH not in self.forms:
            return [said, *self._strike(Message("user", f"Call `{self.forms[0].name}`."))]
        tools, job = self.run.gateway.tools, self.job or self.run.state.request["prompt"]
        success = prose_succeeds(
            message.text, self.thread.calls, tools, job if "stop" in tools else ""
        )
        return [said, self._event("outcome", form="prose", success=success, answer=message.text)]

    def _answer(self, offered: frozenset[str]) -> None:
        call = self.thread.pending[0]
        form = next((form for form in self.forms if form.name == call.name), None)
        if form is None:
            run_next_calls(self.run, self.name, offered)
            return
        try:
            if len(self.thread.messages[-1].calls) != 1:
                raise InputError("call it on its own, once you have seen the other results")
            if (given := call.parsed()) is None:
                raise InputError("the arguments are not a JSON object")
            submission = validated(form.model, given)
            if problems := form.problems(submission):
                raise InputError("; ".join(problems[:20]))
        except InputError as error:
            text = truncate(f"{form.name} was refused: {error}", 2000)
            refusal = Message("tool", text, call_id=call.id, is_error=True)
            self.run.record(Event("error", text), *self._strike(refusal))
            return
        outcome = submission.model_dump(mode="json")
        # A weak model sets the flag whatever it writes. With no call made, its words decide.
        if form is FINISH and not self.thread.calls and gives_up(outcome["answer"]):
            outcome["success"] = False
        self.run.record(
            message_event(self.name, Message("tool", "Accepted", call_id=call.id)),
            self._event("outcome", form=form.name, **outcome),
        )

    def _strike(self, message: Message) -> list[Event]:
        return [message_event(self.name, message), self._event("strike")]

    def _failure(self, reason: str, answer: str) -> Event:
        return self._event("outcome", form="failure", success=False, reason=reason, answer=answer)

    def _event(self, kind: str, **data: Any) -> Event:
        return Event(kind, data={"thread": self.name, **data})


def _is_whole(reply: Reply) -> bool:
    return reply.stop not in ("length", "refusal") and len(reply.message.calls) <= MAX_CALLS
