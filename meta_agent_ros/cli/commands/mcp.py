"""`meta-agent mcp`"""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from meta_agent_ros.cli.options import Config, DataDir, Namespace, Simulate
from meta_agent_ros.cli.output import report_progress, report_warning
from meta_agent_ros.errors import RobotError, import_extra


def register(app: typer.Typer) -> None:
    app.command()(mcp)


def mcp(
    simulate: Simulate = "",
    workspace: Annotated[Path, typer.Option(help="Holds the bags and the workflow.")] = Path(),
    config: Config = None,
    namespace: Namespace = "",
    data_dir: DataDir = None,
) -> None:
    """Serve the guarded robot tools to an MCP host, over stdin and stdout. It needs no model."""
    import_extra("mcp", "mcp")
    from meta_agent_ros.agent.config import load_config
    from meta_agent_ros.cli.task_runner import TaskRunner
    from meta_agent_ros.cli.terminal import Terminal
    from meta_agent_ros.tools.context import ToolContext
    from meta_agent_ros.tools.mcp_server import build_server, serve_stdio
    from meta_agent_ros.validation.hooks import HookChain

    settings = load_config(config)
    with ExitStack() as held:
        runner = TaskRunner(settings, Terminal(as_json=False), workspace, data_dir, held)
        runner.prepare(simulate, namespace, use_node=False)
        try:
            robot = runner.require_robot()
        except RobotError as error:
            robot = None
            report_warning(f"only the tools that look are served, since {error}")
        context = ToolContext(
            workspace=runner.workspace,
            robot_name=robot.profile.name if robot else "",
            store=runner.store,
            experience=runner.store,
            hooks=HookChain.installed(),
            emit=report_progress,
            permissions=lambda: settings.permissions,
            settings=settings.protecting(robot),
            **runner.parts(),
        )
        serve_stdio(build_server(context))
