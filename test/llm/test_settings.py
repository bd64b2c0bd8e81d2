"""Choosing a model sends nothing: these tests only look at what was chosen."""

import typing

import pytest

from meta_agent_ros.errors import InputError
from meta_agent_ros.llm.catalog import Catalog
from meta_agent_ros.llm.model import Usage
from meta_agent_ros.llm.settings import ModelSettings, choose_endpoints

KEYS = ["DEEPSEEK_API_KEY", "QWEN_API_KEY", "ANTHROPIC_API_KEY", "OPENAI_API_KEY"]


def choose(environ, fallback=None, **settings):
    return choose_endpoints(ModelSettings(**settings), fallback, Catalog().over_shipped(), environ)


@pytest.mark.parametrize("first", range(len(KEYS)))
def test_keys_are_tried_in_order_and_empty_ones_skipped(first):
    environ = dict.fromkeys(KEYS, " ") | {key: key.lower() for key in KEYS[first:]}
    (endpoint,) = choose(environ)
    assert endpoint.api_key == KEYS[first].lower()
    assert endpoint.api_key not in repr(endpoint)


def test_every_default_model_has_a_price():
    providers = Catalog().over_shipped().providers
    for name in (name for name, provider in providers.items() if provider.model):
        (endpoint,) = choose({}, provider=name, api_key="k")
        fresh, cached = (endpoint.cost(Usage(**{kind: 1000})) for kind in ("input", "cache_read"))
        assert 0 < cached < fresh < endpoint.cost(Usage(output=1000)) < 0.1, name


def test_with_no_model_the_error_says_how_to_set_one():
    with pytest.raises(InputError, match=r"DEEPSEEK_API_KEY.*META_AGENT_BASE_URL"):
        choose({})


def test_fallback_at_another_vendor_uses_its_own_key_and_thinking():
    fallback = ModelSettings(provider="anthropic", name="claude-haiku-4-5", thinking=2048)
    _, spare = choose({KEYS[0]: "first", KEYS[2]: "second"}, fallback)
    assert (spare.api_key, spare.thinking, spare.thinking_budget) == ("second", "budget", 2048)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"provider": "antropic"}, "unknown provider"),
        ({"provider": "Anthropic"}, "set ANTHROPIC_API_KEY"),
        ({"api_key": "k"}, "not whose"),
        ({"base_url": "localhost:8080", "name": "m"}, "must be like http"),
        ({"base_url": "http://localhost:8080/v1"}, "name the model"),
        ({"provider": "qwen", "api_key": "k", "thinking": 64000}, "below max_output_tokens"),
        ({"provider": "qwen", "api_key": "k\u200b"}, "copy it again"),
    ],
)
def test_wrong_settings_are_explained(settings, cause):
    with pytest.raises(InputError, match=cause):
        choose({}, **settings)


def test_shipped_models_are_known_to_the_installed_sdks():
    from anthropic.types import Model
    from openai.types import ChatModel

    known = {*typing.get_args(typing.get_args(Model)[0]), *typing.get_args(ChatModel)}
    ours = {name for name in Catalog().over_shipped().models if name.startswith(("claude", "gpt"))}
    assert ours and ours <= known
