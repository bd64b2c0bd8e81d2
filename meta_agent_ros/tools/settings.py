"""What the tools may reach. It is fixed when the agent starts: no goal or patch changes it."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, ByteSize, Field, SecretStr, model_validator

from meta_agent_ros.documents import Section
from meta_agent_ros.hardware.profile.fields import AnyCase
from meta_agent_ros.robot.protocol import Robot
from meta_agent_ros.tools.allowed import AllowList
from meta_agent_ros.tools.checks import Checks
from meta_agent_ros.tools.permissions import Names


def _absolute(path: Path) -> Path:
    if not (path := path.expanduser()).is_absolute():
        raise ValueError(f"{path} must begin with / or ~")
    return path


def _written(value: object) -> object:
    """YAML reads 80 and true as a number and a flag, but a program is given text."""
    return str(value).lower() if isinstance(value, int | float) else value


Paths = Annotated[
    tuple[Annotated[Path, AfterValidator(_absolute)], ...],
    BeforeValidator(lambda value: [value] if isinstance(value, str | Path) else value),
]
Text = Annotated[str, BeforeValidator(_written)]
Url = Annotated[str, Field(pattern=r"^https?://")]


class Search(Section):
    service: Annotated[Literal["searxng", "brave"], AnyCase]
    url: Url
    key_variable: str = ""


class McpServer(Section):
    """Either a program to start, or the address of a Streamable HTTP server."""

    command: str = ""
    args: tuple[Text, ...] = ()
    env: dict[str, Annotated[SecretStr, BeforeValidator(_written)]] = {}
    pass_variables: Names = ()  # of the agent's environment, such as the server's own key
    url: Url | None = None
    key_variable: str = ""  # holds its bearer token

    @model_validator(mode="after")
    def _one_transport(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("give either command or url")
        return self


class ToolSettings(Section):
    workspaces: Paths = ()  # where a goal sent to the node may work; by default, where it started
    trust_network: bool = False  # an answer over ROS counts as the owner's
    readable_paths: Paths = ()  # outside the workspace, such as a folder of bags
    protected_paths: Paths = ()  # never written
    hidden_paths: Paths = ()  # neither read nor written
    skill_paths: Paths = ()
    private_hosts: Names = ()  # each a host, or host:port, that web_fetch may reach
    command_memory: Annotated[ByteSize, Field(ge=2**24)] | None = None  # None is 3/4 of all
    allowed: Annotated[AllowList, BeforeValidator(lambda given: given or {})] = AllowList()
    search: Search | None = None
    mcp_servers: dict[str, McpServer] = {}
    checks: dict[str, Checks] = {}  # by tool
    experience_policy: Annotated[Path, AfterValidator(_absolute)] | None = None

    def protecting(self, robot: Robot | None) -> Self:
        """With the files that the robot's limits were loaded from."""
        loaded = (robot.profile.urdf, robot.profile_path) if robot else ()
        files = (*loaded, self.experience_policy)
        paths = (*self.protected_paths, *(path.absolute() for path in files if path))
        return self.model_copy(update={"protected_paths": paths})
