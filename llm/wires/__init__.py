"""A wire is one model API: how a request is written and how a reply is read."""

from llm.model import Api, ModelSpec, ToolCalls
from llm.wires.chat import Chat
from llm.wires.json_calls import JsonCalls, reply_schema
from llm.wires.responses import Responses
from llm.wires.wire import Item, Wire


def open_wire(model: ModelSpec, tools: list[Item]) -> Wire:
    api = Responses if model.api == Api.RESPONSES else Chat
    if model.tool_calls == ToolCalls.JSON:
        return JsonCalls(api(model, [], reply_schema(tools)), tools)
    return api(model, tools)
