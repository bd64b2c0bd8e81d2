"""A task that has been started: wait for it, interrupt it, or change its settings."""

from collections.abc import Mapping
from concurrent.futures import Future
from dataclasses import asdict, replace
from typing import Any

from meta_agent_ros.agent.config import TaskConfig
from meta_agent_ros.agent.result import Metrics, TaskResult
from meta_agent_ros.agent.run import Run
from meta_agent_ros.agent.stages import Ending, cut_short, follow
from meta_agent_ros.agent.state import MAIN, TaskState
from meta_agent_ros.events import Event
from meta_agent_ros.experience.query import Query
from meta_agent_ros.experience.record import Outcome
from meta_agent_ros.harness.artifact import Call, checks_passed, task_artifact
from meta_agent_ros.harness.packet import prepare_packet
from meta_agent_ros.harness.policy import load_policy
from meta_agent_ros.llm.budget import Budget
from meta_agent_ros.tools.cancellation import start
from meta_agent_ros.tools.context import ToolContext
from meta_agent_ros.validation.hooks import Stage

_WAKE = 0.05  # a signal that another thread received is only handled when this one wakes


class Task:
    def __init__(self, run: Run, context: ToolContext) -> None:
        self.id, self.session_id = run.task_id, run.session_id
        self._run, self._context, self._cancellation = run, context, run.cancellation
        self._situation = _situation(run, context)  # the guard may be gone later
        self._policy = load_policy(context.settings.experience_policy)
        self._future: Future[TaskResult] = Future()

    def begin(self) -> None:
        self._future = start(self._work)

    @property
    def config(self) -> TaskConfig:
        return self._run.config

    def interrupt(self, reason: str = "interrupted") -> None:
        """Halts its motion and ends it, without waiting for the model. It can be resumed."""
        self._cancellation.cancel(reason)

    def update_config(self, patch: Mapping[str, Any]) -> TaskConfig:
        """All of the patch applies, or InputError says why none does."""
        return self._run.update_config(patch)

    def result(self) -> TaskResult:
        """Waits for the end. Ctrl-C interrupts the task; a second one stops the waiting."""
        while not self._future.done():
            try:
                self._future.exception(_WAKE)
            except TimeoutError:
                pass
            except KeyboardInterrupt:
                if self._cancellation.cancelled():
                    raise
                self.interrupt("Ctrl-C")
        return self._future.result()

    def _work(self) -> TaskResult:
        run = self._run
        with self._context.until_task_ends:
            if run.state.ending is None:
                run.set_alarm()
                self._context.until_task_ends.callback(run.set_alarm, False)
                try:
                    self._recall()
                    with run.before_ending:
                        ending = follow(run)
                except Exception as error:
                    ending = cut_short(run, "internal_error", repr(error))
                ending = self._delivered(self._verified(ending))
                self._remember(ending)
                self._finish(ending)
                if (amended := self._delivered(ending)) is not ending:
                    self._finish(amended)
        return result_of(run.task_id, run.session_id, run.state, run.budget)

    def _finish(self, ending: Ending) -> None:
        line = f"{ending.status} ({ending.exit_reason})"
        self._run.record(Event("task_finished", line, asdict(ending)))

    def _delivered(self, ending: Ending) -> Ending:
        if (failure := self._run.sink_failure) and ending.status == "completed":
            return Ending("failed", "sink_error", f"{ending.answer}\n\nStopped: {failure}.")
        return ending

    def _calls(self) -> list[Call]:
        calls, known = self._run.state.tool_calls, self._run.gateway.tools
        return [Call(c.tool, c.status, c.changes, c.output) for c in calls if c.tool in known]

    def _verified(self, ending: Ending) -> Ending:
        """A hook at the end can take back a success, but never turn a failure into one."""
        calls = [call.model_dump() for call in self._run.state.tool_calls]
        verdict = self._run.run_hooks(Stage.SESSION_END, **asdict(ending), tool_calls=calls)
        if ending.status != "completed":
            return ending
        if verdict.accepted:
            return replace(ending, verified_by=checks_passed(self._calls()))
        return Ending("failed", "hook", f"{ending.answer}\n\nFailed a check: {verdict.message}")

    def _recall(self) -> None:
        run, source = self._run, self._context.experience
        if source is None or not run.config.experience or run.state.threads[MAIN].opening:
            return
        try:
            packet = prepare_packet(source.retrieve, self._situation, self._policy)
        except Exception as error:
            run.record(Event("error", f"experience: {error!r}"))
            return
        if packet.text:
            line = f"recalled {len(packet.shown)} records" if packet.shown else ""
            data = {"records": list(packet.shown), "guidance": packet.guidance}
            run.record(Event("experience", line, data))

    def _remember(self, ending: Ending) -> None:
        run, source = self._run, self._context.experience
        # A sub-agent's prompt is a model's text, which must not reach later tasks unreviewed.
        if source is None or not run.config.experience or ending.resumable or self._context.parent:
            return
        calls = self._calls()
        outcome: Outcome = "success" if ending.status == "completed" else "failure"
        metrics = {"turns": run.budget.turns, "duration": run.elapsed()}
        try:
            source.add(task_artifact(self._situation, outcome, ending.exit_reason, calls, metrics))
        except Exception as error:
            run.record(Event("error", f"experience: {error!r}"))


def _situation(run: Run, context: ToolContext) -> Query:
    prompt, joints = (
        run.state.request["prompt"],
        context.robot.profile.joints if context.robot else (),
    )
    named = tuple(joint for joint in joints if joint.casefold() in prompt.casefold())[:64]
    return Query(
        text=prompt, task_type=run.state.request["mode"], tags=named, **context.whereabouts()
    )


def result_of(task_id: str, session_id: str, state: TaskState, budget: Budget) -> TaskResult:
    assert state.ending is not None
    metrics = Metrics(
        turns=budget.turns,
        tool_calls=len(state.tool_calls),
        compactions=state.compactions,
        cost=None if budget.unpriced else budget.cost,
        model_time=sum(call.duration for call in state.model_calls),
        tool_time=sum(call.duration for call in state.tool_calls),
        **{f"{kind}_tokens": count for kind, count in budget.tokens.items()},
    )
    return TaskResult(
        task_id=task_id,
        session_id=session_id,
        prompt=state.request["prompt"],
        mode=state.request["mode"],
        status=state.ending["status"],
        exit_reason=state.ending["exit_reason"],
        answer=state.ending["answer"],
        first_plan=state.first_plan,
        final_plan=state.plan,
        steps=tuple(state.steps),
        tool_calls=tuple(state.tool_calls),
        model_calls=tuple(state.model_calls),
        errors=tuple(state.errors),
        audits=tuple(state.audits),
        reflections=tuple(state.reflections),
        corrections=tuple(state.corrections),
        experience_used=tuple(state.experience.values()),
        config_changes=tuple(state.config_changes),
        metrics=metrics,
        started=state.started,
        finished=state.updated,
        duration=state.elapsed,
        verified_by=state.ending.get("verified_by", ()),
        metadata=state.request.get("metadata", {}),
    )
