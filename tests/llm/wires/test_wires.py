import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from llm.errors import ErrorKind, ModelError
from llm.model import ModelSpec
from llm.usage import Usage
from llm.wires import open_wire
from teams.runtime.tools.shell import Shell
from teams.runtime.tools.work import Submit
from tests.support.model_server import call

TOOLS = [Shell.definition(), Submit.definition()]
MODES = [(api, calls) for api in ("chat", "responses") for calls in ("native", "json")]
THINKING = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "gAAA=="}
FUNCTION = {
    "type": "function_call",
    "id": "fc_1",
    "call_id": "c",
    "name": "submit",
    "arguments": "{}",
}
WRITTEN = '{"thought": "look", "call": {"name": "shell", "arguments": {"command": "ls"}}}'


def wire_for(api="chat", tool_calls="native", **more):
    model = ModelSpec(
        name="m", base_url="http://127.0.0.1/v1", api=api, tool_calls=tool_calls, **more
    )
    return open_wire(model, TOOLS, "one")


def chat(finish="stop", **message):
    return {"choices": [{"message": {"role": "assistant", **message}, "finish_reason": finish}]}


def saying(api, text):
    content = [{"type": "output_text", "text": text}]
    message = {"type": "message", "role": "assistant", "content": content}
    return chat(content=text) if api == "chat" else {"status": "completed", "output": [message]}


def request(wire, *items, plain=False):
    def no_duplicates(pairs):
        assert len(dict(pairs)) == len(pairs)
        return dict(pairs)

    body = wire.body([json.dumps(item) for item in items], plain=plain)
    return json.loads(body, object_pairs_hook=no_duplicates)


@pytest.mark.parametrize(("api", "tool_calls"), MODES)
def test_a_plain_request_keeps_the_params_and_forces_no_call(api, tool_calls):
    wire = wire_for(api, tool_calls, params={"temperature": 0.5, "tool_choice": "required"})
    acting, plain = request(wire), request(wire, plain=True)
    assert acting["temperature"] == plain["temperature"] == 0.5
    choices = (acting.get("tool_choice"), plain.get("tool_choice"))
    assert choices == (("required", "none") if tool_calls == "native" else (None, None))
    assert ("json_schema" in str(acting)) == (tool_calls == "json") == ("tools" not in acting)
    assert "json_schema" not in str(plain)


def test_provider_fields_go_back_unchanged_and_nulls_do_not():
    signed = {"id": "a", **call("submit"), "extra_content": {"google": {"thought_signature": "x"}}}
    fields = {"content": None, "reasoning_content": "hm", "reasoning_details": [{"data": "é"}]}
    payload = chat(**fields, tool_calls=[dict(signed)], function_call=None, annotations=[])
    wire = json.loads(wire_for().parse(payload, 1).wire)
    assert wire == [{"role": "assistant", **fields, "tool_calls": [signed]}]


@pytest.mark.parametrize("arguments", ['{"a": ', '{"a": NaN}', '{"a": "\\ud800"}', "[]"])
def test_calls_that_a_server_would_refuse_are_mended_only_on_the_wire(arguments):
    items = [{"id": "a", "function": {"name": name, "arguments": arguments}} for name in "xy"]
    reply = wire_for().parse(chat(tool_calls=items), 1)
    sent = json.loads(reply.wire)[0]["tool_calls"]
    assert [each.arguments for each in reply.calls] == [arguments] * 2
    assert [each["function"]["arguments"] for each in sent] == ["{}"] * 2
    assert [each["id"] for each in sent] == [each.id for each in reply.calls] == ["a", "c00001001"]


def test_responses_store_nothing_and_return_encrypted_reasoning_as_it_came():
    wire = wire_for("responses", params={"store": True, "include": ["other"]})
    usage = {"input_tokens": 9, "input_tokens_details": {"cached_tokens": 4}, "output_tokens": 2}
    reply = wire.parse({"output": [dict(THINKING), dict(FUNCTION)], "usage": usage}, 1)
    sent = request(wire, *json.loads(reply.wire), *wire.results(reply.calls, ["ok"]))
    result = {"type": "function_call_output", "call_id": "c", "output": "ok"}
    assert sent["input"] == [THINKING, FUNCTION, result]
    assert (sent["store"], sent["include"]) == (False, ["other", "reasoning.encrypted_content"])
    assert reply.usage == Usage(9, 4, 0, 2)


