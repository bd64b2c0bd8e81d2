"""Judges each outcome, and writes its result, provenance and experience together."""

from dataclasses import replace
from typing import Any

from meta_agent_ros.campaign.records import Records, State
from meta_agent_ros.campaign.resources import Resources
from meta_agent_ros.campaign.study import Result, Stage
from meta_agent_ros.campaign.values import Point, describe
from meta_agent_ros.campaign.verification import failed_checks, read_outputs
from meta_agent_ros.campaign.worker import Outcome
from meta_agent_ros.errors import InputError
from meta_agent_ros.experience.record import Record
from meta_agent_ros.hardware.profile import HardwareProfile
from meta_agent_ros.provenance.fingerprints import content_hash, workspace_commit
from meta_agent_ros.provenance.record import Provenance
from meta_agent_ros.provenance.store import ProvenanceStore
from meta_agent_ros.redaction import redact
from meta_agent_ros.validation.hooks import Action
from meta_agent_ros.validation.hooks import Stage as When
from meta_agent_ros.validation.verdict import Verdict

TASK_TYPE = "campaign"


class Ledger:
    """Of one stage. `profile` is that of the robot, where the stage runs on one."""

    def __init__(
        self,
        records: Records,
        state: State,
        stage: Stage,
        resources: Resources,
        profile: HardwareProfile | None,
    ) -> None:
        self._records, self._state, self._stage = records, state, stage
        self._resources, self._profile = resources, profile
        self._provenance = ProvenanceStore(records.database)
        self._about: dict[str, Any] = {
            "task_id": state.id,
            "workspace": str(state.folder),
            "robot": profile.name if profile else "",
        }
        self._commit = workspace_commit(state.folder)
        setup = {"study": state.name, "stage": stage.name}
        self._setup = self._trace(
            tool="campaign_stage",
            inputs=setup | {"evaluator": stage.evaluator.model_dump(mode="json")},
            read={str(p): content_hash(p) for p in stage.evaluator.sources(state.folder)},
        )

    def permit(self, point: Point) -> Verdict:
        return self._hooked(When.BEFORE, point, {})

    def settle(
        self,
        number: int,
        point: Point,
        key: str,
        outcome: Outcome,
        before: Verdict,
        earlier: Result | None = None,
    ) -> Result:
        """An `earlier` result of the same evaluation is judged anew, by this study's checks."""
        outputs: dict[str, float] = {}
        error, verdicts = outcome.error, [before]
        if not error:
            try:
                outputs = read_outputs(self._stage, outcome.outputs)
            except InputError as problem:
                error = str(problem)
        if outputs:
            verdicts.append(Verdict(tuple(failed_checks(self._stage, point, outputs))))
            verdicts.append(self._hooked(When.AFTER, point, outputs))
            error = "; ".join(verdict.message for verdict in verdicts if not verdict.accepted)
        result = Result(number, point, outputs, redact(error), outcome.seconds, earlier is not None)
        with self._records.database.transaction():
            trace = self._trace(
                tool="campaign_evaluation",
                inputs=dict(point),
                outputs={**outputs, "error": error} if error else outputs,
                status="error" if error else "ok",
                verdicts=tuple(verdict.to_dict() for verdict in verdicts if verdict.findings),
                parents=(self._setup, *([earlier.provenance] if earlier else [])),
                duration=0.0 if earlier else outcome.seconds,
            )
            result = replace(result, provenance=trace)
            self._records.add(self._state.id, self._stage.name, key, result)
            if error and not (earlier and earlier.error):
                self._remember(result)
        return result

    def _hooked(self, when: When, point: Point, outputs: dict[str, float]) -> Verdict:
        action = Action("evaluation", self._state.name, dict(point), dict(outputs), self._profile)
        approve = self._resources.approve
        return self._resources.hooks.run(
            when, action, lambda found: approve(f"{describe(point)}: {found.message}. Go on?")
        )

    def _trace(self, **fields: Any) -> str:
        return self._provenance.add(Provenance(commit=self._commit, **self._about, **fields)).id

    def _remember(self, result: Result) -> None:
        state, stage = self._state, self._stage
        record = Record(
            kind="evaluation",
            summary=f"{state.name}, {stage.name}: {describe(result.point)} failed: {result.error}",
            outcome="failure",
            failure_reason=result.error,
            task_type=TASK_TYPE,
            profile_hash=self._profile.hash if self._profile else "",
            subject=getattr(stage.evaluator, "joint", state.name),
            tags=(TASK_TYPE, stage.evaluator.kind),
            config={n: float(v) for n, v in result.point.items() if not isinstance(v, str)},
            metrics=dict(result.outputs),
            data={"point": result.point, "provenance": result.provenance},
            **self._about,
        )
        self._resources.experience.add(record)
