"""Chooses a model from settings and the environment."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from pydantic import Field, SecretStr, field_validator

from meta_agent_ros.documents import Section
from meta_agent_ros.errors import InputError
from meta_agent_ros.llm.catalog import (
    Catalog,
    Effort,
    ModelFacts,
    Price,
    Provider,
    ThinkingStyle,
    Tokens,
    listed_cost,
)
from meta_agent_ros.llm.model import Usage

MIN_THINKING_BUDGET = 1024
DEFAULT_THINKING_BUDGET = 8192
VARIABLES = {
    "provider": "META_AGENT_PROVIDER",
    "name": "META_AGENT_MODEL",
    "base_url": "META_AGENT_BASE_URL",
    "api_key": "META_AGENT_API_KEY",
}


class NoModelError(InputError):
    """Nothing says which model to use."""


class ModelSettings(Section):
    provider: str = ""  #: Or `--provider`, `META_AGENT_PROVIDER`. By default, from your keys
    name: str = ""  #: Or `--model`, `META_AGENT_MODEL`
    base_url: str = ""  #: Or `--base-url`, `META_AGENT_BASE_URL`
    api_key: SecretStr | None = None  #: Or `META_AGENT_API_KEY`
    #: Or `--thinking`: `adaptive`, `off` (the fallback's default), or a budget of 1024 tokens or
    #: more
    thinking: Literal["adaptive", "off"] | int | None = None
    effort: Effort | None = None  #: `low`, `medium`, `high`, `xhigh` or `max`
    context_window: Tokens | None = None  #: 32,768 for `compatible`
    max_output_tokens: Tokens | None = None  #: At most a quarter of the window
    retries: Annotated[int, Field(ge=0, le=10)] = 2  #: By the vendor's SDK
    #: Whether it takes them. A request whose image is refused is sent again without
    images: bool | None = None

    @field_validator("thinking", mode="before")
    @classmethod
    def _known_thinking(cls, value: Any) -> Any:
        word = str(value).strip().lower()
        if value is None or word in ("adaptive", "on", "true", "off", "false"):
            return None if value is None else "off" if word in ("off", "false") else "adaptive"
        if word.isdecimal() and int(word) >= MIN_THINKING_BUDGET:
            return int(word)
        raise ValueError(f"expected adaptive, off or at least {MIN_THINKING_BUDGET} tokens")


@dataclass(frozen=True)
class Endpoint:
    """One model at one address, with nothing left to decide."""

    provider: Provider
    model: str
    base_url: str
    api_key: str = field(repr=False)
    thinking: ThinkingStyle
    thinking_budget: int
    effort: Effort | None
    context_window: int
    max_output_tokens: int
    retries: int
    price: Price | None
    images: bool = True
    listed: bool = True  # the table knows what the model takes

    def cost(self, usage: Usage) -> float | None:
        if self.price:
            return self.price.of(usage)
        vendor = self.provider.priced_as
        return listed_cost(vendor, self.model, usage) if vendor else None


def choose_endpoints(
    primary: ModelSettings,
    fallback: ModelSettings | None,
    catalog: Catalog,
    environ: Mapping[str, str],
) -> list[Endpoint]:
    """The model, then its fallback. One that names no other place is at the same address."""
    given: dict[str, Any] = {
        key: value
        for key, variable in VARIABLES.items()
        if (value := environ.get(variable, "").strip()) and not getattr(primary, key)
    }
    primary = ModelSettings.model_validate(dict(primary) | given)
    endpoints = [_resolve(primary, "adaptive", catalog, environ)]
    if fallback:
        if not (fallback.provider or fallback.base_url):
            place = {"provider": primary.provider, "base_url": primary.base_url}
            key = fallback.api_key or primary.api_key
            fallback = fallback.model_copy(update={**place, "api_key": key})
        endpoints.append(_resolve(fallback, "off", catalog, environ))
    return endpoints


def _resolve(
    settings: ModelSettings, thinking: str | int, catalog: Catalog, environ: Mapping[str, str]
) -> Endpoint:
    name = _provider_name(settings, catalog, environ)
    provider = catalog.providers[name]
    explicit = settings.api_key.get_secret_value() if settings.api_key else ""
    key = (explicit or environ.get(provider.key_variable, "")).strip()
    if provider.key_variable and not key:
        raise InputError(f"provider {name} needs a key: set {provider.key_variable}")
    if not (key.isascii() and key.isprintable()):
        raise InputError(f"the key for {name} holds a character that no key has; copy it again")
    model, base_url = settings.name or provider.model, settings.base_url or provider.base_url
    if not model:
        raise InputError(f"name the model: set {VARIABLES['name']}, or pass --model")
    if not _is_web_address(base_url):
        raise InputError(
            f"the base URL of {name} must be like http://localhost:8080/v1:"
            f" set {VARIABLES['base_url']}, or pass --base-url"
        )
    facts = catalog.models.get(model, ModelFacts())
    window = settings.context_window or facts.context_window or provider.context_window
    output = settings.max_output_tokens or min(provider.max_output_tokens, window // 4)
    if output >= window:
        raise InputError(f"max_output_tokens {output} must be below context_window {window}")
    thinking = settings.thinking or thinking
    if isinstance(thinking, int) and thinking >= output:
        raise InputError(f"thinking {thinking} must be below max_output_tokens {output}")
    budget = thinking if isinstance(thinking, int) else min(DEFAULT_THINKING_BUDGET, output // 2)
    styles = facts.thinking_styles or provider.thinking_styles
    wanted = "budget" if isinstance(thinking, int) else thinking
    style = next((s for s in styles if s == wanted), styles[0])
    if style == "budget" and budget < MIN_THINKING_BUDGET:
        style = "off"
    # A model that always thinks comes nearest to "off" at the lowest effort.
    effort = "low" if wanted == "off" else settings.effort or provider.effort
    return Endpoint(
        provider=provider,
        model=model,
        base_url=base_url,
        api_key=key,
        thinking=style,
        thinking_budget=budget,
        effort=effort,
        context_window=window,
        max_output_tokens=output,
        retries=settings.retries,
        price=facts.price,
        listed=model in catalog.models,
        images=next(s for s in (settings.images, facts.images, provider.images) if s is not None),
    )


def _provider_name(settings: ModelSettings, catalog: Catalog, environ: Mapping[str, str]) -> str:
    if settings.provider:
        name = settings.provider if settings.provider in catalog.providers else ""
        name = name or settings.provider.lower()
        if name not in catalog.providers:
            raise InputError(f"unknown provider {name!r}; expected {', '.join(catalog.providers)}")
        return name
    if settings.base_url:  # a vendor's key is never sent to an address that was not meant for it
        address = settings.base_url.rstrip("/").replace("//127.0.0.1:", "//localhost:")
        known = (n for n in ("gemini", "ollama") if catalog.providers[n].base_url == address)
        return next(known, "compatible")
    if settings.api_key:
        raise InputError("a key is set, but not whose it is: set a provider or a base URL too")
    for name, provider in catalog.providers.items():
        if environ.get(provider.key_variable, "").strip():
            return name
    keys = dict.fromkeys(p.key_variable for p in catalog.providers.values() if p.key_variable)
    raise NoModelError(
        f"no model is set. Set one of {', '.join(keys)}; or, for a server such as llama.cpp,"
        f" Ollama or vLLM, set {VARIABLES['base_url']} and {VARIABLES['name']}"
    )


def _is_web_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
