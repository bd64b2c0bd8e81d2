"""The stages of a task. Each reads the state, so a resumed task joins where it left."""

from dataclasses import dataclass

from meta_agent_ros.agent import task_text
from meta_agent_ros.agent.loop import FINISH, Form, Loop
from meta_agent_ros.agent.plan import Plan, Step, plan_problems
from meta_agent_ros.agent.result import TaskStatus
from meta_agent_ros.agent.review import only_looks, review_last_step
from meta_agent_ros.agent.run import HookError, InterruptError, Run, SinkError
from meta_agent_ros.agent.state import MAIN
from meta_agent_ros.events import Event
from meta_agent_ros.llm.budget import BudgetError
from meta_agent_ros.llm.model import Message, ModelError, Request
from meta_agent_ros.tools.text import truncate


@dataclass(frozen=True)
class Ending:
    status: TaskStatus
    exit_reason: str
    answer: str
    resumable: bool = False
    verified_by: tuple[str, ...] = ()


def follow(run: Run) -> Ending:
    try:
        ending = None if run.state.plan else _begin(run)
        return ending or _summarised(run, *_carry_out(run))
    except InterruptError as error:
        answer = task_text.paragraphs(f"Interrupted: {error}.", task_text.local_summary(run.state))
        return Ending("interrupted", "interrupted", answer, resumable=True)
    except BudgetError as error:
        return cut_short(run, error.setting, str(error))
    except HookError as error:
        return cut_short(run, "hook", str(error))
    except SinkError as error:
        return cut_short(run, "sink_error", str(error))
    except ModelError as error:
        return cut_short(run, "model_error", str(error))


def cut_short(run: Run, reason: str, cause: str) -> Ending:
    run.record(Event("error", cause))
    summary = task_text.local_summary(run.state) if run.config.best_effort else ""
    answer = task_text.paragraphs(f"Stopped: {cause}.", summary)
    return Ending(_shortfall(run), reason, answer, resumable=True)


def _shortfall(run: Run) -> TaskStatus:
    achieved = "completed" in run.state.statuses.values()
    return "partial" if achieved and run.config.best_effort else "failed"


def _begin(run: Run) -> Ending | None:
    """The model either does the job here, or plans it."""
    state, planning = run.state, run.config.planning
    form = Form(
        "submit_plan",
        "Hand in a plan. Each step then runs on its own, with the tools that it names.",
        Plan,
        lambda plan: plan_problems(
            plan.steps, frozenset(), run.config.max_steps, run.gateway.obstacle
        ),
    )
    loop, advice = {
        "auto": (Loop(run, MAIN, "turn", (FINISH, form)), run.prompts.may_plan),
        "always": (Loop(run, MAIN, "plan", (form,), only_looks), run.prompts.must_plan),
        "never": (Loop(run, MAIN, "turn"), ""),
    }[planning]
    previous = state.previous and f"The previous task was {truncate(state.previous, 3000)}"
    outcome = loop.converse(
        task_text.paragraphs(
            previous, task_text.contract(state), task_text.experience(state), advice
        )
    )
    if outcome["form"] == form.name:
        plan = {name: outcome[name] for name in Plan.model_fields}
        goals = "".join(f"\n  {step['id']}: {step['goal']}" for step in plan["steps"])
        run.record(Event("plan", f"plan:{goals}", plan))
        return None
    if outcome["success"]:
        reason = "answered" if outcome["form"] == "prose" else "done"
        return Ending("completed", reason, outcome["answer"])
    return Ending("failed", outcome.get("reason", "goal_not_met"), outcome["answer"])


def _carry_out(run: Run) -> tuple[TaskStatus, str]:
    state = run.state
    while plan := state.plan:
        run.check()
        if state.unreviewed:
            review_last_step(run, plan)
        elif "failed" in state.statuses.values():
            return _shortfall(run), "step_failed"
        elif state.audits and state.audits[-1].action == "abort":
            return "failed", "audit_aborted"
        elif step := plan.next_step(state.statuses):
            _do_step(run, step)
        else:
            break
    if "skipped" in state.statuses.values():
        return _shortfall(run), "steps_skipped"
    return "completed", "done"


def _do_step(run: Run, step: Step) -> None:
    state = run.state
    named = {"id": step.id, "goal": step.goal}
    if missing := [name for name in step.depends_on if state.statuses[name] != "completed"]:
        skipped = {"status": "skipped", "answer": f"it needs {', '.join(missing)}"}
        run.record(Event("step_finished", f"step {step.id} skipped", named | skipped))
        return
    if not state.current_step:
        if state.steps_started >= run.config.max_steps:
            raise BudgetError("max_steps", f"all {run.config.max_steps} steps are used")
        run.record(Event("step_started", f"step {step.id}: {step.goal}", named))
    loop = Loop(
        run,
        state.step_thread,
        "step",
        offers=lambda tool: only_looks(tool) or tool.name in step.tools,
        max_turns=lambda: run.config.max_step_turns,
        job=step.goal,
        wanted=step.tools,
    )
    known = task_text.contract(state), task_text.experience(state), task_text.progress(state)
    outcome = loop.converse(
        task_text.paragraphs(*known, f"Step {step.id}: {step.goal}", run.prompts.step)
    )
    status = "completed" if outcome["success"] else "failed"
    ended = {"status": status, "answer": outcome["answer"], "turns": loop.thread.turns}
    run.record(Event("step_finished", f"step {step.id} {status}", named | ended))


def _summarised(run: Run, status: TaskStatus, reason: str) -> Ending:
    state = run.state
    if status != "completed" and not run.config.best_effort:
        return Ending(status, reason, f"Stopped: {reason.replace('_', ' ')}.")
    facts = task_text.contract(state), task_text.progress(state), f"Status: {status} ({reason})"
    asked = Message("user", task_text.paragraphs(*facts, run.prompts.summary))
    try:
        reply, call = run.ask_model(Request(run.prompts.system, [asked], purpose="summary"))
        run.record(call)
        if reply.stop != "end" or not reply.message.text.strip():
            raise ModelError("the reply was empty or unfinished")
        return Ending(status, reason, reply.message.text)
    except (ModelError, BudgetError) as error:
        run.record(Event("error", f"summary: {error}"))
        return Ending(status, reason, task_text.local_summary(state))
