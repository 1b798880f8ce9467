"""This part compares the CPU that pat and the openai package take to read a streamed token."""

import multiprocessing
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import closing, suppress

import openai

from benchmarks.performance import streaming
from benchmarks.performance.figures import Figure
from llm.client import Client
from llm.model import ModelSpec

TOKENS = 20_000
ROUNDS = 3  # of which the fastest counts


def measure() -> Iterator[Figure]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
        server = multiprocessing.get_context("fork").Process(target=_serve, args=(listener,))
        server.start()
        try:
            own, package = (_microseconds(read, url) for read in (_with_pat, _with_package))
        finally:
            server.kill()
            server.join()
    yield Figure("pat, for each token", own, "µs")
    yield Figure("the openai package, for each token", package, "µs")
    yield Figure("pat, to the openai package", own / package, "×", 1)


def _microseconds(read: Callable[[str], str], url: str) -> float:
    took = []
    for _ in range(ROUNDS):
        began = time.process_time()
        assert len(read(url).split()) == TOKENS
        took.append(time.process_time() - began)
    return min(took) / TOKENS * 1e6


def _with_pat(url: str) -> str:
    with closing(Client(ModelSpec(name="scripted", base_url=url), "")) as client:
        reply = client.post("/chat/completions", b"{}", 120).result()
    return str(reply["choices"][0]["message"]["content"])


def _with_package(url: str) -> str:
    with openai.OpenAI(base_url=url, api_key="none") as client:
        chunks = client.chat.completions.create(model="scripted", messages=[], stream=True)
        return "".join(chunk.choices[0].delta.content or "" for chunk in chunks)


def _serve(listener: socket.socket) -> None:
    usage = {"prompt_tokens": 1, "completion_tokens": TOKENS}
    events = streaming.event({"content": "word "}) * TOKENS + streaming.event({}, "stop", usage)
    while True:
        with listener.accept()[0] as connection, suppress(ConnectionError):
            connection.recv(2**16)
            connection.sendall(streaming.HEAD + events + streaming.END)
            while connection.recv(2**16):
                pass
