"""A provider's name fills in a model's settings, and the wires write them in their own ways."""

import json

import pytest

from inputs.faults import InputError
from inputs.schemas import validate
from llm.model import ModelSpec
from llm.providers import PROVIDERS
from llm.providers.anthropic import thinks_adaptively
from llm.wires import breakpoints, open_wire

HERE = "http://127.0.0.1:9/v1"


def model(**given):
    return validate(ModelSpec, {"name": "m"} | given)


def sent(conversation="one", **given):
    wire = open_wire(model(**given), [], conversation)
    return json.loads(wire.body([json.dumps(wire.user("Hello"))]))


def test_a_provider_fills_in_the_rest():
    claude = model(provider=" Anthropic", name="claude-sonnet-4-5")
    assert (claude.provider, claude.api) == ("anthropic", "messages")
    assert claude.base_url == "https://api.anthropic.com/v1"
    assert (claude.api_key_env, claude.context_window) == ("ANTHROPIC_API_KEY", 200_000)


def test_a_window_that_the_table_lacks_comes_from_the_profile():
    assert model(provider="gemini", name="gemini-3.1-pro-preview").context_window == 1_048_576


def test_each_filled_setting_can_be_overridden():
    own = {"base_url": HERE, "api": "chat", "api_key_env": "MINE", "context_window": 50_000}
    own |= {"max_output_tokens": 100}
    assert (
        model(provider="anthropic", name="claude-sonnet-4-5", **own).model_dump().items()
        >= own.items()
    )


@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_stored_model_stays_as_it_is(provider):
    stored = model(provider=provider, base_url=HERE, api_key_env=None).model_dump(mode="json")
    assert ModelSpec.model_validate(stored).model_dump(mode="json") == stored


@pytest.mark.parametrize(
    ("provider", "address", "variable"),
    [
        ("openai", "https://eu.api.openai.com/v1", "OPENAI_API_KEY"),
        ("openai", HERE, "OPENAI_API_KEY"),
        ("openai", "https://gateway.example/v1", None),
        ("openai", "https://api.openai.com.example/v1", None),
        ("azure", "https://lab.openai.azure.com/openai/v1", "AZURE_OPENAI_API_KEY"),
        (None, "https://api.openai.com/v1", None),
    ],
)
def test_a_providers_key_goes_to_no_stranger_unasked(provider, address, variable):
    assert model(provider=provider, base_url=address).api_key_env == variable


@pytest.mark.parametrize(
    ("given", "room"),
    [
        ({"base_url": HERE}, False),
        ({"base_url": HERE, "reasoning": "high"}, True),
        ({"base_url": HERE, "params": {"reasoning_effort": "low"}}, True),
        ({"provider": "vllm", "name": "Qwen/Qwen3-32B"}, True),
        ({"provider": "vllm", "name": "Qwen/Qwen3-32B", "reasoning": "none"}, False),
        ({"provider": "openai", "name": "gpt-5"}, True),
        ({"provider": "openai", "name": "gpt-4o"}, False),
        ({"base_url": "https://api.openai.com/v1", "name": "o3"}, True),
        ({"provider": "gemini", "name": "gemini-2.5-pro"}, True),
    ],
)
def test_a_reasoning_model_has_room_to_think(given, room):
    assert (model(**given).output_limit >= 25_000) is room


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"provider": "antropic", "base_url": HERE}, "provider: must be one of openai, anthropic"),
        ({"provider": "azure"}, "base_url"),
        ({"provider": "openai", "base_url": "http://["}, "base_url: must be an http"),
        ({"provider": ["openai"], "base_url": 3, "name": 4}, "provider"),
        ({"provider": "openai", "reasoning": "lots"}, "reasoning"),
        (
            {"provider": "openai", "reasoning": "low", "params": {"reasoning_effort": "high"}},
            "both",
        ),
    ],
)
def test_bad_settings_are_named(given, words):
    with pytest.raises(InputError, match=words):
        model(**given)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"base_url": HERE}, {"reasoning_effort": "high"}),
        ({"provider": "openai"}, {"reasoning": {"effort": "high"}}),
        (
            {"provider": "openai", "params": {"reasoning": {"summary": "auto"}}},
            {"reasoning": {"effort": "high", "summary": "auto"}},
        ),
        ({"provider": "openrouter"}, {"reasoning": {"effort": "high"}}),
        ({"provider": "deepseek"}, {"thinking": {"type": "enabled"}, "reasoning_effort": "high"}),
        ({"provider": "sglang"}, {"chat_template_kwargs": {"enable_thinking": True}}),
        (
            {"provider": "anthropic", "name": "claude-sonnet-4-5"},
            {"thinking": {"type": "enabled", "budget_tokens": 19_200}, "max_tokens": 32_000},
        ),
        ({"provider": "anthropic", "name": "claude-opus-5"}, {"output_config": {"effort": "high"}}),
    ],
)
def test_reasoning_is_written_in_each_wires_way(given, expected):
    assert sent(reasoning="high", **given).items() >= expected.items()
    assert not {"thinking", "reasoning_effort", "output_config"} & sent(**given).keys()


def test_claude_thinks_adaptively_from_version_4_6():
    earlier = ["claude-3-7-sonnet-latest", "claude-sonnet-4-20250514", "claude-opus-4-1"]
    earlier += ["claude-haiku-4-5-20251001", "anthropic/claude-opus-4.5", "qwen3"]
    later = [
        "claude-opus-4-6",
        "anthropic/claude-sonnet-4.6",
        "claude-opus-4-8",
        "claude-fable-5-1",
    ]
    assert [name for name in earlier + later if thinks_adaptively(name)] == later


@pytest.mark.parametrize("api", ["chat", "responses"])
def test_openai_is_told_which_conversation_a_request_belongs_to(api):
    assert sent("mine", provider="openai", api=api)["prompt_cache_key"] == "mine"


def test_claude_is_asked_to_cache_through_openrouter():
    assert "cache_control" in sent(provider="openrouter", name="anthropic/claude-opus-5")
    assert "cache_control" not in sent(provider="openrouter", name="openai/gpt-5")


def test_a_conversation_that_was_once_too_slow_for_the_cache_pays_for_an_hour(monkeypatch):
    moments = iter([0, 200, 600, 601])
    wire = open_wire(model(provider="anthropic"), [], "one")
    with monkeypatch.context() as patched:
        patched.setattr(breakpoints, "monotonic", lambda: next(moments))
        bodies = [json.loads(wire.body([json.dumps(wire.user("Hello"))])) for _ in range(4)]
    marks = [body["messages"][0]["content"][0]["cache_control"] for body in bodies]
    assert [mark.get("ttl") for mark in marks] == [None, None, "1h", "1h"]
