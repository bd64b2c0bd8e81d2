"""Runs trials: approval, hooks, the lease, the motion and the record, in that order."""

import math
import threading
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any

from meta_agent_ros.errors import MetaAgentError, RobotError
from meta_agent_ros.events import Event, EventSink
from meta_agent_ros.experience.record import Outcome, Record
from meta_agent_ros.experience.store import ExperienceStore
from meta_agent_ros.hardware.control.terms import with_terms
from meta_agent_ros.hardware.profile.controller import Gains
from meta_agent_ros.robot.protocol import Robot
from meta_agent_ros.tuning.live.excitation import Excitation
from meta_agent_ros.tuning.live.memory import FEED_FORWARD, TASK_TYPE
from meta_agent_ros.tuning.live.rig import Rig
from meta_agent_ros.tuning.live.trace import MIN_SAMPLES, Trace
from meta_agent_ros.tuning.live.watch import Alarm, Trouble
from meta_agent_ros.tuning.result import Performance, describe
from meta_agent_ros.validation.hooks import Action, HookChain, Stage
from meta_agent_ros.validation.verdict import Verdict

_YARDSTICKS = "probe", "baseline", "move", FEED_FORWARD
WORSE = 1.25  # times the starting gains' IAE


class HaltedError(MetaAgentError):
    """The whole run is over: cancelled, declined, or stopped by the guard or a hook."""


@dataclass(frozen=True, eq=False)
class Plan:
    purpose: str  # probe, baseline, calming, candidate, pose, move or feed-forward
    gains: Gains
    excitation: Excitation
    alarm: Alarm
    pose: int = 0  # 0 is where the run began
    to_beat: float = math.inf  # the starting gains' IAE on the same motion
    expected: Mapping[str, float] = field(default_factory=dict)
    detuned_for: Trouble | None = None  # the oscillation under the gains before these


@dataclass(frozen=True, eq=False)
class Trial:
    number: int
    plan: Plan
    trace: Trace
    completed: bool
    trouble: Trouble | None
    outcome: Outcome
    reason: str

    @property
    def gains(self) -> Gains:
        return self.plan.gains

    @cached_property
    def test(self) -> Trace:
        """The test motion alone, evenly sampled."""
        return self.trace.since(0.0).evened()

    @property
    def void(self) -> bool:
        """Its recording has a hole, so it says nothing about the gains."""
        return self.trouble is not None and self.trouble.kind == "hole"

    @property
    def iae(self) -> float:
        return self.trace.metrics()["iae"] if self.completed else math.inf

    def performance(self) -> Performance:
        metrics = self.trace.metrics() if self.completed else {}
        figures = (metrics.get(name, math.nan) for name in ("iae", "peak_error", "peak_effort"))
        return Performance(self.gains, *figures)


