from decimal import Decimal

import pytest

from llm.usage import Usage, usage_of

ANTHROPIC = {"cache_read_input_tokens": 90_000, "cache_creation_input_tokens": 4_000}
DETAILS = {"cached_tokens": 90_000, "cache_write_tokens": 4_000}
CHAT = {"prompt_tokens": 94_012, "completion_tokens": 50, "total_tokens": 94_062}
CHAT_APART = {"prompt_tokens": 12, "completion_tokens": 50, "total_tokens": 62}
SHAPES = {
    "messages": {"input_tokens": 12, "output_tokens": 50, **ANTHROPIC},
    "responses": {"input_tokens": 94_012, "output_tokens": 50, "input_tokens_details": DETAILS},
    "openrouter": CHAT | {"prompt_tokens_details": DETAILS},
    "litellm": CHAT | ANTHROPIC | {"prompt_tokens_details": {"cached_tokens": 90_000}},
    "litellm with no details": CHAT | ANTHROPIC,
    "chat that counts apart": CHAT_APART | ANTHROPIC,
    "chat that counts apart, in its total": CHAT_APART | ANTHROPIC | {"total_tokens": 94_062},
    "chat that counts apart, with details": CHAT_APART
    | ANTHROPIC
    | {"prompt_tokens_details": {"cached_tokens": 90_000}},
    "both names": CHAT | ANTHROPIC | {"input_tokens": 12, "output_tokens": 50},
    "chat's names as 0": {"prompt_tokens": 0, "input_tokens": 12, "output_tokens": 50, **ANTHROPIC},
}


@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_of_one_usage_reads_alike(shape):
    assert usage_of(SHAPES[shape]) == Usage(94_012, 90_000, 4_000, 50)


def test_anthropics_fresh_input_may_be_more_than_its_cached():
    usage = {"input_tokens": 900, "cache_read_input_tokens": 100, "output_tokens": 5}
    assert usage_of(usage) == Usage(1_000, 100, 0, 5)
    in_chat = {"prompt_tokens": 900, "completion_tokens": 5, "cache_read_input_tokens": 100}
    assert usage_of(in_chat | {"total_tokens": 1_005}) == Usage(1_000, 100, 0, 5)
    assert usage_of(in_chat | {"total_tokens": 905}) == Usage(900, 100, 0, 5)


def test_writes_for_an_hour_are_told_apart():
    lives = {"ephemeral_5m_input_tokens": 1_000, "ephemeral_1h_input_tokens": 3_000}
    usage = usage_of(SHAPES["messages"] | {"cache_creation": lives})
    assert list(usage.by_rate.values()) == [12, 90_000, 1_000, 3_000, 50]


def test_deepseeks_hits_and_geminis_thinking_are_counted():
    assert usage_of(CHAT | {"prompt_cache_hit_tokens": 7}).cached_tokens == 7
    assert usage_of(CHAT | {"total_tokens": 95_012}).output_tokens == 1_000


@pytest.mark.parametrize(
    ("fields", "dollars"),
    [
        ({"cost": 0.5, "is_byok": False, "cost_details": {"upstream_inference_cost": 0.5}}, "0.5"),
        ({"cost": 0.1, "is_byok": True, "cost_details": {"upstream_inference_cost": 2}}, "2.1"),
        ({"cost": 0.95, "cost_details": {"upstream_inference_cost": 19}}, "19.95"),
        ({"cost": 0}, "0"),
        ({"cost": {"total_cost": 0.25}}, "0.25"),
        ({"estimated_cost": 0.003}, "0.003"),
        ({"cost_in_usd_ticks": 37_756_000}, "0.0037756"),
        *(({"cost": bad}, None) for bad in (-1, "1", True, None, float("nan"), 1e30, 10**400)),
    ],
)
def test_a_reported_cost_is_read(fields, dollars):
    assert usage_of(CHAT | fields).reported_cost == (dollars and Decimal(dollars))


@pytest.mark.parametrize("usage", [None, [], {}, {"prompt_tokens": "9"}, {"input_tokens": -1}])
def test_a_usage_that_counts_no_input_is_none(usage):
    assert usage_of(usage) is None
