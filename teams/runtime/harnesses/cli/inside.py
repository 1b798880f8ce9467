"""This script is the sandbox's end of the socket.

It runs in the problem's Python, so it imports nothing of ours. `inside.py serve PORT SCRIPT` runs a
script, and meanwhile carries a loopback port to the relay. `inside.py call TOOL ...` is one of the
agent's commands.
"""

import argparse
import json
import socket
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

HERE = Path(__file__).parent


def exchange(kind: str, body: bytes) -> bytes:
    with socket.socket(socket.AF_UNIX) as channel:
        channel.connect(str(HERE / "socket"))
        channel.sendall(kind.encode() + b"\n" + body)
        channel.shutdown(socket.SHUT_WR)
        return channel.makefile("rb").read()


def serve(port: str, script: str) -> int:
    from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer  # slow to import

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers["Content-Length"]))
            if self.path != "/v1/responses":
                self.send_error(404)
                return
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            self.wfile.write(exchange("model", body))

        def log_message(self, format: str, *args: object) -> None:
            pass

    server = ThreadingHTTPServer(("127.0.0.1", int(port)), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return subprocess.call(["bash", "-c", script])


def items(word: str) -> list[object]:
    """Read the value of a list's option, which may be repeated: a JSON list, or one item."""
    with suppress(ValueError):
        if isinstance(parsed := json.loads(word), list):
            return parsed
    return [word]


def call(name: str, *words: str) -> int:
    tool = json.loads((HERE / "tools.json").read_text())[name]
    readers: dict[str, Callable[[str], object]] = {"string": str, "array": items}
    parser = argparse.ArgumentParser(prog=name, description=tool["description"])
    for option, field in tool["parameters"]["properties"].items():
        parser.add_argument(
            f"--{option}",
            type=readers.get(field["type"], json.loads),
            action="extend" if field["type"] == "array" else "store",
            required=option in tool["parameters"]["required"],
            help=field["description"].replace("%", "%%"),
        )
    given = {
        key: value for key, value in vars(parser.parse_args(words)).items() if value is not None
    }
    answer = json.loads(exchange(f"tool {name}", json.dumps(given).encode()))
    print(answer["text"])
    return int(answer["failed"])


if __name__ == "__main__":
    sys.exit(serve(*sys.argv[2:]) if sys.argv[1] == "serve" else call(*sys.argv[2:]))