@dataclass
class Bench:
    """What the joints of one run share. Leased gains are kept only by `commit`."""

    robot: Robot
    experience: ExperienceStore
    hooks: HookChain
    sink: EventSink
    cancelled: threading.Event
    approve: Callable[[str], bool] | None
    ask_each: bool
    task_id: str
    leased: dict[str, Gains] = field(default_factory=dict)
    kept: set[str] = field(default_factory=set)
    terms: dict[str, dict[str, float]] = field(default_factory=dict)  # leased with a joint's gains

    def say(self, kind: str, message: str, **data: Any) -> None:
        self.sink(Event(kind, message, data, self.task_id))

    def check(self) -> None:
        if self.cancelled.is_set():
            raise HaltedError("cancelled")
        if reason := self.robot.stop_reason():
            raise HaltedError(f"the guard has stopped the robot: {reason}")

    def lease(self, joint: str, gains: Gains) -> None:
        self.leased[joint] = gains
        whole = with_terms(gains, tuple(self.terms.get(joint, {}).items()))
        if not (verdict := self.robot.lease_gains(joint, whole)).accepted:
            raise HaltedError(f"the guard refused the gains: {verdict.message}")

    def renew(self) -> None:
        for joint, gains in self.leased.items():
            self.lease(joint, gains)

    def release(self, joint: str) -> None:
        self.terms.pop(joint, None)
        if self.leased.pop(joint, None):
            self.robot.release_gains(joint)

    def release_all(self) -> str:
        """Returns what could not be confirmed. The guard ends those leases by itself."""
        trouble = ""
        for joint in list(self.leased):
            try:
                self.release(joint)
            except RobotError as error:
                trouble = f"check the gains of {joint}, whose lease could not be ended: {error}"
        return trouble

    def commit(self) -> None:
        self.check()
        self.renew()
        for joint in list(self.leased):
            if not (verdict := self.robot.commit_gains(joint)).accepted:
                raise HaltedError(f"the guard did not keep the gains: {verdict.message}")
            del self.leased[joint]
            self.kept.add(joint)

    def record(self, joint: str, trace: Mapping[str, Any] | None = None, **fields: Any) -> Record:
        profile = self.robot.profile
        fields |= {"robot": profile.name, "profile_hash": profile.hash, "subject": joint}
        record = Record(task_id=self.task_id, task_type=TASK_TYPE, **fields)
        return self.experience.add(record, trace)

    def ask(self, question: str) -> bool:
        return self.approve is not None and self.approve(question)

    def run(self, rig: Rig, trials: list[Trial], plan: Plan, in_force: bool) -> Trial:
        """Adds a trial to `trials`. New gains are taken back at the first trouble."""
        number, joint = len(trials) + 1, rig.joint
        title = f"{joint}: trial {number} ({plan.purpose}), {describe(plan.gains)}"
        inputs = {"gains": plan.gains, "purpose": plan.purpose, "expected": plan.expected}
        action = Action("trial", joint, inputs, profile=self.robot.profile)
        travel = f"{abs(plan.excitation.travel):.2g} {rig.limits.unit()}"
        verdicts = [self.permit(title, action, travel)]
        fallback = self.leased.get(joint)
        self.renew()
        if not in_force:
            self.lease(joint, plan.gains)

        def take_back(trouble: Trouble | None = None) -> None:
            """Detuned gains stay only for as long as they do no worse than those before."""
            steadier = plan.detuned_for and trouble and not trouble.is_worse_than(plan.detuned_for)
            on_trial = self.leased.get(joint) == plan.gains != fallback
            if on_trial and not (in_force or steadier or self.robot.stop_reason()):
                self.release(joint) if fallback is None else self.lease(joint, fallback)

        motion, trace, trouble = rig.run(
            plan.gains, plan.excitation, plan.alarm, self.cancelled.is_set, take_back
        )
        completed = motion.ran_to_end and len(trace.since(0).time) >= MIN_SAMPLES
        if trace.hole and (completed or (trouble and trouble.kind == "tracking")):
            completed, trouble = False, Trouble("hole", trace.hole)
            trial = Trial(number, plan, trace, completed, trouble, "neutral", trace.hole)
        else:
            reason = "" if motion.ran_to_end else motion.reason
            trial = self._judged(Trial(number, plan, trace, completed, trouble, "neutral", reason))
        if motion.verdict.accepted:
            after = replace(action, outputs={"metrics": trace.metrics(), "outcome": trial.outcome})
            verdicts += [motion.verdict, self.hooked(Stage.AFTER, after, title)]
            if not verdicts[-1].accepted:
                trial = replace(trial, outcome="failure", reason=verdicts[-1].message)
        else:  # nothing moved, so nothing is held against the gains
            verdicts.append(motion.verdict)
            trial = replace(trial, outcome="neutral")
        if trial.outcome == "failure" or not (completed or trial.void):
            take_back(trouble)
        trials.append(trial)
        self._report(rig, trial, title, verdicts)
        self.check()
        if not verdicts[-1].accepted:
            raise HaltedError(f"{title} was refused: {verdicts[-1].message}")
        if not completed and not trouble:
            few = f"too few joint states arrived, {len(trace.since(0).time)} of {MIN_SAMPLES}:"
            few += " raise the update_rate of the controller_manager and of its broadcaster"
            raise RobotError(f"{title} was cut short: {trial.reason or few}")
        return trial

    def permit(self, title: str, action: Action, travel: str) -> Verdict:
        """Raises HaltedError unless the hooks, and the person if asked, allow the motion."""
        self.check()
        verdict = self.hooked(Stage.BEFORE, action, title)
        if not verdict.accepted:
            raise HaltedError(f"{title} was refused: {verdict.message}")
        agreed = not self.ask_each or self.ask(f"{title}, moving {travel}. Run it?")
        self.check()
        if not agreed:
            raise HaltedError(f"{title} was not approved")
        return verdict

    def hooked(self, stage: Stage, action: Action, title: str) -> Verdict:
        verdict = self.hooks.run(
            stage, action, lambda found: self.ask(f"{title}: {found.message}. Go on?")
        )
        if verdict.findings and verdict.accepted:
            self.say("warning", f"{title}: {verdict.message}")
        return verdict

    def _judged(self, trial: Trial) -> Trial:
        if not trial.completed:
            blameless = self.cancelled.is_set() or not trial.reason
            return replace(trial, outcome="neutral" if blameless else "failure")
        if trial.iae > WORSE * trial.plan.to_beat:
            return replace(
                trial, outcome="failure", reason="it tracks worse than the starting gains"
            )
        better = trial.iae < trial.plan.to_beat and trial.plan.purpose not in _YARDSTICKS
        return replace(trial, outcome="success" if better else "neutral")

    def _report(self, rig: Rig, trial: Trial, title: str, verdicts: list[Verdict]) -> None:
        found = f"IAE {trial.iae:.3g} {rig.unit}·s" if trial.completed else ""
        summary = f"{title}: {', '.join(filter(None, [found, trial.reason]))}"
        plan = trial.plan
        about = {"number": trial.number, "purpose": plan.purpose, "pose": plan.pose}
        self.record(
            rig.joint,
            trial.trace.to_dict(),
            kind="trial",
            summary=summary,
            outcome=trial.outcome,
            failure_reason=trial.reason if trial.outcome == "failure" else "",
            config=asdict(trial.gains),
            metrics=trial.trace.metrics() if trial.completed else {},
            data=about
            | {"oscillation": trial.trouble.frequency if trial.trouble else 0.0}
            | {"amplitude": trial.trouble.size if trial.trouble else 0.0}
            | {"commands": rig.control.commands}
            | {"expected": dict(plan.expected), "verdicts": [v.to_dict() for v in verdicts]},
        )
        told = {"joint": rig.joint, "outcome": trial.outcome, "reason": trial.reason}
        figures = trial.performance().to_dict() | {k: plan.expected.get(k) for k in ("ms", "mt")}
        self.say("trial", summary, **about, **told, **figures)
