"""What the guard's actions share: a goal is judged, followed to its end, and may be cancelled."""

from collections.abc import Callable
from functools import partial
from typing import Any, Protocol

from rclpy.action import ActionServer, CancelResponse
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.task import Future

from meta_agent_ros.guard.run import Run, refused
from meta_agent_ros.hardware.motion.outcome import CANCELLED, Ending
from meta_agent_ros.ros.guard.remote import RemoteGuard
from meta_agent_ros.validation.verdict import ACCEPTED

_RESULT_SECONDS = 10  # for which a result is kept for a client that has not yet asked for it


class Answers(Protocol):
    """One action's messages about one run. It is made of the run and its verdict's message."""

    def feedback(self) -> Any | None: ...

    def result(self) -> Any: ...


Start = Callable[[Any], Run]
Answering = Callable[[Run, Any], Answers]


class Goals:
    """Every goal is accepted, because only a result can say why a command was rejected."""

    def __init__(self, node: Any, guard: RemoteGuard) -> None:
        self._node, self._guard = node, guard
        self._running: dict[bytes, Run] = {}

    def serve(self, action_type: Any, name: str, start: Start, answering: Answering) -> None:
        ActionServer(
            self._node,
            action_type,
            name,
            partial(self._execute, start, answering),
            callback_group=ReentrantCallbackGroup(),
            cancel_callback=self._cancel,
            result_timeout=_RESULT_SECONDS,
        )

    def _cancel(self, handle: Any) -> Any:
        if running := self._running.get(bytes(handle.goal_id.uuid)):
            self._guard.cancel(running)
        return CancelResponse.ACCEPT

    async def _judge(self, start: Start, handle: Any) -> Run:
        try:
            judged = self._guard.offload(
                partial(start, handle.request), lambda: bool(handle.is_cancel_requested)
            )
            if not judged.done():
                done, schedule = Future(), self._node.executor.create_task
                judged.add_done_callback(lambda _: schedule(partial(done.set_result, None)))
                await done
            return judged.result()
        except Exception as error:
            return refused(error)

    async def _execute(self, start: Start, answering: Answering, handle: Any) -> Any:
        if handle.is_cancel_requested:
            handle.canceled()
            return answering(Run(ACCEPTED, outcome=CANCELLED), None).result()
        run = await self._judge(start, handle)
        answers = answering(run, self._guard.verdict(run.controller, run.verdict))

        def publish() -> None:
            if run.under_way and (feedback := answers.feedback()) is not None:
                handle.publish_feedback(feedback)

        await self._follow(run, handle, publish)
        if handle.is_cancel_requested:
            handle.canceled()
        elif run.ending is not Ending.ARRIVED:
            handle.abort()
        else:
            handle.succeed()
        return answers.result()

    async def _follow(self, run: Run, handle: Any, publish: Callable[[], None]) -> None:
        ended, key = Future(), bytes(handle.goal_id.uuid)
        run.on_end, run.on_milestone = lambda: ended.set_result(None), publish
        self._running[key] = run
        publish()
        if handle.is_cancel_requested:  # just as it was being sent
            self._guard.cancel(run)
        if run.outcome is None:
            await ended
        del self._running[key]
