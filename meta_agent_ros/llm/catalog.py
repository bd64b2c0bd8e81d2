"""The table of vendors, models and prices."""

from functools import cache
from typing import Annotated, Literal

from pydantic import Field

from meta_agent_ros.documents import Section, load_document
from meta_agent_ros.llm.model import Usage
from meta_agent_ros.share import share_dir

ThinkingStyle = Literal["adaptive", "budget", "off"]
Effort = Literal["low", "medium", "high", "xhigh", "max"]
Dollars = Annotated[float, Field(ge=0)]
Tokens = Annotated[int, Field(gt=0)]
Styles = Annotated[tuple[ThinkingStyle, ...], Field(min_length=1)]


class Price(Section):
    """US dollars for a million tokens. Cached tokens cost as much as input unless stated."""

    input: Dollars
    output: Dollars
    cache_read: Dollars | None = None
    cache_write: Dollars | None = None

    def of(self, usage: Usage) -> float:
        read = self.input if self.cache_read is None else self.cache_read
        write = self.input if self.cache_write is None else self.cache_write
        cached = usage.cache_read * read + usage.cache_write * write
        return (usage.input * self.input + usage.output * self.output + cached) / 1e6


def listed_cost(vendor: str, model: str, usage: Usage) -> float | None:
    """By the prices that genai-prices ships, with their tiers and dates. None if it has none."""
    import genai_prices

    tokens = genai_prices.Usage(
        input_tokens=usage.input + usage.cache_read + usage.cache_write,
        cache_read_tokens=usage.cache_read,
        cache_write_tokens=usage.cache_write,
        output_tokens=usage.output,
    )
    try:
        return float(genai_prices.calc_price(tokens, model, provider_id=vendor).total_price)
    except LookupError:
        return None


class Provider(Section):
    api: Literal["messages", "chat", "responses"]  #: `messages`, `chat` or `responses`
    base_url: str = ""  #: Its address
    key_variable: str = ""  #: That holds its key
    model: str = ""  #: Its default
    #: On `chat`: `deepseek`, `qwen`, `template`, `gemini`, `ollama` or `none`. It also brings that
    #: server's other quirks
    thinking_switch: Literal["deepseek", "qwen", "template", "gemini", "ollama", "none"] = "none"
    #: That it accepts. Any other becomes the first
    thinking_styles: Styles = ("adaptive", "budget", "off")
    effort: Effort | None = None  #: Its default
    context_window: Tokens = 128_000  #: Its default
    max_output_tokens: Tokens = 32_000  #: Its default
    images: bool = True  #: Its default
    priced_as: str = ""  #: The vendor's id in `genai-prices`
    #: On `messages`: the beta header that lets a thinking budget span tool calls
    budget_beta: str = ""


class ModelFacts(Section):
    """What is not stated is as for the provider."""

    context_window: Tokens | None = None
    thinking_styles: Styles | None = None
    price: Price | None = None
    images: bool | None = None


class Catalog(Section):
    providers: dict[str, Provider] = {}
    models: dict[str, ModelFacts] = {}

    def over_shipped(self) -> "Catalog":
        """The shipped table, with this one's entries added and its stated facts preferred."""
        shipped = _shipped()
        models = dict(shipped.models)
        for name, facts in self.models.items():
            stated = {key: value for key, value in facts if value is not None}
            models[name] = models.get(name, facts).model_copy(update=stated)
        return Catalog(providers=shipped.providers | self.providers, models=models)


@cache
def _shipped() -> Catalog:
    return load_document(share_dir() / "config" / "models.yaml").validate(Catalog)
