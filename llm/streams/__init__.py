"""A stream is a reply that comes in events. Each module here puts one API's events together."""

from collections.abc import Callable

from llm.apis import Api
from llm.streams.chat import ChatStream
from llm.streams.messages import MessagesStream
from llm.streams.responses import ResponsesStream
from llm.streams.stream import Stream

STREAMS: dict[Api, Callable[[], Stream]] = {
    Api.CHAT: ChatStream,
    Api.RESPONSES: ResponsesStream,
    Api.MESSAGES: MessagesStream,
}
