"""The agent process: what its endpoints share, and how a goal becomes a running task."""

import importlib
import json
import pkgutil
import threading
import traceback
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from rclpy.action import ActionServer, CancelResponse, GoalResponse
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.task import Future

import meta_agent_ros.msg as msg
from meta_agent_ros.agent.ceiling import Ceiling
from meta_agent_ros.agent.config import load_config
from meta_agent_ros.errors import MetaAgentError
from meta_agent_ros.events import Event, EventSink
from meta_agent_ros.experience.store import ExperienceStore
from meta_agent_ros.redaction import load_rules
from meta_agent_ros.robot.claims import JointClaims
from meta_agent_ros.ros.agent import endpoints
from meta_agent_ros.ros.agent.questions import Question, Questions
from meta_agent_ros.ros.client.guard_link import GuardLink
from meta_agent_ros.ros.client.robot import RosRobot
from meta_agent_ros.ros.convert import time_message
from meta_agent_ros.ros.runtime import declare, run_node, spinning
from meta_agent_ros.store.database import Database
from meta_agent_ros.validation.hooks import HookChain

MAX_TASKS = 16
_SHUTDOWN_TIMEOUT = 4.0


@dataclass(eq=False)
class RunningTask:
    id: str
    kind: str
    robot: RosRobot  # its own commander, so a halt touches no other task's motion
    feedback: Callable[[Any], None]
    cancelled: threading.Event = field(default_factory=threading.Event)
    finished: threading.Event = field(default_factory=threading.Event)

    def cancel(self) -> None:
        self.cancelled.set()
        self.robot.halt("cancelled")


Work = Callable[[Any, RunningTask], tuple[Any, bool]]
"""Takes a goal, on a thread of its own. Returns the result message, and whether it succeeded."""


class AgentNode:
    """Services run on the one spinning thread, so they must not wait."""

    def __init__(self, node: Any) -> None:
        self.node = node
        data_dir = declare(node, "data_dir", "", "Where records go. Default: under ROS_HOME.")
        self.answer_timeout: float = declare(
            node, "answer_timeout", 120.0, "Seconds to wait for agent/answer. No answer means no."
        )
        self.database = Database(data_dir or None)
        self.experience = ExperienceStore(self.database)
        path = declare(node, "config", "", "The agent's settings. Default: META_AGENT_CONFIG.")
        self.config = load_config(path)
        self.ceiling = Ceiling(self.config, self.database.data_dir)
        load_rules()
        self.hooks = HookChain.installed()
        self.claims = JointClaims()
        self.questions = Questions()
        self.link = GuardLink(node)
        self.tasks: dict[str, RunningTask] = {}
        self._events = node.create_publisher(msg.Event, "agent/events", 200)
        self._closing = False
        for module in pkgutil.iter_modules(endpoints.__path__):
            importlib.import_module(f"{endpoints.__name__}.{module.name}").attach(self)

    def emit(self, event: Event) -> None:
        self._events.publish(event_message(event))

    def ask(
        self,
        task: RunningTask,
        text: str,
        timeout: float | None = None,
        emit: EventSink | None = None,
    ) -> str | None:
        """Put a question to a person, as a `question` event to `emit`. None means no answer."""
        question, seconds = Question(task.id, text), timeout or self.answer_timeout
        return self.questions.ask(question, seconds, task.cancelled, emit or self.emit)

    def serve_action(self, action_type: Any, name: str, work: Work) -> None:
        """If `work` raises, the goal is aborted with the error as the result's `message`."""

        def admit(goal: Any) -> Any:
            full = self._closing or len(self.tasks) >= MAX_TASKS
            return GoalResponse.REJECT if full else GoalResponse.ACCEPT

        def cancel(handle: Any) -> Any:
            if task := self.tasks.get(_task_id(handle)):
                task.cancel()
            return CancelResponse.ACCEPT

        async def execute(handle: Any) -> Any:
            identity, outcome = _task_id(handle), Future(executor=self.node.executor)
            task = RunningTask(
                identity, name, RosRobot(self.link, identity), handle.publish_feedback
            )
            if handle.is_cancel_requested:
                task.cancelled.set()
            self.tasks[identity] = task

            def run() -> None:
                outcome.set_result(self._attempt(action_type, work, handle.request, task))
                self.node.executor.wake()

            threading.Thread(target=run, name=name, daemon=True).start()
            result, succeeded = await outcome
            task.robot.close()
            del self.tasks[identity]
            if handle.is_cancel_requested:
                handle.canceled()
            elif succeeded:
                handle.succeed()
            else:
                handle.abort()
            task.finished.set()
            return result

        ActionServer(
            self.node,
            action_type,
            name,
            execute,
            callback_group=ReentrantCallbackGroup(),
            goal_callback=admit,
            cancel_callback=cancel,
            result_timeout=60,
        )

    def close(self) -> None:
        self._closing, tasks = True, list(self.tasks.values())
        for task in tasks:
            task.cancel()
        for task in tasks:
            task.finished.wait(_SHUTDOWN_TIMEOUT)

    def _attempt(
        self, action_type: Any, work: Work, goal: Any, task: RunningTask
    ) -> tuple[Any, bool]:
        try:
            return work(goal, task)
        except Exception as error:
            expected = isinstance(error, MetaAgentError)
            if not expected:
                self.node.get_logger().error(traceback.format_exc())
            task.robot.halt("the task failed")
            result, message = action_type.Result(), str(error) if expected else repr(error)
            self.emit(Event("error", message, task_id=task.id))
            if hasattr(result, "message"):
                result.message = message
            return result, False


def event_message(event: Event) -> Any:
    return msg.Event(
        stamp=time_message(event.time),
        task_id=event.task_id,
        kind=event.kind,
        message=event.message,
        data_json=json.dumps(event.data, ensure_ascii=False, default=str),
    )


def _task_id(handle: Any) -> str:
    return uuid.UUID(bytes=bytes(handle.goal_id.uuid)).hex[:12]


def serve(node: Any, wait: Callable[[], object]) -> None:
    agent = AgentNode(node)
    node.get_logger().info(f"ready; records are in {agent.database.data_dir}")
    with spinning(node):
        wait()
        agent.close()


def main() -> None:
    run_node("agent", serve)


if __name__ == "__main__":
    main()
