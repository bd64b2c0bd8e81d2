"""A tool is a typed function."""

import inspect
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, get_type_hints

from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError, create_model

from meta_agent_ros.errors import InputError
from meta_agent_ros.llm.model import Image, ToolSpec
from meta_agent_ros.tools.checks import Checks
from meta_agent_ros.tools.context import ToolContext
from meta_agent_ros.tools.permissions import Risk
from meta_agent_ros.tools.text import as_data, as_text
from meta_agent_ros.validation.hooks import Hook
from meta_agent_ros.validation.verdict import Verdict

Concern = Callable[[ToolContext, Mapping[str, Any]], str]
"""Why a person must approve a call with these arguments, or empty."""


Status = Literal["ok", "invalid", "denied", "rejected", "error", "timeout", "interrupted"]


@dataclass(frozen=True)
class ToolResult:
    status: Status
    text: str  # what the model is told
    value: Any = None  # what the function returned, uncut
    verdicts: tuple[Verdict, ...] = ()
    ran: bool = False  # the function was entered, so it may have had its effect
    duration: float = 0.0
    provenance: str = ""  # the id of its record
    images: tuple[Image, ...] = ()
    summary: str = ""  # what a person is shown


@dataclass(frozen=True)
class ToolOutput:
    """A tool returns this to give people a summary, beside the content that the model gets."""

    content: Any
    summary: str


@dataclass(frozen=True)
class Tool:
    """Make one with `@tool`, or directly where the schema comes from elsewhere."""

    name: str
    description: str
    schema: Mapping[str, Any]
    parse: Callable[[Mapping[str, Any]], dict[str, Any]]  # raises InputError
    run: Callable[[ToolContext, dict[str, Any]], Any]
    risk: Risk = Risk.HIGH
    timeout: float = 60.0
    needs_approval: bool = False
    idempotent: bool = False  # running it twice does no more than running it once
    unconditional: bool = False  # no policy or hook may hold it up; for stopping
    traced: bool = False  # each call leaves a provenance record
    concern: Concern | None = None
    checks: tuple[Checks, ...] = ()
    hooks: tuple[Hook, ...] = ()
    result_schema: Mapping[str, Any] | None = None  # a result that does not fit it is rejected
    failures: tuple[str, ...] = ()  # how it typically fails, which the model is told
    tags: tuple[str, ...] = ()  # words of the jobs that it is for, by which it is offered

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", self.name):
            raise InputError(f"tool name {self.name!r}: use up to 64 letters, digits, _ and -")
        if not self.timeout > 0:
            raise InputError(f"tool {self.name}: the timeout must be above zero")
        if self.result_schema is not None:
            from jsonschema import Draft202012Validator, SchemaError

            try:
                Draft202012Validator.check_schema(dict(self.result_schema))
            except SchemaError as error:
                raise InputError(f"tool {self.name}: result_schema: {error.message}") from None

    @cached_property
    def spec(self) -> ToolSpec:
        lines = [self.description]
        if self.result_schema is not None:
            lines.append(f"It returns: {as_text(concise(self.result_schema))}")
        if self.failures:
            lines.append(f"Typical failures: {'; '.join(self.failures)}")
        return ToolSpec(self.name, "\n".join(lines), concise(self.schema))

    def misfit(self, result: Any) -> str:
        """How a result differs from the schema that was declared for it, or empty."""
        if self.result_schema is None:
            return ""
        from jsonschema import Draft202012Validator

        errors = Draft202012Validator(self.result_schema).iter_errors(as_data(result))
        return next((f"{error.json_path}: {error.message[:300]}" for error in errors), "")

    def stated(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """The arguments that differ from their defaults, as plain data."""
        known, given = self.schema.get("properties", {}), as_data(arguments)
        return {k: v for k, v in given.items() if v != known.get(k, {}).get("default", ...)}

    def stray_input(self, checks: Checks) -> str:
        """A check of a misspelt input would never run. This says so, or is empty."""
        known = self.schema.get("properties", {})
        stray = [name for name in checks.inputs if name.split(".")[0] not in known]
        return f"{self.name} has no input {stray[0]}; it has {', '.join(known)}" if stray else ""


def tool(
    *,
    risk: Risk | str,
    name: str = "",
    timeout: float = 60.0,
    needs_approval: bool = False,
    idempotent: bool = False,
    unconditional: bool = False,
    traced: bool = False,
    concern: Concern | None = None,
    result_schema: Mapping[str, Any] | type | None = None,
    failures: Iterable[str] = (),
    tags: Iterable[str] = (),
) -> Callable[[Callable[..., Any]], Tool]:
    """The function's annotations give the schema, and its docstring the description.

    `result_schema` is a JSON schema, or a type that pydantic can make one of.
    """
    returns = result_schema
    if not (returns is None or isinstance(returns, Mapping)):
        returns = TypeAdapter(returns).json_schema(mode="serialization")

    def build(function: Callable[..., Any]) -> Tool:
        title = name or function.__name__
        if inspect.iscoroutinefunction(function):
            raise InputError(f"tool {title}: must be a plain function, not async")
        hints = get_type_hints(function, include_extras=True)
        contexts = [key for key, hint in hints.items() if _is_context(hint)]
        fields: dict[str, Any] = {}
        for key, parameter in inspect.signature(function).parameters.items():
            named = parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)
            if key not in hints or not named:
                raise InputError(f"tool {title}: {key} must be a named parameter with a type")
            if key not in contexts:
                required = parameter.default is parameter.empty
                fields[key] = hints[key], ... if required else parameter.default
        config = ConfigDict(extra="forbid", allow_inf_nan=False)
        arguments = create_model(title, __config__=config, **fields)
        return Tool(
            name=title,
            description=inspect.getdoc(function) or title,
            schema=schema_of(arguments),
            parse=lambda given: dict(validated(arguments, given)),
            run=lambda context, given: function(**given, **dict.fromkeys(contexts, context)),
            risk=Risk(risk),
            timeout=timeout,
            needs_approval=needs_approval,
            idempotent=idempotent or risk == Risk.READ_ONLY,
            unconditional=unconditional,
            traced=traced,
            concern=concern,
            result_schema=returns,
            failures=(failures,) if isinstance(failures, str) else tuple(failures),
            tags=tuple(tags.split() if isinstance(tags, str) else tags),
        )

    return build


