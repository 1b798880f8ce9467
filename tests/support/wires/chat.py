"""This is the server's side of the Chat Completions API."""

from tests.support.wires.said import digest

CONVERSATION = "messages"


def usage(read, written):
    return {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}


def reply(said, request):
    message = {"role": "assistant", "content": said.text or None}
    if said.thinking:
        message["reasoning_content"] = said.thinking
    if said.calls:
        message["tool_calls"] = [
            {"id": c.id, "type": "function", "function": {"name": c.name, "arguments": c.arguments}}
            for c in said.calls
        ]
    finish = "length" if said.cut_off else "tool_calls" if said.calls else "stop"
    return {
        "id": f"chatcmpl-{digest(request)}",
        "choices": [{"index": 0, "message": message, "finish_reason": finish}],
        "usage": said.usage,
    }


def events(reply, cut):
    def chunk(delta, finish=None):
        choice = {"index": 0, "delta": delta, "finish_reason": finish}
        return {"id": reply["id"], "choices": [choice], "usage": None}

    (choice,) = reply["choices"]
    message = dict(choice["message"])
    calls = message.pop("tool_calls", None) or []
    texts = [
        (name, message.pop(name))
        for name in ("reasoning_content", "reasoning", "content")
        if isinstance(message.get(name), str)
    ]
    yield chunk({"content": ""} | message)
    for name, text in texts:
        yield from (chunk({name: piece}) for piece in cut(text))
    for index, call in enumerate(calls):
        arguments = call["function"]["arguments"]
        whole = not isinstance(arguments, str)
        function = call["function"] | {"arguments": arguments if whole else ""}
        yield chunk({"tool_calls": [call | {"index": index, "function": function}]})
        for piece in [] if whole else cut(arguments):
            yield chunk({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
    yield chunk({}, choice["finish_reason"])
    yield {"id": reply["id"], "choices": [], "usage": reply["usage"]}
    yield "[DONE]"
