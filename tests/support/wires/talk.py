"""A talk is an agent's conversation through the real client, wire and context, with no database.

Its calls are read as the agent's tools read them, and are then answered without being run.
"""

import json

from llm.client import Client
from llm.model import ModelSpec
from llm.wires import open_wire
from teams.actions.ledger.steps import Reply
from teams.models import Step, ToolResult
from teams.runtime import tools
from teams.runtime.agent import compaction
from teams.runtime.agent.context import Context
from teams.runtime.tools.tool import BadCall, Tool

TOOLS = Tool.__subclasses__()
OUTPUT_LIMIT = 400


class Talk:
    def __init__(self, server, **settings):
        self.server = server
        self.model = ModelSpec(**server.model(max_output_tokens=OUTPUT_LIMIT, **settings))
        self.steps = []
        self._client = None
        self.resume()

    def resume(self):
        """Forget all but the steps, as an agent does that moves to another worker."""
        self.close()
        self._client = Client(self.model, "")
        self.wire = open_wire(self.model, [tool.definition() for tool in TOOLS], "one")
        self.context = Context(self.wire, self.model, "Do well.")
        for step in self.steps:
            self.context.add(step)

    def close(self):
        if self._client:
            self._client.close()

    def step(self, said, notice=""):
        """Let the model say this. Return its reply, and each call's tool or what was wrong."""
        self.server.script = lambda _: said
        reply = self._ask(self.context.body())
        read = [_read(call) for call in reply.calls]
        # A tool may answer with nothing.
        texts = [each if isinstance(each, str) else each.name * at for at, each in enumerate(read)]
        self._record(Reply(**vars(reply) | {"notice": notice}), texts)
        return reply, read

    def compact(self, said):
        self.server.script = lambda _: said
        reply = compaction.compact(self.context, self._ask, "Your summary: {}".format, None)
        self._record(reply, [])
        return reply

    def _ask(self, body, *_):
        payload = self._client.post(self.wire.path, body, 120).result()
        return Reply(**vars(self.wire.parse(payload, len(self.steps) + 1)))

    def _record(self, reply, texts):
        step = Step(
            number=len(self.steps) + 1,
            calls=json.loads(json.dumps([vars(call) for call in reply.calls])),
            results=[vars(ToolResult(text, time_left=60)) for text in texts],
            input_tokens=reply.usage.input_tokens,
            **{name: getattr(reply, name) for name in ("text", "notice", "wire", "compaction")},
        )
        self.steps.append(step)
        self.context.add(step)


def _read(call):
    try:
        return tools.parse(call, TOOLS)
    except BadCall as error:
        return str(error)
