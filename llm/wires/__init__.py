"""A wire is one model API: how a request is written and how a reply is read."""

from llm.apis import Api, Item, ToolCalls
from llm.model import ModelSpec
from llm.wires.chat import Chat
from llm.wires.json_calls import JsonCalls, reply_schema
from llm.wires.messages import Messages
from llm.wires.responses import Responses
from llm.wires.wire import Wire

WIRES: dict[Api, type[Chat | Responses | Messages]] = {
    Api.CHAT: Chat,
    Api.RESPONSES: Responses,
    Api.MESSAGES: Messages,
}


def open_wire(model: ModelSpec, tools: list[Item], conversation: str) -> Wire:
    """Return the model's wire. `conversation` names one agent's requests to a provider's cache."""
    api = WIRES[model.api]
    if model.tool_calls == ToolCalls.JSON:
        return JsonCalls(api(model, [], conversation, reply_schema(tools)), tools)
    return api(model, tools, conversation)
