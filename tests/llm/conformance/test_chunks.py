"""However a stream is cut, into events and into bytes, it gives the unstreamed reply."""

import json
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from llm.apis import Api
from llm.model import ModelSpec
from llm.streams import STREAMS
from llm.streams.reading import Body
from llm.wires import open_wire
from tests.support.wires.said import Said, calling
from tests.support.wires.server import APIS, encoded

# These are what a reader might take for the end of a line, of an event or of the arguments.
TEXTS = st.lists(
    st.sampled_from(["a", " ", "é", "😀", "\n", "\r\n", "\u2028", '"', "\\", "{}", "}", "data: "]),
    max_size=8,
).map("".join)
CALLS = st.builds(lambda text: calling("shell", command=text), TEXTS) | st.just(calling("submit"))
SAID = st.builds(
    Said, st.lists(CALLS, max_size=3), TEXTS, TEXTS.map("Hm".__add__), cut_off=st.booleans()
)


def cut(whole, random):
    ends = sorted(random.randint(0, len(whole)) for _ in range(random.randint(0, len(whole) // 2)))
    return [whole[start:end] for start, end in zip([0, *ends], [*ends, len(whole)], strict=True)]


@pytest.mark.parametrize("api", APIS)
@settings(max_examples=60)
@given(said=SAID, random=st.randoms(use_true_random=True))
def test_any_cutting_of_a_stream_gives_the_unstreamed_reply(api, said, random):
    calls = [replace(call, id=f"id{index}") for index, call in enumerate(said.calls)]
    said = replace(said, calls=calls, usage=APIS[api].usage(900, 40))
    reply = APIS[api].reply(said, {"messages": []})
    events = APIS[api].events(reply, lambda text: cut(text, random))
    body = Body(STREAMS[Api(api)]())
    for chunk in cut(b"".join(map(encoded, events)), random):
        body.add(chunk)
    body.end()

    wire = open_wire(ModelSpec(name="m", base_url="http://127.0.0.1/v1", api=api), [], "one")
    streamed, whole = (wire.parse(payload, 1) for payload in (body.stream.payload(), reply))
    assert body.stream.whole
    assert replace(streamed, wire="") == replace(whole, wire="")
    assert json.loads(streamed.wire) == json.loads(whole.wire)
