"""Every wire carries the same conversations, with servers that are both sloppy and strict."""

import itertools
import json

import pytest

from teams.runtime import tools
from tests.support.wires import sloppy, sloppy_streams, strict
from tests.support.wires.said import Call, Said, calling
from tests.support.wires.server import APIS

CODE = 'if x:\n    print({"é": "😀 \\\\t"})\n\n'
WRITE = tools.WriteFile(path="a.py", content=CODE)
RUN = tools.Shell(command="python a.py # {}", timeout=5)
SUBMIT = tools.Submit()
POST = tools.ForumPost(title="null", body='["x"]', attach_best=True, files=["a.py", "b c"])


def call_of(tool):
    return calling(tool.name, **tool.model_dump(exclude_unset=True))


def expect(talk, *wanted, text="", thinking="", notice=""):
    reply, read = talk.step(Said([*map(call_of, wanted)], text, thinking), notice)
    counted = talk.server.usages[-1]
    assert read == list(wanted)
    assert (reply.text.strip(), reply.cut_off) == (text, False)
    assert reply.reasoning.startswith(thinking)
    assert reply.usage.input_tokens == counted["prompt_tokens"]
    assert reply.usage.output_tokens == counted["completion_tokens"]


def expect_a_cut(talk):
    """The server closes the cut call's JSON, so that only the reply's end tells."""
    cut = calling("shell", command="x" * 400 + "; rm -r build/")
    reply, read = talk.step(Said([call_of(SUBMIT), cut], "So.", "Hm.", cut_off=True), "It was cut.")
    assert reply.cut_off
    assert read in ([SUBMIT], [])
    assert reply.calls == [] or "rm -r" not in reply.wire


def short_conversation(talk):
    expect(talk, WRITE, RUN, SUBMIT, text="First, é.", thinking="Let me think.")
    expect(talk, SUBMIT, POST, thinking="And then?")
    expect_a_cut(talk)


def long_conversation(talk):
    """It has each kind of step, a resume, and a compaction that keeps its latest steps."""
    expect(talk, WRITE, RUN, text="First, é.", thinking="Let me think.")
    expect(talk, text="I am done.", notice="Go on.")
    expect(talk, RUN, thinking="Once more.", notice="You repeat yourself.")
    expect_a_cut(talk)
    expect(talk, POST)
    assert_only_grew(talk.server.requests[-4:], talk)

    assert talk.compact(Said(text="I wrote a.py.", thinking="In short?")).text == "I wrote a.py."
    expect(talk, SUBMIT, thinking="Where was I?")
    assert "I wrote a.py." in str(talk.server.requests[-1].body)
    assert "python a.py" in str(talk.server.requests[-1].body)
    before = talk.context.body()
    talk.resume()
    assert talk.context.body() == before
    expect(talk, RUN, thinking="Back again.")
    expect(talk, text="That is all.")


def assert_only_grew(requests, talk):
    """Each request holds the last one whole, unless the server refused one in between."""
    field = APIS[talk.model.api].CONVERSATION
    mark = ', "cache_control": {"type": "ephemeral"}'
    texts = [json.dumps(request.body[field]).replace(mark, "") for request in requests]
    broken = sum(not later.startswith(text[:-1]) for text, later in itertools.pairwise(texts))
    assert broken <= len(talk.server.refusals)


def ways(apis=APIS, streaming=(True, False), calls=("native", "json")):
    return [
        {"api": api, "tool_calls": kind, "streams": streams}
        for api, kind, streams in itertools.product(apis, calls, streaming)
    ]


def named(value):
    if isinstance(value, dict):
        return "{api}-{tool_calls}-".format(**value) + ("streamed" if value["streams"] else "whole")
    return value.name if hasattr(value, "name") else "+".join(each.name for each in value) or "-"


@pytest.mark.parametrize("way", ways(), ids=named)
def test_a_strict_server_refuses_nothing_in_a_long_conversation(talk_to, way):
    talk = talk_to(**way)
    long_conversation(talk)
    assert talk.server.refusals == []


SLOPPY = [
    *((quirk, way) for quirk in sloppy.IN_ANY_CALL for way in ways(quirk.apis)),
    *((q, way) for q in sloppy.IN_NATIVE_CALLS for way in ways(q.apis, calls=["native"])),
    *((q, way) for q in sloppy_streams.IN_EVENTS for way in ways(q.apis, [True], ["native"])),
]


@pytest.mark.parametrize(
    ("quirk", "way"),
    [pytest.param(q, way, marks=[] if way["streams"] else pytest.mark.heavy) for q, way in SLOPPY],
    ids=named,
)
def test_a_sloppy_reply_is_read_as_it_was_meant_and_is_sent_back_in_good_form(talk_to, quirk, way):
    talk = talk_to(**way, quirks=[quirk])
    short_conversation(talk)
    assert talk.server.refusals == []
    assert all(request.body["stream"] for request in talk.server.requests)


@pytest.mark.parametrize("ids", [sloppy.empty_ids, sloppy.one_id_for_all], ids=named)
@pytest.mark.parametrize("api", APIS)
def test_calls_are_told_apart_with_no_help_from_their_ids_or_indexes(talk_to, api, ids):
    streams = sloppy_streams
    indexes = [streams.one_index_for_all, streams.blocks_never_stop_and_share_an_index]
    expect(talk_to(api, quirks=[ids, *indexes]), WRITE, SUBMIT, RUN, SUBMIT)


