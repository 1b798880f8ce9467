import pytest

from llm.providers import PROVIDERS
from teams.models import SavedModel

KEY = "sk-very-secret"
ADDRESS = "http://127.0.0.1:9/v1"
TYPED = {"name": "m", "base_url": ADDRESS, "key": KEY, "price.input": "0.25", "price.output": "2"}


@pytest.fixture
def saved(browser):
    browser.post("/models/new", TYPED | {"params": '{"temperature": 0.7}'})
    return SavedModel.objects.get()


def test_a_key_never_comes_back_to_a_page(browser, saved):
    assert saved.key_for(ADDRESS) == KEY
    refused = browser.post("/models/new", TYPED | {"context_window": "5"})
    assert refused.status_code == 422
    for response in (refused, *map(browser.get, ["/models", f"/models/{saved.pk}", "/launch"])):
        assert KEY not in response.text
        assert saved.sealed_key not in response.text


def test_saving_the_form_untouched_changes_nothing(browser, saved, form_values):
    address = f"/models/{saved.pk}"
    assert browser.post(address, form_values(browser.get(address))).status_code == 302
    again = SavedModel.objects.get()
    assert (again.label, again.config, again.key_for(ADDRESS)) == ("m", saved.config, KEY)


def test_a_new_address_needs_the_key_again(browser, saved):
    moved = TYPED | {"base_url": "http://127.0.0.1:10/v1", "key": ""}
    assert "Must be entered again" in browser.post(f"/models/{saved.pk}", moved).text
    assert SavedModel.objects.get().spec.base_url == ADDRESS
    browser.post(f"/models/{saved.pk}", moved | {"forget_key": "on"})
    assert SavedModel.objects.get().sealed_key == ""


@pytest.mark.parametrize(
    ("field", "text"),
    [("base_url", "localhost"), ("price.output", ""), ("params", "{oops"), ("label", "a\0b")],
)
def test_a_fault_marks_its_field_and_nothing_is_saved(browser, field, text):
    response = browser.post("/models/new", TYPED | {field: text})
    assert f'aria-describedby="about-{field}" aria-invalid="true"' in response.text
    assert not SavedModel.objects.exists()


def test_a_model_in_use_is_not_removed(browser, saved, store):
    store((1, 1), model="m")
    assert "in use" in browser.post(f"/models/{saved.pk}/remove", follow=True).text
    assert SavedModel.objects.get().listed


def test_every_setting_of_a_self_hosted_model_survives_the_form(browser, form_values):
    typed = {"name": "m", "base_url": ADDRESS, "api": "responses", "tool_calls": "json"}
    typed |= {"max_concurrent_calls": "8", "timeout": "1m 30s", "price.per_agent_hour": "0.4"}
    listing = browser.post("/models/new", typed, follow=True).text
    assert "$0.4 per agent-hour" in listing
    assert "per million tokens" not in listing
    model = SavedModel.objects.get()
    assert (model.spec.timeout, model.spec.max_concurrent_calls) == (90, 8)
    assert form_values(browser.get(f"/models/{model.pk}")).items() >= typed.items()


@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_saved_model_keeps_its_provider_and_reads_no_variable(browser, form_values, provider):
    browser.post("/models/new", {"provider": provider, "name": "m", "base_url": ADDRESS})
    saved = SavedModel.objects.get()
    assert (saved.spec.api, saved.spec.api_key_env) == (PROVIDERS[provider].api, None)
    assert form_values(browser.get(f"/models/{saved.pk}"))["provider"] == provider


def test_limits_that_were_looked_up_follow_a_new_name(browser, form_values):
    browser.post("/models/new", {"provider": "openai", "name": "gpt-4o"})
    address = f"/models/{SavedModel.objects.get().pk}"
    browser.post(address, form_values(browser.get(address)) | {"name": "gpt-5"})
    spec = SavedModel.objects.get().spec
    assert (spec.context_window, spec.max_output_tokens) == (400_000, 32_000)
