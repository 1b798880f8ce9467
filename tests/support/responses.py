"""These functions help to script the model server in the Responses format."""

import json
import uuid

from tests.support.model_server import Raw


def shell(command):
    """Return a call to Codex's shell tool."""
    arguments = json.dumps({"cmd": command, "yield_time_ms": 30_000})
    return tool_call("function_call", name="exec_command", arguments=arguments)


def tool_call(kind, **fields):
    return {"type": kind, "call_id": f"call_{uuid.uuid4().hex}", **fields}


def message(text):
    content = [{"type": "output_text", "text": text}]
    return {"type": "message", "role": "assistant", "content": content}


def respond(server, request, *items, input_tokens=None, output_tokens=50):
    """Return a reply with these items, and add it to the server's bill."""
    read = input_tokens or request.size // 4
    server.usages.append({"prompt_tokens": read, "completion_tokens": output_tokens})
    usage = {"input_tokens": read, "output_tokens": output_tokens}
    return Raw(200, {"status": "completed", "output": list(items), "usage": usage})


def turn(request):
    """Count the model's calls and messages in the conversation."""
    return sum(
        item.get("role") == "assistant" or item["type"] in ("function_call", "custom_tool_call")
        for item in request.body["input"]
    )


def said(request):
    """Return the text of the user's messages."""
    mine = (item for item in request.body["input"] if item.get("role") == "user")
    return ["".join(part["text"] for part in item["content"]) for item in mine]
