"""The agent's settings: a file, and patches to it for one task."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from meta_agent_ros.documents import Document, load_document, lower_keys, parse_document
from meta_agent_ros.errors import InputError
from meta_agent_ros.hardware.profile.fields import AnyCase
from meta_agent_ros.llm.catalog import Catalog, ModelFacts, Provider
from meta_agent_ros.llm.client import ModelClient
from meta_agent_ros.llm.settings import ModelSettings
from meta_agent_ros.tools.permissions import Permissions, Timeout
from meta_agent_ros.tools.settings import ToolSettings

CONFIG_VARIABLE = "META_AGENT_CONFIG"
MAX_PATCH_CHARS = 2**16

Count = Annotated[int, Field(ge=1, strict=True)]


class TaskConfig(Permissions):
    """What may be set for one task, and changed while it runs."""

    #: `always` or `never` takes the choice from the model
    planning: Annotated[Literal["auto", "always", "never"], AnyCase] = "auto"
    max_turns: Count = 100  #: Model calls of any purpose
    max_steps: Annotated[Count, Field(le=200)] = 20  #: A retry counts as a step
    max_step_turns: Count = 12  #: Model calls in one step
    max_corrections: Annotated[int, Field(ge=0, strict=True)] = 3  #: Retries and revisions
    #: US dollars. The call that passes it is the last
    max_cost: Annotated[float, Field(gt=0)] | None = None
    task_timeout: Timeout = 3600.0  #: Of the whole task
    model_timeout: Timeout = 600.0  #: Of one call, with its retries and its fallback
    audit_interval: Count = 3  #: Steps between audits
    audit: bool = True  #: Review the progress, and the acceptance criteria
    reflection: bool = True  #: Review a failed step
    correction: bool = True  #: A review may revise the plan
    experience: bool = True  #: Read and write records
    allow_new_steps: bool = True  #: A revision may add steps
    skip_failed_steps: bool = False  #: And those that depend on them
    best_effort: bool = True  #: Report a job half done as `partial`
    first_request_tokens: Count = 3000  #: As many tools are offered at first as fit in this
    fail_on_sink_error: bool = False  #: An event sink that raises brakes and fails the task

    @property
    def permissions(self) -> Permissions:
        if self.experience:
            return self
        disabled = (*self.disabled_tools, "search_experience", "record_experience")
        return self.model_copy(update={"disabled_tools": disabled})

    def patched(self, patch: Mapping[str, Any]) -> "TaskConfig":
        changes = lower_keys(dict(patch))
        # Otherwise whoever can send a goal could have a key sent to an address of their choice.
        if fixed := changes.keys() & (AgentConfig.model_fields.keys() - TaskConfig.model_fields):
            raise InputError(f"config: {min(fixed)} can only be set when the agent starts")
        own = {name: getattr(self, name) for name in TaskConfig.model_fields}
        return Document("config", own | changes).validate(TaskConfig)


class AgentConfig(TaskConfig, ToolSettings):
    model: ModelSettings = ModelSettings()
    fallback: ModelSettings | None = None
    providers: dict[str, Provider] = {}
    models: dict[str, ModelFacts] = {}

    def model_client(self) -> ModelClient:
        catalog = Catalog(providers=self.providers, models=self.models)
        return ModelClient(self.model, self.fallback, catalog=catalog)


def load_config(path: Path | str | None = None) -> AgentConfig:
    """The file given, or else the one that META_AGENT_CONFIG names, or else the defaults."""
    path = path or os.environ.get(CONFIG_VARIABLE)
    if not path:
        return AgentConfig()
    path = Path(path).expanduser().absolute()
    config = load_document(path).validate(AgentConfig)
    # It holds the agent's own permissions, and perhaps a key.
    return config.model_copy(update={"hidden_paths": (*config.hidden_paths, path)})


def parse_patch(text: str) -> dict[str, Any]:
    """Settings written as YAML or JSON."""
    if len(text) > MAX_PATCH_CHARS:
        raise InputError(f"config: longer than {MAX_PATCH_CHARS:,} characters")
    data = parse_document(text, "config").data if text.strip() else {}
    if not isinstance(data, dict):
        raise InputError("config: expected keys and values, such as {max_turns: 50}")
    return data