def _is_context(hint: Any) -> bool:
    return ToolContext in getattr(hint, "__mro__", ())


def concise(schema: Mapping[str, Any]) -> dict[str, Any]:
    """Without what costs tokens and tells a model nothing. Calls are still checked in full."""
    said = dict(schema)
    choices = [choice for choice in said.get("anyOf", ()) if choice != {"type": "null"}]
    if len(choices) == 1 and said.get("default", ...) is None:
        said = choices[0] | {key: value for key, value in said.items() if key != "anyOf"}
    said.pop("title", None)
    if said.get("default", ...) in (None, "", []):
        del said["default"]
    if said.get("additionalProperties") is False:
        del said["additionalProperties"]
    for key in "properties", "$defs":
        if key in said:
            said[key] = {n: concise(s) if isinstance(s, dict) else s for n, s in said[key].items()}
    return said


def schema_of(model: type[BaseModel]) -> dict[str, Any]:
    """Its JSON schema, without the titles, which cost tokens and say nothing new."""
    schema = model.model_json_schema()
    for part in schema, *schema.get("$defs", {}).values():
        part.pop("title", None)
        for field in part.get("properties", {}).values():
            field.pop("title", None)
            field.pop("maxLength", None)  # still checked; llama.cpp's grammars fail on long ones
    return schema


def validated(model: type[BaseModel], given: Mapping[str, Any]) -> Any:
    try:
        return model.model_validate(given)
    except ValidationError as error:
        problems = []
        for problem in error.errors()[:10]:
            cause = problem.get("ctx", {}).get("error", problem["msg"])
            problems.append(f"{'.'.join(map(str, problem['loc'])) or 'arguments'}: {cause}")
        raise InputError("; ".join(problems)) from None
