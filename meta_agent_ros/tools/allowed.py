"""The services, actions and parameters that the settings file lets the agent use."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field, model_validator

from meta_agent_ros.documents import Section
from meta_agent_ros.hardware.profile.fields import RosName


class Allowed(Section):
    """A service or an action, written as its name or as `{name: ..., approval: false}`."""

    name: RosName
    approval: bool = True  # a person approves each use

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, data: Any) -> Any:
        return {"name": data} if isinstance(data, str) else data


class AllowedParameter(Section):
    node: RosName
    name: Annotated[str, Field(min_length=1)]
    approval: bool = True


def _one_or_more(value: Any) -> Any:
    return () if value is None else value if isinstance(value, list | tuple) else [value]


class AllowList(Section):
    services: Annotated[tuple[Allowed, ...], BeforeValidator(_one_or_more)] = ()
    actions: Annotated[tuple[Allowed, ...], BeforeValidator(_one_or_more)] = ()
    parameters: Annotated[tuple[AllowedParameter, ...], BeforeValidator(_one_or_more)] = ()
