"""Gets a result for each point of a stage: from the record if it is there, or else by running."""

import hashlib
import json
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass
from functools import cached_property

from meta_agent_ros.campaign.ledger import Ledger
from meta_agent_ros.campaign.on_robot import RobotPool
from meta_agent_ros.campaign.pools import Pool
from meta_agent_ros.campaign.progress import Meter
from meta_agent_ros.campaign.records import Records, State
from meta_agent_ros.campaign.study import Result, Stage
from meta_agent_ros.campaign.values import Point
from meta_agent_ros.campaign.worker import Job, Outcome
from meta_agent_ros.errors import InputError, MetaAgentError
from meta_agent_ros.validation.verdict import Verdict

POLL = 0.1


@dataclass
class _Running:
    key: str
    point: Point
    permit: Verdict
    numbers: list[int]  # a design may hold the same point twice


@dataclass
class StageRun:
    records: Records
    state: State
    stage: Stage
    seed: int
    meter: Meter
    begin: Callable[[], tuple[Pool, Ledger]]  # passes the checkpoint; only if there is work left
    check: Callable[[], None]  # raises if the campaign is to stop

    def __post_init__(self) -> None:
        self.results = {r.number: r for r in self.records.results(self.state.id, self.stage.name)}
        self.meter.start(self.stage, self.results.values())
        self._asked = 0
        self._running: dict[Future[Outcome], _Running] = {}
        self._prepared = False

    def evaluate(self, points: Sequence[Point]) -> list[Result]:
        numbers = range(self._asked, self._asked + len(points))
        self._asked += len(points)
        for number, point in zip(numbers, points, strict=True):
            self.check()
            if number not in self.results:
                self._start(number, point)
            elif self.results[number].point != point:
                raise InputError(
                    f"stage {self.stage.name} no longer asks for the points on record, as happens"
                    " after a library's upgrade; run the study again, which reuses finished points"
                )
        self._drain(0)
        return [self.results[number] for number in numbers]

    @cached_property
    def _means(self) -> tuple[Pool, Ledger]:
        means = self.begin()
        self.meter.start(self.stage, self.results.values())  # without the wait for a person
        return means

    def _start(self, number: int, point: Point) -> None:
        (pool, ledger), evaluator = self._means, self.stage.evaluator
        inputs = evaluator.inputs | point
        conditions = pool.conditions(inputs) if isinstance(pool, RobotPool) else self.seed
        key = _digest([self.state.fingerprints[self.stage.name], inputs, conditions])
        for running in self._running.values():
            if running.key == key:
                running.numbers.append(number)
                return
        permit = ledger.permit(point)
        earlier = self.records.on_record(key, self.state, failures=evaluator.on_robot)
        if not permit.accepted:
            self._settle(number, point, "", Outcome({}, permit.message), permit)
        elif earlier and (not earlier.outputs or earlier.outputs.keys() >= self.stage.units.keys()):
            self._settle(number, point, key, _outcome_of(earlier), permit, earlier)
        else:
            self._prepare(pool)
            # From the point itself, so that it does not matter where or when it runs.
            seed = int(_digest([self.seed, point])[:7], 16)
            future = pool.submit(Job(evaluator, self.state.folder, inputs, seed))
            self._running[future] = _Running(key, point, permit, [number])
            self._drain(pool.slots - 1)

    def _prepare(self, pool: Pool) -> None:
        if self._prepared:
            return
        future = pool.submit(Job(self.stage.evaluator, self.state.folder, None))
        while not wait([future], POLL).done:
            self._look()
        if error := _result_of(future).error:
            raise InputError(f"stage {self.stage.name}: the evaluator cannot run: {error}")
        self._prepared = True

    def _drain(self, down_to: int) -> None:
        while len(self._running) > down_to:
            for future in wait(self._running, POLL, FIRST_COMPLETED).done:
                job, outcome = self._running.pop(future), _result_of(future)
                key = job.key if outcome.ran else ""
                first = self._settle(job.numbers[0], job.point, key, outcome, job.permit)
                for number in job.numbers[1:]:
                    self._settle(number, job.point, key, _outcome_of(first), job.permit, first)
            self._look()

    def _look(self) -> None:
        self.check()
        self._means[0].check()
        self.meter.tick()

    def _settle(
        self,
        number: int,
        point: Point,
        key: str,
        outcome: Outcome,
        permit: Verdict,
        earlier: Result | None = None,
    ) -> Result:
        result = self._means[1].settle(number, point, key, outcome, permit, earlier)
        self.results[number] = result
        self.meter.count(result)
        return result


def _result_of(future: Future[Outcome]) -> Outcome:
    try:
        return future.result()
    except MetaAgentError:
        raise
    except Exception as error:  # an evaluator's own errors are outcomes, so the pool has failed
        raise MetaAgentError(f"the workers have failed: {error!r}") from error


def _outcome_of(result: Result) -> Outcome:
    return Outcome(result.outputs, "" if result.outputs else result.error, result.seconds)


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
