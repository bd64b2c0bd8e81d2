"""The real robot as a pool: one point at a time, on the campaign's own thread."""

import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import asdict

from meta_agent_ros.campaign.evaluators.base import EvaluationError, RefusedError
from meta_agent_ros.campaign.evaluators.joint import JointTest
from meta_agent_ros.campaign.resources import CancelledError
from meta_agent_ros.campaign.values import Point
from meta_agent_ros.campaign.worker import Job, Outcome
from meta_agent_ros.errors import RobotError
from meta_agent_ros.robot.protocol import Robot


class RobotPool:
    slots = 1

    def __init__(self, robot: Robot, test: JointTest, cancelled: Callable[[], bool]) -> None:
        self._robot, self._test, self._cancelled = robot, test, cancelled
        test.route(robot.profile)
        self._gains = asdict(robot.gains(test.joint))

    def conditions(self, point: Point) -> object:
        """What else a result depends on: the robot's profile, and the gains that stay."""
        return self._robot.profile.hash, {n: v for n, v in self._gains.items() if n not in point}

    def check(self) -> None:
        if reason := self._robot.stop_reason():
            raise RobotError(f"the guard has stopped the robot: {reason}")

    def submit(self, job: Job) -> Future[Outcome]:
        self.check()
        future: Future[Outcome] = Future()
        future.set_result(Outcome({}) if job.point is None else self._run(job.point))
        return future

    def close(self) -> None:
        """The robot belongs to the caller."""

    def _run(self, point: Point) -> Outcome:
        began, timeout = time.monotonic(), self._test.timeout

        def late() -> bool:
            return time.monotonic() - began > timeout

        try:
            outputs = self._test.run(self._robot, point, lambda: self._cancelled() or late())
        except (EvaluationError, RobotError) as error:
            if self._cancelled():
                raise CancelledError("cancelled") from None
            if isinstance(error, RobotError):
                raise
            cause = f"it took more than {timeout:g} s" if late() else str(error)
            return Outcome({}, cause, time.monotonic() - began, not isinstance(error, RefusedError))
        return Outcome(outputs, "", time.monotonic() - began)
