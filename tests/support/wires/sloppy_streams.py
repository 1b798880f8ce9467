"""These quirks make a wire server sloppy in how it streams. Most change the events in place."""

import copy
import itertools
import json
import re

from tests.support.wires.server import encoded
from tests.support.wires.sloppy import UNREPORTED, quirk


def _chunk(**delta):
    return {"choices": [{"index": 0, "delta": delta}]}


def _deltas(events):
    return [choice["delta"] for event in events[:-1] for choice in event["choices"]]


def _pieces(events):
    return [piece for delta in _deltas(events) for piece in delta.get("tool_calls", [])]


def _whole_calls(events):
    calls = {}
    for piece in copy.deepcopy(_pieces(events)):
        if (call := calls.setdefault(piece["index"], piece)) is not piece:
            call["function"]["arguments"] += piece["function"]["arguments"]
    return list(calls.values())


def _before_the_end(events, *chunks):
    return [*events[:-3], *chunks, *events[-3:]]


def _without(events, *endings):
    return [event for event in events if not event["type"].endswith(endings)]


@quirk("events", "Gemini", "chat")
def no_index(events):
    for piece in _pieces(events):
        del piece["index"]
    return events


@quirk("events", "Ollama through LiteLLM", "chat")
def one_index_for_all(events):
    for piece in _pieces(events):
        piece["index"] = 0
    return events


@quirk("events", "Gemini's proxies", "chat")
def whole_calls_with_no_index_or_id(events):
    calls = [{"id": "", "function": call["function"]} for call in _whole_calls(events)]
    rest = [event for event in events if "tool_calls" not in str(event) or event in events[-3:]]
    return _before_the_end(rest, *(_chunk(tool_calls=[call]) for call in calls))


@quirk("events", UNREPORTED, "chat")
def a_new_index_for_each_piece(events):
    for number, piece in enumerate(_pieces(events)):
        piece["index"] = number
    return events


@quirk("events", "allowed by the API", "chat")
def calls_interleaved(events):
    by_call = itertools.groupby(_pieces(events), lambda piece: piece["index"])
    rounds = itertools.zip_longest(*[list(pieces) for _, pieces in by_call])
    rest = [event for event in events if "tool_calls" not in str(event) or event in events[-3:]]
    return _before_the_end(rest, *(_chunk(tool_calls=list(filter(None, r))) for r in rounds))


@quirk("events", "Qwen on DashScope", "chat")
def empty_ids_in_later_pieces(events):
    for piece in _pieces(events):
        piece.setdefault("id", "")
        piece["function"].setdefault("name", "")
    return events


@quirk("events", "Fireworks, MiniMax on NIM", "chat")
def the_name_in_every_piece(events):
    names = {call["index"]: call["function"]["name"] for call in _whole_calls(events)}
    for piece in _pieces(events):
        piece["function"]["name"] = names[piece["index"]]
    return events


@quirk("events", "LM Studio, Poolside", "chat")
def a_new_id_for_each_piece(events):
    for number, piece in enumerate(_pieces(the_name_in_every_piece.events(events))):
        piece["id"] = f"id{number}"
    return events


@quirk("events", "allowed by OpenAI's SDK", "chat")
def the_name_in_pieces(events):
    for delta in _deltas(events):
        if name := delta.get("tool_calls", [{}])[0].get("function", {}).get("name"):
            (piece,) = delta["tool_calls"]
            piece["function"]["name"] = name[:3]
            delta["tool_calls"].append({"index": piece["index"], "function": {"name": name[3:]}})
    return events


@quirk("events", "OpenCodex", "chat")
def calls_repeated_at_the_end(events):
    return _before_the_end(events, _chunk(tool_calls=_whole_calls(events)))


@quirk("events", UNREPORTED, "chat")
def calls_repeated_under_new_indexes(events):
    again = [call | {"index": call["index"] + 10} for call in _whole_calls(events)]
    return _before_the_end(events, _chunk(tool_calls=again))


