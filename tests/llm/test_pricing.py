import random
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import genai_prices
import pytest
from genai_prices.data_snapshot import get_snapshot

from llm import price_table
from llm.model import ModelSpec
from llm.pricing import tariff_of
from llm.tariffs import Tariff
from llm.usage import Usage

SONNET = {"provider": "anthropic", "name": "claude-sonnet-4-5"}
DAY = date(2026, 11, 1)
NOON = datetime(2026, 11, 1, 12, tzinfo=UTC)


def tariff(**settings):
    return tariff_of(ModelSpec(**settings), DAY)


def any_usage(dice):
    total = dice.choice([1, 200_000, 200_001, 272_001, dice.randint(1, 900_000)])
    cached = dice.randint(0, total)
    written = dice.randint(0, total - cached)
    return Usage(total, cached, written, dice.randint(0, 30_000), dice.randint(0, written))


def test_a_long_call_is_billed_wholly_at_the_dearer_rates():
    sonnet = tariff(**SONNET)
    assert sonnet.cost(Usage(200_000, output_tokens=1_000)) == Decimal("0.615")
    assert sonnet.cost(Usage(700_000, output_tokens=1_000)) == Decimal("4.2225")


def test_writes_to_the_cache_are_billed_by_their_life():
    usage = Usage(100_000, 60_000, 30_000, 0, cache_write_1h_tokens=10_000)
    assert tariff(**SONNET).cost(usage) == Decimal("0.183")  # 0.03 + 0.018 + 0.075 + 0.06


def test_the_stored_rates_bill_every_listed_model_as_the_table_itself_does():
    dice, compared = random.Random(0), 0
    for seller in get_snapshot().providers:
        if seller.id not in ("anthropic", "openai", "google", "deepseek", "x-ai"):
            continue
        for entry in seller.models:
            listed = price_table.listed(seller.id, entry.id, DAY)
            stored = Tariff.model_validate(listed.model_dump(mode="json"))
            for service in sorted({band.service for band in stored.bands}):
                at, usage = NOON + timedelta(hours=dice.uniform(0, 2_400)), any_usage(dice)
                theirs = genai_prices.calc_price(
                    genai_prices.Usage(
                        input_tokens=usage.input_tokens,
                        cache_read_tokens=usage.cached_tokens,
                        cache_write_tokens=usage.cache_write_tokens,
                        cache_write_1h_tokens=usage.cache_write_1h_tokens,
                        output_tokens=usage.output_tokens,
                    ),
                    entry.id,
                    provider_id=seller.id,
                    genai_request_timestamp=at,
                    price_context={"service_tier": service, "speed": service},
                )
                ours = stored.band(usage.input_tokens, at, service).cost(usage)
                assert ours == round(theirs.total_price, 12), (entry.id, service)
                compared += 1
    assert compared > 200


@pytest.mark.parametrize(
    "settings",
    [
        SONNET,
        SONNET | {"price": {"input": 1, "output": 2}},
        {"provider": "deepseek", "name": "deepseek-v4-pro"},
        {"provider": "gemini", "name": "gemini-2.5-pro"},
        {"provider": "openai", "name": "gpt-5.4", "params": {"service_tier": "priority"}},
        {"provider": "openai", "name": "gpt-5.4", "params": {"service_tier": "flex"}},
    ],
)
def test_no_call_costs_more_than_its_reservation(settings):
    dice, rates = random.Random(1), tariff(**settings)
    for _ in range(300):
        usage, at = any_usage(dice), NOON + timedelta(hours=dice.uniform(0, 2_400))
        most = Usage(usage.input_tokens + dice.choice([0, 90_000]), 0, 0, usage.output_tokens)
        for service in (None, "default"):
            band = rates.band(usage.input_tokens, at, service)
            assert 0 < band.cost(usage) <= rates.most_cost(most)


def test_the_tier_that_served_a_call_counts_before_the_one_asked_for():
    fast = tariff(provider="openai", name="gpt-5", params={"service_tier": "priority"})
    assert fast.cost(Usage(1_000_000)) == Decimal("2.5")
    assert fast.cost(Usage(1_000_000, service="default")) == Decimal("1.25")


def test_a_bill_above_the_rates_gives_the_markup_for_later_reservations():
    rates = tariff(provider="openai", name="gpt-5")
    assert rates.markup(Usage(1_000_000, service="priority")) == 2
    assert rates.markup(Usage(1_000_000, reported_cost=Decimal(5))) == 4
    assert rates.markup(Usage(1_000_000, reported_cost=Decimal(1))) == 1


def test_a_reported_cost_comes_first_and_then_the_users_prices():
    own = tariff(**SONNET, price={"input": 1, "output": 2})
    assert own.cost(Usage(1_000_000, reported_cost=Decimal(7))) == 7
    assert own.cost(Usage(1_000_000)) == 1
    assert own.cost(Usage(1_000_000, reported_cost=Decimal(0))) == 1
    routed = tariff(provider="openrouter", name="anthropic/claude-sonnet-4.5")
    assert routed.cost(Usage(1_000_000, reported_cost=Decimal(0))) == 0


@pytest.mark.parametrize(
    ("settings", "rates"),
    [
        (SONNET, [2, 0.2, 2.5, 4, 9]),
        ({"name": "claude-of-ours", "base_url": "http://127.0.0.1:9/v1"}, [2, 2, 2.5, 4, 9]),
        ({"name": "m", "base_url": "http://127.0.0.1:9/v1"}, [2, 2, 2, 2, 9]),
    ],
)
def test_cache_rates_that_the_user_leaves_out_keep_their_proportions(settings, rates):
    own = tariff(**settings, price={"input": 2, "output": 9})
    assert list(own.band().rates.values()) == rates


@pytest.mark.parametrize(
    ("settings", "listed", "hosted"),
    [
        ({"name": "gpt-5", "base_url": "https://api.openai.com/v1"}, True, True),
        ({"name": "grok-4", "base_url": "https://api.x.ai/v1"}, True, True),
        ({"name": "grok-4", "base_url": "https://api.x.ai/v1", "provider": "openai"}, True, True),
        (SONNET | {"base_url": "http://127.0.0.1:9/v1"}, True, True),
        ({"name": "not-out-yet", "provider": "openai"}, False, True),
        ({"name": "gpt-5", "base_url": "https://llm.example.org/v1"}, False, True),
        ({"name": "gpt-5", "base_url": "http://10.0.0.7:8000/v1"}, False, False),
        ({"name": "gpt-5", "base_url": "http://gpu-box:8000/v1"}, False, False),
        ({"name": "gpt-5", "base_url": "https://llm.example.org/v1", "provider": "vllm"}, 0, 0),
    ],
)
def test_a_model_is_found_by_its_address_or_its_provider(settings, listed, hosted):
    found = tariff(**settings)
    assert (bool(found.bands), found.hosted) == (listed, hosted)
