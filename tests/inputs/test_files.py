import math
from typing import Any, Literal

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import Field

from inputs.faults import Fault, InputError
from inputs.files import MAX_TEXT_BYTES, read_toml
from inputs.quantities import Duration
from inputs.schemas import Strict, validate


class Price(Strict):
    input: float = Field(default=0, ge=0)


class Model(Strict):
    name: str
    price: Price | None = None
    params: dict[str, Any] = {}


class Arm(Strict):
    team_size: int = Field(ge=1)
    topology: Literal["flat", "orchestrated"] = "flat"
    model: str | Model | None = None


class Plan(Strict):
    arms: tuple[Arm, ...] = Field(default=(), min_length=1)
    time_limit: Duration | None = None
    saved: dict[str, Model] = {}
    seeds: list[int] = []
    preflight: bool = True


def faults(data):
    with pytest.raises(InputError) as caught:
        validate(Plan, data)
    return caught.value.faults


def with_arm(**keys):
    return {"arms": [{"team_size": 1}, {"team_size": 1, **keys}]}


def test_good_input_becomes_the_model():
    model = {"name": "m", "params": {"stream": True}}
    plan = validate(Plan, with_arm(team_size="3", model=model) | {"time_limit": "2 min"})
    assert (plan.time_limit, plan.arms[1].team_size) == (120, 3)
    assert plan.arms[1].model.params == {"stream": True}


@pytest.mark.parametrize(
    ("data", "field", "meant", "allowed"),
    [
        ({"arm": []}, "arm", "arms", "arms, time_limit, saved, seeds, preflight"),
        (
            {"arms": [{"teamsize": 1}]},
            "arms[0].teamsize",
            "team_size",
            "team_size, topology, model",
        ),
        (with_arm(model={"nme": "m"}), "arms[1].model.nme", "name", "name, price, params"),
        (
            with_arm(model={"name": "m", "price": {"Input": 1}}),
            "arms[1].model.price.Input",
            "input",
            "input",
        ),
        ({"saved": {"a": {"names": "m"}}}, "saved.a.names", "name", "name, price, params"),
    ],
)
def test_a_misspelt_key_is_one_fault_with_the_keys_allowed_there(data, field, meant, allowed):
    message = f'unknown key. Did you mean "{meant}"? Allowed keys: {allowed}'
    assert faults(data) == [Fault(field, message)]


@pytest.mark.parametrize(
    ("data", "text"),
    [
        (with_arm(team_size=0), "arms[1].team_size: must be at least 1, not 0"),
        (with_arm(team_size=1.5), "arms[1].team_size: must be a whole number, not 1.5"),
        (with_arm(team_size=True), "arms[1].team_size: must be a number, not true"),
        (with_arm(topology="x"), 'arms[1].topology: must be "flat" or "orchestrated", not "x"'),
        (with_arm(model=3), "arms[1].model: must be text or a table of keys and values, not 3"),
        (with_arm(model={}), "arms[1].model.name: is required"),
        (
            with_arm(model={"name": "m", "params": {"a": [math.nan]}}),
            "arms[1].model.params: must be a finite number, not nan",
        ),
        (
            with_arm(model={"name": "m", "price": {"input": "inf"}}),
            "arms[1].model.price.input: must be a finite number",
        ),
        ({"arms": []}, "arms: must not be empty"),
        ({"seeds": [1, False]}, "seeds: must be a number, not false"),
        ({"time_limit": "0s"}, "time_limit: must be longer than 0s and at most 366 days"),
        ([], "must be a table of keys and values, not []"),
    ],
)
def test_a_wrong_value_names_its_field_and_what_is_allowed(data, text):
    assert [str(fault) for fault in faults(data)] == [text]


def test_every_mistake_is_reported_at_once():
    found = faults(with_arm(team_size=0, colour="red") | {"time_limit": "soon"})
    assert {f.field for f in found} == {"arms[1].team_size", "arms[1].colour", "time_limit"}


any_text = st.text(st.characters(codec=None), max_size=5)
keys = st.sampled_from([*Plan.model_fields, *Arm.model_fields, *Model.model_fields]) | any_text
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | any_text,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=3),
    max_leaves=8,
)


@given(st.dictionaries(keys, values, max_size=3))
def test_any_data_is_accepted_or_refused_in_storable_words(data):
    try:
        assert isinstance(validate(Plan, data), Plan)
    except InputError as error:
        assert error.faults
        assert b"\0" not in str(error).encode()


def test_toml_copied_from_a_web_page_is_read(tmp_path):
    (tmp_path / "a.toml").write_text('\xa0\xa0name = "a\xa0b"\xa0\r\n', encoding="utf-16")
    assert read_toml(tmp_path / "a.toml") == {"name": "a\xa0b"}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("a = 1\nname = “x”\n", "line 2,.*curly quotes"),
        ("a = 1\n\ntime_limit = 90s\n", "line 3,.*need quotes"),
        ("```toml\na = 1\n```\n", "line 1,.*Delete the ```"),
        ("a = True\n", "line 1,.*lower case"),
        ("a = 1,5\n", "line 1,.*decimal point"),
        ("a = 1\nb = [", "line 2,"),
        ("a = " + "[" * 5000, "nested"),
        ("a = " + "9" * 5000, "too long"),
        ("#" * (MAX_TEXT_BYTES + 1), "over the limit"),
    ],
    ids=lambda value: value[:20],
)
def test_broken_toml_names_the_file_and_the_cause(tmp_path, text, words):
    (tmp_path / "a.toml").write_text(text)
    with pytest.raises(InputError, match=f"a.toml.*{words}"):
        read_toml(tmp_path / "a.toml")


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"a\.toml can't be read: No such file"):
        read_toml(tmp_path / "a.toml")