@quirk("events", UNREPORTED, "chat")
def each_piece_repeats_the_last(events):
    so_far = {}
    for piece in _pieces(events):
        text = so_far.get(piece["index"], "") + piece["function"]["arguments"]
        piece["function"]["arguments"] = so_far[piece["index"]] = text
    return events


@quirk("events", UNREPORTED, "chat")
def the_message_repeated_at_the_end(events):
    text = "".join(delta.get("content") or "" for delta in _deltas(events))
    events[-3]["choices"][0]["message"] = {"role": "assistant", "content": text}
    return events


@quirk("events", UNREPORTED, "chat")
def a_second_finish_reason(events):
    events[-2]["choices"] = [{"index": 0, "delta": {}, "finish_reason": "stop"}]
    return events


@quirk("events", UNREPORTED, "chat")
def no_finish_reason(events):
    return [*events[:-3], *events[-2:]]


@quirk("events", "Moonshot", "chat")
def usage_inside_the_choice(events):
    events[-3]["choices"][0]["usage"] = events[-2]["usage"]
    return [*events[:-2], events[-1]]


@quirk("events", "Groq", "chat")
def usage_under_the_providers_name(events):
    events[-3]["x_groq"] = {"usage": events[-2]["usage"]}
    return [*events[:-2], events[-1]]


@quirk("events", UNREPORTED, "chat")
def usage_before_the_end_and_then_zeros(events):
    events[-4]["usage"] = events[-2]["usage"]
    events[-2]["usage"] = dict.fromkeys(events[-2]["usage"], 0)
    return events


@quirk("events", "Azure's content filter", "chat")
def a_first_chunk_with_no_choices(events):
    return [{"choices": [], "prompt_filter_results": [], "error": None}, *events]


@quirk("events", UNREPORTED, "chat", "messages")
def no_last_event(events):
    return events[:-1]


@quirk("events", "ChatGPT's backend for Codex", "responses")
def no_items_in_the_last_event(events):
    events[-1]["response"] = events[-1]["response"] | {"output": []}
    return events


@quirk("events", "Gemini through Portkey", "responses")
def only_deltas(events):
    return _without(no_items_in_the_last_event.events(events), ".done")


@quirk("events", "llama.cpp", "responses")
def only_deltas_and_no_output_index(events):
    for event in events:
        event.pop("output_index", None)
    return only_deltas.events(events)


@quirk("events", UNREPORTED, "responses")
def only_deltas_and_changing_ids(events):
    for number, event in enumerate(events):
        event["item_id"] = f"id{number}"
    return only_deltas.events(events)


@quirk("events", UNREPORTED, "responses")
def only_finished_items(events):
    for event in events:
        event["output_index"] = 0
    return _without(no_items_in_the_last_event.events(events), ".added", ".delta", "text.done")


@quirk("events", "Portkey", "responses")
def no_calls_in_the_last_event(events):
    response = events[-1]["response"]
    output = [item for item in response["output"] if item["type"] != "function_call"]
    return [*events[:-1], events[-1] | {"response": response | {"output": output}}]


@quirk("events", "vLLM", "responses")
def other_ids_and_gaps_in_the_last_event(events):
    events[-1] = copy.deepcopy(events[-1])
    for item in events[-1]["response"]["output"]:
        item |= {"id": item["id"] + "x"}
        item |= {"call_id": item["call_id"] + "x", "arguments": ""} if "call_id" in item else {}
        item.pop("encrypted_content", None)
    return events


@quirk("events", "kiro-gateway", "messages")
def only_calls_are_started(events):
    return [e for e in events if e.get("content_block", {}).get("type") not in ("text", "thinking")]


@quirk("events", "claude-code-router", "messages")
def blocks_never_stop_and_share_an_index(events):
    return [event | {"index": 0} for event in _without(events, "block_stop")]


