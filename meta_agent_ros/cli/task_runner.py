"""Decides where a task from the command line runs: on the agent node, or in this process."""

import importlib.util
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from meta_agent_ros.agent.config import AgentConfig
from meta_agent_ros.agent.request import TaskRequest
from meta_agent_ros.agent.result import TaskResult
from meta_agent_ros.agent.runtime import Agent
from meta_agent_ros.cli.output import report_warning
from meta_agent_ros.cli.terminal import Terminal
from meta_agent_ros.errors import InputError, RobotError
from meta_agent_ros.experience.store import ExperienceStore
from meta_agent_ros.llm.settings import NoModelError
from meta_agent_ros.robot.protocol import Robot
from meta_agent_ros.store.database import Database
from meta_agent_ros.tools.search_paths import stop_importing_from

DISCOVERY = 3.0  # for each of the two nodes; a task without a robot always waits this long
_GUARD, _AGENT = "guard/get_profile", "agent/update_config"


@dataclass
class TaskRunner:
    config: AgentConfig
    terminal: Terminal
    workspace: Path
    data_dir: Path | None
    held: ExitStack
    _parts: dict[str, Any] = field(default_factory=dict)
    _client: Any = None
    _agent: Agent | None = None
    _node: Any = None

    @cached_property
    def store(self) -> ExperienceStore:
        return ExperienceStore(self.held.enter_context(Database(self.data_dir)))

    def prepare(self, simulate: str, namespace: str, use_node: bool) -> None:
        """Checks the workspace, then simulates the profile, or with none looks for the robot."""
        if not (workspace := self.workspace.expanduser()).is_dir():
            raise InputError(f"--workspace: {workspace} is not a folder")
        self.workspace = workspace.resolve()
        stop_importing_from(workspace)
        if simulate:
            self.simulate(simulate)
        else:
            self.connect(namespace, use_node)

    def simulate(self, profile: str) -> None:
        from meta_agent_ros.sim.robot import SimulatedRobot
        from meta_agent_ros.validation.hooks import HookChain

        self._parts["robot"] = SimulatedRobot.load(profile, HookChain.installed())

    def connect(self, namespace: str, use_node: bool) -> None:
        """Finds whatever runs in the namespace. Our messages are needed only if something does."""
        if importlib.util.find_spec("rclpy") is None:
            return
        from meta_agent_ros.ros.client.session import ros_session, wait_until
        from meta_agent_ros.ros.interfaces import require_interfaces
        from meta_agent_ros.ros.introspection.graph_view import GraphView

        self._node = self.held.enter_context(ros_session(namespace))
        self._parts["graph"] = GraphView(self._node)
        if not wait_until(lambda: self._serves(_GUARD) or self._serves(_AGENT), DISCOVERY):
            return
        if wait_until(lambda: self._serves(_AGENT if use_node else _GUARD), DISCOVERY) and use_node:
            require_interfaces(report_warning)
            from meta_agent_ros.ros.client.task import TaskClient

            self._client = TaskClient(self._node)

    def require_robot(self) -> Robot:
        """For work that is pointless without one, and so waits longer for the guard."""
        if self._node:
            from meta_agent_ros.ros.client.session import DISCOVERY_TIMEOUT, wait_until

            wait_until(lambda: self._serves(_GUARD), DISCOVERY_TIMEOUT - DISCOVERY)
        robot: Robot | None = self.parts().get("robot")
        if robot is None:
            raise RobotError("no guard is running: start `meta-agent bringup`, or use --simulate")
        return robot

    def check(self) -> None:
        """Say that no model is set before a conversation begins, not after its first line."""
        if self._client is None:
            self._here()

    def describe(self) -> str:
        robot = self.parts().get("robot")
        place = " in simulation" if self._node is None else ""
        body = f"{robot.profile.name}{place}" if robot else "none is connected"
        if self._client:
            model = "the agent node's"
        else:
            model = ", then ".join(each.model for each in self.config.model_client().endpoints)
        return f"Robot: {body}. Model: {model}. Workspace: {self.workspace}"

    def run(self, request: TaskRequest) -> TaskResult:
        if self._client:
            result: TaskResult = self._client.run(
                request,
                workspace=self.workspace,
                emit=self.terminal.show,
                person=self.terminal.person,
            )
            if result.exit_reason == "bad_request":
                raise InputError(result.answer)
            if result.exit_reason not in ("no_model", "not_allowed"):
                return result
            # This shell may have the key that the node lacks, and it has its user's own rights.
            try:
                self._here()
            except NoModelError as error:
                if result.exit_reason == "no_model":
                    raise
                raise InputError(f"{result.answer}. Nor can it run here: {error}") from None
            self._client = None
        stop_importing_from(self.workspace)
        return replace(self._here(), workspace=self.workspace, **self.parts()).run(request)

    def parts(self) -> dict[str, Any]:
        """The robot and the view of the graph, where there are any. A guard may start late."""
        if self._node and "robot" not in self._parts and self._serves(_GUARD):
            from meta_agent_ros.ros.interfaces import require_interfaces

            require_interfaces(report_warning)
            from meta_agent_ros.ros.client.guard_link import GuardLink
            from meta_agent_ros.ros.client.robot import RosRobot

            robot = self._parts["robot"] = RosRobot(GuardLink(self._node, follow_clock=True))
            self.held.callback(robot.close)
            with suppress(RobotError):  # the guard says what is missing when it rejects
                robot.wait_until_ready()
        return self._parts

    def _serves(self, name: str) -> bool:
        return bool(self._node.count_services(self._node.resolve_service_name(name)))

    def _here(self) -> Agent:
        if self._agent is None:
            model = self.config.model_client()
            self._agent = Agent(
                config=self.config,
                model=model,
                workspace=self.workspace,
                store=self.store,
                person=self.terminal.person,
                sinks=[self.terminal.show],
            )
        return self._agent