def test_the_last_call_of_a_cut_off_reply_is_neither_run_nor_sent_back():
    reply = wire_for().parse(chat("length", tool_calls=[call("submit"), call("shell")]), 1)
    assert (reply.cut_off, [each.name for each in reply.calls]) == (True, ["submit"])
    assert "shell" not in reply.wire
    payload = {"status": "incomplete", "output": [THINKING, FUNCTION]}
    reply = wire_for("responses").parse(payload, 1)
    assert (reply.cut_off, reply.calls) == (True, [])
    assert [item["type"] for item in json.loads(reply.wire)] == ["message"]


def test_a_response_that_used_every_token_is_cut_off_whatever_its_status():
    payload = saying("responses", "and th") | {"usage": {"input_tokens": 9, "output_tokens": 16}}
    assert wire_for("responses", max_output_tokens=16).parse(payload, 1).cut_off


def test_a_server_that_ignores_the_output_limit_loses_no_call():
    payload = {"output": [FUNCTION], "usage": {"input_tokens": 9, "output_tokens": 40}}
    reply = wire_for("responses", max_output_tokens=16).parse(payload, 1)
    assert (reply.cut_off, len(reply.calls)) == (False, 1)


@pytest.mark.parametrize(
    ("api", "payload"),
    [
        ("chat", chat(content=" \n")),
        ("chat", chat("error", content="half")),
        ("chat", chat("insufficient_system_resource", content="half")),
        ("chat", chat("function_call_filter: MALFORMED_FUNCTION_CALL", content="half")),
        ("chat", {"choices": []}),
        ("responses", {"status": "completed", "output": []}),
        ("responses", {"status": "failed", "output": [FUNCTION]}),
        ("responses", chat(content="the other API")),
    ],
)
def test_an_empty_or_failed_reply_is_billed_and_worth_a_retry(api, payload):
    with pytest.raises(ModelError) as caught:
        wire_for(api).parse(payload, 1)
    assert caught.value.kind.transient
    assert caught.value.billed


@pytest.mark.parametrize(
    ("api", "payload"),
    [
        ("chat", {"choices": []}),
        ("chat", {"choices": [{"finish_reason": "stop"}]}),
        ("responses", {"status": "completed", "output": None}),
        ("messages", {"stop_reason": "end_turn", "content": None}),
    ],
)
def test_a_reply_that_holds_nothing_but_its_usage_is_an_empty_one(api, payload):
    with pytest.raises(ModelError) as caught:
        wire_for(api).parse(payload | {"usage": {"input_tokens": 9}}, 1)
    assert (caught.value.kind, caught.value.usage) == (ErrorKind.EMPTY, Usage(9))


@pytest.mark.parametrize("api", ["chat", "responses"])
@pytest.mark.parametrize(
    "form", ["%s", "Sure:\n```json\n%s\n```", '<think>{"calls": []}</think>%s']
)
def test_json_calls_are_read_and_answered_in_strict_turns(api, form):
    wire = wire_for(api, "json")
    reply = wire.parse(saying(api, form % WRITTEN), 3)
    assert reply.text == "look"
    assert [(c.name, c.arguments) for c in reply.calls] == [("shell", '{"command": "ls"}')]
    answer = [*wire.results(reply.calls, ["a.txt"]), wire.user("Go on.")]
    sent = request(wire, wire.user("Task"), *json.loads(reply.wire), *answer)
    turns = sent.get("messages") or sent["input"]
    assert [turn["role"] for turn in turns] == ["user", "assistant", "user"]
    assert "- submit: " in turns[0]["content"]
    assert turns[2]["content"] == "Result of shell:\na.txt\n\nGo on."


def test_no_part_of_a_truncated_json_reply_is_run():
    wire = wire_for("chat", "json")
    for end in range(len(WRITTEN)):
        assert wire.parse(chat("length", content=WRITTEN[:end]), 1).calls == []


KEYS = [
    "type",
    "content",
    "text",
    "name",
    "arguments",
    "function",
    "id",
    "call_id",
    "summary",
    "role",
]
ANY_JSON = st.recursive(
    st.none()
    | st.integers()
    | st.sampled_from(["", "\ud800", "message", "function_call", WRITTEN]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS), inner),
    max_leaves=8,
)


@given(st.sampled_from(MODES), ANY_JSON, ANY_JSON)
def test_any_payload_gives_a_sendable_reply_or_a_fault(mode, first, second):
    payload = chat(content=first, tool_calls=second) | {"output": [first], "usage": second}
    try:
        reply = wire_for(*mode).parse(payload, 1)
    except ModelError:
        return
    assert json.loads(reply.wire.encode())