@quirk("events", "llama.cpp", "messages")
def a_start_before_each_delta(events):
    starts = {event["index"]: event for event in events if "content_block" in event}
    return [
        each
        for event in events
        for each in [*[starts.get(event.get("index"))] * event["type"].endswith("k_delta"), event]
    ]


@quirk("events", "LiteLLM, claude-code-router", "messages")
def deltas_in_the_wrong_block(events):
    return [
        event | {"index": 0} if event["type"].endswith("k_delta") else event for event in events
    ]


@quirk("events", "LiteLLM", "messages")
def an_empty_text_block_first(events):
    start = {
        "type": "content_block_start",
        "index": 9,
        "content_block": {"type": "text", "text": ""},
    }
    return [events[0], start, {"type": "content_block_stop", "index": 9}, *events[1:]]


@quirk("events", "LiteLLM", "messages")
def usage_only_at_the_end(events):
    counts = events[0]["message"]["usage"]
    events[-2]["usage"] = counts | events[-2]["usage"]
    events[0]["message"]["usage"] = dict.fromkeys(counts, 0)
    return events


@quirk("chunks", "allowed by the standard")
def carriage_returns(chunks):
    return [chunk.replace(b"\n", b"\r\n") for chunk in chunks]


@quirk("chunks", "OpenRouter and DeepSeek send comments")
def comments_and_keepalives(chunks):
    return [b"\xef\xbb\xbf: PROCESSING\n\n", *(b"\ndata: ping\nkeep-alive\n" + c for c in chunks)]


@quirk("chunks", UNREPORTED)
def no_spaces_or_empty_lines(chunks):
    return [b"".join(chunks).replace(b"\n\n", b"\n").replace(b"data: ", b"data:").rstrip()]


@quirk("chunks", "allowed by the standard")
def events_of_several_lines(chunks):
    return [re.sub(rb'(?<=null), (?=")', b",\ndata: ", chunk) for chunk in chunks]


@quirk("chunks", "any network")
def characters_split_between_chunks(chunks):
    body = b"".join(chunks)
    ends = [at for at, byte in enumerate(body) if 0x80 <= byte < 0xC0]
    return [body[start:end] for start, end in itertools.pairwise([0, *ends, len(body)])]


@quirk("chunks", UNREPORTED, "responses", "messages")
def the_type_only_in_the_events_name(chunks):
    events = (json.loads(chunk.partition(b"data: ")[2]) for chunk in chunks)
    return [f"event: {event.pop('type')}\n".encode() + encoded(event) for event in events]


IN_EVENTS = [
    no_index,
    one_index_for_all,
    whole_calls_with_no_index_or_id,
    a_new_index_for_each_piece,
    calls_interleaved,
    empty_ids_in_later_pieces,
    the_name_in_every_piece,
    a_new_id_for_each_piece,
    the_name_in_pieces,
    calls_repeated_at_the_end,
    calls_repeated_under_new_indexes,
    each_piece_repeats_the_last,
    no_calls_in_the_last_event,
    other_ids_and_gaps_in_the_last_event,
    the_message_repeated_at_the_end,
    a_second_finish_reason,
    no_finish_reason,
    usage_inside_the_choice,
    usage_under_the_providers_name,
    usage_before_the_end_and_then_zeros,
    a_first_chunk_with_no_choices,
    no_last_event,
    no_items_in_the_last_event,
    only_deltas,
    only_deltas_and_no_output_index,
    only_deltas_and_changing_ids,
    only_finished_items,
    only_calls_are_started,
    blocks_never_stop_and_share_an_index,
    a_start_before_each_delta,
    deltas_in_the_wrong_block,
    an_empty_text_block_first,
    usage_only_at_the_end,
    carriage_returns,
    comments_and_keepalives,
    no_spaces_or_empty_lines,
    events_of_several_lines,
    characters_split_between_chunks,
    the_type_only_in_the_events_name,
]
