"""Lets the model commit files of the workspace to a branch of its own, with approval."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import Field

from meta_agent_ros.agent.worktree import commit_to_branch, own_programs, repository_of
from meta_agent_ros.errors import InputError
from meta_agent_ros.redaction import redact, secret_spans
from meta_agent_ros.tools.context import ToolContext
from meta_agent_ros.tools.permissions import RejectedError
from meta_agent_ros.tools.secret_files import MAX_SCANNED_BYTES
from meta_agent_ros.tools.tool import tool
from meta_agent_ros.tools.toolset import Toolset


def _concern(context: ToolContext, arguments: Mapping[str, Any]) -> str:
    repository = repository_of(context.files.writable(arguments["paths"][0]).parent)
    if not (programs := own_programs(repository)):
        return ""
    context.require_owner(reason := f"git would run what its settings name: {', '.join(programs)}")
    return reason


@tool(risk="low", traced=True, needs_approval=True, concern=_concern, tags="git branch")
def commit_files(
    context: ToolContext,
    paths: Annotated[list[str], Field(min_length=1, max_length=200)],
    branch: Annotated[str, Field(pattern=r"^\w[\w.-]{0,60}$")],
    message: Annotated[str, Field(pattern=r"\S", max_length=5000)],
) -> dict[str, str]:
    """Commit these files, as they are now, to the branch meta-agent/BRANCH.

    The user's checkout, index and other branches stay as they are.
    """
    files = [context.files.writable(path) for path in paths]
    repository = repository_of(files[0].parent)
    for name, file in zip(paths, files, strict=True):
        if not file.is_relative_to(repository):
            raise InputError(f"paths: {name} is not in the repository of {paths[0]}")
        if file.exists():
            with context.files.open_unredacted(name) as opened:
                if secret_spans(opened.read(MAX_SCANNED_BYTES)):
                    raise RejectedError(f"{name} seems to hold a key: only a person can commit it")
            context.trace.read(file)
    full_name = f"meta-agent/{branch}"
    commit = commit_to_branch(repository, full_name, files, redact(message))
    return {"branch": full_name, "commit": commit}


TOOLSET = Toolset(
    lambda context: [] if context.parent or context.files.obstacle else [commit_files]
)
