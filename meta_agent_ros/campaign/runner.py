"""Starts, resumes and cancels campaigns."""

import time
from contextlib import ExitStack, closing
from functools import cached_property, partial
from pathlib import Path

from meta_agent_ros.campaign.evaluators.joint import JointTest
from meta_agent_ros.campaign.ledger import Ledger
from meta_agent_ros.campaign.on_robot import RobotPool
from meta_agent_ros.campaign.plugins import find_study, read_study, shipped_studies
from meta_agent_ros.campaign.pools import DaskPool, LocalPool, Pool
from meta_agent_ros.campaign.progress import Meter, in_words
from meta_agent_ros.campaign.records import Progress, Records, State, Status
from meta_agent_ros.campaign.resources import CancelledError, Resources, WaitingError
from meta_agent_ros.campaign.stage_run import POLL, StageRun
from meta_agent_ros.campaign.study import Conclusion, Result, Stage
from meta_agent_ros.documents import Document, load_document
from meta_agent_ros.errors import InputError, MetaAgentError, RobotError
from meta_agent_ros.events import Event
from meta_agent_ros.redaction import redact_data


class Campaign:
    """A study with its record. Each finished point is on disk before the next is counted."""

    def __init__(self, resources: Resources, state: State, document: Document) -> None:
        self.resources, self.state = resources, state
        self.records = Records(resources.experience.database)
        self.study = read_study(document)
        self.stages = self.study.plan(state.folder)
        self.conclusion = Conclusion(False, "")
        self._held = ExitStack()
        self._granted, self._looked = "", 0.0

    @classmethod
    def from_file(cls, resources: Resources, study: Path | str, fresh: bool = False) -> "Campaign":
        path = find_study(study)
        if not path.exists() and not path.suffix:
            shipped = ", ".join(shipped_studies())
            raise InputError(f"{path}: No such file; the shipped studies are {shipped}")
        return cls.create(resources, load_document(path), path.parent, fresh)

    @classmethod
    def create(
        cls, resources: Resources, document: Document, folder: Path, fresh: bool = False
    ) -> "Campaign":
        """Raises InputError for a bad study, and then leaves no record."""
        if redact_data(document.data) != document.data:
            raise InputError(
                f"{document.source} seems to hold a key, and a study is kept on record:"
                " have the evaluator read the key from a variable or a file"
            )
        state = State(name="", source=document.source, folder=folder.resolve(), fresh=fresh)
        campaign = cls(resources, state, document)
        state.name, state.fingerprints = campaign.study.name, campaign._fingerprints()
        campaign.records.create(state, document.data)
        return campaign

    @classmethod
    def load(cls, resources: Resources, identity: str) -> "Campaign":
        """With the study as it was when the campaign began."""
        records = Records(resources.experience.database)
        state = records.find(identity)
        return cls(resources, state, Document(state.source, records.study(state.id), stored=True))

    def run(self, approved: bool = False) -> State:
        """Go on from wherever it is. `approved` passes the checkpoint at which it is waiting."""
        with self.records.opened(self.state.id), self._held:
            self.state = state = self.records.find(self.state.id)
            if approved and state.status != "waiting":
                raise InputError(f"campaign {state.id} is not waiting at a checkpoint")
            self._granted = state.progress.stage if approved else ""
            for name, fingerprint in self._fingerprints().items():
                if fingerprint != state.fingerprints.get(name):
                    raise InputError(
                        f"the evaluator of stage {name} has changed since campaign {state.id}"
                        " began; restore it, or run the study again"
                    )
            self.records.request_cancel(state.id, False)
            self._set("running", "")
            self._say("started", f"campaign {state.id}: {state.name}")
            for warning in dict.fromkeys(w for stage in self.stages for w in stage.warnings):
                self._say("warning", f"{state.source}: {warning}")
            try:
                self._run_stages()
            except WaitingError as error:
                self._set("waiting", str(error))
            except (CancelledError, KeyboardInterrupt):
                self._end("cancelled", "cancelled; it can resume")
            except MetaAgentError as error:
                self._end("failed", str(error))
                if isinstance(error, InputError):
                    raise
            else:
                self._end("finished", "")
        return state

    def results(self) -> dict[str, list[Result]]:
        return {s.name: self.records.results(self.state.id, s.name) for s in self.stages}

    def write_files(self) -> None:
        """The CSV and the report, from the points so far."""
        from meta_agent_ros.campaign.files import write_files

        results = self.results()
        self.conclusion = self.study.conclude(results)
        self.state.conclusion = dict(self.conclusion.data)
        try:
            write_files(self.records, self.state, self.study, self.conclusion, results)
        except OSError as error:  # the results are in the store, and `report` can try again
            self._say("warning", f"the report was not written: {error}")

    def _run_stages(self) -> None:
        done: dict[str, list[Result]] = {}
        meter = Meter(self._tell_progress, partial(self._say, "warning"))
        for stage in self.stages:
            with ExitStack() as held:
                begin = partial(self._begin, stage, held)
                run = StageRun(
                    self.records, self.state, stage, self.study.seed, meter, begin, self._check
                )
                self.state.progress = meter.progress
                try:
                    stage.run(run.evaluate, done)
                finally:
                    self.state.progress = meter.progress
            meter.finish()
            done[stage.name] = [result for _, result in sorted(run.results.items())]

    def _begin(self, stage: Stage, held: ExitStack) -> tuple[Pool, Ledger]:
        test, resources = stage.evaluator, self.resources
        ledger = partial(Ledger, self.records, self.state, stage, resources)
        if not (test.on_robot and isinstance(test, JointTest)):
            if stage.checkpoint and stage.name not in self.state.approved:
                self._checkpoint(stage, stage.checkpoint)
            return self._pool, ledger(None)
        # No earlier approval counts: the robot's resources may have changed since.
        route = ", ".join(map(str, test.positions))
        notice = (
            f"It moves {test.joint} of the real robot through {route}, up to {stage.size} times."
        )
        self._checkpoint(stage, f"{stage.checkpoint} {notice}".strip())
        if resources.connect is None:
            raise RobotError(f"stage {stage.name} needs a robot, and none is connected")
        robot = held.enter_context(resources.connect([test.joint]))
        return RobotPool(robot, test, self._cancelled), ledger(robot.profile)

    def _checkpoint(self, stage: Stage, text: str) -> None:
        state, question = self.state, f"Checkpoint before stage {stage.name}. {text}"
        if self._granted != stage.name:
            self._end("waiting", question)
            report = state.report_path
            review = f" The results so far are in {report}." if report else ""
            agreed = self.resources.approve(f"{question}{review} Go on?")
            self._looked = 0.0
            self._check()
            if not agreed:
                raise WaitingError(question)
        state.approved = [*dict.fromkeys([*state.approved, stage.name])]
        self._set("running", "")

    @cached_property
    def _pool(self) -> Pool:
        cluster = self.resources.cluster
        pool: Pool = DaskPool(cluster) if cluster else LocalPool(self.resources.processes)
        self._held.callback(vars(self).pop, "_pool", None)
        return self._held.enter_context(closing(pool))

    def _fingerprints(self) -> dict[str, str]:
        return {s.name: s.evaluator.fingerprint(self.state.folder) for s in self.stages}

    def _cancelled(self) -> bool:
        if time.monotonic() - self._looked > POLL:
            self._looked = time.monotonic()
            if self.records.cancel_requested(self.state.id):
                self.resources.cancelled.set()
        return self.resources.cancelled.is_set()

    def _check(self) -> None:
        if self._cancelled():
            raise CancelledError("cancelled")

    def _end(self, status: Status, message: str) -> None:
        if status != "waiting":
            self._held.close()  # at once, so that no point runs on while the report is drawn
        self.state.status, self.state.message = status, message
        self.write_files()
        self._set(status, message or self.conclusion.message)

    def _set(self, status: Status, message: str) -> None:
        state = self.state
        state.status, state.message = status, message
        state.success = status == "finished" and self.conclusion.success
        state.progress.seconds_left = None
        self.records.save(state)

    def _tell_progress(self, progress: Progress) -> None:
        self.state.progress = progress
        self.records.save(self.state)
        self._say("progress", in_words(progress))

    def _say(self, kind: str, message: str) -> None:
        data = {"campaign_id": self.state.id, **self.state.progress.model_dump()}
        self.resources.emit(Event(kind, message, data, self.state.id))


def cancel(records: Records, identity: str, timeout: float = 30.0) -> State:
    """Stops it in whichever process runs it, and waits for that. Finished points stay."""
    found = records.find(identity)
    records.request_cancel(found.id)
    with records.opened(found.id, timeout):
        state = records.find(found.id)
        if state.status in ("running", "waiting", "interrupted"):
            state.status, state.message = "cancelled", "cancelled; it can resume"
            records.save(state)
    return state