@pytest.mark.parametrize("api", APIS)
def test_a_json_file_is_written_though_the_server_decoded_its_content(talk_to, api):
    """This was reported of oMLX, and in Continue's tracker."""
    _, read = talk_to(api).step(Said([calling("write_file", path="a", content={"é": [0.5]})]))
    assert read == [tools.WriteFile(path="a", content='{"é": [0.5]}')]


PICKY = [
    ([strict.ids_of_nine], [sloppy.one_id_for_all], "native"),
    ([strict.ids_of_plain_characters], [sloppy.ids_from_the_name], "native"),
    ([strict.unique_ids], [sloppy.one_id_for_all], "native"),
    ([strict.no_user_after_a_result], [], "native"),
    ([strict.no_reasoning_back], [], "native"),
    ([strict.reasoning_in_every_reply], [], "native"),
    ([strict.no_null_content], [], "native"),
    ([strict.no_status_back], [], "native"),
    ([strict.only_automatic_choice], [], "native"),
    ([strict.no_cache_marks], [], "native"),
    ([strict.no_schema], [], "json"),
    ([strict.no_large_grammar], [], "json"),
    ([], [sloppy.thinking_with_no_signature], "native"),
]


@pytest.mark.parametrize(
    ("rules", "quirks", "way"),
    [
        (rules, quirks, way)
        for rules, quirks, kind in PICKY
        for way in ways((rules or quirks)[0].apis, [True], [kind])
    ],
    ids=named,
)
def test_what_one_server_demands_is_learnt_from_its_refusal(talk_to, rules, quirks, way):
    talk = talk_to(**way, rules=rules, quirks=quirks)
    long_conversation(talk)
    # An amendment may make signed thinking stale, and both are learnt again after the resume.
    assert 1 <= len(talk.server.refusals) <= (4 if way["api"] == "messages" else 2)


def test_reasoning_that_can_no_longer_be_decrypted_is_left_out_and_later_reasoning_is_not(talk_to):
    talk = talk_to("responses", quirks=[sloppy.reasoning_under_another_id])
    expect(talk, RUN, text="First.", thinking="Lost.")
    talk.server.quirks = []
    expect(talk, RUN, thinking="Kept.")
    expect(talk, SUBMIT)
    items = talk.server.requests[-1].body["input"]
    assert [item["summary"][0]["text"] for item in items if "summary" in item] == ["Kept."]
    assert ["id" in item for item in items if "arguments" in item] == [False, True]
    assert len(talk.server.refusals) == 1


@pytest.mark.parametrize("way", ways(calls=["native"]), ids=named)
def test_a_call_that_is_incomplete_or_ambiguous_is_not_run_and_the_model_is_told(talk_to, way):
    mistakes = [
        (Call("shell", '{"command": "rm -r build/'), "not valid JSON"),
        (Call("shell", '{}{"command": "rm -r build/'), "not valid JSON"),
        (Call("shell", json.dumps('{"command": "rm -r build/')), "not valid JSON"),
        (Call("shell", '{"command": "echo "}""}'), "must be a JSON object"),
        (Call("shell", '{"command": "ls"}{"command": "pwd"}'), "Make one call for each"),
        (Call("shell", '["ls"]'), "must be a JSON object"),
        (Call("shell", ""), "command"),
        (calling("shell", command=["rm", "-r"]), "command"),
        (calling("browser.shell", command="ls"), "Unknown tool 'browser.shell'"),
        (calling("", command="ls"), "Unknown tool"),
    ]
    talk = talk_to(**way)
    _, read = talk.step(Said([call for call, _ in mistakes]))
    expect(talk, SUBMIT)
    for told, (_, words) in zip(read, mistakes, strict=True):
        assert words in told
        assert json.dumps(told)[1:-1] in json.dumps(talk.server.requests[-1].body)
    assert talk.server.refusals == []


CALL = '<tool_call>{"name": "shell", "arguments": {"command": "ls"}}</tool_call>'
TAGS = "<tool_call><function=shell><parameter=command>%s</parameter></function></tool_call>"


@pytest.mark.parametrize("api", APIS)
def test_a_call_in_the_text_is_not_run_if_it_may_be_a_draft_or_a_part(talk_to, api):
    talk = talk_to(api)
    for said in [
        Said(text=f"I could write {CALL}, but I won't."),
        Said(text=f"{CALL} or else {CALL}"),
        Said(text=CALL + CALL[:-3]),
        Said(text=CALL.replace("shell", "browse")),
        Said(text=TAGS % "echo </parameter> x"),
        Said(text=TAGS % "ls<parameter=timeout>5"),
        Said(text=CALL, cut_off=True),
        Said(text="On second thoughts, no.", thinking=CALL),
    ]:
        assert talk.step(said, "Go on.")[1] == []
    assert talk.step(Said([call_of(SUBMIT)], text=CALL))[1] == [SUBMIT]
    assert talk.server.refusals == []


@pytest.mark.parametrize("api", APIS)
def test_a_json_reply_that_the_server_took_for_thinking_is_read(talk_to, api):
    talk = talk_to(api, "json")
    written = json.dumps({"thought": "Now.", "call": {"name": "submit", "arguments": {}}})
    assert talk.step(Said(thinking=written))[1] == [SUBMIT]
    assert talk.step(Said(thinking=f"Perhaps {written}"), "Go on.")[1] == []
    assert talk.server.refusals == []
