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
    #: Where a goal may work; the first is the default. With none, where the node started, unless
    #: that is your home folder
    workspaces: Paths = ()
    trust_network: bool = False  #: An answer over ROS counts as the owner's
    readable_paths: Paths = ()  #: Outside the workspace, such as a folder of bags
    protected_paths: Paths = ()  #: Never written
    hidden_paths: Paths = ()  #: Neither read nor written
    skill_paths: Paths = ()  #: More folders of skills
    private_hosts: Names = ()  #: Each a `host` or `host:port` that `web_fetch` may reach
    #: A command that holds more is killed. By default 3/4 of the machine's
    command_memory: Annotated[ByteSize, Field(ge=2**24)] | None = None
    #: The `services`, `actions` and `parameters` that the agent may use
    allowed: Annotated[AllowList, BeforeValidator(lambda given: given or {})] = AllowList()
    #: The `service` (`searxng` or `brave`), `url` and `key_variable` of `web_search`
    search: Search | None = None
    mcp_servers: dict[str, McpServer] = {}  #: By name, servers whose tools the agent may call
    checks: dict[str, Checks] = {}  #: By tool, bounds on its inputs and outputs
    #: The file of a policy for the session packet
    experience_policy: Annotated[Path, AfterValidator(_absolute)] | None = None

    def protecting(self, robot: Robot | None) -> Self:
        """With the files that the robot's limits were loaded from."""
        loaded = (robot.profile.urdf, robot.profile_path) if robot else ()
        files = (*loaded, self.experience_policy)
        paths = (*self.protected_paths, *(path.absolute() for path in files if path))
        return self.model_copy(update={"protected_paths": paths})
