"""`meta-agent "a prompt"`, and a conversation when there is no prompt."""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from meta_agent_ros.cli.options import Config, DataDir, Json, Namespace, Simulate
from meta_agent_ros.errors import InputError

if TYPE_CHECKING:
    from meta_agent_ros.agent.config import AgentConfig


def register(app: typer.Typer) -> None:
    app.command()(ask)


def ask(
    prompt: Annotated[list[str] | None, typer.Argument(help="With none, a conversation.")] = None,
    mode: Annotated[str, typer.Option(help="auto, agentic, campaign or robotics.")] = "auto",
    workspace: Annotated[Path, typer.Option(help="The folder to work in.")] = Path(),
    accept: Annotated[list[str] | None, typer.Option(help="An acceptance criterion.")] = None,
    constraint: Annotated[list[str] | None, typer.Option(help="A constraint.")] = None,
    session: Annotated[str, typer.Option(help="Continue this session, or begin it.")] = "",
    go_on: Annotated[bool, typer.Option("--continue", help="Continue the last session.")] = False,
    resume: Annotated[str, typer.Option(help="Go on with this task, or with `last`.")] = "",
    settings: Annotated[
        list[str] | None, typer.Option("--set", help="A task setting, such as max_turns=20.")
    ] = None,
    plan: Annotated[bool, typer.Option("--plan", help="Only read, and change nothing.")] = False,
    config: Config = None,
    provider: Annotated[str, typer.Option(help="Such as deepseek, qwen, anthropic, openai.")] = "",
    model: Annotated[str, typer.Option(help="The model's name.")] = "",
    base_url: Annotated[str, typer.Option(help="The model server's address.")] = "",
    thinking: Annotated[str, typer.Option(help="adaptive, off or a number of tokens.")] = "",
    simulate: Simulate = "",
    namespace: Namespace = "",
    data_dir: DataDir = None,
    as_json: Json = False,
    task_id: Annotated[str, typer.Option(help="Your own id. Sent twice, a task runs once.")] = "",
    context: Annotated[str, typer.Option(help="What the model should know besides.")] = "",
    metadata: Annotated[
        list[str] | None, typer.Option(help="KEY=VALUE, which comes back in the result.")
    ] = None,
    experience: Annotated[
        list[str] | None, typer.Option(help="A lesson for the task to begin with.")
    ] = None,
) -> None:
    """Give the agent a job. With --json, prints one event a line; the last is the result."""
    from meta_agent_ros.agent.request import TaskRequest
    from meta_agent_ros.cli.conversation import converse
    from meta_agent_ros.cli.task_runner import TaskRunner
    from meta_agent_ros.cli.terminal import Terminal

    chosen = {"provider": provider, "name": model, "base_url": base_url, "thinking": thinking}
    chosen = {key: value for key, value in chosen.items() if value}
    loaded, patch = _config(config, chosen), _patch(settings or [])
    patch |= {"plan_mode": True} if plan else {}
    loaded.patched(patch)
    if go_on and session:
        raise InputError("give --continue or --session, not both")
    if go_on or resume == "last":
        last_session, last_task = _latest(data_dir)
        session = last_session if go_on else session
        resume = last_task if resume == "last" else resume
    # A conversation fills in the prompt later, but its other fields are checked now.
    text = " ".join(prompt) if prompt else "" if resume else "..."
    request = TaskRequest(text, accept or (), constraint or (), mode, session, resume, patch)
    if task_id and not (prompt or resume):
        raise InputError("--task-id names one task, so it needs a prompt")
    request = replace(
        request,
        task_id=task_id,
        context=context,
        metadata=dict(_pair("--metadata", each) for each in metadata or ()),
        experience=experience or (),
    )
    with ExitStack() as held:
        runner = TaskRunner(loaded, Terminal(as_json), workspace, data_dir, held)
        runner.prepare(simulate, namespace, use_node=not (chosen or config or data_dir))
        runner.check()
        if prompt or resume:
            result = runner.run(request)
            runner.terminal.show_result(result)
            raise typer.Exit(0 if result.success else 1)
        converse(runner, request)


def _config(path: Path | None, model: dict[str, str]) -> "AgentConfig":
    from meta_agent_ros.agent.config import load_config
    from meta_agent_ros.documents import Document
    from meta_agent_ros.llm.settings import ModelSettings

    config = load_config(path)
    # The file's key, address and model name belong to the file's server.
    elsewhere = model.keys() & {"provider", "base_url"} and config.model.api_key
    merged = {} if elsewhere or "provider" in model else dict(config.model)
    settings = Document("options", merged | model).validate(ModelSettings)
    return config.model_copy(update={"model": settings})


def _patch(settings: list[str]) -> dict[str, Any]:
    from meta_agent_ros.agent.config import parse_patch

    patch: dict[str, Any] = {}
    for setting in settings:
        key, value = _pair("--set", setting)
        patch |= parse_patch(f"{key.strip().replace('-', '_')}: {value}")
    return patch


def _pair(option: str, text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals:
        raise InputError(f"{option} {text}: expected KEY=VALUE")
    return key, value


def _latest(data_dir: Path | None) -> tuple[str, str]:
    from meta_agent_ros.agent.journal import Journal
    from meta_agent_ros.store.database import Database

    with Database(data_dir) as database:
        return Journal(database).latest()
