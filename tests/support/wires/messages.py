"""This is the server's side of Anthropic's Messages API."""

import json

from tests.support.wires.said import digest

CONVERSATION = "messages"


def usage(read, written):
    cache = {"cache_read_input_tokens": 0, "cache_creation_input_tokens": 0}
    return {"input_tokens": read, **cache, "output_tokens": written}


def signature(thinking, request, before):
    """Sign a thought together with the tools and the messages before it, less their cache marks."""
    unmarked = [
        (message["role"], {name: v for name, v in block.items() if name != "cache_control"})
        for message in before
        for block in blocks_of(message)
    ]
    return digest(thinking, request.get("system"), request.get("tools"), unmarked)


def blocks_of(message):
    content = message["content"]
    return content if isinstance(content, list) else [{"type": "text", "text": content}]


def reply(said, request):
    content = []
    if said.thinking:
        signed = signature(said.thinking, request, request["messages"])
        content.append({"type": "thinking", "thinking": said.thinking, "signature": signed})
    if said.text:
        content.append({"type": "text", "text": said.text})
    for call in said.calls:
        content.append(
            {"type": "tool_use", "id": call.id, "name": call.name, "input": _input(call)}
        )
    reason = "max_tokens" if said.cut_off else "tool_use" if said.calls else "end_turn"
    message = {"type": "message", "id": f"msg_{digest(request)}", "role": "assistant"}
    return message | {"content": content, "stop_reason": reason, "usage": said.usage}


def _input(call):
    """Return the arguments as an object, or as they are if they are none."""
    try:
        found = json.loads(call.arguments)
    except (TypeError, ValueError):
        found = None
    return found if isinstance(found, dict) else call.arguments


def events(reply, cut):
    begun = {"content": [], "stop_reason": None, "usage": reply["usage"] | {"output_tokens": 1}}
    yield {"type": "message_start", "message": reply | begun}
    yield {"type": "ping"}
    for index, block in enumerate(reply["content"]):
        empty, deltas = _block_in_pieces(block, cut)
        yield {"type": "content_block_start", "index": index, "content_block": block | empty}
        yield from ({"type": "content_block_delta", "index": index, "delta": d} for d in deltas)
        yield {"type": "content_block_stop", "index": index}
    written = {"output_tokens": reply["usage"]["output_tokens"]}
    yield {
        "type": "message_delta",
        "delta": {"stop_reason": reply["stop_reason"]},
        "usage": written,
    }
    yield {"type": "message_stop"}


def _block_in_pieces(block, cut):
    match block["type"]:
        case "text":
            return {"text": ""}, [{"type": "text_delta", "text": p} for p in cut(block["text"])]
        case "thinking":
            deltas = [{"type": "thinking_delta", "thinking": p} for p in cut(block["thinking"])]
            if "signature" in block:
                deltas.append({"type": "signature_delta", "signature": block["signature"]})
            return {"thinking": "", "signature": ""}, deltas
        case "tool_use":
            given = block["input"] or ""
            text = given if isinstance(given, str) else json.dumps(given, ensure_ascii=False)
            pieces = ["", *cut(text)]
            return {"input": {}}, [{"type": "input_json_delta", "partial_json": p} for p in pieces]
    return {}, []
