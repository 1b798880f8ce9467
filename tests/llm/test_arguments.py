import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from llm.arguments import UnreadableArguments, fitted, read_arguments

TEXTS = st.lists(st.sampled_from(["a", "{", "}", '"', "\\", "\n", "```", "<|end|>"])).map("".join)
ARGUMENTS = st.dictionaries(TEXTS, TEXTS | st.lists(TEXTS, max_size=2), min_size=1, max_size=3)
FORMS = st.sampled_from(
    [str, json.dumps, "```json\n{}\n```".format, "{{}}{}".format, "{0} {0}".format, "{}}}".format]
)
KINDS = {"text": "string", "seconds": "number", "files": "array", "flag": "boolean"}
SCHEMA = {"properties": {name: {"type": kind} for name, kind in KINDS.items()}}


@given(ARGUMENTS, FORMS, st.data())
def test_a_part_of_the_arguments_is_never_read_as_other_arguments(arguments, form, data):
    text = form(json.dumps(arguments))
    assert read_arguments(text) == arguments
    try:
        assert read_arguments(text[: data.draw(st.integers(0, len(text)))]) in ({}, arguments)
    except UnreadableArguments as error:
        assert "not valid JSON" in str(error)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ('{"a": 1, "a": 2}', "give 'a' two values"),
        ('{"a": 1} or so', "not valid JSON"),
        ("{}" * 100, "one JSON object"),
        ("[" * 100_000, "not valid JSON"),
        (json.dumps(json.dumps(json.dumps("{}"))), "must be a JSON object"),
    ],
    ids=range(5),
)
def test_what_has_no_one_reading_is_refused(text, complaint):
    with pytest.raises(UnreadableArguments, match=complaint):
        read_arguments(text)


def test_text_is_decoded_only_where_the_tool_takes_no_text():
    assert fitted(dict.fromkeys(KINDS, "null"), SCHEMA) == {"text": "null"}
    assert fitted({"text": '["a"]', "files": '["a"]'}, SCHEMA) == {"text": '["a"]', "files": ["a"]}
    assert fitted({"files": "a, b", "other": ""}, SCHEMA) == {"files": "a, b", "other": ""}
